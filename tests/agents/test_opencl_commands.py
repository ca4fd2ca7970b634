"""Device commands of every kind, on every kind of queue, loader and clock."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import (PYTHON, assert_calls, assert_unharmed, collect, counts, need, query, summary,
                     table)
from opencl_drivers import (AMD, NVIDIA, disguise, drivers, loader_without_layers, oclgrind, pocl,
                            program)


@pytest.fixture
def commands(build, has_opencl):
    return program(build, "commands")


@pytest.fixture(params=["CPU", "GPU"])
def device(request, build):
    """A GPU's commands get no callback of their own, unless there are counters to read."""
    return disguise(build, name="A GPU", vendor=NVIDIA) if request.param == "GPU" else {}


def assert_inside_their_calls(rows):
    calls = [row for row in table("events") if row["function"].startswith("clEnqueue")
             and not re.search("Marker|Barrier", row["function"])]
    for row, call in zip(sorted(rows, key=lambda row: row["queued_ns"]), calls, strict=True):
        assert call["start_ns"] <= row["queued_ns"] <= call["start_ns"] + call["duration_ns"]
        assert row["queued_ns"] <= row["submit_ns"] <= row["start_ns"]


@pytest.mark.parametrize("order", [[], ["unordered"]], ids=["in order", "out of order"])
def test_every_kind_has_its_bytes_direction_and_times(commands, device, order):
    output = collect("--count", "none", commands, "every_kind", *order, env=device).stdout
    assert_calls(output)
    transfers, dispatches = table("transfers"), table("dispatches")
    transfers.sort(key=lambda row: row["queued_ns"])
    assert [f"moves {row['function']} {row['direction']} {row['bytes']}" for row in transfers] == [
        line for line in output.splitlines() if line.startswith("moves")]
    assert [row["kernel"] for row in dispatches] == ["(native)"]
    assert all(row["status"] == "CL_COMPLETE" and row["duration_ns"] > 0
               for row in transfers + dispatches)
    assert_inside_their_calls(transfers + dispatches)
    row, = table("devices")
    assert row["type"] == ("GPU" if device else "CPU")
    assert row["kernel_ns"] == dispatches[0]["duration_ns"] and row["build_ns"] > 0
    total = sum(transfer["duration_ns"] for transfer in transfers)
    assert 0 < row["transfer_ns"] <= total and (order or row["transfer_ns"] == total)


@pytest.mark.parametrize("shift", [10**18, -10**9])
def test_a_devices_own_clock_is_moved_to_the_hosts(commands, build, shift):
    collect(commands, "every_kind", env=disguise(build, clock=shift))
    assert_inside_their_calls(table("transfers") + table("dispatches"))


def test_a_user_event_holds_one_command_back(commands, device):
    collect("--count", "none", commands, "reordered", env=device)
    early, late = table("dispatches")
    opened, = [row for row in table("events") if row["function"] == "clSetUserEventStatus"]
    assert (early["global_size"], late["global_size"]) == ("3", "2")
    assert late["queued_ns"] < early["queued_ns"] < opened["start_ns"]
    assert late["start_ns"] > early["start_ns"] + early["duration_ns"]


def test_a_command_that_failed_has_no_duration(commands, device):
    assert_unharmed(commands, "fails", options=["--count", "none"], env=device)
    row, = table("dispatches")
    assert row["status"].startswith("CL_") and row["status"] != "CL_COMPLETE"
    assert row["duration_ns"] is None and table("kernels")[0]["total_ns"] is None
    assert f"a command ended with {row['status']}" in summary()


@pytest.mark.parametrize("ending", [0, signal.SIGKILL], ids=["exit", "kill"])
def test_commands_that_are_only_flushed(commands, device, ending):
    collect("--count", "none", commands, "never_waits", int(ending), env=device, status=-ending)
    # The last one's callback may run beside the program's.
    assert query("SELECT count(*), count(duration_ns) FROM dispatches")[0] in [
        (100, 100), (100, 99 if ending else 100)]


def test_an_unknown_driver_is_not_called_from_its_callbacks(commands, build):
    assert_unharmed(commands, "batches", env=disguise(build, platform="Another", strict=1))
    assert query('SELECT count(duration_ns), count("task-clock") FROM dispatches') == [(100, 100)]


def test_a_driver_that_batches_is_not_made_to_flush(commands, build):
    assert_unharmed(commands, "batches", env=disguise(build, name="gfx942", vendor=AMD, strict=1))
    rows = table("dispatches")
    assert len(rows) == 100
    assert all(row["duration_ns"] and not row.get("task-clock") for row in rows)


def test_errors_and_reference_counts_are_the_librarys(commands, device):
    assert_calls(assert_unharmed(commands, "misuses", options=["--count", "none"], env=device))
    assert len(table("dispatches")) == 1 and table("transfers") == []


def test_a_program_may_switch_profiling_on_and_off_later(commands, build):
    output = collect(commands, "switches_profiling", env=disguise(build)).stdout
    assert re.findall("was.*", output) == ["was 0, gives 0", "was 2, gives -7"]
    assert query("SELECT count(duration_ns) FROM dispatches") == [(2,)]


def test_overlaps_count_once_in_the_devices_table(opencl):
    collect(opencl, "overlaps", env={"POCL_MAX_PTHREAD_COUNT": 2})
    *apart, first, second = table("dispatches")
    end_ns = max(row["start_ns"] + row["duration_ns"] for row in (first, second))
    assert table("devices")[0]["kernel_ns"] == (
        sum(row["duration_ns"] for row in apart) + end_ns - first["start_ns"])


def test_serialize_gives_each_dispatch_its_own_counters(commands):
    assert_calls(collect("--serialize", commands, "crowds").stdout)
    assert query("SELECT count(*), sum(overlapped), min(\"task-clock\") > 0, counters_of"
                 " FROM dispatches") == [(10, 0, 1, "device")]
    assert query("SELECT (SELECT sum(\"task-clock\") FROM dispatches) <= value FROM counters"
                 " WHERE event = 'task-clock' AND process = 1") == [(1,)]


def test_serialize_does_not_hang_on_a_user_event(commands):
    collect("--serialize", commands, "reordered")
    assert query("SELECT count(duration_ns) FROM dispatches") == [(2,)]
    assert "--serialize let commands by" in table("processes")[0]["note"]


def test_counters_beside_a_gpu_are_called_the_hosts(commands, build):
    collect(commands, "reordered", env=disguise(build, name="A GPU"))
    assert query("SELECT DISTINCT counters_of FROM dispatches") == [("host",)]
    assert "task-clock" not in summary()
    collect("--count", "page-faults", commands, "reordered", env=disguise(build, name="A GPU"))
    assert "the host's page-faults" in summary()


def test_a_loader_that_ignores_layers(build, has_opencl):
    script = """if True:
        import ctypes, sys
        loader = ctypes.CDLL('libOpenCL.so.1')
        assert '/loader/' in open('/proc/self/maps').read()
        loader.clGetPlatformIDs(0, None, bytes(4))
        print('calls clGetPlatformIDs 1', flush=True)
        ctypes.CDLL(sys.argv[1]).work()"""
    assert_calls(collect(PYTHON, "-c", script, build("opencl.c", "-shared", "-fPIC", "-lOpenCL"),
                         env=loader_without_layers()).stdout)
    assert query("SELECT count(duration_ns) FROM dispatches") == [(27,)]


def test_each_platform_keeps_its_own_extensions(commands, build):
    output = assert_unharmed(commands, "extends", "clGreetTEST", env=disguise(build, oclgrind()))
    assert {"extension disguise", "extension absent"} <= set(output.splitlines())
    assert_calls(output)


def test_a_command_buffer_is_a_dispatch(commands):
    output = assert_unharmed(commands, "replays")
    if "sum 1" not in output:
        pytest.skip("this platform has no cl_khr_command_buffer")
    assert_calls(output)
    row, = table("dispatches")
    assert row["kernel"] == "(command buffer)" and row["duration_ns"] is not None
    assert row["site"].startswith("replays (opencl_commands.c:")


def test_another_vendors_library(commands):
    assert_calls(assert_unharmed(commands, "shaped", "add", 8, 4, env=drivers(oclgrind())))
    assert query("SELECT device, count(duration_ns) FROM dispatches") == [
        ("Oclgrind Simulator", 1)]


def test_piglit_gives_the_same_results(has_opencl):
    tests = sorted(Path("/usr/lib").glob("*/piglit/bin/cl-api-*"))
    if not tests:
        pytest.skip("install piglit")
    if os.environ.get("PIGLIT") != "all":
        tests = [test for test in tests if not re.search("program|kernel|compiler", test.name)]
    script = 'for test; do "$test" 2>/dev/null | grep ^PIGLIT; echo "${test##*/}"; done'
    output = assert_unharmed("sh", "-c", script, "sh", *tests, env=drivers(pocl()))
    assert output.count('{"result": "pass" }') > len(tests) / 2
    assert counts()["clGetPlatformIDs"] >= len(tests)


def test_clpeaks_own_times_are_ours(has_opencl):
    output = collect(need("clpeak"), "--kernel-latency").stdout
    latency_us = float(re.search(r"Kernel launch latency : ([\d.]+) us", output)[1])
    launches = counts()["clEnqueueNDRangeKernel"]
    assert query("SELECT count(duration_ns) FROM dispatches") == [(launches,)] and launches > 1000
    # It leaves two launches out, and cuts each time to whole microseconds.
    ours_ns, = query("SELECT avg(start_ns - queued_ns) FROM dispatches WHERE rowid > 2")[0]
    assert latency_us == pytest.approx(ours_ns / 1000, rel=0.01, abs=0.1)
    assert "global_bandwidth" in summary()
