"""Each piece of advice on OpenCL, with its cost and its line, and none where it is not due."""

import shutil
import sys

import pytest

from harness import collect, line_of, query, summary, table
from opencl_drivers import drivers, oclgrind, pocl, program


@pytest.fixture
def advice(build, has_opencl):
    """Runs a scenario, and gives its findings of one rule, or all."""
    def find(scenario, rule=None, *options, **how):
        collect("--trace", "opencl,wait", *options, program(build, "advice"), scenario, **how)
        # A busy machine lacks CPUs, and there any build that is not in PoCL's cache is a slow one.
        return [row for row in table("findings") if row["rule"] == rule or
                (not rule and row["rule"] not in ("slow_build", "oversubscribed"))]
    return find


def assert_at(finding, marker):
    assert f"(opencl_advice.c:{line_of('opencl_advice.c', marker)})" in finding["message"]


@pytest.mark.parametrize("device", ["pthread", "basic"])
def test_a_well_written_program_gets_none(advice, device):
    assert advice("well_written", env={"POCL_DEVICES": device}) == []


def test_leaks(advice):
    buffers, event = sorted(advice("leaks"), key=lambda row: row["subject"], reverse=True)
    assert (buffers["rule"], buffers["subject"]) == ("leak", "3 buffers of 3.0 MiB never released")
    assert_at(buffers, "leaked buffers")
    assert event["subject"] == "1 event never released" and "clReleaseEvent" in event["message"]
    assert_at(event, "retained event")


@pytest.mark.parametrize("option", [("--exclude", "clRelease*"), ("--threshold", "20us")])
def test_a_release_that_was_not_recorded_is_no_leak(advice, option):
    assert advice("well_written", "leak", *option) == []


def test_failed_calls(advice):
    finding, = advice("fails")
    assert finding["rule"] == "failed_call" and finding["cost_ns"] > 0
    assert "CL_INVALID_ARG_INDEX, 2 times" in finding["message"]
    assert_at(finding, "bad index")


@pytest.mark.parametrize("scenario, rule", [("leaks", "leak"), ("fails", "failed_call")])
@pytest.mark.parametrize("directory, is_shown", [("site-packages", False), ("mine", True)])
def test_a_script_is_not_blamed_for_a_packages_faults(build, has_opencl, scratch, scenario, rule,
                                                      directory, is_shown):
    (scratch / directory).mkdir()
    library = shutil.copy(build("opencl_advice.c", "-shared", "-fPIC", "-lOpenCL"), directory)
    (scratch / "script.py").write_text(
        "from ctypes import CDLL, c_char_p\n"
        f"CDLL('{library}').main(2, (c_char_p * 3)(b'', b'{scenario}'))\n")
    collect(sys.executable, "script.py")
    assert rule in [row["rule"] for row in table("findings")]
    assert (f" {rule}: " in summary()) == is_shown


def test_a_script_is_blamed_for_what_it_calls_itself(has_opencl, scratch):
    (scratch / "script.py").write_text(
        "from ctypes import CDLL\n"
        "CDLL('libOpenCL.so.1').clCreateContextFromType(None, 2, None, None, None)\n")
    collect(sys.executable, "script.py")
    assert "leak: 1 context never released" in summary() and "(script.py:2)" in summary()


def test_a_failed_build_comes_with_its_log(advice):
    finding, = advice("fails_to_build")
    assert finding["rule"] == "failed_build" and "'undeclared'" in finding["message"]
    assert_at(finding, "builds anew")
    failed = table("builds")[1]
    assert (failed["status"], failed["duration_ns"]) == ("CL_BUILD_ERROR", finding["cost_ns"])
    assert "'undeclared'" in failed["log"] and "'undeclared'" in summary()


def test_repeated_builds(advice):
    finding, = advice("rebuilds")
    assert (finding["rule"], finding["subject"]) == (
        "repeated_build", "2 builds of a source already built")
    assert finding["cost_ns"] == sum(row["duration_ns"] for row in table("builds")[1:])
    assert_at(finding, "builds anew")


def test_a_slow_build(advice):
    finding, = [row for row in advice("builds_slowly", "slow_build")
                if "build_slowly" in row["message"]]
    assert finding["cost_ns"] == table("builds")[1]["duration_ns"]
    assert_at(finding, "slow build")


def test_a_build_keeps_its_time_when_its_callback_makes_a_call(advice):
    advice("rebuilds_slowly")
    site = f"build_slowly (opencl_advice.c:{line_of('opencl_advice.c', 'slow build')})"
    (on_path_ns,), = query(f"SELECT sum(path_ns) FROM path WHERE name = 'usleep' OR "
                           f"name = 'clBuildProgram' AND site = '{site}'")
    built_ns = sum(row["duration_ns"] for row in table("builds") if row["site"] == site)
    assert on_path_ns == pytest.approx(built_ns, abs=100)


def test_two_costs_at_one_line_are_two_findings(build, has_opencl):
    # Without the waits, the sleep in a build's callback counts as the build's own time.
    collect("--trace", "opencl", program(build, "advice"), "rebuilds_slowly")
    found = {row["rule"]: row for row in table("findings") if "build_slowly" in row["message"]}
    first, repeated = found["slow_build"], found["repeated_build"]
    assert [first["cost_ns"], repeated["cost_ns"]] == [
        row["duration_ns"] for row in table("builds")[1:]]
    assert "symptom" not in first["message"] and repeated["saving_ns"] > 0


@pytest.mark.parametrize("scenario, rule, marker", [
    ("finishes", "needless_finish", "needless finish"),
    ("blocks", "needless_blocking", "/* blocking")])
def test_needless_waits(advice, scenario, rule, marker):
    finding, = advice(scenario)
    assert finding["rule"] == rule and finding["subject"].startswith(("199 ", "200 "))
    assert 0 < finding["cost_ns"] <= table("devices")[0]["starved_ns"]
    assert_at(finding, marker)


def test_tiny_transfers(advice):
    finding, = advice("dribbles", "tiny_transfers")
    assert finding["subject"] == "5,000 transfers under 4 KiB" and finding["cost_ns"] > 0
    assert_at(finding, "/* tiny")


def test_an_idle_device(advice):
    finding, = advice("starves")
    assert finding["rule"] == "idle_device" and finding["cost_ns"] >= 1e9
    assert_at(finding, "/* step")


def test_a_device_that_runs_in_the_hosts_thread_cannot_be_kept_busier(advice):
    assert advice("starves", "idle_device", env={"POCL_DEVICES": "basic"}) == []
    assert table("devices")[0]["starved_ns"] >= 1e9


def test_a_poor_work_group_size(advice):
    finding, = advice("one_group", env={"POCL_MAX_PTHREAD_COUNT": 4})
    assert (finding["rule"], finding["subject"]) == ("work_group_size", "spin in groups of 1024")
    assert finding["cost_ns"] == pytest.approx(table("kernels")[0]["total_ns"] * 3 / 4, abs=1)
    assert "groups of 128" in finding["message"]
    assert_at(finding, "/* one group")


def test_a_cpu_beside_an_idle_gpu(advice):
    finding, = advice("computes", env=drivers(pocl(), oclgrind()))
    assert (finding["rule"], finding["subject"]) == (
        "idle_gpu", "kernels ran on the CPU, beside Oclgrind Simulator")
    assert finding["cost_ns"] == table("kernels")[0]["total_ns"]
    assert_at(finding, "/* long step")
