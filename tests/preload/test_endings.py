"""Every call that returned is in the trace, once, however the program ends."""

import os
import random
import signal
import struct
import time

import pytest

from harness import (CALLTAP, LIBRARIES, assert_calls, calltap, collect, counts, need, parse_csv,
                     read, run, running, table, until)

THREADS = 3


def endless(work, scratch, how, microseconds):
    (scratch / "counts").write_bytes(bytes(4096))
    return work, "endless", "counts", THREADS, how, microseconds


def assert_complete(scratch):
    """The program counts a call after it has returned, so the trace may be one ahead."""
    kept = sorted(struct.unpack("512q", (scratch / "counts").read_bytes())[::16][:THREADS])
    result = calltap("report", "run", "--strict", "--format", "csv", "--sql",
                     "SELECT sum(count) AS calls FROM call_parts JOIN sites USING (process,"
                     " site_id) WHERE function LIKE '%mutex%' GROUP BY tid ORDER BY 1")
    recorded = [int(row["calls"]) for row in parse_csv(result.stdout)]
    recorded = [0] * (THREADS - len(recorded)) + recorded
    assert all(0 <= found - own <= 1 for found, own in zip(recorded, kept, strict=True)), (
        recorded, kept)


def has_ended(pid):
    try:
        return len(os.listdir(f"/proc/{pid}/task")) == 1 and \
            open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("victims", ["program", "both", "program, then launcher"])
def test_kills_at_random_times(work, scratch, victims):
    chance = random.Random(victims)
    for _ in range(100):
        command = endless(work, scratch, "_exit", 60_000_000)
        with running(CALLTAP, "collect", "--force", "-o", "run", *command) as launcher:
            program = int(launcher.stdout.readline())
            time.sleep(chance.uniform(0, 0.02))
            if victims == "both":
                os.killpg(launcher.pid, signal.SIGKILL)
            else:
                os.kill(program, signal.SIGKILL)
            if victims == "program, then launcher":
                time.sleep(chance.uniform(0, 0.004))
                launcher.kill()
            assert launcher.wait() == -signal.SIGKILL
            until(lambda: has_ended(program))
        assert_complete(scratch)
        if victims == "program":
            assert not list(scratch.glob("run/*.live"))
            run(need("lz4"), "-t", "-m", *scratch.glob("run/*.trace"))


@pytest.mark.parametrize("how,status,told", [
    ("segfault", -signal.SIGSEGV, "signal 11"), ("abort", -signal.SIGABRT, "signal 6"),
    ("_exit", 4, "exit 4"), ("exit", 3, "exit 3"), ("exec", 0, "exec")])
def test_other_endings_while_threads_call(work, scratch, how, status, told):
    chance = random.Random(how)
    for _ in range(15):
        collect(*endless(work, scratch, how, chance.randrange(20000)), status=status)
        assert_complete(scratch)
    assert table("processes")[0]["status"] == told


def test_the_program_outlives_its_launcher(work):
    with running(CALLTAP, "collect", "-o", "run", work, "serve") as launcher:
        launcher.stdout.readline()
        launcher.kill()
        assert_calls(launcher.communicate("50000\n")[0])


def unflushed(work, scratch):
    run(work, "locks", 40000,
        env={"LD_PRELOAD": LIBRARIES / "libcalltap.so", "CALLTAP_OUTPUT": "run"})
    return next(scratch.glob("run/*.trace"))


def test_a_torn_append_is_no_damage(work, scratch):
    trace = unflushed(work, scratch)
    trace.write_bytes(trace.read_bytes() + trace.read_bytes()[:500])
    assert read("report", "run", "--strict").stderr == ""
    assert counts()["pthread_mutex_lock"] == 40000


def test_a_chunk_that_is_there_twice_counts_once(work, scratch):
    trace = unflushed(work, scratch)
    trace.write_bytes(trace.read_bytes() * 2)
    assert counts("--strict")["pthread_mutex_lock"] == 40000


def test_reading_changes_no_raw_file(work, scratch):
    unflushed(work, scratch)
    before = {path: path.read_bytes() for path in scratch.glob("run/*")}
    table("events")
    assert {path: path.read_bytes() for path in before} == before
