"""The pthread agent, and the recording options, which act the same on every agent."""

import re

import pytest

from harness import (ROOT, assert_calls, assert_unharmed, calltap, claimed, collect, counts,
                     csv_file, need, query, read, run, summary, table)
from timing import MEASURE, measured


def own_waits(output):
    """For each of the program's waits: how long it took, and how long of that it was awake."""
    return [tuple(map(int, pair)) for pair in re.findall(r"^waited (\d+) (\d+)$", output, re.M)]


@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_every_function_is_counted_exactly(build, clock):
    output = collect(build("every_pthread.c"), env={"CALLTAP_CLOCK": clock}).stdout
    rows = (ROOT / "agents/pthread/functions.def").read_text()
    assert set(claimed(output)) == set(re.findall(r"^[A-Z]+\(\w+, (\w+)", rows, re.MULTILINE))
    recorded = counts()
    # libgcc, which libc loads to unwind a thread, makes calls of its own.
    assert recorded.pop("pthread_once") >= 1
    assert recorded == {name: n for name, n in claimed(output).items() if name != "pthread_once"}


def test_results_and_arguments_are_named(build):
    collect(build("every_pthread.c"))
    events = {row["function"]: row for row in table("events")}
    assert events["pthread_mutex_trylock"]["result"] == "EBUSY"
    assert events["mtx_timedlock"]["result"] == "thrd_timedout"
    assert events["pthread_barrier_wait"]["result"] == "PTHREAD_BARRIER_SERIAL_THREAD"
    assert events["mtx_destroy"]["result"] is None
    assert events["pthread_setname_np"]["arguments"].endswith(' name="sleeper"')
    assert re.fullmatch(r"barrier=0x\w+ attr=NULL count=1",
                        events["pthread_barrier_init"]["arguments"])
    assert query("SELECT result, count(*) FROM events WHERE function = 'sem_trywait'"
                 " AND arguments LIKE '% errno=EAGAIN'") == [("-1", 3)]
    errors = {row["function"]: row["errors"] for row in table("calls")}
    assert (errors["sem_trywait"], errors["pthread_barrier_wait"], errors["sem_post"]) == (3, 0, 0)
    assert "sleeper" in [row["name"] for row in table("threads")]


@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_durations_lie_between_the_timeout_and_the_programs_own_clock(work, clock):
    output = collect(work, "waits", 30, 120, env={"CALLTAP_CLOCK": clock}).stdout
    waits = [row for row in table("events") if row["function"] == "sem_clockwait"]
    process, = table("processes")
    for wait, timeout, (took, awake) in zip(waits, (30e6, 120e6), own_waits(output), strict=True):
        assert 0.6 * (timeout - awake) < wait["duration_ns"] <= took * 1.001
        assert process["start_ns"] < wait["start_ns"] < process["end_ns"] - wait["duration_ns"]


def test_sums_and_percentiles_agree_with_the_events(work):
    collect(work, "locks", 20000, 2)
    durations = sorted(row["duration_ns"] for row in table("events")
                       if row["function"] == "pthread_mutex_lock")
    row, = [row for row in table("calls") if row["function"] == "pthread_mutex_lock"]
    assert (row["count"], row["total_ns"], row["min_ns"], row["max_ns"]) == (
        60000, sum(durations), durations[0], durations[-1])
    assert row["p50_ns"] == pytest.approx(durations[29999], rel=0.02)
    assert row["p99_ns"] == pytest.approx(durations[59399], rel=0.02)


def test_threads_have_their_cpu_time(work):
    collect(work, "burns", work, "reads_clocks", env=MEASURE)
    own = measured()
    main, worker = [row for row in table("threads") if row["process"] == 1]
    assert main["tid"] == main["pid"] and own["main"][0] <= main["cpu_ns"] <= own["main"][1]
    assert 100e6 <= own["burnt"][0] <= worker["cpu_ns"] <= own["process"][0] - own["main"][0]
    assert main["start_ns"] < worker["start_ns"] < worker["end_ns"] - 90e6 < main["end_ns"]


def test_include_and_exclude(work):
    collect("--include", "PTHREAD_MUTEX_*", "--include=pthread_join", "--exclude", "*unlock",
            work, "locks", 10, 1)
    assert counts() == {"pthread_mutex_lock": 20, "pthread_join": 1}


@pytest.mark.parametrize("agents,expected", [("pthread", 2), ("MPI,user", 0), ("none", 0)])
def test_trace_chooses_the_agents(work, agents, expected):
    collect("--trace", agents, "env", "-i", work, "locks", 5)
    assert len(counts()) == expected
    assert [row["status"] for row in table("processes")] == ["exec", "exit 0"]


def test_threshold_keeps_counts_and_totals(work):
    output = collect("--threshold", "20ms", work, "waits", 1, 250).stdout
    assert_calls(output)
    waited = sum(took for took, _ in own_waits(output))
    wait, = [row for row in table("calls") if row["function"] == "sem_clockwait"]
    longest = [row for row in table("events") if row["function"] == "sem_clockwait"][-1]
    assert wait["count"] == 2 and longest["duration_ns"] < wait["total_ns"] <= waited * 1.001
    assert all(row["duration_ns"] > 19e6 for row in table("events"))
    assert [row["p50_ns"] for row in table("calls") if "unlock" in row["function"]] == [None]
    assert table("processes")[0]["lost"] == 0
    assert "--threshold" in read("report", "run", "-t", "events").stderr
    assert "Partial:" in summary()


@pytest.mark.parametrize("scenario", [("locks", 500000, 2), ("short_threads", 5000)])
def test_max_size_keeps_counts(work, scenario, scratch):
    assert_calls(collect("--max-size", "100K", work, *scenario).stdout)
    stored, = query("SELECT sum(records) FROM call_parts")[0]
    assert table("processes")[0]["lost"] == sum(counts().values()) - stored > 0
    assert sum(path.stat().st_size for path in scratch.glob("run/*.trace")) < 500000
    assert "--max-size" in summary() and "nothing lost" not in summary()


def test_buffers_go_where_they_are_told(work, scratch):
    output = collect("--buffer-dir", "fast", "sh", "-c", f"cd /; {work} locks 50000;"
                     f" ls {scratch}/fast {scratch}/run").stdout
    fast, rest = output.split("/run:")
    assert ".live" in fast and ".live" not in rest and not list(scratch.glob("fast/*"))
    assert_calls(output)


def tracing_cost(*command):
    """The program's output, the cost in percent, and its life. Over 5% comes with a warning."""
    result = calltap("profile", "--force", "-o", "run", *command)
    percent = float(re.search(r"tracing cost (?:about|under) ([\d.]+)%", result.stderr)[1])
    assert percent == 5 or ("Warning: tracing cost over 5%" in result.stderr) == (percent > 5)
    assert percent >= 5 or "Warning" not in result.stderr
    process, = table("processes")
    return result.stdout, percent, process["end_ns"] - process["start_ns"]


def test_a_costly_trace_is_warned_of(work):
    _, percent, life_ns = tracing_cost(work, "locks", 2000000)
    (cpu_ns,), = query("SELECT cpu_ns FROM threads")
    assert percent > 5 * min(1, cpu_ns / life_ns)


def test_a_program_that_sleeps_costs_no_more_than_its_time_awake(work):
    output, percent, life_ns = tracing_cost(work, "waits", 1500)
    (took, awake), = own_waits(output)
    assert percent <= 100 * (life_ns - took + awake) / life_ns + 0.1


def test_pigz_is_unchanged_and_gives_full_tables(scratch):
    need("pigz")
    (scratch / "data").write_text(" ".join(str(n * n) for n in range(400000)))
    assert_unharmed("sh", "-c", "pigz -p 4 < data | cksum")
    calltap("profile", "-o", "profiled", "pigz", "-p", "4", "data")
    calls = {row["function"]: int(row["count"]) for row in csv_file("profiled/csv/calls.csv")}
    assert calls["pthread_mutex_lock"] == calls["pthread_mutex_unlock"] > 100
    assert len(csv_file("profiled/csv/threads.csv")) == calls["pthread_create"] + 1
    assert len(csv_file("profiled/csv/events.csv")) == sum(calls.values())
    run(need("lz4"), "-t", "-m", *scratch.glob("*/*.trace"))
