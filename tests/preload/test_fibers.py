"""A call that is suspended on a fiber keeps its duration. One that is unwound has none."""

import os
import re
import signal

import pytest

from harness import (CALLTAP, assert_unharmed, collect, line_of, query, running, summary, table,
                     until)

QSORT = "--call", "void qsort(void *items, size_t count, size_t size, void *compare)"
ROUNDS = 20


@pytest.fixture(scope="module")
def fibers(build):
    return build("fibers.c", "-U_FORTIFY_SOURCE")


def calls_and_durations(function="qsort"):
    return query("SELECT count(*), count(duration_ns) FROM events"
                 f" WHERE function = '{function}'")[0]


def assert_nothing_amiss():
    assert table("pending") == [] and not table("processes")[0]["note"]
    assert "nothing lost" in summary()


@pytest.mark.parametrize("where", ["here", "workers", "threads"])
@pytest.mark.parametrize("body, function", [("sorts", "qsort"), ("once", "pthread_once")])
def test_every_call_has_its_duration(fibers, body, function, where):
    assert_unharmed(fibers, "take_turns", body, where, 4, options=QSORT)
    assert calls_and_durations(function) == (4 * ROUNDS, 4 * ROUNDS)
    assert_nothing_amiss()


def test_on_a_thread_that_makes_no_other_call(fibers):
    collect(*QSORT, "--trace", "none", fibers, "take_turns", "sorts", "workers", 4)
    assert calls_and_durations() == (4 * ROUNDS, 4 * ROUNDS)
    assert_nothing_amiss()


def test_a_thousand_fibers_with_their_stacks(fibers):
    collect("-g", *QSORT, fibers, "take_turns", "sorts", "here", 1000)
    assert calls_and_durations() == (1000 * ROUNDS, 1000 * ROUNDS)
    assert_nothing_amiss()


def test_stacks_that_are_part_of_the_threads_own(fibers):
    collect(*QSORT, fibers, "take_turns", "sorts", "here", 4, "carved")
    assert calls_and_durations() == (4 * ROUNDS, 4 * ROUNDS)
    assert_nothing_amiss()


@pytest.mark.parametrize("where", ["here", "workers"])
def test_longjmp_on_fibers(fibers, where):
    collect(*QSORT, fibers, "take_turns", "jumps", where, 4)
    assert calls_and_durations() == (8 * ROUNDS, 4 * ROUNDS)
    assert_nothing_amiss()


def test_a_mean_is_of_the_calls_that_have_a_duration(fibers):
    collect(*QSORT, fibers, "take_turns", "jumps", "here", 4)
    row = re.search(rf"^ *qsort +{8 * ROUNDS} +\S+ \S+ +(\S+) (\S+)", summary(), re.MULTILINE)
    (mean_ns,), = query("SELECT avg(duration_ns) FROM events WHERE function = 'qsort'")
    unit_ns = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}[row[2]]
    assert float(row[1]) * unit_ns == pytest.approx(mean_ns, rel=0.06)


def test_boost_context(build):
    if not os.path.exists("/usr/include/boost/context/fiber.hpp"):
        pytest.skip("install libboost-context-dev")
    assert_unharmed(build("boost_fibers.cpp", "-lboost_context", compiler="g++"), options=QSORT)
    assert calls_and_durations() == (4 * 10, 4 * 9)
    assert_nothing_amiss()


def test_pending_has_suspended_calls_and_no_unwound_ones(fibers):
    def is_right():
        return sorted(row["function"] for row in table("pending")) == ["qsort", "qsort", "sem_wait"]

    with running(CALLTAP, "collect", "-o", "run", *QSORT, fibers, "is_killed") as launcher:
        assert launcher.stdout.readline() == "blocking\n"
        until(is_right)
        assert calls_and_durations() == (6, 3)
        os.kill(table("processes")[0]["pid"], signal.SIGKILL)
        launcher.wait()
    assert is_right() and calls_and_durations() == (6, 3)
    assert query("SELECT text FROM notes WHERE kind IN ('lost', 'damage')") == []
    assert f"fibers.c:{line_of('fibers.c', 'qsort(items')}" in table("events")[0]["site"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="return addresses are in a register")
def test_a_call_is_seen_to_be_unwound_from_deeper_in_the_stack(fibers):
    collect(*QSORT, fibers, "goes_deeper", status=-signal.SIGKILL)
    assert calls_and_durations() == (2, 1) and table("pending") == []


def test_coroutines_that_copy_their_stack_lose_one_duration_and_say_so(fibers):
    assert_unharmed(fibers, "share_a_stack", options=QSORT)
    assert calls_and_durations() == (2 * ROUNDS, 2 * ROUNDS - 1)
    assert "had been taken for unwound" in table("processes")[0]["note"]
