"""The OpenCL agent, and the counters of dispatches."""

import re
import signal
from pathlib import Path

import pytest

from harness import (LIBRARIES, PYTHON, ROOT, assert_calls, assert_unharmed, calltap, claimed,
                     collect, counts, csv_file, need_module, need_sample, query, run, table)


def opencl_counts():
    return {name: count for name, count in counts().items() if name.startswith("cl")}


def test_the_table_is_the_dispatch_table():
    header = Path("/usr/include/CL/cl_icd.h")
    text = header.read_text() if header.exists() else pytest.skip("install opencl-c-headers")
    members = re.findall(r"\b(cl[A-Z]\w*);", text[text.index("struct _cl_icd_dispatch"):])
    rows = (ROOT / "agents/opencl/functions.def").read_text()
    assert re.findall(r"^FUNCTION\(\w+, (\w+)", rows, re.MULTILINE) == members[:149]


@pytest.mark.parametrize("device", ["pthread", "basic"])
def test_calls_and_dispatches_are_exact(opencl, device):
    output = assert_unharmed(opencl, "plain", env={"POCL_DEVICES": device})
    assert opencl_counts() == claimed(output)
    assert query("SELECT kernel, global_size, local_size, status, count(*), count(duration_ns),"
                 " sum(overlapped) FROM dispatches GROUP BY 1, 2, 3, 4") == [
        ("add", "1", None, "CL_COMPLETE", 1, 1, 0), ("add", "1", "1", "CL_COMPLETE", 1, 1, 0),
        ("add", "8x1", "4x1", "CL_COMPLETE", 25, 25, 0)]
    kernel, = table("kernels")
    assert (kernel["count"], kernel["total_ns"]) == (
        27, sum(row["duration_ns"] for row in table("dispatches")))


def test_arguments_and_results(opencl):
    collect(opencl, "plain")
    last = {row["function"]: row for row in table("events")}
    assert last["clEnqueueNDRangeKernel"]["result"] == "CL_INVALID_WORK_DIMENSION"
    assert last["clCreateKernel"]["result"] == "NULL"
    assert last["clCreateKernel"]["arguments"].endswith(
        'kernel_name="missing" errcode_ret=CL_INVALID_KERNEL_NAME')
    assert "flags=CL_MEM_READ_WRITE|CL_MEM_COPY_HOST_PTR size=4" in \
        last["clCreateBuffer"]["arguments"]
    assert "device_type=CL_DEVICE_TYPE_ALL" in last["clGetDeviceIDs"]["arguments"]
    assert r'options="-D UNUSED=\"a,b\""' in last["clBuildProgram"]["arguments"]
    assert "properties=0 " in last["clCreateCommandQueue"]["arguments"]
    assert last["clEnqueueTask"]["site"].startswith("plain (opencl.c:")
    assert query("SELECT function, errors FROM calls WHERE errors AND api = 'opencl'"
                 " ORDER BY 1") == [("clCreateKernel", 1), ("clEnqueueNDRangeKernel", 1)]


@pytest.mark.parametrize("layers", [True, False], ids=["with the layer", "without"])
@pytest.mark.parametrize("way", ["linked", "local library", "dlsym"])
def test_each_way_in_records_a_call_once(opencl, build, hazards, way, layers):
    if way == "linked":
        command = opencl, "plain"
    elif way == "local library":
        command = hazards, "loads", build("opencl.c", "-shared", "-fPIC", "-lOpenCL")
    else:
        command = PYTHON, "-c", """if True:
            import ctypes
            for _ in range(3):
                ctypes.CDLL('libOpenCL.so.1').clGetPlatformIDs(0, None, bytes(4))
            print('calls clGetPlatformIDs 3')"""
    library = LIBRARIES / "libcalltap.so"
    output = run(*command, env={"LD_PRELOAD": library, "CALLTAP_OUTPUT": "run", "CALLTAP_NESTED": 1,
                                "OPENCL_LAYERS": library if layers else ""}).stdout
    assert opencl_counts() == claimed(output)


def test_a_library_that_binds_past_us_is_seen_by_the_layer(build, has_opencl):
    library = build("opencl.c", "-shared", "-fPIC", "-lOpenCL")
    output = collect("--trace", "opencl", PYTHON, "-c",
                     f"import ctypes, os; ctypes.CDLL('{library}', os.RTLD_DEEPBIND).work()").stdout
    assert counts() == claimed(output) and len(table("dispatches")) == 27


def test_the_users_own_layer_reaches_children(has_opencl):
    assert "/their/layer.so" in collect(PYTHON, "-c", """if True:
        import ctypes, os
        ctypes.CDLL('libOpenCL.so.1').clGetPlatformIDs(0, None, bytes(4))
        os.system('echo $OPENCL_LAYERS')""", env={"OPENCL_LAYERS": "/their/layer.so"}).stdout


def test_the_program_cannot_tell(opencl):
    assert_calls(assert_unharmed(opencl, "looks"))
    assert query("SELECT count(duration_ns), count(DISTINCT queue) FROM dispatches") == [(4, 4)]


@pytest.mark.parametrize("device", ["pthread", "basic"])
def test_device_times_and_counters(opencl, device):
    output = collect(opencl, "timed", env={"POCL_DEVICES": device}).stdout
    own = [[int(word) for word in line.split()[1:]] for line in output.splitlines()
           if line.startswith("device")]
    rows = table("dispatches")
    calls = [row for row in table("events") if row["function"] == "clEnqueueNDRangeKernel"]
    assert [row["duration_ns"] for row in rows] == [end - start for start, end in own]
    for row, call in zip(rows, calls, strict=True):
        assert call["start_ns"] <= row["queued_ns"] <= call["start_ns"] + call["duration_ns"]
        assert row["queued_ns"] <= row["submit_ns"] <= row["start_ns"]
    # The work is the worker threads', and is ten times as much in every other kernel.
    clocks = [row["task-clock"] for row in rows]
    assert min(clocks[1::2]) > 4 * min(clocks[2::2]) > 0
    total, = [row["value"] for row in table("counters")
              if row["event"] == "task-clock" and row["process"] == 1]
    assert table("kernels")[0]["task-clock"] == sum(row["task-clock"] for row in rows) < total


def test_overlap_is_marked_and_not_prevented(opencl):
    collect(opencl, "overlaps", env={"POCL_MAX_PTHREAD_COUNT": 2})
    *apart, first, second = [row["overlapped"] for row in table("dispatches")]
    assert set(apart) == {0} and first == second == 1


def test_kernels_that_are_never_waited_for(opencl):
    collect(opencl, "abandons", status=-signal.SIGKILL)
    assert query("SELECT status, count(*), count(duration_ns) FROM dispatches GROUP BY 1") == [
        ("CL_COMPLETE", 2, 2), ("unfinished", 1, 0)]


def test_threads_and_queues_are_not_mixed_up(opencl):
    assert_calls(collect(opencl, "threads").stdout)
    assert query("SELECT global_size, count(duration_ns), count(DISTINCT tid),"
                 " count(DISTINCT queue) FROM dispatches GROUP BY 1") == [
        ("2", 500, 1, 1), ("3", 500, 1, 1)]


def test_a_callback_is_the_programs_and_a_librarys_locks_are_not(opencl):
    on_main = ("SELECT total(count) FROM events WHERE function = 'pthread_mutex_lock' AND"
               " tid = pid AND site LIKE '%libpocl%' AND start_ns < (SELECT max(start_ns) FROM"
               " events WHERE function = 'clRetainProgram')")
    assert_calls(collect(opencl, "calls_back").stdout)
    assert query(on_main) == [(0,)]
    assert_calls(collect("--nested", opencl, "calls_back").stdout)
    assert query(on_main)[0][0] > 0


def test_a_drivers_own_threads_are_the_librarys_too(opencl):
    elsewhere = ("SELECT count(*) > 0 FROM events WHERE tid != pid AND site LIKE '%libpocl%' AND"
                 " function = 'pthread_mutex_lock'")
    collect(opencl, "plain", env={"POCL_MAX_PTHREAD_COUNT": 2})
    assert query(elsewhere) == [(0,)]
    assert query("SELECT count(*) FROM threads WHERE process = 1") == [(3,)]
    collect("--nested", opencl, "plain")
    assert query(elsewhere) == [(1,)]


def test_a_threshold_keeps_dispatches(opencl):
    assert_calls(collect("--threshold", "1h", opencl, "plain").stdout)
    assert len(table("dispatches")) == 27
    assert query("SELECT count(*) FROM events WHERE function = 'clSetKernelArg'") == [(0,)]


def test_categories(opencl):
    collect(opencl, "plain")
    assert "task-clock" not in table("dispatches", "--category", "gputrace")[0]
    assert table("dispatches", "--category", "gpuprof")[0]["task-clock"] is not None
    assert counts("--category", "gpuprof") == {} == counts("--category", "mpi")
    assert table("dispatches", "--category", "threads") == []
    assert counts("--category", "gputrace") == opencl_counts()
    middle = table("dispatches")[10]["start_ns"]
    assert len(table("dispatches", "--time-filter", f"{middle}ns:")) == 17


def test_a_script_that_starts_java_that_starts_java(has_opencl):
    script = need_sample("java/run.sh")
    result = calltap("profile", "-o", "run", script)
    assert result.stdout == run(script).stdout
    rows = csv_file("run/csv/dispatches.csv")
    assert [row["kernel"] for row in rows] == ["seed"] + ["iterate"] * 40
    assert all(int(row["duration_ns"]) > 0 and int(row["task-clock"]) > 0 for row in rows)
    assert re.search(r"\nDEVICES.*\n.*\n  iterate +40 ", result.stderr)
    assert not re.search(r"pthread_cond_\w*wait", result.stderr)
    assert result.stderr.count("\n") <= 48
    assert not [row for row in table("findings") if "libjvm" in row["subject"] + row["message"]
                and row["rule"] == "lock_contention"]


def test_pyopencl(has_opencl):
    need_module("pyopencl")
    assert_unharmed(PYTHON, "-W", "ignore", "-c", """if True:
        import numpy, pyopencl, pyopencl.array
        queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()))
        values = pyopencl.array.to_device(queue, numpy.arange(5000, dtype=numpy.float32))
        for _ in range(9):
            values = values + values
        print(values.get().sum())""")
    assert query("SELECT kernel, count, total_ns > 0 FROM kernels") == [("axpbyz", 9, 1)]
