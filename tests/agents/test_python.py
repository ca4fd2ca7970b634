"""Sites, stacks, samples and locks at the lines of a Python script."""

import re
from pathlib import Path

import pytest

from conda import conda_prefix
from harness import (CALLTAP, PROGRAMS, PYTHON, assert_unharmed, calltap, collect, line_of, need,
                     need_module, query, read, running, summary, table, until)
from sampling import may_sample, need_samples

SCRIPT, BINDINGS = "python_sites.py", "python_bindings.py"
VERSIONS = ["debian", "3.9", "3.10", "3.12", "3.13", "3.14"]


def interpreter(version):
    return PYTHON if version == "debian" else conda_prefix(f"python-{version}") / "bin/python3"


def at(function, marker, script=SCRIPT):
    return f"{function} ({script}:{line_of(script, marker)})"


def blocked_sites(*words):
    return {row["site"] for row in table("path", *words) if row["kind"] == "blocked"}


def assert_sites():
    assert blocked_sites() >= {
        at("nap", "# naps"), at("sites", "# by ctypes"), at("sites", "# waits for an event"),
        *(f"<module> (made{number}.py:{number + 1})" for number in range(3))}


def lock_row(kind):
    return next(row for row in table("locks") if row["kind"] == kind)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version(version):
    result = calltap("profile", "-q", "-o", "run", interpreter(version), PROGRAMS / SCRIPT,
                     "everything")
    assert (result.stdout, result.stderr) == ("done\n", "")
    assert_sites()
    lock, gil = lock_row("python lock"), lock_row("python gil")
    assert lock["site"] == at("hold", "# takes the lock") and lock["wait_ns"] > 0
    assert lock["holder_site"].startswith("hold (") and lock["holder_tid"]
    assert lock["acquisitions"] is None and lock["hold_ns"] is None
    assert gil["lock"] == "GIL" and gil["contended"] > 0
    assert gil["site"].startswith("spin (") and gil["holder_site"].startswith("spin (")
    assert not [row for row in table("locks") if row["site"] == at("together", "# joins")
                and row["kind"] == "python lock"]
    if may_sample("in user code"):
        hottest = table("lines")[0]
        assert (hottest["function"], hottest["line"]) == ("spin", line_of(SCRIPT, "# spins"))
        assert "<module>;everything;through_c;spin" in table("stacks")[0]["stack"]


@pytest.mark.parametrize("version", ["debian", "3.9", "3.14"])
def test_stacks_have_both_kinds_of_frame_in_order(version):
    collect("-g", "--trace", "pthread,os", "--include", "*sleep,select,sem_*wait",
            interpreter(version), PROGRAMS / SCRIPT, "threads")
    stacks = [row["stack"].split(";") for row in table("call_stacks")]
    stack = next(stack for stack in stacks if at("hold", "# takes the lock") in stack)
    assert "libc.so.6" in stack[0] or "clone" in stack[0]
    assert [frame.split()[0] for frame in stack if ".py:" in frame] == [
        "_bootstrap", "_bootstrap_inner", "run", "hold"]
    assert not [frame for frame in stack if "python3" in frame or "_PyEval" in frame]


def test_predictions_know_the_callers_of_a_wait():
    collect(PYTHON, PROGRAMS / SCRIPT, "sites")
    for caller in "größe", "__init__", "loads":
        row = read("predict", "run", "--faster", f"{caller}=1000", "--format", "csv").stdout
        wall_ns, predicted_ns = map(int, row.splitlines()[-1].split(",")[-2:])
        assert wall_ns - predicted_ns > 19e6


def test_a_fix_leaves_the_other_calls_of_its_line_as_they_are():
    collect(PYTHON, PROGRAMS / SCRIPT, "one_line")
    finding = next(row for row in table("findings") if row["rule"] == "lock_contention")
    assert 0 < finding["saving_ns"] < 1.2 * lock_row("python lock")["wait_ns"]


def test_the_options_move_sites_for_one_command():
    collect(PYTHON, PROGRAMS / SCRIPT, "sites")
    assert blocked_sites("--library", "nap") >= {at("<genexpr>", "# in a generator"),
                                                 at("<lambda>", "# parses")}
    assert not [site for site in blocked_sites("--native-sites") if ".py" in (site or "")]
    assert_sites()
    assert "--library npa matches no" in read("report", "run", "--library", "npa").stdout
    collect("--native-sites", PYTHON, PROGRAMS / SCRIPT, "sites")
    assert not [site for site in blocked_sites() if ".py" in (site or "")]


def test_samples_without_stacks():
    need_samples()
    collect("--sample", "--trace", "none", PYTHON, PROGRAMS / SCRIPT, "through_c")
    assert [table("functions")[0][key] for key in ("function", "module")] == ["spin", SCRIPT]
    assert re.search(r"%.*# spins", read("annotate", "run", "spin").stdout)
    assert table("functions", "--native-sites")[0]["module"].startswith("python3")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_lock_between_processes(method):
    collect(PYTHON, PROGRAMS / SCRIPT, "processes", method)
    row = lock_row("python lock")
    assert row["site"] == row["holder_site"] == at("hold", "# takes the lock")
    assert row["holder_tid"] in {other["pid"] for other in table("processes")} - {row["pid"]}


def test_a_deadlock_of_threading_locks():
    with running(CALLTAP, "collect", "-o", "run", PYTHON, PROGRAMS / SCRIPT, "deadlock"):
        until(lambda: "deadlock:" in read("report", "run", status=None).stdout)
    message = next(row["message"] for row in table("findings") if row["rule"] == "deadlock")
    assert message.count(at("take", "# deadlocks")) == 2


@pytest.mark.parametrize("version", ["debian", "3.9", "3.14"])
def test_daemon_threads_that_outlive_the_interpreter_and_a_fork(version):
    assert_unharmed(interpreter(version), "-W", "ignore", PROGRAMS / SCRIPT, "daemons",
                    options=["-g"])


def test_an_interpreter_that_is_loaded_and_unloaded(build):
    library = next(Path("/usr/lib").glob("*/libpython3*.so.1.0"), None) or pytest.skip(
        "install libpython3-dev")
    assert_unharmed(build("embedded_python.c", "-ldl"), library, PROGRAMS / SCRIPT, "sites",
                    env={"PYTHONHOME": "/usr"})
    assert_sites()
    assert at("main", "after Python", "embedded_python.c") in blocked_sites()


@pytest.mark.parametrize("version", ["3.8", "3.14t"])
def test_an_unknown_interpreter_has_native_sites_and_a_note(version):
    result = calltap("profile", "-o", "run", interpreter(version), PROGRAMS / SCRIPT, "sites")
    assert result.stdout == "done\n" and "this is another Python" in result.stderr
    assert not [row for row in table("path") if ".py" in (row["site"] or "")]


def test_pyopencl(has_opencl):
    need_module("pyopencl")
    assert collect(PYTHON, PROGRAMS / BINDINGS, "opencl").stdout == "12.0\n"
    assert query("SELECT site, count(*) FROM dispatches GROUP BY 1") == [
        (at("opencl", "# launches", BINDINGS), 12)]
    assert at("opencl", "# reads", BINDINGS) in [row["site"] for row in table("transfers")]
    finding = next(row for row in table("findings") if row["rule"] == "repeated_build")
    assert finding["site"] == at("opencl", "# builds", BINDINGS)
    assert query("SELECT site FROM findings WHERE rule = 'failed_call'") == [
        (at("opencl", "# fails", BINDINGS),)]
    assert "failed_call" not in summary(), "the program has handled it"
    assert "_cl.cpython" in table("dispatches", "--native-sites")[0]["site"]


def test_mpi4py():
    need_module("mpi4py")
    collect(need("mpirun.openmpi"), "-n", 2, PYTHON, PROGRAMS / BINDINGS, "mpi")
    assert (at("mpi", "# receives", BINDINGS), at("mpi", "# sends", BINDINGS)) in [
        (row["site"], row["cause_site"]) for row in table("waits", "--group-by", "cause_site")]
    assert at("mpi", "# is late", BINDINGS) in blocked_sites()
    assert [row for row in table("findings") if BINDINGS in (row["cause"] or "")]
    sites = {row["site"] for row in table("calls", "--group-by", "site") if row["api"] == "mpi"}
    assert {at("mpi", "# polls", BINDINGS), at("total", "# sums", BINDINGS)} <= sites
    assert at("mpi", "# calls the wrapper", BINDINGS) in [
        row["site"] for row in table("calls", "--group-by", "site", "--library", "total")]
