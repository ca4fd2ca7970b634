"""Where perf events are forbidden, an explicit --sample uses a timer on each thread's CPU clock."""

import platform
from pathlib import Path

import pytest

from harness import (CALLTAP, PROGRAMS, PYTHON, need, need_namespaces, need_sample, needs_root,
                     query, read, run, summary, table)
from sampling import assert_split, hottest_stack, self_samples


@pytest.fixture
def without_perf(hazards):
    return lambda *words, before=(): run(*before, hazards, "forbids_perf", CALLTAP, *words)


@pytest.fixture
def sample(without_perf):
    return lambda *words, **how: without_perf("collect", "-o", "run", "--sample", *words, **how)


@pytest.fixture
def timed(build):
    return build("timed.c", "-Wl,-z,now")


@pytest.fixture
def split(build):
    return build("split.c", "-fomit-frame-pointer")


@pytest.mark.parametrize("options", [(), ("--trace", "none")], ids=str)
def test_samples_have_their_shares_stacks_and_time(sample, split, options):
    """On a busy machine one sample may stand for 20 ms, so each function must run far longer."""
    assert sample(*options, split, 3000).stderr == ""
    assert_split(self_samples(), points=10)
    assert hottest_stack().endswith(";main;rounds;sixty")
    (sampled_ns, cpu_ns), = query("SELECT sum(self_ns), (SELECT value FROM counters"
                                  " WHERE event = 'task-clock') FROM functions")
    assert sampled_ns == pytest.approx(cpu_ns, rel=0.1)
    assert "a timer took the samples" in summary() and len(table("processes")) == 1
    read("report", "run", "--strict")


def test_it_is_never_the_default_but_the_summary_suggests_it(without_perf):
    result = without_perf("profile", "-o", "run", "sh", "-c",
                          "echo ${LD_PRELOAD##*/}; cat /proc/$$/timers; true")
    assert "timer" not in result.stdout and "signal" not in result.stdout
    assert "add --sample to take them by a timer" in result.stderr


@pytest.mark.parametrize("scenario, threads", [("has_handlers", 2), ("sets_its_group", 1),
                                               ("on_small_fiber", 1), ("blocks", 0)])
def test_the_program_is_left_alone(sample, timed, scenario, threads):
    assert sample(timed, scenario).stdout == run(timed, scenario).stdout
    rows = table("functions", "--group-by", "tid")
    burning = [row for row in rows if row["function"] == "burn" and row["self_ns"] > 5e7]
    assert rows and len(burning) == threads


@needs_root
def test_a_call_that_an_older_kernel_interrupts_is_made_again(sample, timed):
    if platform.machine() != "x86_64":
        pytest.skip("that is done only on x86-64")
    need_namespaces("--mount")
    Path("release").write_text("4.18.0\n")
    older = ("unshare", "--mount", "sh", "-c",
             'mount --bind release /proc/sys/kernel/osrelease && exec "$@"', "sh")
    assert sample(timed, "is_interrupted", before=older).stdout == "poll 0\nsleep 0\npause -1\n"


def test_each_program_of_a_child_has_its_own_samples(sample, timed, split):
    sample(timed, "forks", split, 100)
    assert query("SELECT program, function FROM functions JOIN processes USING (process)"
                 " WHERE function IN ('burn', 'sixty') ORDER BY process") == [("timed", "burn"),
                                                                              ("split", "sixty")]
    assert len(table("processes")) == 3


def test_a_library_that_is_loaded_later_and_pythons_own_functions(sample):
    Path("late.py").write_text("def count():\n    for _ in range(8000000): pass\ncount()\n"
                               "import bz2\nbz2.compress(bytes(range(251)) * 4000)\n")
    sample(PYTHON, "late.py")
    assert self_samples()["count"] > 5 and self_samples(where="module GLOB 'libbz2*'")


def test_a_pause_stops_them(sample, split):
    sample("--start-paused", split, 100)
    assert table("functions") == []


def test_javas_own_methods(sample, build):
    classes = build.prepare(PROGRAMS / "Sites.java")[-2]
    sample(need("java"), "-cp", classes, "Sites", "work", 1500)
    assert query("SELECT count(*) > 0 FROM stacks"
                 " WHERE stack GLOB '*;Sites.main;Sites.crunch;Sites.mix'") == [(1,)]


def test_a_pocl_kernel_has_its_name_though_it_has_no_start_files(sample, has_opencl):
    sample(need_sample("opencl"))
    samples = self_samples()
    assert samples["smooth"] > 10 * samples["[unknown]"]
