"""The MPI agent, on Open MPI and MPICH."""

import re
import shutil
from pathlib import Path

import pytest

from harness import (CALLTAP, LIBRARIES, PYTHON, ROOT, assert_one_line, assert_unharmed, calltap,
                     claimed, collect, counts, csv_file, line_of, need, need_module, query, read,
                     run, summary, table)
from mpi_jobs import assert_all_matched, assert_exact, each_mpi, job, matrix, record


@pytest.fixture
def everything(mpi):
    mpirun, program = mpi
    return collect(mpirun, "-n", 3, program, "everything").stdout


@pytest.fixture
def any_run(build):
    """For what only reads a run, and so is the same with either library."""
    record(build, "mpich", "mpi.c", 3, "everything")


def test_calls_and_messages_are_exact(everything):
    assert_exact(everything)
    assert query("SELECT rank, job FROM processes WHERE program = 'mpi' ORDER BY 1") == [
        (0, 1), (1, 1), (2, 1)]
    assert re.match(r"(?s).*\n3 ranks on 1 host.*Left out: [^\n]*mpirun", summary())
    assert query("SELECT count(*) FROM collectives WHERE function = 'MPI_Barrier'"
                 " GROUP BY communicator") == [(3,)] * 3


def test_arguments_polls_and_errors(everything):
    last = {row["function"]: row for row in table("events", "--filter", "funcfilter(tg(1))")}
    assert re.search(r"count=64 datatype=MPI_INT source=MPI_ANY_SOURCE tag=9 comm=MPI_COMM_WORLD",
                     last["MPI_Irecv"]["arguments"])
    assert last["MPI_Comm_rank"]["arguments"] == "comm=MPI_COMM_WORLD rank=1"
    assert (last["MPI_Bcast"]["result"], last["MPI_Send"]["result"]) == (
        "MPI_SUCCESS", "MPI_ERR_RANK")
    (rows, polls, time), = query("SELECT count(*), sum(count), sum(duration_ns) FROM events"
                                 " WHERE function = 'MPI_Iprobe'")
    # A long series gets a new row every few seconds.
    assert rows < 30 + time // 5e9 and polls == 150000
    assert query("SELECT sum(total_ns) FROM calls WHERE function = 'MPI_Iprobe'") == [(time,)]


def test_filters_and_groupings(any_run):
    def pairs(expression):
        return set(matrix("--filter", f"p2pfilter({expression})"))

    def collectives(expression):
        return {row["function"] for row in table("collectives", "--filter", expression)}

    assert pairs("sender(0)") == {(0, 1), (0, 2)}
    assert pairs("SENDER(0:2:2) && !receiver(1)") == {(0, 2), (2, 0)}
    assert pairs("sr(1) && tag(20)") == {(1, 0), (2, 1)}
    assert pairs("volume(7) || NONE") == pairs("tag(42) && !comm(0)") == {(0, 2)}
    assert pairs("start(1h:)") == set() and pairs("duration(0:1h) && end(0:)") == pairs("ALL")
    assert collectives("p2pfilter(NONE) # collfilter(root(1))") == {"MPI_Bcast"}
    assert collectives("collfilter(type(Allreduce, MPI_Barrier) && comm(0))") == {"MPI_Allreduce"}
    assert {row["tag"]: row["count"] for row in table("messages", "--group-by", "none,tag")} == {
        **{tag: 3 for tag in range(10)}, 20: 3, 30: 12, 40: 6, 42: 1}
    assert len(table("messages")) == 6


def test_trace_analyzers_command_lines(any_run, scratch):
    assert read("view", "--cli", "run", "-c0", "-w").stdout == ""
    assert (scratch / "run/calltap.db").exists()
    read("view", "--cli", "--messageprofile", "--filter=p2pfilter(sender(0))", "-o", "messages.txt",
         "run")
    header, *rows = (scratch / "messages.txt").read_text().splitlines()
    assert header.split()[:3] == ["job", "sender", "receiver"]
    assert [row.split()[1:3] for row in rows] == [["0", "1"], ["0", "2"]]
    both = read("view", "--cli", "--functionprofile", "--collopprofile", "run").stdout
    assert "p99_ns" in both and "bytes_received" in both


def test_two_jobs_in_one_run(mpi):
    mpirun, program = mpi
    collect("sh", "-c", f"for job in 1 2; do {mpirun} -n 3 {program} everything; done")
    assert query("SELECT job, count(*) FROM messages GROUP BY 1") == [(1, 6), (2, 6)]


def test_a_launcher_for_each_rank_shares_one_run(mpi, scratch):
    mpirun, program = mpi
    result = run(mpirun, "-n", 3, CALLTAP, "profile", program, "everything")
    shared, = scratch.glob("calltap-runs/*")
    assert result.stderr.count("3 ranks on 1 host") == 1
    assert counts("--category", "mpi", source=shared) == claimed(result.stdout)
    assert_one_line(calltap("collect", "-o", shared, "true", status=125), "earlier run")


def test_mpi_abort_loses_nothing(mpi):
    mpirun, program = mpi
    assert collect(mpirun, "-n", 2, program, "aborts", status=None).returncode != 0
    assert matrix() == {(0, 1): (100, 400), (1, 0): (100, 400)}
    assert ("MPI_Abort",) in query("SELECT function FROM pending WHERE rank = 0")


def test_another_preloaded_tool_is_called_and_nothing_is_counted_twice(mpi, build):
    mpirun, program = mpi
    tool = build("interposer.c", "-shared", "-fPIC")
    output = collect(mpirun, "-n", 3, "env", f"LD_PRELOAD={tool}", program, "everything").stdout
    assert output.count("the other tool saw a barrier") == counts()["MPI_Barrier"] == 9


def exports(path):
    return set(re.findall(r" [TW] (\w+)", run("nm", "-D", "--defined-only", path).stdout))


@each_mpi
def test_no_function_of_the_library_is_left_unwrapped(build, library):
    program = job(build, library, "mpi_bindings.F90", 1, "-DBINDING=2008", compiler="mpif90")[-1]
    theirs = set().union(*map(exports, re.findall(r"/\S*/libmpi\S*", run("ldd", program).stdout)))
    beyond = "_f$|_f08$|_Abi_|_(to|from)int$"  # Open MPI's own aliases, and MPI 5
    functions = {name for name in theirs if "P" + name in theirs
                 and re.fullmatch(r"MPI_[A-Z][a-z0-9_]+", name) and not re.search(beyond, name)}
    known = "|".join(name.lower() for name in functions)
    bindings = {name for name in theirs if re.fullmatch(f"({known})(_f08|_f08ts)?(_large)?_", name)}
    assert len(functions) > 400 and len(bindings) > 600
    wanted = functions | {"P" + name for name in functions} | bindings
    assert wanted - exports(LIBRARIES / "libcalltap.so") == set()


@each_mpi
def test_every_wrapper_passes_on_as_many_arguments_as_the_header_has(library):
    def arities(pattern, text):
        return {name: parameters.count(",") for name, parameters in re.findall(pattern, text)}

    header = run(need(f"mpicc.{library}"), "-E", ROOT / "samples/mpi.c").stdout
    theirs = arities(r"\bPMPI_(\w+) *\(([^().]*)\)", header)
    rows = (ROOT / "agents/mpi/functions.def").read_text()
    ours = arities(r"FUNCTION\(\w+, (\w+),([^()]*)\)", rows)
    common = theirs.keys() & ours.keys()
    assert len(common) > 400 and {name for name in common if ours[name] != theirs[name]} == set()


@each_mpi
@pytest.mark.parametrize("binding", [77, 90, 2008])
def test_fortran_calls_count_once_and_have_their_lines(build, library, binding):
    collect(*job(build, library, "mpi_bindings.F90", 2, f"-DBINDING={binding}", compiler="mpif90"))
    source = (ROOT / "tests/programs/mpi_bindings.F90").read_text()
    calls = counts("--category", "mpi")
    assert calls == {"MPI_Wtime": 4, **dict.fromkeys(re.findall(r"call (MPI_\w+)", source), 2)}
    site = f"bindings (mpi_bindings.F90:{line_of('mpi_bindings.F90', 'sends here')})"
    assert [(row["sender"], row["receiver"], row["bytes"], row["site"])
            for row in table("messages", "--group-by", "site")] == [
        (0, 1, 12, site), (1, 0, 16, site)]
    assert set(query("SELECT function, bytes_sent, bytes_received FROM collectives")) == {
        ("MPI_Allgatherv", 4, 8), ("MPI_Allreduce", 8, 8)}
    assert_all_matched()


@each_mpi
def test_cxx_bindings_and_their_exceptions(build, library):
    output = collect(*job(build, library, "mpi_classes.cpp", 2, "-O0", compiler="mpicxx")).stdout
    assert library == "openmpi" or output.count("caught") == 2  # Open MPI is built to throw none
    assert matrix() == {(0, 1): (1, 12), (1, 0): (1, 12)}
    assert counts()["MPI_Send"] == counts()["MPI_Sendrecv_replace"] == 2
    assert_all_matched()


def test_a_library_of_unknown_interface_is_counted_and_unharmed(build):
    assert_unharmed(build("mpi_unknown.c", build("mpi_unknown.c", "-DLIBRARY", "-shared", "-fPIC")))
    assert counts() == {f"MPI_{name}": 1 for name in ("Init", "Irecv", "Wait", "Wtime", "Finalize")}
    assert "neither Open MPI's interface nor MPICH's" in summary()
    assert table("ranks") == table("messages") == []


def test_mpi4py():
    need_module("mpi4py")
    command = need("mpirun.openmpi"), "-n", 2, PYTHON, "-c", """if True:
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        for _ in range(5):
            world.Sendrecv_replace(bytearray(100), 1 - world.rank, source=1 - world.rank)
        total = world.allreduce(world.rank + 1)
        if world.rank == 0:
            print(total)"""
    assert collect(*command).stdout == run(*command).stdout == "3\n"
    assert matrix("--filter", "p2pfilter(comm(0))") == {(0, 1): (5, 500), (1, 0): (5, 500)}


def test_hpcc(scratch):
    need("hpcc")
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
    if not example.exists():
        pytest.skip("hpcc's example input is not installed")
    shutil.copy(example, "hpccinf.txt")
    run("sed", "-i", "s/^1000 /300 /; s/^2 *Ps/1 Ps/", "hpccinf.txt")
    result = calltap("profile", "-o", "run", need("mpirun.openmpi"), "-n", 2, "hpcc")
    assert "Success=1" in (scratch / "hpccoutf.txt").read_text() and "nothing lost" in result.stderr
    calls = counts()
    sends = sum(calls.get(name, 0) for name in ("MPI_Send", "MPI_Isend", "MPI_Ssend", "MPI_Issend",
                                                "MPI_Sendrecv"))
    assert sum(int(row["count"]) for row in csv_file("run/csv/messages.csv")) == sends > 1000
