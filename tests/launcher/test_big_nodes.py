"""Many launchers on a host with many CPUs share a user's locked memory."""

import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import install_at, need, needs_root, query, run, running, summary, table
from sampling import need_samples, self_samples


@pytest.fixture
def one_of_many(public):
    """The words before the run's name, for a user with a small `ulimit -l`."""
    need_samples()
    user = 60000 + os.getpid() % 5000  # tests that run at once must not share the memory
    words = [need("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups",
             need("prlimit"), "--memlock=65536", install_at(public)]
    if "in user code       yes" not in run(*words, "info").stdout:
        pytest.skip("perf events are forbidden to other users than root")
    return [*words, "collect", "-o"]


def locked_kib(maps):
    return sum(int(end, 16) - int(start, 16) for start, end
               in re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.MULTILINE)) // 1024


def share_of(kib):
    """The variables that leave a launcher so much of what the user's processes share."""
    shared = int(Path("/proc/sys/kernel/perf_event_mlock_kb").read_text()) * os.cpu_count()
    return {"PALS_LOCAL_SIZE": max(shared // kib, 1)}


@needs_root
def test_with_too_little_for_every_cpu_each_thread_has_buffers(one_of_many, build, public):
    timed = shutil.copy(build("timed.c"), public)
    result = run(*one_of_many, public / "run", "--sample", "sh", "-c",
                 f"{timed} has_handlers; cat /proc/$PPID/maps", env=share_of(140))
    assert 0 < locked_kib(result.stdout) < 160
    rows = table("functions", "--group-by", "tid", source=public / "run")
    assert len([row for row in rows if row["function"] == "burn"]) == 2
    assert query("SELECT DISTINCT program FROM functions JOIN processes USING (process)"
                 " WHERE function = 'burn'", public / "run") == [("timed",)]
    assert "some threads" not in summary(public / "run")


@needs_root
def test_threads_beyond_the_share_are_told_of(one_of_many, build, public):
    run(*one_of_many, public / "run", "--sample", "-g", shutil.copy(build("timed.c"), public),
        "has_handlers", env=share_of(120))
    assert self_samples(public / "run")["burn"] > 60
    assert "samples of some threads" in summary(public / "run")


@needs_root
def test_launchers_that_know_nothing_of_each_other_are_all_sampled(one_of_many, build, public):
    """There are more than the four that each leaves room for."""
    split = shutil.copy(build("split.c", "-fomit-frame-pointer"), public)
    runs = [public / f"run{number}" for number in range(7)]
    with ExitStack() as stack:
        launchers = []
        for name in runs:
            launchers.append(stack.enter_context(
                running(*one_of_many, name, "--sample", split, 30, "wait")))
            assert launchers[-1].stdout.readline() == "ready\n"
        assert [launcher.communicate("\n")[1] for launcher in launchers] == [""] * len(runs)
    assert all(self_samples(name)["sixty"] for name in runs)
