"""A sample is named by the file that was mapped then, whatever became of it, and without root."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import CALLTAP, install_at, need, query, run, running, stop, summary, until
from sampling import need_samples, self_samples

NOBODY = 65534
BUILD_IDS = ["-Wl,--build-id", "-Wl,--build-id=none"]


class Sampler:
    """Samples `reloads` as a user who is not root, in a directory with first.so and other.so."""

    def __init__(self, build, directory):
        self.build, self.user, self.calltap = build, [], CALLTAP
        if os.geteuid() == 0:
            self.user = [need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}",
                         "--clear-groups"]
            self.calltap = install_at(directory)
        if "in user code       yes" not in run(*self.user, self.calltap, "info").stdout:
            pytest.skip("perf events are forbidden to other users than root")
        shutil.copy(build("reloads.c"), "reloads")

    def add_libraries(self, *flags):
        for name in "first", "other":
            shutil.copy(self.build("reloads.c", "-shared", "-fPIC", f"-DNAME={name}", *flags),
                        f"{name}.so")
            if self.user:
                os.chown(f"{name}.so", NOBODY, NOBODY)

    def command(self, steps, trace, before=()):
        return [*self.user, self.calltap, "collect", "-q", "-o", "run", "--sample", "-g", "--trace",
                trace, *before, "./reloads", *steps.split()]


@pytest.fixture
def sampler(build, public, monkeypatch):
    need_samples()
    monkeypatch.chdir(public)
    return Sampler(build, public)


def assert_named(*functions):
    samples = self_samples(where="module NOT GLOB '[[]*' AND module NOT GLOB 'l[di]*'")
    assert {name for name, _ in samples.most_common(len(functions))} == set(functions)
    assert samples["[unknown]"] == 0
    for function in functions:
        assert query(f"SELECT count(*) FROM stacks WHERE stack GLOB '*;main;work;{function}'") == [
            (1,)]
    assert not re.search("is gone|rebuilt|replaced|could not be read", summary())


def resume_once_sampled(launcher, function):
    assert launcher.stdout.readline() == "ready\n"
    until(lambda: function in run(CALLTAP, "report", "run", "-t", "functions").stdout)
    launcher.communicate("\n")
    assert launcher.returncode == 0


def test_a_relative_path_and_a_start_through_the_loader(sampler):
    sampler.add_libraries()
    loader = re.search(r"interpreter: (.*)]", run("readelf", "-l", "reloads").stdout)[1]
    run(*sampler.command("load ./first.so chdir /usr work", "pthread", before=[loader]))
    assert_named("first")


@pytest.mark.parametrize("build_id", BUILD_IDS)
def test_libraries_that_take_turns_at_one_address(sampler, build_id):
    sampler.add_libraries(build_id)
    run(*sampler.command("load ./first.so work unload load ./other.so work", "none"))
    assert_named("first", "other")
    assert set(query("SELECT function, module FROM functions WHERE function IN ('first', 'other')")
               ) == {("first", "first.so"), ("other", "other.so")}


@pytest.mark.parametrize("build_id", BUILD_IDS)
def test_unpacked_libraries_that_are_gone_before_the_sampler_looks(sampler, build_id):
    """As JNA does it, twice under one path."""
    sampler.add_libraries(build_id)
    steps = "".join(f" overwrite {name}.so new.so load ./new.so remove new.so work unload"
                    for name in ("first", "other"))
    with running(*sampler.command(f"wait {steps} wait", "pthread")) as launcher:
        launcher.stdout.readline()
        stop(launcher)
        print(file=launcher.stdin, flush=True)
        launcher.stdout.readline()
        launcher.send_signal(signal.SIGCONT)
        launcher.communicate("\n")
    assert_named("first", "other")


@pytest.mark.parametrize("build_id", BUILD_IDS)
@pytest.mark.parametrize("way", ["overwrite", "move"])
def test_a_library_that_is_rebuilt_and_reloaded(sampler, build_id, way):
    sampler.add_libraries(build_id)
    steps = f"load ./first.so work wait unload {way} other.so first.so load ./first.so work"
    with running(*sampler.command(steps, "none")) as launcher:
        resume_once_sampled(launcher, " first ")
    assert_named("first", "other")


def test_a_library_in_a_memfd(sampler):
    sampler.add_libraries()
    with running(*sampler.command("memfd first.so work wait", "none")) as launcher:
        resume_once_sampled(launcher, "plugin.so")
    assert_named("first")


def test_a_deleted_library_that_nobody_copied_is_read_from_the_process(sampler):
    """That gives its exports and its unwind table, and its build id finds the rest."""
    if sampler.user and Path("/proc/sys/kernel/yama/ptrace_scope").exists() and int(
            Path("/proc/sys/kernel/yama/ptrace_scope").read_text()) > 1:
        pytest.skip("a parent may not read its child's memory here")
    sampler.add_libraries()
    Path("kept").mkdir()
    shutil.copy("first.so", "kept")
    with running(*sampler.command("load ./first.so remove first.so wait work wait", "none")
                 ) as launcher:
        launcher.stdout.readline()
        shutil.rmtree("run/binaries")
        print(file=launcher.stdin, flush=True)
        resume_once_sampled(launcher, "first.so")
    stack, = query("SELECT stack FROM stacks ORDER BY samples DESC LIMIT 1")[0]
    assert re.search(r";main;work;first\.so\+0x[0-9a-f]+$", stack)
    run(CALLTAP, "translate", "run", "--retranslate", "--bin-path", "kept")
    assert_named("first")


def test_a_large_library_that_is_written_over_gives_no_wrong_names(sampler):
    sampler.add_libraries("-Wl,--build-id=none")
    os.truncate("first.so", 17 << 20)
    steps = "load ./first.so work wait unload overwrite other.so first.so"
    with running(*sampler.command(steps, "none")) as launcher:
        resume_once_sampled(launcher, " first ")
    assert set(self_samples(where="module = 'first.so'")) == {"[unknown]"}
    assert "first.so was replaced during the run" in summary()
