"""The default counters are read for a sample of short kernels and regions, and sums estimated."""

from collections import Counter
from pathlib import Path

import pytest

from harness import LIBRARIES, collect, parse_csv, query, run, summary, table
from opencl_drivers import NVIDIA, disguise
from timing import MEASURE, measured

COUNT, FIRST, LONG_PAGES = 20000, 1000, 2000


@pytest.fixture
def kernels(build, has_opencl):
    return build("short_work.c", "-DWITH_KERNELS", "-lOpenCL",
                 optional="install ocl-icd-opencl-dev")


def long_kernels_held_up():
    """How many of each kernel's long launches have no counters, as their thread lost its CPU.

    It was then away, just before or after, for longer than the kernel ran.
    """
    long_ones = [*range(3 * COUNT - 2, 3 * COUNT + 1),
                 *range(3 * COUNT + COUNT // 5 + 1, 4 * COUNT, COUNT // 4)]
    return Counter(kernel for kernel, in query(
        "SELECT own.kernel FROM dispatches own, dispatches earlier, dispatches later"
        f" WHERE own.rowid IN {tuple(long_ones)} AND earlier.rowid = own.rowid - 1"
        ' AND later.rowid = own.rowid + 1 AND own."page-faults" IS NULL'
        " AND later.start_ns - earlier.start_ns - earlier.duration_ns > 2 * own.duration_ns"))


def assert_good_estimates(rows, held_up=Counter()):
    """A periodic sum's standard error is 5%, and a sample that kept step would be 100% off.

    A driver's thread that is held up may take its reading when the next kernel has begun.
    """
    own = measured()
    assert set(rows) == set(own) == {"steady", "periodic", "turns", "spikes"}
    for name, (faults, cpu_ns) in own.items():
        row, faults = rows[name], faults - LONG_PAGES * held_up[name]
        assert row["count"] == COUNT and 0 < row["estimated"] <= COUNT - FIRST
        assert row["page-faults"] == pytest.approx(faults, rel=0.4 if name == "periodic" else 0.2,
                                                   abs=LONG_PAGES / 10)
        assert 0 < row["task-clock"] < 1.5 * cpu_ns
    return own


def test_regions(build):
    collect(build("short_work.c"), "regions", COUNT, env=MEASURE)
    rows = {row["name"]: row for row in table("regions")}
    for name, (_, cpu_ns) in assert_good_estimates(rows).items():
        assert rows[name]["task-clock"] > 0.2 * cpu_ns
    assert len(table("regions", "--group-by", "parent,site,tid")) == 4
    (unread,), = query("SELECT count(*) FROM events WHERE function = 'region'"
                       " AND arguments LIKE '%depth=0'")
    assert unread > COUNT


def test_an_explicit_count_reads_every_region(build):
    collect("--count", "page-faults", build("short_work.c"), "regions", 4000, env=MEASURE)
    own = measured()
    for row in table("regions"):
        assert row["estimated"] == 0
        assert row["page-faults"] == pytest.approx(own[row["name"]][0], rel=0.02)


@pytest.mark.parametrize("device, mode", [
    ("basic", "kernels"), ("pthread", "kernels"), ("pthread", "chained")])
def test_kernels(kernels, device, mode):
    collect(kernels, mode, COUNT, env={**MEASURE, "POCL_DEVICES": device})
    rows = {row["kernel"]: row for row in table("kernels")}
    held_up = long_kernels_held_up()
    assert_good_estimates(rows, held_up)
    (unread, unmarked, late, timed), = query(
        'SELECT sum("task-clock" IS NULL AND "page-faults" IS NULL),'
        ' sum("task-clock" IS NULL AND NOT estimated),'
        f' sum(estimated AND rowid % {COUNT} BETWEEN 1 AND {FIRST}), count(duration_ns)'
        ' FROM dispatches')
    assert unread > COUNT and (unmarked, late, timed) == (0, 0, 4 * COUNT)
    assert held_up + Counter(kernel for kernel, in query(
        'SELECT kernel FROM dispatches WHERE "page-faults" >= 1900')) == {"spikes": 4, "turns": 3}
    assert "(estimated)" in summary()


def test_an_explicit_count_and_cl_agent_read_every_launch(kernels, scratch):
    collect("--count", "page-faults", kernels, "kernels", 2000)
    assert query('SELECT count("page-faults"), sum(estimated) FROM dispatches') == [(8000, 0)]
    assert "(estimated)" not in summary()
    run(kernels, "kernels", 2000,
        env={"LD_PRELOAD": LIBRARIES / "libCLProfileAgent.so", "HOME": scratch})
    lines = Path("short_work.csv").read_text().splitlines(keepends=True)
    rows = parse_csv("".join(line for line in lines if not line.startswith("#")))
    assert len(rows) == 8000 and all(row["page-faults"].isdigit() for row in rows)


@pytest.mark.parametrize("settings", [
    {"name": "A GPU", "vendor": NVIDIA}, {"platform": "Another", "strict": 1}],
    ids=["no callbacks for the unread", "no calls in callbacks"])
def test_other_drivers_lose_no_launch(kernels, build, settings):
    collect(kernels, "kernels", 2000, env=disguise(build, **settings))
    assert query("SELECT count(duration_ns) FROM dispatches") == [(8000,)]
    rows = table("kernels")
    assert all(row["task-clock"] > 0 for row in rows) and any(row["estimated"] for row in rows)
    # For each 100 us of a long launch, one more is read exactly. That may be all the rest.
    assert all(row["estimated"] > 0 or row["total_ns"] > FIRST * 100_000 for row in rows)
