"""Counters and samples on kernels and CPUs that are not here. other_kernel.c stands in for them."""

import ctypes
import os
import platform
from pathlib import Path

import pytest

from harness import (CALLTAP, calltap, need_namespaces, needs_root, query, run, summary, table)
from sampling import need_samples

PAGES = 5000
PMUS = "/sys/bus/event_source/devices"


@pytest.fixture
def faults(build):
    need_samples()
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("it needs CPUs 0 and 1")
    return build("faults.c")


@pytest.fixture
def kernel(build):
    if platform.machine() != "x86_64":
        pytest.skip("the stand-in is for x86-64")
    return lambda name: {"LD_PRELOAD": build("other_kernel.c", "-shared", "-fPIC"), "KERNEL": name}


def total_of(name, event):
    return query(f"SELECT sum(value) FROM {name} WHERE event = '{event}'")[0][0]


@pytest.fixture
def on_hybrid(kernel):
    need_namespaces("--mount")
    for pmu, number in ("cpu_core", 4), ("cpu_atom", 10), ("software", 1):
        Path("pmus", pmu).mkdir(parents=True)
        Path("pmus", pmu, "type").write_text(f"{number}\n")
    return lambda *words: run("unshare", "--mount", "sh", "-c", f'mount --bind pmus {PMUS} && "$@"',
                              "sh", CALLTAP, "collect", "-o", "run", *words, env=kernel("hybrid"))


@needs_root
def test_a_hybrid_cpu_counts_on_both_kinds_of_core(on_hybrid, faults):
    on_hybrid("--count", "instructions", "--interval", "10ms", faults, PAGES)
    for name in "counters", "readings":
        assert total_of(name, "instructions") == pytest.approx(2 * PAGES, rel=0.05)
    assert table("counters")[0]["running_percent"] > 99


@needs_root
def test_a_hybrid_cpu_is_sampled_on_both_kinds_of_core(on_hybrid, faults):
    on_hybrid("--event", "instructions:100", faults, PAGES)
    assert query("SELECT sum(self_samples) FROM functions")[0][0] == pytest.approx(100, abs=5)


def test_linux_4_18_has_counters_and_samples(kernel, faults):
    event = "PERF_COUNT_SW_PAGE_FAULTS:u"
    calltap("collect", "-o", "run", "--count", event, "--interval", "10ms", "--event",
            "page-faults:100", faults, PAGES, env=kernel("4.18"))
    for name in "counters", "readings":
        assert total_of(name, event) == pytest.approx(2 * PAGES, rel=0.05)
    assert query("SELECT sum(self_samples) FROM functions")[0][0] == pytest.approx(100, abs=5)


def test_linux_4_18_counts_no_child_twice(kernel, faults):
    event = "PERF_COUNT_SW_PAGE_FAULTS:u"
    calltap("collect", "-o", "run", "--count", event, "sh", "-c", f"{faults} {PAGES}; true",
            env=kernel("4.18"))
    assert total_of("counters", event) == pytest.approx(2 * PAGES, rel=0.05)
    assert "before Linux 5.13" in summary()


@pytest.mark.parametrize("event", [
    "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE", "skx::FP_ARITH:128B_PACKED_SINGLE:u:1000",
    "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE:512B_PACKED_DOUBLE:1000:0:0:1",
    "ITLB_MISSES:WALK_COMPLETED_4K:c=1:0x100"])
def test_a_unit_mask_may_start_with_a_digit(event):
    try:
        ctypes.CDLL("libpfm.so.4")
    except OSError:
        pytest.skip("libpfm4 is not installed")
    if platform.machine() != "x86_64":
        pytest.skip("these are names of x86-64")
    calltap("collect", "-o", "run", "--event", event, "true", env={"LIBPFM_FORCE_PMU": "skx"})
