"""The OpenMP agent: every construct, on each runtime, and beside a user's own tool."""

import json
from pathlib import Path

import pytest

from harness import (PYTHON, assert_calls, assert_unharmed, calltap, collect, counts, line_of,
                     query, read, summary, table)
from openmp import ACTIVE, PASSIVE, each_runtime, on_runtime, openmp_program
from paths import whole_path
from sampling import need_samples

SOURCE = "openmp_constructs.c"


@pytest.fixture
def record(build, runtime, scratch):
    def run_both_ways(*words, flags=(), options=(), **variables):
        program, environment = on_runtime(build, SOURCE, runtime, scratch, *flags)
        return assert_unharmed(program, *words, options=options, env={**environment, **variables})
    return run_both_ways


def regions(*words):
    """By the line of their directives."""
    return {int(row["site"].rstrip(")").rsplit(":")[-1]): row
            for row in table("parallel_regions", *words)}


def at(marker):
    return line_of(SOURCE, f"/* {marker} */")


@each_runtime
def test_loops_have_their_schedules(record, runtime):
    assert record("loops", OMP_SCHEDULE="static,7").split()[1] == "123456789"
    loops = {row["arguments"] for row in table("events") if row["function"] == "omp_loop"}
    assert loops >= {"schedule=guided chunk=1 iterations=34",
                     "schedule=runtime:static chunk=7 iterations=50",
                     "schedule=static chunk=5 iterations=10",
                     "schedule=sections chunk=0 iterations=2"}
    combined, apart = sorted(table("parallel_regions"), key=lambda row: row["threads"])
    assert (combined["threads"], apart["threads"]) == (2, 3)
    assert combined["schedule"] == (None if runtime == "gcc on LLVM's" else "dynamic,4")
    assert {"guided", "sections"} <= set(apart["schedule"].split())
    # LLVM's runtime knows only the call's line, which GCC may give to the function's start.
    assert runtime == "gcc on LLVM's" or set(regions()) == {at("combined"), at("apart")}
    assert combined["site"].startswith("loops (")


@each_runtime
def test_each_task_counts_once_wherever_it_runs(record):
    output = record("tasks")
    assert output.startswith("55 2415 12345 1\n")
    assert_calls(output)
    region, = table("parallel_regions")
    assert region["tasks"] == counts()["omp_task"] and counts()["omp_taskwait"] == 88 + 1
    parts = [region[name] for name in ("work_ns", "imbalance_ns", "overhead_ns", "lock_ns")]
    assert min(parts) >= 0 and sum(parts) == 3 * region["wall_ns"]
    (waits,), = query("SELECT sum(time_ns) FROM thread_time WHERE activity = 'locks'"
                      " AND function NOT LIKE 'pthread%'")
    assert 0 < waits <= region["imbalance_ns"] + region["overhead_ns"]
    whole_path()


@pytest.mark.parametrize("runtime", ["gcc", "clang"])
def test_task_reductions_and_detached_tasks_work(record):
    output = record("special_tasks", flags=["-DFULFILS"])
    assert output.startswith("42 1\n")
    assert_calls(output)


@pytest.mark.parametrize("options", [(), ("-g",), ("--trace", "openmp"), ("--threshold", "1s")])
@pytest.mark.parametrize("runtime", ["gcc", "clang"])
def test_nested_regions(record, options):
    assert_calls(record("nested", options=options))
    assert {line: (row["count"], row["threads"], row["level"])
            for line, row in regions().items()} == {
        at("outer"): (5, 2, 1), at("inner"): (10, 3, 2), at("serial"): (1, 1, 1)}
    whole_path()


@pytest.mark.parametrize("runtime", ["gcc"])
def test_a_region_that_ends_in_a_jump_keeps_its_calls(record):
    assert_calls(record("jumps", flags=["-foptimize-sibling-calls"]))
    assert query("SELECT count(DISTINCT tid) FROM thread_time WHERE function = 'usleep'") == [(2,)]
    assert query("SELECT count(*) FROM sites WHERE site LIKE '%libcalltap%'") == [(0,)]


@pytest.mark.parametrize("runtime", ["gcc", "clang"])
def test_regions_that_fill_many_buffers_are_all_there(record):
    assert_calls(record("many", 5000))
    assert [row["count"] for row in table("parallel_regions", "--group-by", "thread")] == [5000] * 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("agents,has_regions", [
    ("pthread", False), ("openmp", True), ("pthread,openmp", True)])
def test_each_lock_is_recorded_once_by_either_agent(build, compiler, agents, has_regions):
    collect("--trace", agents, openmp_program(build, "openmp.c", compiler), env=PASSIVE)
    assert query("SELECT kind, sum(acquisitions) FROM locks WHERE kind LIKE 'omp%' GROUP BY 1") == [
        ("omp barrier", 4), ("omp critical", 4), ("omp lock", 2)]
    assert bool(table("parallel_regions")) == has_regions
    assert not has_regions or table("parallel_regions")[0]["lock_ns"] >= 0.9 * query(
        "SELECT sum(wait_ns) FROM locks WHERE kind IN ('omp critical', 'omp lock')")[0][0]


@pytest.mark.parametrize("variable", ["LD_PRELOAD", "OMP_TOOL_LIBRARIES"])
@pytest.mark.parametrize("runtime", ["clang", "newer LLVM"])
def test_a_tool_of_the_users_hears_all_that_it_would(record, build, variable):
    tool = openmp_program(build, "ompt_tool.c", "clang", "-shared", "-fPIC")
    paths = f"/missing.so:{tool}" if variable == "OMP_TOOL_LIBRARIES" else tool
    output = record("many", 3, **{variable: paths})
    assert output.endswith("tool: 3 regions, 6 members, 2 threads, 1\n")
    assert_calls(output)
    output = record("many", 3, DECLINES=1, **{variable: paths})
    assert_calls(output)


def test_a_tool_inside_the_program_is_named_as_the_reason(build):
    program = openmp_program(build, SOURCE, "clang", Path(__file__).parents[1] /
                             "programs/ompt_tool.c")
    assert "tool: 3 regions" in assert_unharmed(program, "many", 3, env=PASSIVE)
    assert "an OMPT tool of its own" in summary()


def test_a_runtime_that_takes_no_tool_is_named_as_the_reason(build):
    collect(openmp_program(build, SOURCE, "clang"), "loops",
            env={**PASSIVE, "OMP_TOOL": "disabled"})
    assert table("parallel_regions") == [] and "check OMP_TOOL" in summary()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_region_that_never_ends_counts_until_the_kill(build, compiler):
    collect(openmp_program(build, SOURCE, compiler), "killed", env=PASSIVE, status=None)
    region, = table("parallel_regions")
    assert region["count"] == 1 and region["imbalance_ns"] > 0


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_spinning_is_waiting_and_not_hot_code(build, compiler):
    need_samples()
    calltap("profile", "-q", "-o", "run", "--sample", "-g", openmp_program(build, SOURCE, compiler),
            "lopsided", env=ACTIVE)
    (whole, waiting, runtime), = query(
        "SELECT sum(self_samples), total(iif(function = '[OpenMP waiting]', self_samples, 0)),"
        " total(iif(module LIKE 'lib%omp%', self_samples, 0)) FROM functions")
    assert waiting > runtime and runtime < 0.05 * whole
    assert "[OpenMP waiting]" not in summary()
    path = [row for row in whole_path() if row["kind"] != "cpu_wait"]
    assert path[0]["kind"] == "code" and SOURCE in path[0]["site"]
    # The worker spins until it is joined, which must not hold a faster run up.
    change, = json.loads(read("predict", "run", "--faster", f"{path[0]['name']}=2",
                              "--format", "json").stdout)
    assert change["wall_ns"] - change["predicted_ns"] > 0.4 * path[0]["path_ns"]


@pytest.mark.parametrize("runtime", ["gcc", "clang"])
def test_the_timeline_nests_tasks_in_regions(record):
    record("tasks")
    events = json.loads(read("export", "run", "--format", "chrome").stdout)["traceEvents"]
    slices = {name: [event for event in events if event.get("name") == name]
              for name in ("omp_parallel", "omp_implicit_task", "omp_join", "omp_task")}
    region, = slices["omp_parallel"]
    assert [len(found) for found in slices.values()] == [1, 3, 1, 189]
    for event in slices["omp_implicit_task"] + slices["omp_task"]:
        assert region["ts"] <= event["ts"] <= region["ts"] + region["dur"]


def test_the_python_around_a_librarys_regions_is_not_told_to_use_openmp(build):
    need_samples()
    library = openmp_program(build, "openmp_known.c", "gcc", "-shared", "-fPIC")
    script = ("import ctypes, time\n"
              "while time.thread_time() < 0.3: sum(range(1000))\n"
              f"ctypes.CDLL({str(library)!r}).main()")
    calltap("profile", "-q", "-o", "run", PYTHON, "-c", script, env=PASSIVE)
    assert table("parallel_regions") and "<module> (<string>:2)" in [
        row["site"] for row in whole_path()[:4]]
    assert not [row for row in table("findings") if "<string>" in (row["cause"] or "")]
