"""calltap optimize. Whether a program gets faster is for tests/bench/bench_optimize.py."""

import platform
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import CALLTAP, assert_one_line, calltap, need_sample, read, run, running, until

pytestmark = pytest.mark.xdist_group("optimize")

RELOCATIONS = "-Wl,--emit-relocs"
OPTIMIZE = "optimize", "-q", "--runs", 6
VERDICT = re.compile("^(The optimized program is|No speed-up was measured)", re.MULTILINE)


@pytest.fixture(scope="session")
def bolt():
    found = [*filter(None, map(shutil.which, ["llvm-bolt", *(
        f"llvm-bolt-{number}" for number in range(40, 15, -1))]))]
    if not found or platform.machine() != "x86_64":
        pytest.skip("LLVM BOLT for x86-64 is not installed")
    real = Path(found[0]).resolve()
    if not (real.parents[1] / "lib/libbolt_rt_instr.a").exists():
        pytest.skip("BOLT's runtime library is not installed")
    return real


@pytest.fixture
def linked(build, bolt):
    def copy_here(*flags):
        shutil.copy(build("workload.cpp", *flags, compiler="g++"), "program")
        return "./program"

    return copy_here


@pytest.fixture
def program(linked):
    return linked(RELOCATIONS)


def optimize(*words, **options):
    """The sanitized build serves wherever nothing is sampled."""
    return read(*OPTIMIZE, *words, **options)


def sampled(*words):
    result = calltap(*OPTIMIZE, *words, status=None)
    if "no sample was taken" in result.stderr:
        pytest.skip("sampling is not allowed here")
    assert result.returncode == 0, result.stderr
    return result


def files(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())


def assert_rejected(result, reason):
    """Returns the work directory."""
    assert result.stdout == "" and reason in result.stderr
    directory = Path(re.search("the log of each phase is in (.*)", result.stderr)[1])
    assert [name for name in files() if "optimized" in name] == [directory.name]
    return directory


def test_sqlite_is_rewritten_and_the_original_is_untouched(bolt):
    driver = Path(shutil.copy(need_sample("sqlite_driver"), "."))
    before = driver.read_bytes(), driver.stat().st_mtime_ns
    result = optimize("./sqlite_driver", 100)
    assert result.stderr == "" and files() == ["sqlite_driver", "sqlite_driver.optimized"]
    assert (driver.read_bytes(), driver.stat().st_mtime_ns) == before
    assert "by instrumentation.\nExit status and output are the same.\n" in result.stdout
    assert run("./sqlite_driver.optimized", 777).stdout == run("./sqlite_driver", 777).stdout
    median, low, high = map(float, re.search(
        r"wall time +(\S+)x +95% between (\S+)x and (\S+)x", result.stdout).groups())
    assert low <= median <= high and VERDICT.search(result.stdout)
    assert ("times as fast" in result.stdout) == (low > 1)


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie")], ids=["pie", "fixed"])
def test_exceptions_threads_children_and_split_functions(linked, flags):
    result = optimize("--keep", "--runid", "a", linked(RELOCATIONS, *flags), "crowd")
    assert "by instrumentation" in result.stdout and "warning" not in result.stderr
    assert [name for name in files("program.optimized.work-a") if name.endswith(".log")] == [
        "1-original.log", "2-instrument.log", "3-profile.log", "4-optimize.log", "5-compare.log"]
    profile = Path("program.optimized.work-a/profile.fdata").read_text()
    assert re.search("^1 _ZL7computejj", profile, re.MULTILINE)
    assert not re.search("^1 _ZL4stepj", profile, re.MULTILINE)
    log = Path("program.optimized.work-a/4-optimize.log").read_text()
    assert "--skip-funcs=_ZL4stepj(" in log and "that GCC has split" in result.stdout
    assert_one_line(optimize("--runid", "a", "./program", status=1), "give another --runid")
    assert_one_line(optimize("./program.optimized", status=1), "rewritten it already")


def test_a_program_without_relocations_is_sampled(linked):
    result = sampled("--keep", "--runid", "a", linked(), "long")
    assert re.match(r"Wrote ./program.optimized, from [\d,]+ samples", result.stdout)
    assert RELOCATIONS in result.stdout
    log = Path("program.optimized.work-a/3-optimize.log").read_text()
    assert re.search(r"\b[1-9]\d* out of \d+ functions", log) and "--split" not in log
    assert RELOCATIONS in optimize("--method", "instrument", "./program", status=1).stderr


def test_samples_serve_where_instrumentation_gives_nothing(program):
    result = sampled(program, "abrupt")
    assert "warning: ./program exited with 3" in result.stderr
    assert "using samples, since the instrumented copy wrote no profile" in result.stderr
    run("./program.optimized", "abrupt", status=3)


def test_every_run_gets_the_same_input(program):
    assert optimize(program, "input", 70_000, input="x" * 70_000).stderr == ""
    Path("input").write_text("x" * 30)
    with open("input", "rb", buffering=0) as file:
        file.read(10)
        assert optimize(program, "input", 20, stdin=file).stderr == ""
    with running("yes") as endless:
        assert optimize(program, "input", 100_000, stdin=endless.stdout).stderr == ""


def test_a_line_that_always_varies_is_named(program):
    assert "the same, but for 1 line of stdout, where" in optimize(program, "clock").stdout


def test_other_output_is_rejected(program):
    result = optimize(program, "size", status=1)
    directory = assert_rejected(result, "in line 2 of stdout, so it was not kept")
    assert "\033" not in result.stderr and "rejected" in files(directory)
    assert "output was not compared" in optimize("--ignore-output", program, "size").stdout


def test_another_status_is_rejected(program):
    size = Path(program).stat().st_size
    result = calltap(*OPTIMIZE, "--method", "sample", program, "crash", size, status=1)
    if "no sample was taken" in result.stderr:
        pytest.skip("sampling is not allowed here")
    assert_rejected(result, "the optimized program was killed by SIGKILL where the original exited")


@pytest.mark.parametrize("scenario, reason", [
    ("once", "must bear repeating"), ("crash", "before anything was changed")])
def test_a_workload_that_fails_is_not_blamed_on_bolt(program, scenario, reason):
    assert_rejected(calltap(*OPTIMIZE, program, scenario, status=1), reason)


def test_options_reach_bolt_and_its_failure_is_logged(program):
    optimize("--keep", "--runid", "a", "-o", "my copy", "--optimization-options",
             "--split-functions=0 '--skip-funcs=a b'", program)
    log = Path("my copy.work-a/4-optimize.log").read_text()
    assert " --split-functions=0 '--skip-funcs=a b'\n" in log and "splitting separates" not in log
    result = optimize("--optimization-options", "--reorder-blocks=somehow", program, status=1)
    directory = assert_rejected(result, "check --optimization-options")
    assert "somehow" in result.stderr and "somehow" in (directory / "4-optimize.log").read_text()


def test_a_signal_stops_the_program_and_keeps_the_logs(program):
    with running(CALLTAP, *OPTIMIZE, program, "wait") as process:
        until(Path("waiting").exists)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    log, = Path().glob("program.optimized.work-*/1-original.log")
    assert "killed by SIGTERM" in log.read_text()


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_the_original_is_never_the_output(program, link):
    link(Path("program.optimized"), "program")
    assert_one_line(optimize(program, status=1), "is the original")


def test_what_bolt_cannot_rewrite_gets_the_remedy(build, work):
    Path("script").write_text("#!/bin/sh\ntouch ran\n")
    Path("script").chmod(0o755)
    assert_one_line(optimize("./script", status=1), "name the program that the script runs")
    assert_one_line(optimize(build("work.c", "-s"), status=1), "stripped", "without -s")
    assert_one_line(optimize(work, status=1, env={"PATH": "."}), "install LLVM BOLT")
    assert_one_line(optimize("--bolt", "none", work, status=1), "give --bolt the path")
    assert files() == ["script"]


@pytest.mark.parametrize("words, reason", [
    ((), "no program"), (("--runs", 2, "true"), "--runs"),
    (("--method", "sampel", "true"), "did you mean sample"),
    (("--optimization-options", "'open", "true"), "quote as for a shell")])
def test_wrong_usage(words, reason):
    assert_one_line(read("optimize", *words, status=2), reason)
