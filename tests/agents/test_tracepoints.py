"""calltap.h and its Fortran module: regions, marks, values, pause and resume."""

import platform
import re
from pathlib import Path

import pytest

from harness import (BUILD, LIBRARIES, PROGRAMS, assert_unharmed, collect, counts, line_of, need,
                     query, run, summary, table)

pytestmark = pytest.mark.xdist_group("tracepoints")

NESTED = {"outer": 1, "step 0": 2, "step 1": 2, "touch": 1}


@pytest.fixture(scope="session")
def points(build):
    return build("points.c")


def regions(*words):
    return {row["name"]: row for row in table("regions", "--group-by", "none", *words)}


def region_counts():
    return {name: row["count"] for name, row in regions().items()}


def test_regions_nest_and_have_counters(points):
    assert_unharmed(points, "nested")
    rows = regions()
    assert region_counts() == NESTED
    outer = rows.pop("outer")
    assert outer["self_ns"] == outer["total_ns"] - sum(row["total_ns"] for row in rows.values()) > 0
    assert rows["step 0"]["total_ns"] == rows["step 0"]["self_ns"] > 3_900_000
    assert outer["page-faults"] >= rows["touch"]["page-faults"] >= 100
    assert rows["step 1"]["page-faults"] < 100
    assert counts()["pthread_mutex_lock"] == 4
    detailed = {row["name"]: row for row in table("regions", "--group-by", "parent,site")}
    assert detailed["touch"]["parent"] == "outer" and detailed["outer"]["parent"] is None
    assert detailed["touch"]["site"].endswith(f"points.c:{line_of('points.c', 'TOUCH')})")
    assert re.search(r"REGIONS.*\n(  .*\n)*  step 0 +2 ", summary())


def test_marks_and_values(points):
    collect(points, "nested")
    assert [(row["name"], row["value"]) for row in table("series")] == [
        ("residual", 0.5), ("residual", 0.25), ("residual", 0.125), ("residual", None)]
    assert query("SELECT arguments FROM events WHERE function = 'mark'") == [
        (r'name="=half, \"way\""',)]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0 -no-pie -fno-pie -std=c99 -pedantic -Wall -Wextra -Werror"),
    ("g++", "-std=c++11 -pedantic -Wall -Wextra -Werror -fvisibility=hidden -flto"),
    ("clang", "-Wall -Wextra -Werror -no-pie -fno-pie")])
def test_the_header_serves_every_way_of_building(build, compiler, flags):
    assert_unharmed(build("points.c", *flags.split(), compiler=compiler), "nested")
    assert region_counts() == NESTED


def test_a_disabled_program_has_no_trace_points(build):
    assert_unharmed(build("points.c", "-DCALLTAP_DISABLE"), "nested")
    assert region_counts() == {}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86-64 instructions")
def test_untraced_a_trace_point_is_one_branch():
    Path("one.c").write_text('#include <calltap.h>\nvoid one(void) { calltap_begin("a"); }')
    code = run(need("gcc"), "-O2", "-S", "-o-", f"-I{BUILD}/include", "one.c").stdout
    until_return = re.findall(r"^\t(\w+)", code, re.MULTILINE)
    until_return = until_return[:until_return.index("ret")]
    assert [word for word in until_return if word[0] == "j" or word == "call"] == ["jne"]


def test_fortran():
    run(need("gfortran"), "-O2", "-std=f2008", "-Wall", "-Werror", BUILD / "include/calltap.f90",
        PROGRAMS / "points.f90", "-o", "points")
    assert_unharmed("./points")
    assert region_counts() == {"solve": 1, "step": 3}
    assert query("SELECT name, value FROM series") == [
        ("integer", 7), ("long", 5e9), ("single", 0.25), ("double", 0.1)]
    assert query("SELECT arguments FROM events WHERE function = 'mark'") == [('name="seen"',)]


def test_recursion_counts_its_time_once(points):
    collect(points, "recurse")
    row = regions()["recurse"]
    assert row["count"] == 50 and row["total_ns"] == row["self_ns"] == row["max_ns"]


def test_each_thread_and_child_has_its_own_regions(points):
    assert_unharmed(points, "crowd", options=["--count", "none", "--threshold", "1s"])
    assert region_counts() == {"crowd": 1, "work": 60000, "recurse": 1}
    assert regions()["crowd"]["self_ns"] == regions()["crowd"]["total_ns"]
    assert query("SELECT * FROM findings WHERE rule = 'unbalanced_region'") == []


def test_unbalanced_regions_are_reported_and_harm_nothing(points):
    assert_unharmed(points, "unbalanced")
    rows = regions()
    assert rows["leaky"]["count"] == rows["leaky"]["unfinished"] == 3000
    assert rows["leaky"]["total_ns"] == rows["leaky"]["self_ns"] + rows["recurse"]["total_ns"]
    assert (rows["recurse"]["count"], rows["recurse"]["unfinished"]) == (3, 0)
    assert rows[None]["count"] == 1
    assert counts()["pthread_mutex_lock"] == 2
    found = dict(query("SELECT subject, message FROM findings WHERE rule = 'unbalanced_region'"))
    assert re.match(f"Begun 3,000 times at .*:{line_of('points.c', 'LEAKY')}", found["leaky"])
    assert re.match(f"Called once at .*:{line_of('points.c', 'STRAY')}", found["calltap_end()"])
    assert "never ended" in summary()


def test_a_killed_program_keeps_its_open_region(points):
    collect(points, "killed", status=-9)
    assert [(row["count"], row["unfinished"]) for _, row in sorted(regions().items())] == [
        (1, 1), (1, 0)]
    assert query("SELECT depth, duration_ns FROM unfinished_regions") == query(
        "SELECT 0, total_ns FROM regions WHERE unfinished")
    assert query("SELECT * FROM findings WHERE rule = 'unbalanced_region'") == []


@pytest.mark.parametrize("options, locks, expected", [
    ((), 101, {"across": 1}), (("--start-paused",), 100, {}), (("--trace", "pthread"), 111, {})])
def test_pause_and_resume(points, options, locks, expected):
    assert_unharmed(points, "pausing", options=options)
    assert (counts()["pthread_mutex_lock"], region_counts()) == (locks, expected)


def test_the_agent_alone_without_the_launcher(points):
    run(points, "nested",
        env={"LD_PRELOAD": LIBRARIES / "libcalltap-user.so", "CALLTAP_OUTPUT": "run"})
    assert region_counts() == NESTED and "pthread_mutex_lock" not in counts()
