"""The wait agent: calls that blocked for long, and what they waited for."""

import re
from collections import namedtuple

import pytest

from harness import (BUILD, LIBRARIES, PYTHON, ROOT, assert_unharmed, collect, counts, query, run,
                     summary, table)

KINDS = ["other", "sleeping", "reading", "writing", "signal", "child", "futex"]
Fact = namedtuple("Fact", "program module start_ns duration_ns name values")


@pytest.fixture
def blocks(build):
    return build("blocks.c", "-U_FORTIFY_SOURCE", "-Wl,-z,now")


@pytest.fixture
def facts(build):
    objects = [path for part in ("common", "support", "formats/trace")
               for source in sorted(ROOT.glob(f"{part}/*.c"))
               for path in [BUILD / "objects/outside" / part / f"{source.stem}.o"]]
    printer = build("print_facts.c", f"-I{ROOT}", *objects, "-llz4")

    def of(program, name="blocked"):
        rows = (line.split("\t") for line in run(printer, "run", "wait").stdout.splitlines())
        return [Fact(row[0], row[1], int(row[2]), int(row[3]), row[4], row[5:]) for row in rows
                if (row[0], row[4]) == (program, name)]
    return of


def expected(output):
    return [line.split()[1:] for line in output.splitlines() if line.startswith("expect ")]


def described(facts):
    """Without the printing of what the program expects, which a busy machine can make slow."""
    return [[fact.values[0], KINDS[int(fact.values[1])], fact.values[2]] for fact in facts
            if fact.values[0] != "stdio_write"]


@pytest.mark.parametrize("environment", [{}, {"CALLTAP_CLOCK": "monotonic"}], ids=["tsc", "ns"])
@pytest.mark.parametrize("scenario", ["on_pipes", "on_time_and_signals", "on_children"])
def test_each_wait_has_its_cause(blocks, facts, scenario, environment):
    output = collect(blocks, scenario, env=environment).stdout
    found = facts("blocks")
    assert described(found) == expected(output)
    assert {fact.module for fact in found} == {str(blocks)}
    assert all(earlier.start_ns + earlier.duration_ns <= later.start_ns
               for earlier, later in zip(found, found[1:]))
    assert all(name.startswith("pthread_") for name in counts())


def test_the_wait_that_gets_a_process_its_files_has_its_times(facts):
    collect("sleep", "0.05")
    fact, = facts("sleep")
    process, = table("processes")
    assert fact.duration_ns > 49e6
    assert process["start_ns"] < fact.start_ns < process["end_ns"] - fact.duration_ns


def test_a_wait_in_a_signal_handler_does_not_hide_the_one_around_it(blocks, facts):
    output = collect(blocks, "around_a_handler").stdout
    assert described(facts("blocks")) == expected(output)


def test_a_wake_is_kept_if_it_found_a_waiter(blocks, facts):
    address = expected(collect(blocks, "on_time_and_signals").stdout)[-1][2]
    assert [fact.values[0] for fact in facts("blocks", "woke")] == [address]


def test_beside_the_os_agent(blocks, facts):
    output = collect("--trace", "os,wait", blocks, "on_pipes").stdout
    assert described(facts("blocks")) == expected(output.replace("fgets", "stdio_read"))
    output = collect("--trace", "opencl,mpi,pthread,user,wait,os", blocks, "on_pipes").stdout
    assert described(facts("blocks")) == expected(output.replace("fgets", "stdio_read"))
    assert query("SELECT DISTINCT site LIKE 'on_pipes (%' FROM events"
                 " WHERE function IN ('read', 'write')") == [(1,)]


def test_beside_call(blocks):
    collect("--call", "int usleep(unsigned)", blocks, "on_children")
    assert counts() == {"usleep": 1}


def test_a_list_that_omits_it_turns_it_off(blocks, facts):
    collect("--trace", "pthread", blocks, "on_time_and_signals")
    assert facts("blocks") == []
    run(blocks, "on_time_and_signals", env={"LD_PRELOAD": LIBRARIES / "libcalltap.so",
                                            "CALLTAP_OUTPUT": "run", "CALLTAP_TRACE": "pthread"})
    assert facts("blocks") == []


def test_calls_that_never_sleep_get_no_files(blocks, scratch):
    collect(blocks, "never", 20000)
    assert not list(scratch.glob("run/*.trace"))


def test_open_and_cancelled_waits_are_no_news(blocks, facts):
    assert_unharmed(blocks, "is_cancelled")
    assert facts("blocks") == [] and table("pending") == []
    assert "nothing lost" in summary()


def test_a_wait_needs_little_stack(blocks, facts):
    added = int(collect(blocks, "on_a_fiber").stdout) - int(run(blocks, "on_a_fiber").stdout)
    assert [fact.values[0] for fact in facts("blocks")] == ["usleep", "poll"]
    assert added <= 1280


def test_naps_between_polls_of_mpi_are_in_order(build, facts, mpi):
    launcher, flavour = mpi[0], mpi[0].rpartition(".")[2]
    collect(launcher, "-n", 1, build("naps.c", compiler=f"mpicc.{flavour}"))
    naps = [fact for fact in facts("naps") if fact.module.endswith("/naps")]
    polls = query("SELECT start_ns FROM events WHERE function = 'MPI_Iprobe'")
    assert len(naps) == 20 and counts()["MPI_Iprobe"] == 20 * 1000
    order = "".join(letter for _, letter in sorted([(nap.start_ns, "n") for nap in naps]
                                                   + [(start, "p") for start, in polls]))
    assert re.fullmatch("(p+n){20}", order)


@pytest.mark.parametrize("way", ["prctl", "syscall"])
def test_a_sandbox_is_not_set_off(blocks, way):
    if assert_unharmed(blocks, "in_a_sandbox", way):
        pytest.skip("seccomp filters cannot be installed here")
    assert table("processes")[0]["status"] == "exit 0"


def test_a_shell_and_its_filters(facts):
    collect("sh", "-c", "(sleep 0.3; echo a) | sed s/a/b/ | cat")
    waits = described(facts("sed")) + described(facts("cat"))
    # A write may wait too, for a reader that lost its CPU while it had the pipe locked.
    assert {kind for _, kind, _ in waits} <= {"reading", "writing"}
    assert len({pipe for _, kind, pipe in waits if kind == "reading"} - {"0"}) == 2
    assert "child" in {kind for _, kind, _ in described(facts("sh"))}


def test_python_sleeps(facts):
    collect(PYTHON, "-c", "import time; time.sleep(0.03)")
    assert ["clock_nanosleep", "sleeping", "0"] in described(facts("python3"))
