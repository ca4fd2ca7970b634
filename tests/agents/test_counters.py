"""Counters of processes."""

import pytest

from harness import CALLTAP, LIBRARIES, assert_one_line, calltap, collect, run, summary, table
from timing import MEASURE, StolenTime, measured


def values(event):
    return [row["value"] for row in table("counters") if row["event"] == event]


def need_perf():
    if "to a scheduler tick" in calltap("info").stdout:
        pytest.skip("perf events are forbidden here")


@pytest.mark.parametrize("event", ["task-clock", "task-clock:u"], ids=["cpu clock", "perf event"])
def test_threads_count_and_children_and_exec_do_not(work, event):
    if ":" in event:
        need_perf()
    stolen = StolenTime()
    collect("--count", event, work, "burns", *[work, "reads_clocks"] * 2, env=MEASURE)
    slack = stolen.most_ns() if ":" in event else 0
    parent, child, successor, _ = values(event)
    own = measured()
    before_exec, after_exec, after_successor = own["process"]
    assert 0.95 * own["burnt"][0] < parent <= after_exec + slack
    assert 0.95 * own["burnt"][1] < child <= own["child"][0] + slack
    assert 0 < successor <= after_successor - before_exec + slack
    assert {row["running_percent"] for row in table("counters")} == {100}


def test_libpfm_names_work_without_the_launcher_too(work):
    run(work, "locks", 1, env={"LD_PRELOAD": LIBRARIES / "libcalltap.so", "CALLTAP_OUTPUT": "run",
                               "CALLTAP_COUNT": "PERF_COUNT_SW_PAGE_FAULTS_MIN, no-such-event"})
    assert values("PERF_COUNT_SW_PAGE_FAULTS_MIN")[0] > 10
    assert "no-such-event (no event has that name" in summary()


def test_none(work):
    collect("--count", "none", work, "locks", 1)
    assert table("counters") == [] and "Not measured" not in summary()


def test_an_unknown_name_is_refused_before_the_program_starts(scratch):
    result = calltap("profile", "--count", "task-clock,cycels", "touch", "ran", status=125)
    assert_one_line(result, "cycels", "did you mean cycles?")
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("command", ["profile", "collect"])
def test_forbidden_events_are_told_once_and_the_rest_counted(hazards, command):
    result = run(hazards, "forbids_perf", CALLTAP, command, "-o", "run", "--count",
                 "task-clock,cycles,context-switches", "sh", "-c", "/bin/true; /bin/true")
    assert result.stderr.count("perf_event_paranoid") == 1
    assert len(values("task-clock")) == len(values("context-switches")) == 3
    assert values("cycles") == []


def test_dispatches_are_counted_where_perf_is_forbidden(hazards, opencl):
    run(hazards, "forbids_perf", CALLTAP, "collect", "-o", "run", "--count", "task-clock,cycles",
        opencl, "timed")
    assert all(row["task-clock"] > 1e6 and row["cycles"] is None
               for row in table("dispatches")[1::2])
