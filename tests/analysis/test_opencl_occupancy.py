"""Occupancy: the models beside NVIDIA's and LLVM's own, and the way from a driver to the table."""

import re
import shutil
from pathlib import Path

import pytest

from harness import (ROOT, assert_unharmed, calltap, collect, need, query, read, run, summary,
                     table)
from opencl_drivers import AMD, NVIDIA, disguise, drivers, program

ROW = ("SELECT registers, active_waves, max_waves, occupancy_percent, limiter, better_local_size"
       " FROM occupancy")

# What ptxas writes, which is also NVIDIA's OpenCL compiler.
NVIDIA_LOG = """ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'add_more' for 'sm_80'
ptxas info    : Used 8 registers, 360 bytes cmem[0]
ptxas info    : Compiling entry function 'add' for 'sm_80'
ptxas info    : Function properties for add
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 64 registers, used 0 barriers, 360 bytes cmem[0]
"""


@pytest.fixture
def commands(build, has_opencl):
    return program(build, "commands")


def assert_model_agrees(build, cases):
    """Each case is a line for programs/opencl_model.c, with the right answer after it."""
    model = build("opencl_model.c", f"-I{ROOT}", ROOT / "analysis/device/occupancy.c")
    ours = run(model, input="\n".join(cases)).stdout.split()
    assert cases and not [(case, waves) for case, waves in zip(cases, ours, strict=True)
                          if case.split()[-1] != waves]


def test_nvidias_model_is_cudas(build):
    header = next((path for path in [*Path("/usr/local").glob("cuda*/include"),
                                     Path("/usr/include")]
                   if (path / "cuda_occupancy.h").exists()), None)
    if not header:
        pytest.skip("cuda_occupancy.h comes with the CUDA toolkit")
    oracle = build("opencl_oracle.cpp", f"-I{header}", compiler="g++")
    newest = int(re.search(r"__CUDA_OCC_MAJOR__ (\d+)",
                           (header / "cuda_occupancy.h").read_text())[1])
    for capability, threads, shared_kib in [
            (50, 2048, 64), (52, 2048, 96), (60, 2048, 64), (61, 2048, 96), (70, 2048, 96),
            (75, 1024, 64), (80, 2048, 164), (86, 1536, 100), (87, 1536, 164), (89, 1536, 100),
            (90, 2048, 228), (100, 2048, 228), (103, 2048, 228), (110, 1536, 228),
            (120, 1536, 100), (121, 1536, 100)]:
        if capability // 10 <= newest:
            assert_model_agrees(
                build, run(oracle, capability, threads, shared_kib).stdout.splitlines())


def compile_for_amd(gpu, kernels, *flags):
    """Each kernel is made to use that many vector and scalar registers."""
    Path("kernels.cl").write_text("".join(
        f'kernel void {name}(global int *name) {{ __asm volatile("" ::: "v{vectors - 1}",'
        f' "s{scalars - 1}"); }}\n' for name, vectors, scalars in kernels).replace(
            "kernel void", "__attribute__((amdgpu_flat_work_group_size(1, 64))) kernel void"))
    run(shutil.which("clang-15") or need("clang"), "-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}",
        "-nogpulib", "-cl-no-stdinc", "-O1", "kernels.cl", "-o", "kernels", *flags)
    return Path("kernels")


@pytest.mark.parametrize("gpu", ["gfx700", "gfx803", "gfx900", "gfx90a", "gfx1010", "gfx1030"])
def test_amds_model_is_llvms(build, gpu):
    kernels = [(f"v{count}", count, 16) for count in range(4, 257, 7)]
    # Past 96 on gfx7, LLVM still says 5 waves, though 512 registers hold only 4.
    kernels += [(f"s{count}", 8, count) for count in range(40, 97 if gpu == "gfx700" else 101, 4)]
    text = compile_for_amd(gpu, kernels, "-S").read_text()
    wave = 32 if gpu.startswith("gfx10") else 64
    figures = zip(*(re.findall(rf"; {name}: (\d+)", text)
                    for name in ("NumVgprs", "NumSgprs", "Occupancy")), strict=True)
    assert_model_agrees(build, [f"{gpu} 0 {wave} {vectors} {scalars} 0 {wave} {4 * int(waves)}"
                                for vectors, scalars, waves in figures])


def test_amds_registers_come_from_the_code_object(commands, build):
    binary = compile_for_amd("gfx900", [("ad", 8, 16), ("add", 84, 20), ("adder", 200, 90)], "-c")
    collect(commands, "shaped", "add", 8192, 64,
            env=disguise(build, name="gfx900:xnack-", vendor=AMD, binary=binary))
    assert query(ROW) == [(84, 12, 40, 30, "registers", None)]
    read("codexl", "run")
    assert Path("opencl_commands.occupancy").read_text().endswith(",30.0,9,4\n")


def test_nvidias_registers_come_from_a_build_of_our_own(commands, build):
    Path("log").write_text(NVIDIA_LOG)
    gpu = disguise(build, name="A100", vendor=NVIDIA, capability=80, log="log")
    assert_unharmed(commands, "shaped", "add", 8192, 64, options=["-O"], env=gpu)
    assert query(ROW) == [(64, 32, 64, 50, "registers", None)]
    assert re.search(r"\n  add +64 +64 +0 B +50%  registers\n", summary())
    assert len(table("builds")) == 1

    collect(commands, "shaped", "add", 8192, 1, env=gpu)
    assert query(ROW) == [
        (None, None, 64, None, "registers unknown: at most 50% (-O finds them)", "128")]


@pytest.mark.parametrize("group, better", [(128, None), (256, "128")])
def test_one_group_is_split_only_if_its_waves_take_turns(commands, build, group, better):
    collect(commands, "shaped", "add", group, group,
            env=disguise(build, name="A100", vendor=NVIDIA, capability=80))
    assert query("SELECT better_local_size FROM occupancy") == [(better,)]


def test_a_cpus_is_the_share_of_its_compute_units(commands):
    collect(commands, "shaped", "add", 320, 64, env={"POCL_MAX_PTHREAD_COUNT": 4})
    assert query(ROW) == [
        (None, None, None, 62.5, "groups per compute unit (the device has no waves)", "80")]
    assert "OCCUPANCY" not in summary()


def test_info_lists_devices(build, has_opencl):
    listed = calltap("info", env=disguise(build, name="A100", vendor=NVIDIA, capability=80)).stdout
    assert re.search(r"GPU +A100 \(Portable.*\n.*compute units: 2;.*occupancy: by waves", listed)
    assert re.search(r"CPU .*\n.*occupancy: by compute units", calltap("info").stdout)
    assert "none (install your GPU's driver" in calltap(
        "info", env={"OCL_ICD_VENDORS": drivers()["OCL_ICD_VENDORS"] / "none"}).stdout
