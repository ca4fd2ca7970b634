"""--gpu-counters: the launcher with a mock of CUPTI, and the tables of a run on a real H200."""

import re
from pathlib import Path

import pytest

from harness import (CALLTAP, ROOT, assert_one_line, calltap, collect, query, read, run, running,
                     summary, table)
from opencl_drivers import NVIDIA, disguise, program
from ranks import environment, open_mpi

COPIED_BYTES = 512 << 20


@pytest.fixture
def gpu(build, has_opencl):
    """The variables that lead to a GPU, and the command of a program with 200 launches."""
    Path("cuda").mkdir()
    for name in "libcuda.so.1", "libcupti.so.13":
        Path("cuda", name).symlink_to(build("fake_cupti.c", "-shared", "-fPIC", f"-I{ROOT}"))
    return ({**disguise(build, name="A GPU", vendor=NVIDIA, capability=80),
             "LD_LIBRARY_PATH": Path("cuda").absolute()}, [program(build, "advice"), "finishes"])


def test_each_launch_gets_the_samples_that_it_ran_in(gpu):
    variables, command = gpu
    collect("--gpu-counters", *command, env=variables)
    rows = table("gpu_counters")
    assert len(rows) == len(table("dispatches")) >= 200
    for row in rows:
        # The rest of a sample at each end, and one more beyond that, may count as the launch's.
        assert -1 <= row["dram_read_bytes"] - row["duration_ns"] <= 400_001
        assert (row["sm_active_percent"], row["dram_write_bytes"]) == (100, 0)
        assert row["dram_peak_percent"] >= 50
    assert "GPU COUNTERS" in summary() and "nothing lost" in summary()
    assert "came between the recorded commands" in summary()


@pytest.mark.parametrize("error, advice", [
    (35, "NVreg_RestrictProfilingToAdminUsers=0"), (26, "dcgmi profile --pause"),
    (27, "CUPTI_ERROR_NOT_SUPPORTED; it needs")])
def test_a_refusal_is_told_and_costs_only_the_counters(gpu, error, advice):
    variables, command = gpu
    errors = collect("--gpu-counters", *command, env={**variables, "CUPTI_ERROR": error}).stderr
    assert advice in errors and advice in summary()
    assert len(table("dispatches")) >= 200 and table("gpu_counters") == []


def test_with_no_gpu_the_program_runs(work):
    errors = collect("--gpu-counters", work, "locks", 1, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    assert "shows no GPU" in errors and "Not measured: the GPUs' counters" in summary()


def test_a_process_that_runs_already_is_refused():
    assert_one_line(calltap("collect", "--gpu-counters", "--pid", 1, status=125), "--pid")


def test_env_points_to_the_launcher_alone():
    assert_one_line(calltap("env", "--gpu-counters", status=2), "(use `calltap collect`)")


def test_one_launcher_reads_the_gpu_for_all_of_its_hosts_ranks(gpu):
    variables, command = gpu
    variables["CUPTI_LOCK"] = Path("reader").absolute()
    words = CALLTAP, "collect", "--gpu-counters", "-o", "run"
    with running(*words, "sh", "-c", "echo; read go",
                 env=environment({**variables, **open_mpi(1, 0, 2)})) as first:
        first.stdout.readline()
        assert "a reader already" in run(*words, *command,
                                         env={**variables, **open_mpi(1, 1, 2)}).stderr
        first.communicate("\n")
    assert len(table("gpu_counters")) == len(table("dispatches")) >= 200
    assert "a reader already" not in summary()


@pytest.fixture
def h200():
    """The scenario `counters` of tests/gpu/workload.c. Its last 30 launches are back to back."""
    run("tar", "-xf", ROOT / "tests/fixtures/h200.tar.xz")
    read("translate", "--strict", "run")


def test_a_copy_has_its_bytes_whatever_runs_next_to_it(h200):
    rows = table("gpu_counters")
    assert [row["kernel"] for row in rows] == ["copy", "stir", "stir"] * 20
    for row in rows:
        moved = COPIED_BYTES * (row["kernel"] == "copy")
        assert row["dram_read_bytes"] == pytest.approx(moved, abs=COPIED_BYTES / 1000)
        assert row["dram_write_bytes"] == pytest.approx(moved, abs=COPIED_BYTES / 50)
    assert {row["shared_percent"] > 0 for row in rows[:30]} == {False}
    assert {row["shared_percent"] > 0 for row in rows[30:]} == {True}
    assert re.search(r"\n  copy +94% +512 MiB +512 MiB +67%\n", summary())


def test_a_launch_keeps_as_many_sms_active_as_it_has_groups(h200):
    assert [row["sm_active_percent"] for row in table("gpu_counters")
            if row["kernel"] == "stir"] == pytest.approx([50, 100] * 20, abs=1.5)


def test_groups_are_not_split_where_more_of_them_took_no_longer(h200):
    assert query("SELECT count(*) FROM findings WHERE rule = 'work_group_size'") == [(0,)]
    assert query("SELECT DISTINCT better_local_size FROM occupancy WHERE kernel = 'stir'") == [
        (None,)]
