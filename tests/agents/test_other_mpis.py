"""Newer and other MPI libraries than Debian's. test_hosts.py runs them on two hosts."""

import re
from pathlib import Path

import pytest

from harness import CALLTAP, LIBRARIES, collect, query, run, summary, table
from mpi_jobs import assert_all_matched, assert_exact, job, matrix
from other_mpis import OtherMpi

NATIVE = ["openmpi-5", "mpich-5", "mvapich", "intel-mpi"]


def record(build, name, source, ranks, *words):
    """Returns what the ranks say that they did."""
    library, said = OtherMpi(name), Path("said").resolve()
    said.write_text("")
    output = collect(*library.start(ranks), library.build(build, source), *words,
                     env={**library.variables, "SAY_TO": said}).stdout
    return said.read_text() or output


@pytest.mark.parametrize("name", [*NATIVE, "mpich-5-abi"])
def test_every_message_is_counted_and_matched(build, name):
    assert_exact(record(build, name, "mpi_messages.c", 2, "forms"))
    assert "2 ranks on 1 host" in summary()


def test_the_standard_abi_has_its_names_and_large_counts(build):
    assert_exact(record(build, "mpich-5-abi", "mpi_messages.c", 2, "version_4"))
    assert_exact(record(build, "mpich-5-abi", "mpi.c", 3, "everything"))
    assert any(re.search("datatype=MPI_INT source=MPI_ANY_SOURCE tag=9 comm=MPI_COMM_WORLD", text)
               for text, in query("SELECT arguments FROM events WHERE function = 'MPI_Irecv'"))


def assert_ring_of_sessions():
    assert matrix() == {(rank, (rank - 1) % 3): (5, 60) for rank in range(3)}
    assert [row["rank"] for row in table("ranks") if row["wall_ns"]] == [0, 1, 2]
    assert_all_matched()


@pytest.mark.parametrize("name", ["openmpi-5", "mpich-5", "mpich-5-abi"])
def test_a_program_that_uses_only_sessions(build, name):
    record(build, name, "mpi_sessions.c", 3)
    assert_ring_of_sessions()


def test_sessions_in_debians_mpich(build):
    collect(*job(build, "mpich", "mpi_sessions.c", 3))
    assert_ring_of_sessions()


@pytest.mark.parametrize("name, options", [
    *((name, ()) for name in NATIVE), ("intel-mpi-abi", ()), ("mpich-5", ("-pmi-port",)),
    ("intel-mpi", ("-launcher", "fork", "-hosts", "localhost,127.0.0.1", "-ppn", 1))])
def test_a_launcher_for_each_rank_shares_one_run(build, name, options):
    library = OtherMpi(name)
    result = run(*library.start(2, *options), CALLTAP, "profile", "-o", "run",
                 library.build(build, "exchange.c"), 5, 0, env=library.variables)
    assert result.stderr.count("2 ranks on 1 host") == 1
    assert query("SELECT DISTINCT job FROM processes WHERE rank NOT NULL") == [(1,)]
    assert matrix() == {(0, 1): (5, 20), (1, 0): (5, 20)}


def exports(*libraries):
    return set(re.findall(r" [TW] (\w+)", run("nm", "-D", "--defined-only", *libraries).stdout))


@pytest.mark.parametrize("name", NATIVE)
def test_no_function_or_fortran_binding_is_left_unwrapped(name):
    theirs = exports(*(OtherMpi(name).prefix / "lib").glob("libmpi*.so"))
    functions = {name for name in theirs if "P" + name in theirs
                 and re.fullmatch(r"MPI_[A-Z][a-z0-9_]+", name) and not re.search("_f(08)?$", name)}
    known = "|".join(name.lower() for name in functions if not name.endswith(("int", "2f", "2c")))
    bindings = {name for name in theirs if re.fullmatch(f"({known})(_f08|_f08ts)?(_large)?_", name)}
    assert len(functions) > 400 and len(bindings) > 600
    assert (functions | bindings) - exports(LIBRARIES / "libcalltap.so") == set()
