"""Sites, samples, locks and threads by their names in Java."""

import os
import signal
from pathlib import Path

import pytest

from conda import conda_prefix
from harness import (CALLTAP, PROGRAMS, ROOT, calltap, collect, line_of, need, need_sample, query,
                     read, run, running, table, until)
from sampling import may_sample, need_samples

SOURCE = "Sites.java"
VERSIONS = ["debian", "8", "11", "21", "25"]


def at(method, marker):
    return f"Sites.{method} ({SOURCE}:{line_of(SOURCE, marker)})"


@pytest.fixture
def java(build):
    def command(version, *options):
        program = need("java") if version == "debian" else (
            conda_prefix(f"jdk-{version}") / ("bin/java" if version == "8" else "lib/jvm/bin/java"))
        return [program, *options, "-cp", build.prepare(PROGRAMS / SOURCE)[-2], "Sites"]
    return command


def assert_hot_lines():
    """`mix` is inlined wherever it is compiled."""
    lines = [(row["function"], row["line"]) for row in table("lines") if row["file"] == SOURCE]
    assert lines[0] in [("Sites.mix", line_of(SOURCE, "// mixes")),
                        ("Sites.crunch", line_of(SOURCE, "// crunches"))]
    assert ("Sites.mix", line_of(SOURCE, "// mixes")) in lines


def assert_hot_stack():
    assert_hot_lines()
    stack = next(row["stack"] for row in table("stacks") if "Sites.mix" in row["stack"])
    assert stack.endswith(";Sites.main;Sites.crunch;Sites.mix") and "[truncated]" not in stack


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version(java, version):
    command = [*java(version), "locks", 1500]
    result = calltap("profile", "-q", "-o", "run", *command)
    assert (result.stdout, result.stderr) == (run(*java(version), "work", 1500).stdout, "")
    # Threads also meet by chance in the JDK's monitors, as they load classes, start and end.
    rows = {row["kind"]: row for row in reversed(table("locks"))
            if row["site"] in (at("run", "// enters the monitor"), at("run", "// takes the lock"))}
    assert [rows["java monitor"][key] for key in ("site", "holder_site", "contended")] == [
        at("run", "// enters the monitor"), at("run", "// leaves the monitor"), 1]
    assert [rows["java lock"][key] for key in ("site", "holder_site")] == [
        at("run", "// takes the lock"), at("run", "// releases the lock")]
    names = {row["tid"]: row["name"] for row in table("threads")}
    assert names[rows["java lock"]["holder_tid"]].startswith("a worker with a long name ")
    assert "main" in names.values()
    naps = [row for row in table("path") if row["site"] == at("nap", "// naps")]
    assert naps[0]["callee"] == "Thread.sleep"
    if may_sample("in user code"):
        assert_hot_stack()


@pytest.mark.parametrize("version", ["debian", "8"])
def test_what_the_jvm_waits_for_is_no_lock_of_the_programs(java, version):
    """The collector stops the thread in a lock's constructor. With -g, every call has a line."""
    collect("-g", *java(version, "-Xint", "-XX:+UseSerialGC", "-Xmn1m"), "litters", 0)
    rows = table("locks")
    assert "java lock" not in {row["kind"] for row in rows}
    assert {row["module"] for row in rows if row["kind"] == "mutex" and row["acquisitions"]} >= {
        "libjvm.so"}
    assert not [row for row in rows if row["module"] == SOURCE and row["hold_ns"]]


@pytest.mark.parametrize("version", ["debian", "8", "25"])
def test_interpreted_methods(java, version):
    need_samples()
    calltap("profile", "-q", "-o", "run", *java(version, "-Xint"), "work", 300)
    assert_hot_stack()


def test_samples_without_stacks_or_agents_leave_the_jvm_alone(java):
    need_samples()
    result = collect("--sample", "--trace", "none", *java("debian", "-Xint"), "work", 200)
    assert result.stderr == ""
    assert_hot_lines()


def test_names_outlast_a_kill(java):
    need_samples()
    with running(CALLTAP, "profile", "-q", "-o", "run", *java("debian"), "work", 10**9) as launcher:
        until(lambda: read("report", "run", "-t", "functions", "--limit", 1, status=None)
              .stdout.count("Sites."))
        os.kill(query("SELECT pid FROM processes")[0][0], signal.SIGKILL)
        launcher.wait()
    assert_hot_stack()


def test_a_jvm_that_a_program_is_linked_with(java, build):
    home = Path(need("java")).resolve().parents[1]
    server = home / "lib/server"
    program = build("embedded_java.c", f"-L{server}", f"-Wl,-rpath,{server}", "-ljvm")
    collect(program, "-Djava.class.path=" + str(java("debian")[-2]))
    assert at("run", "// enters the monitor") in [row["site"] for row in table("locks")]


def test_the_samples_launches_are_at_their_lines(has_opencl):
    collect(need_sample("java/run.sh"))
    lines = (ROOT / "samples/java/Worker.java").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "CL.clEnqueueNDRange" in text)
    assert query("SELECT site, count(*) FROM dispatches GROUP BY 1") == [
        (f"Worker.launch (Worker.java:{line})", 41)]
    moved = table("dispatches", "--library", "Worker.launch")
    assert len({row["site"] for row in moved if row["site"].startswith("Worker.main")}) == 2
    assert "libffi" in table("dispatches", "--native-sites")[0]["site"]


def test_a_tool_of_the_jdk_is_named_by_its_own_methods():
    need_samples()
    calltap("profile", "-q", "-o", "run", need("javac"), "-J-Xint", "-d", ".", PROGRAMS / SOURCE)
    code = [row for row in table("path") if row["kind"] == "code"]
    assert len([row for row in code if ".java:" in (row["site"] or "")]) > 20
    assert not [row for row in code[:10] if (row["name"] or "").startswith("JavaCalls::")]
