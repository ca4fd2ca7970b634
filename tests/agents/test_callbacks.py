"""A callback's calls are the program's own, in whichever module they are made."""

from pathlib import Path

import pytest

from harness import PROGRAMS, assert_calls, claimed, collect, counts, need, query, summary
from mpi_jobs import assert_all_matched, assert_exact, each_mpi, job, matrix

SHARED = "-shared", "-fPIC"
each_module = pytest.mark.parametrize("module", ["executable", "library", "plugin"])


def host(build, source, module, *flags, compiler="gcc"):
    """The flags and the arguments of callbacks_host.c, with the callbacks in that module."""
    flags = (*flags, "-foptimize-sibling-calls", build("callbacks_helper.c", *SHARED))
    if module == "executable":
        return (PROGRAMS / source, "-rdynamic", *flags), ()
    library = build(source, *SHARED, *flags, compiler=compiler)
    return (("-Wl,--no-as-needed", library, *flags), ()) if module == "library" else (
        flags, (library,))


def record_mpi(build, library, module, *options):
    need(f"mpicc.{library}")
    flags, arguments = host(build, "mpi_callbacks.c", module, compiler=f"mpicc.{library}")
    said = Path("said").resolve()
    collect(*options, *job(build, library, "callbacks_host.c", 2, "-DWITH_MPI", *flags), "set_off",
            *arguments, env={"SAY_TO": said})
    return said.read_text()


def helpers_locks():
    return query("SELECT count(*) FROM events WHERE function = 'pthread_mutex_lock'"
                 " AND site LIKE '%check.h%'")[0][0]


@each_mpi
@each_module
def test_every_kind_that_mpi_has(build, library, module):
    said = record_mpi(build, library, module)
    assert helpers_locks() == claimed(said)["pthread_mutex_lock"] == 2 * 8
    assert_exact(said.replace("calls pthread_mutex_lock", ""))
    assert matrix() == {(0, 1): (3, 112)}
    (site,), = query("SELECT DISTINCT site FROM events WHERE function = 'MPI_Get_version'")
    assert site.startswith("deletes (") and "nothing lost" in summary()


@pytest.mark.parametrize("option", ["--nested", "-g"])
def test_messages_of_callbacks_count_once(build, option):
    record_mpi(build, "mpich", "plugin", option)
    assert matrix() == {(0, 1): (3, 112)} and helpers_locks() == 2 * 8
    assert_all_matched()


@each_mpi
def test_in_fortran(build, library):
    collect(*job(build, library, "mpi_callbacks.f90", 2, compiler="mpif90"))
    assert matrix() == {(0, 1): (1, 4), (1, 0): (1, 4)}
    assert counts("--category", "mpi") == {f"MPI_{name}": 2 for name in (
        "Init", "Comm_create_keyval", "Comm_set_attr", "Comm_rank", "Sendrecv", "Finalize")}
    assert_all_matched()


@each_module
def test_opencls(build, has_opencl, module):
    flags, arguments = host(build, "opencl_callbacks.c", module, "-Wl,--no-as-needed", "-lOpenCL")
    said = collect(build("callbacks_host.c", *flags), *arguments).stdout
    assert claimed(said)["pthread_mutex_lock"] == helpers_locks() == 5
    assert_calls(said.replace("calls pthread_mutex_lock", ""))


def test_openmp_tasks_that_run_inside_a_barrier(build):
    collect(build("openmp_tasks.c", "-fopenmp", build("callbacks_helper.c", *SHARED)))
    assert helpers_locks() == 12 and counts()["GOMP_barrier"] == 2
