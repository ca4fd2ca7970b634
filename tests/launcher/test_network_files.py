"""Nothing depends on a lock that NFS or Lustre may not give. network_locks.c stands in for them."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from harness import (CALLTAP, calltap, counts, need, need_namespaces, needs_root, run, running,
                     table, until)
from ranks import environment, launch, litter, on_host, open_mpi

CLAIM = ".calltap.claim"


@pytest.fixture(params=["nfs", "none", "local"])
def network(request, build):
    return {"LD_PRELOAD": str(build("network_locks.c", "-shared", "-fPIC")), "LOCKS": request.param}


@pytest.fixture
def hosts():
    """How many names the ranks' hosts have; with 0, they are all this one."""
    return 0 if run("unshare", "--uts", "true", status=None).returncode else 3


@pytest.mark.parametrize("where", [("--force", "-o", "runs/run"), ()], ids=["named", "unnamed"])
def test_launchers_that_race_agree_on_one_run(network, hosts, work, where):
    for job in range(1, 5):
        errors = launch(open_mpi, job, 8, "collect" if job > 1 else "profile", *where, work,
                        "locks", job, env=network, hosts=hosts)
        assert job > 1 or errors.count("nothing lost") == 1, errors
        runs = sorted(Path("runs" if where else "calltap-runs").iterdir())
        assert len(runs) == (1 if where else job)
        assert counts(source=runs[-1])["pthread_mutex_lock"] == 8 * job
        assert litter(".") == []


@needs_root
@pytest.mark.parametrize("ends_first", [False, True])
def test_a_rank_that_comes_as_the_last_one_leaves_gives_no_second_summary(build, ends_first):
    need_namespaces("--uts")
    words = CALLTAP, "profile", "--no-sample", "-o", "run"
    stall = {"LD_PRELOAD": build("stalled_rmdir.c", "-shared", "-fPIC"), **open_mpi(1, 0, 2)}
    with running(*words, "true", env=environment(stall)) as early:
        until(Path("stalled").exists)
        with running(*on_host("far"), *words, "sh", "-c", "echo; read go",
                     env=environment(open_mpi(1, 1, 2))) as late:
            late.stdout.readline()
            errors = late.communicate("\n")[1] if ends_first else ""
            Path("go").touch()
            errors += early.communicate()[1]
            errors += "" if ends_first else late.communicate("\n")[1]
    assert errors.count("2 processes") == errors.count("Files: ") == 1, errors
    assert litter(".") == []


def test_a_run_is_translated_and_deleted(network, work):
    calltap("collect", "-o", "run", "--sample", work, "locks", 5, env=network)
    assert litter("run") == []
    for words in ["translate", "--strict"], ["report", "--delete"]:
        assert "warning" not in calltap(*words, "run", env=network).stderr
    assert counts()["pthread_mutex_lock"] == 5 and litter("run") == []


def assert_is_live(network):
    result = calltap("report", "run", "--strict", env=network)
    assert "damaged" not in result.stderr and "running" in result.stdout


def assert_is_spared(network):
    refusal = calltap("collect", "--force", "-o", "run", "true", env=network, status=125)
    assert "still being recorded" in refusal.stderr


@pytest.mark.parametrize("where", ["here", pytest.param("on another host", marks=needs_root)])
def test_a_live_run_is_read_and_spared_until_it_is_killed(network, work, where):
    if where != "here":
        need_namespaces("--uts")
    with running(*(() if where == "here" else on_host("far")), CALLTAP, "collect", "-o", "run",
                 "--sample", work, "deadlock", env=environment(network)):
        until(lambda: list(Path().glob("run/*.live")) and table("pending"))
        # A lock that seems free is believed.
        if network["LOCKS"] != "local":
            assert_is_live(network)
        assert_is_spared(network)
    until(lambda: not calltap("collect", "--force", "-o", "run", work, "locks", 7, env=network,
                              status=None).returncode)
    assert counts()["pthread_mutex_lock"] == 7


def test_the_claim_of_a_launcher_that_was_killed_is_taken_over(work):
    with subprocess.Popen(["true"]) as gone:
        pass
    namespace = re.sub(r"\D", "", os.readlink("/proc/self/ns/pid"))
    Path("run").mkdir()
    Path("run", CLAIM).symlink_to(f"{socket.gethostname()} {namespace} {gone.pid}")
    launch(open_mpi, 1, 6, "collect", "-o", "run", work, "locks", 1)
    assert counts()["pthread_mutex_lock"] == 6 and litter("run") == []


def test_another_hosts_claim_is_waited_for(work):
    Path("run").mkdir()
    Path("run", CLAIM).symlink_to("far 1 1")
    with running(CALLTAP, "collect", "-o", "run", work, "locks", 1) as launcher:
        with pytest.raises(subprocess.TimeoutExpired):
            launcher.wait(0.3)
        assert os.listdir("run") == [CLAIM]
        Path("run", CLAIM).unlink()
        assert launcher.wait() == 0


def test_a_killed_launcher_does_not_cost_its_job_the_summary(work):
    words = CALLTAP, "profile", "--no-sample", "-o", "run"
    with running(*words, "sh", "-c", "echo; read go", env=environment(open_mpi(1, 0, 2))) as first:
        first.stdout.readline()
    first.wait()
    assert "Files: run/csv/" in run(*words, work, "locks", 1, env=open_mpi(1, 1, 2)).stderr


def test_a_ranks_metadata_calls_do_not_grow_with_the_job(work, hosts):
    def calls_of_one_more(size):
        """Of a launcher that joins when `size` ranks have ended, and one is still at work."""
        directory = f"job-of-{size}"
        words = "collect", "-o", directory
        with running(CALLTAP, *words, "sh", "-c", "echo; read go",
                     env=environment(open_mpi(size, 0, 99))) as first:
            first.stdout.readline()
            launch(lambda job, rank, _: open_mpi(job, rank + 1, 99), size, size, *words, work,
                   "locks", 1, hosts=hosts)
            run(need("strace"), "-f", "-o", "calls", "-e", "trace=%file", CALLTAP, *words, work,
                "locks", 1, env=open_mpi(size, 98, 99))
        return sum(directory in line and "execve" not in line
                   for line in Path("calls").read_text().splitlines())

    assert calls_of_one_more(2) == calls_of_one_more(12) < 50
