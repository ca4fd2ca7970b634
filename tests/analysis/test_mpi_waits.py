"""Who waits for whom, and what the summary and the findings make of it."""

import os
import re

import pytest

from harness import (CALLTAP, claimed, collect, counts, line_of, query, read, run, summary, table)
from mpi_jobs import assert_all_matched, each_mpi, job, matrix, record

ONLY_MPI = "--trace", "mpi,wait"  # waits at mpirun's own locks come by chance
MAX_SLEW = 1e-3  # between CLOCK_MONOTONIC and the clock of the trace


def own_time(output, verb, scene, rank):
    return int(re.search(rf"^{verb} {scene} {rank} (\d+)$", output, re.MULTILINE)[1])


def assert_on_the_programs_clock(output, calls):
    """`calls` has an event for each scene and rank, which must lie between the rank's own readings.

    A rank may lose its CPU between a reading and its call, so no one difference is exact. But one
    offset between the two clocks must fit them all.
    """
    least = max(own_time(output, "came", *key) - call["start_ns"] for key, call in calls.items())
    most = min(own_time(output, "left", *key) - call["start_ns"] - call["duration_ns"]
               for key, call in calls.items())
    span_ns = max(call["start_ns"] for call in calls.values())
    assert least <= most + MAX_SLEW * span_ns


def advice_text():
    """Each finding as the summary starts it. One that another explains is in that one's message."""
    return "\n".join(f"{row['rule']}: {row['subject']}, {row['message']}"
                     for row in table("findings"))


def site_of(marker):
    return f"delays (mpi_waits.c:{line_of('mpi_waits.c', marker)})"


@each_mpi
def test_a_planted_delay_is_found_and_blamed_on_its_rank(build, library):
    output = record(build, library, "mpi_waits.c", 2, "delays", *ONLY_MPI)
    waits = {(row["rank"], row["site"]): row for row in table("waits", "--group-by", "cause_site")}
    events = {(row["rank"], row["site"]): row for row in table("events", "--category", "mpi")}
    calls, planted = {}, set()
    for scene, late, kind, function in [
            ("receive", 1, "late_sender", "MPI_Recv"), ("send", 0, "late_receiver", "MPI_Ssend"),
            ("sum", 1, "collective", "MPI_Allreduce"), ("wait", 0, "late_sender", "MPI_Wait")]:
        row = waits.pop((1 - late, site_of(f"in {scene}")))
        assert (row["kind"], row["function"], row["caused_by"], row["cause_site"]) == (
            kind, function, late, site_of(f"late for {scene}"))
        early = calls[scene, 1 - late] = events[1 - late, row["site"]]
        cause = calls[scene, late] = events[late, row["cause_site"]]
        assert row["wait_ns"] == pytest.approx(cause["start_ns"] - early["start_ns"], abs=10)
        planted.add(("late_collective" if kind == "collective" else kind, str(1 - late), function))
    assert_on_the_programs_clock(output, calls)
    assert {row["function"] for row in waits.values()} <= {"MPI_Barrier"}
    assert query("SELECT wait_ns FROM collectives WHERE function = 'MPI_Allreduce' AND rank = 0"
                 ) == query("SELECT wait_ns FROM waits WHERE function = 'MPI_Allreduce'")
    assert "imbalance: ranks are slow by turns in usleep in come" in advice_text()
    named = re.findall(r"(late_\w+): rank (\d) waits[^,]*, (?!MPI_Barrier)(\w+)", advice_text())
    assert set(named) == planted


@each_mpi
def test_polls_are_counted_exactly_and_are_a_wait(build, library):
    output = record(build, library, "mpi_waits.c", 2, "polls")
    assert counts("--category", "mpi") == {**claimed(output), "MPI_Barrier": 2}
    (wait_ns,), = query("SELECT wait_ns FROM waits WHERE function = 'MPI_Test' AND caused_by = 1")
    until_sent_ns = own_time(output, "left", "polls", 1) - own_time(output, "came", "polls", 0)
    assert 0 < wait_ns <= (1 + MAX_SLEW) * until_sent_ns
    (rows,), = query("SELECT count(*) FROM events WHERE function IN ('MPI_Test', 'MPI_Iprobe')")
    assert rows < 50


def test_blame_follows_a_chain_to_the_rank_that_computes(build):
    record(build, "openmpi", "mpi_waits.c", 3, "chain", *ONLY_MPI)
    assert query("SELECT rank, caused_by FROM waits WHERE kind = 'late_sender' ORDER BY 1") == [
        (0, 1), (1, 2)]
    assert "late_sender: ranks 0-1 wait for rank 2," in advice_text()
    assert "imbalance: only rank 2 spends time in usleep" in advice_text()

    ranks, text = table("ranks"), summary()
    compute = [row["compute_ns"] for row in ranks]
    balance = 100 * sum(compute) / 3 / max(compute)
    efficiency = 100 * max(compute) / max(row["wall_ns"] for row in ranks)
    assert f"load balance {balance:.0f}%  communication efficiency {efficiency:.0f}%" in text
    for row in ranks:
        assert row["wait_ns"] <= row["mpi_ns"] == row["wall_ns"] - row["compute_ns"]
        share = re.search(rf"^  {row['rank']} +(\d+)% ", text, re.MULTILINE)[1]
        assert int(share) == pytest.approx(100 * row["mpi_ns"] / row["wall_ns"], abs=0.51)
    assert re.search(r"^  1 +\d+% +4 B +\. +\.$", text, re.MULTILINE)


def test_a_duration_longer_than_the_job_keeps_its_load_balance(build):
    record(build, "openmpi", "mpi_waits.c", 3, "chain", "--duration", "600s")
    assert all(row["compute_ns"] is not None for row in table("ranks"))
    assert "load balance" in summary()


def test_a_shared_core_is_said_beside_the_imbalance(build):
    *launch, program = job(build, "openmpi", "mpi_waits.c", 2)
    cpu = min(os.sched_getaffinity(0))
    collect(*launch, "--bind-to", "none", "taskset", "-c", cpu, program, "chain")
    assert "oversubscribed: ranks 0-1 shared cores," in advice_text()
    assert "imbalance: " in advice_text()
    assert query("SELECT DISTINCT cpus FROM ranks") == [(str(cpu),)]


@each_mpi
def test_ranks_that_are_not_traced_hang_nothing_and_are_named(build, library):
    mpirun, _, _, program = job(build, library, "mpi.c", 3)
    run(mpirun, "-n", 1, CALLTAP, "collect", "-q", "-o", "run", program, "everything", ":",
        "-n", 2, program, "everything")
    assert "ranks 1-2 of 3 are missing" in summary()
    assert "ranks 1-2 of 3 are missing" in read("report", "run", "-t", "messages").stderr
    assert set(matrix()) == {(0, 1), (0, 2)}
    assert query("SELECT count(*) FROM findings WHERE rule = 'unmatched'") == [(0,)]
    assert table("waits") == []


def test_a_window_of_time_leaves_no_message_unmatched(build):
    record(build, "mpich", "mpi_messages.c", 2, "stream")
    (start_ns,), = query("SELECT start_ns FROM events WHERE function = 'MPI_Send'"
                         " ORDER BY 1 LIMIT 1 OFFSET 5000")
    window = "--time-filter", f"{start_ns / 1e9:.9f}:"
    assert matrix(*window) == {(0, 1): (1000, 9500)}
    assert "unmatched" not in {row["rule"] for row in table("findings", *window)}
    assert_all_matched()


def test_messages_after_a_pause_still_meet_their_own_receives(build):
    output = record(build, "mpich", "mpi_waits.c", 2, "pauses")
    assert matrix() == {(0, 1): (2, 8)}
    (wait_ns,), = query("SELECT wait_ns FROM waits WHERE kind = 'late_sender'")
    send, receive = ([row for row in table("events") if row["function"] == function][-1]
                     for function in ("MPI_Send", "MPI_Recv"))
    assert_on_the_programs_clock(output, {("pauses", 0): send, ("pauses", 1): receive})
    assert wait_ns + 10 >= send["start_ns"] - receive["start_ns"] > 0
    assert_all_matched()
