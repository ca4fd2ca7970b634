"""Whom and which time the summary is about, and that each of its labels means one thing."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import (CALLTAP, calltap, collect, csv_file, need, query, read, running, summary,
                     table, until)

UNITS = {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}


@pytest.fixture
def shapes(build):
    return build("summary_shapes.c")


@pytest.fixture
def late(build):
    program = build("mpi_late.c", compiler="mpicc.openmpi", optional="install libopenmpi-dev")
    return need("mpirun.openmpi"), "-n", 2, program


def part(text, title):
    """The lines of a part of the summary, by their first words."""
    lines = re.search(rf"^{title}.*\n((?:  .*\n)+)", text, re.MULTILINE)[1].splitlines()
    return {re.split(r"\s\s+", line.strip())[0]: line for line in lines}


def times(line):
    return [float(number) * UNITS[unit]
            for number, unit in re.findall(r"([\d.]+) (ns|us|µs|ms|s)\b", line)]


def inside(row, first, last):
    """A --time-filter between these shares of a call, and its length."""
    edges = [row["start_ns"] + share * row["duration_ns"] for share in (first, last)]
    return f"{edges[0] / 1e9:.9f}:{edges[1] / 1e9:.9f}", edges[1] - edges[0]


def longest(function):
    return max((row for row in table("events") if row["function"] == function),
               key=lambda row: row["duration_ns"])


def pending_count():
    result = read("report", "run", "--sql", "SELECT count(*) FROM pending", status=None)
    return int(result.stdout.split()[-1]) if result.returncode == 0 else 0


def test_like_processes_are_together_and_go_by_their_pids(shapes):
    collect(shapes, "backends")
    text = summary()
    assert "\nMAIN THREAD of 3 summary_shapes " in text and "other summary_shapes" in text
    pids = {pid for pid, in query("SELECT pid FROM processes WHERE process > 1")}
    shown = re.findall(r"\((\d+)\)", part(text, "MAIN THREAD")["own code"])
    assert len(shown) == 2 and set(map(int, shown)) <= pids


def test_one_of_several_like_processes_has_its_pid(work):
    collect("sh", "-c", f"{work} locks 1; {work} locks 3000000; true")
    (pid,), = query("SELECT pid FROM calls WHERE count = 3000000 LIMIT 1")
    assert f"\nMAIN THREAD of work (pid {pid})\n" in summary()


def test_threads_go_by_their_own_names_or_else_their_routines(shapes):
    collect(shapes, "routines")
    threads = part(summary(), "THREADS")
    assert {name: threads[name].split()[1] for name in ("compress_blocks", "checksums")} == {
        "compress_blocks": "3", "checksums": "1"}


def test_a_standard_thread_goes_by_the_function_that_it_was_given(build):
    collect("--sample", "-g", build("standard_threads.cpp", compiler="g++"))
    if not table("functions"):
        pytest.skip("sampling is not allowed here")
    assert "encode_frames()" in part(summary(), "THREADS")


@pytest.mark.parametrize("case, waiting, ending", [
    ("pool", 1, None), ("server", 3, signal.SIGTERM), ("stuck", 4, signal.SIGTERM)])
def test_only_a_process_that_is_stuck_is_said_not_to_return(shapes, case, waiting, ending):
    with running(CALLTAP, "collect", "-o", "run", shapes, case) as program:
        until(lambda: pending_count() == waiting)
        if ending:
            os.killpg(program.pid, ending)
            program.wait()
        program.communicate("" if ending else "\n")
    text = summary()
    assert len(table("pending")) == waiting
    assert ("NOT RETURNED" in text) == (case == "stuck")
    assert (f"{waiting} parked thread" in text) == (case != "stuck")


@pytest.mark.parametrize("first, last", [(0.4, 0.6), (-0.001, 0.5), (0.5, 1.001)],
                         ids=["middle", "start", "end"])
def test_a_time_filter_counts_the_part_of_a_call_that_is_inside(shapes, first, last):
    collect(shapes, "gate")
    join = longest("pthread_join")
    window, length = inside(join, first, last)
    text = read("report", "run", "--time-filter", window).stdout
    assert times(part(text, "MAIN THREAD")["idle"])[0] == pytest.approx(length, rel=0.02)
    begin = join["start_ns"] + first * join["duration_ns"]
    waited = sum(max(0, min(row["start_ns"] + row["duration_ns"], begin + length)
                     - max(row["start_ns"], begin))
                 for row in table("events") if row["function"] == "pthread_mutex_lock")
    line = part(text, "COSTLIEST CALLS")["pthread_mutex_lock"]
    assert times(line)[0] == pytest.approx(waited, rel=0.02)
    assert re.search(r"%  summed over \d threads$", line)
    # The tables keep their rule: a call is whole in the range in which it starts.
    assert (join in table("events", "--time-filter", window)) == (first < 0)


@pytest.mark.parametrize("agents", [[], ["--trace", "wait,pthread,os"]], ids=["default", "os"])
def test_a_sleep_is_blocked_time_and_no_call(shapes, agents):
    collect(*agents, shapes, "nap")
    text = summary()
    rows = part(text, "MAIN THREAD")
    (wall_ns,), = query("SELECT end_ns - start_ns FROM processes")
    assert times(rows["blocked"])[0] >= 3e8 and rows["blocked"].endswith("mostly in usleep")
    assert sum(times(line)[0] for line in rows.values()) == pytest.approx(wall_ns, rel=0.03)
    assert "COSTLIEST CALLS" not in text or "usleep" not in part(text, "COSTLIEST CALLS")


def test_waiting_in_finalize_is_not_called_time_in_mpi(late):
    collect(*late, 1)
    rows, ranks = part(summary(), "MAIN THREAD"), table("ranks")
    assert times(rows["in MPI"])[2] == pytest.approx(max(row["mpi_ns"] for row in ranks), rel=0.01)
    assert times(rows["MPI start and end"])[2] >= longest("MPI_Finalize")["duration_ns"] * 0.99
    window, length = inside(longest("MPI_Barrier"), 0.3, 0.6)
    waiter = table("ranks", "--time-filter", window)[1]
    assert (waiter["wall_ns"], waiter["mpi_ns"]) == pytest.approx((length, length), rel=0.001)


def test_a_delayed_start_gives_the_figures_of_what_was_recorded(late):
    collect("--start-delay", "1s", *late, 8)
    text = summary()
    assert "Only: what was recorded, from " in text and "RANKS  load balance" in text
    for rank in table("ranks"):
        calls = [row for row in table("events", "--category", "mpi") if row["rank"] == rank["rank"]]
        assert rank["wall_ns"] <= calls[-1]["start_ns"] + calls[-1]["duration_ns"] - min(
            row["start_ns"] for row in calls)
        assert rank["compute_ns"] == rank["wall_ns"] - rank["mpi_ns"]


def test_time_after_a_pause_is_not_called_own_code(work):
    script = f"{work} locks 100000; {CALLTAP} pause run; {CALLTAP} resume run"
    collect("sh", "-c", script)
    assert "own code or paused" in part(summary(), "MAIN THREAD")


def test_profile_writes_findings_though_there_are_none():
    calltap("profile", "-o", "run", "true")
    assert csv_file("run/csv/findings.csv") == []
    assert Path("run/csv/findings.csv").read_text().startswith("process,host,pid,rank,rule,")
