"""A hang explains itself, and a program that never exits can be profiled on demand."""

import contextlib
import os
import re
import signal
import time

import pytest

from harness import (CALLTAP, assert_one_line, calltap, collect, counts, line_of, need, parse_csv,
                     read, run, running, summary, table, until)
from timing import NEVER, advice, coarse_ns, findings_on, recording_window, watched_ns


def start(*words):
    return running(CALLTAP, "collect", "-o", "run", *words)


def once_readable(condition):
    return until(lambda: read("report", "run", status=None).returncode == 0 and condition())


def await_deadlock():
    once_readable(lambda: "deadlock" in [row["rule"] for row in advice()])


def test_a_deadlock_is_named_while_it_lasts_and_after_a_kill(work):
    def check():
        pending = {row["site"].split()[0]: row for row in table("pending")}
        deposit, audit = pending["deposit"], pending["audit"]
        assert deposit["site"] == f"deposit (work.c:{line_of('work.c', 'deposit blocks here')})"
        assert deposit["waits_for"] == f"journal, held by thread {audit['tid']}"
        assert audit["waits_for"] == f"accounts, held by thread {deposit['tid']}"
        assert pending["deadlock"]["waits_for"] == f"thread {deposit['tid']}"
        finding, = advice()
        assert finding["rule"] == "deadlock"
        assert set(re.findall(r"\d+", finding["subject"])) == {str(deposit["tid"]),
                                                               str(audit["tid"])}
        assert audit["site"] in finding["message"]
        assert re.search(r"FIX FIRST.*\n1 deadlock", summary())

    with start(work, "deadlock") as launcher:
        await_deadlock()
        until(lambda: len(table("pending")) == 3)
        check()
        process, = table("processes")
        assert process["status"] == "running"
        os.kill(process["pid"], signal.SIGKILL)
        launcher.wait()
    check()
    assert table("processes")[0]["status"] == "signal 9"


@pytest.mark.parametrize("options", [(), ("--threshold", "1s"), ("--max-size", "1")])
@pytest.mark.parametrize("scenario,threads", [("join_with_lock", 2), ("self_deadlock", 1)])
def test_other_cycles(work, scenario, threads, options):
    with start(*options, work, scenario):
        await_deadlock()
        finding, = advice()
    assert finding["subject"].count("thread") == threads and "journal" in finding["message"]


def test_a_slow_holder_is_no_deadlock(work):
    with start(work, "slow_holder"):
        once_readable(lambda: len(table("pending")) == 2)
        time.sleep(0.3)  # a cycle is not reported until it has lasted a while
        assert advice() == []
        until(lambda: re.search(r"\n  idle .* (\d\d|100)%", summary()))
        assert re.search(r"NOT RETURNED\n.*pthread_mutex_lock.*journal, held by", summary())


@pytest.mark.parametrize("how,functions", [
    ("wait", ["MPI_Recv", "MPI_Wait"]), ("send", ["MPI_Ssend", "MPI_Ssend"]),
    ("barrier", ["MPI_Barrier", "MPI_Recv"])])
def test_ranks_that_wait_for_each_other(mpi, how, functions):
    mpirun, program = mpi
    with start(mpirun, "-n", 2, program, "hangs", how) as launcher:
        try:
            await_deadlock()
        finally:
            launcher.terminate()
            launcher.wait()
    finding, = findings_on("mpi.c")
    assert sorted(finding["subject"].split(", ")) == ["rank 0", "rank 1"]
    named = re.findall(r"is in (\w+) at hangs \(mpi.c:\d+\)", finding["message"])
    assert sorted(named) == functions


def test_a_deadlock_is_named_when_the_launcher_was_killed_too(mpi):
    mpirun, program = mpi
    with start(mpirun, "-n", 2, program, "hangs", "wait") as launcher:
        await_deadlock()
        processes, found_ns = table("processes"), time.time_ns()
        until(lambda: watched_ns() > found_ns)
        launcher.kill()
        launcher.wait()
        for process in processes:
            if process["status"] == "running":
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process["pid"], signal.SIGKILL)
    until(lambda: all(row["status"] != "running" for row in table("processes")))
    assert [row["rule"] for row in findings_on("mpi.c")] == ["deadlock"]


def serve(server, count):
    server.stdin.write(f"{count}\n")
    server.stdin.flush()
    assert server.stdout.readline() == f"calls pthread_mutex_lock {count}\n"


def locks():
    return counts().get("pthread_mutex_lock", 0)


def serve_past(server, edge_ns):
    """Has locks taken until after that time. Returns the counts that the run may rightly have."""
    start_ns, end_ns = recording_window()
    least = most = before = 0
    while before < edge_ns:
        before = coarse_ns()
        serve(server, 1)
        after = coarse_ns()
        least += start_ns <= before and after < end_ns
        most += start_ns <= after and before < end_ns
        time.sleep(0.02)
    return range(least, most + 1)


def test_a_running_program_can_be_read_again_and_again(work):
    with start(work, "serve") as server:
        server.stdout.readline()
        for total in 3, 6:
            serve(server, 3)
            assert locks() == total
        server.stdin.write("400000000\n")
        server.stdin.flush()
        # The sanitized reader is slower than the program, and each turn would take longer.
        seen = [{row["function"]: int(row["count"]) for row in parse_csv(calltap(
            "report", "run", "--strict", "-t", "calls", "--format", "csv").stdout)}
            for _ in range(3)]
    assert all(0 <= now["pthread_mutex_lock"] - now["pthread_mutex_unlock"] <= 1 for now in seen)
    assert seen[0]["pthread_mutex_lock"] < seen[2]["pthread_mutex_lock"]


def test_pause_and_resume(work):
    with start("--start-paused", work, "serve") as server:
        server.stdout.readline()
        serve(server, 1)
        calltap("resume", "run")
        serve(server, 20)
        calltap("pause", "run")
        serve(server, 300)
        asked_ns = time.time_ns()
        calltap("resume", "run", "--duration", "500ms")
        end_ns = recording_window()[1]
        assert asked_ns <= end_ns - 500_000_000 <= time.time_ns()
        possible = serve_past(server, end_ns)
        serve(server, 50000)
        server.communicate()
    assert locks() - 20 in possible and "recording was off" in summary()
    assert_one_line(calltap("resume", "run", status=1), "no program")


@pytest.mark.parametrize("duration, whole", [("600s", True), ("300ms", False)])
def test_recording_was_off_only_if_the_run_outlasts_the_duration(work, duration, whole):
    collect("--duration", duration, work, "waits", 1, 1000)
    assert ("recording was off" not in summary()) == whole


def test_a_duration_that_had_ended_before_resume_is_reported(work):
    with start("--duration", "1ms", work, "serve") as server:
        server.stdout.readline()
        until(lambda: coarse_ns() >= recording_window()[1])
        calltap("resume", "run")
        server.communicate()
    assert "recording was off" in summary()


def test_start_delay(work):
    asked_ns = time.time_ns()
    with start("--start-delay", "700ms", work, "serve") as server:
        server.stdout.readline()
        start_ns, end_ns = recording_window()
        assert asked_ns <= start_ns - 700_000_000 <= time.time_ns() and end_ns == NEVER
        possible = serve_past(server, start_ns)
        server.communicate()
    assert locks() in possible and locks() > 0


def test_profile_reports_when_the_duration_ends_and_the_program_runs_on(work):
    asked_ns = time.time_ns()
    with running(CALLTAP, "profile", "-o", "run", "--duration", "1s", work, "serve") as server:
        server.stdout.readline()
        end_ns = recording_window()[1]
        assert asked_ns <= end_ns - 10**9 <= time.time_ns()
        possible = serve_past(server, end_ns)
        assert server.wait() == 0
        serve(server, 60)
        assert locks() in possible and table("processes")[0]["status"] == "running"
        assert "running" in server.communicate()[1]


def test_env_for_systemd(work, scratch):
    lines = calltap("env", "-o", '100% "a" run', "--format", "SystemD").stdout.splitlines()
    assert lines[0] == "[Service]"
    assert f'Environment="CALLTAP_OUTPUT={scratch}/100%% \\"a\\" run"' in lines
    settings = [line[len('Environment="'):-1].replace("%%", "%").replace('\\"', '"')
                for line in lines[1:]]
    run("env", "-i", *settings, work, "locks", 5)
    assert counts(source='100% "a" run')["pthread_mutex_lock"] == 5


def test_env_for_docker(work, scratch):
    words = calltap("env", "-o", "run", "--format", "docker").stdout.split()
    pairs = list(zip(words[::2], words[1::2]))
    assert ("-v", f"{scratch}/run:{scratch}/run") in pairs
    run(need("env"), "-i", *(value for option, value in pairs if option == "-e"), work, "locks", 5)
    assert locks() == 5
