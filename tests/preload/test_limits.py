"""When the machine says no, the program goes on, and the run says what is missing."""

import os
import stat

import pytest

from harness import (CALLTAP, LIBRARIES, assert_calls, assert_one_line, assert_unharmed, calltap,
                     claimed, collect, counts, need_namespaces, needs_root, query, run, summary,
                     table)


def assert_loss_is_told(output, reason):
    made = 2 * claimed(output)["pthread_mutex_lock"]
    stored = query("SELECT total(records) FROM call_parts")[0][0]
    process = table("processes")[-1]
    assert process["lost"] == made - stored > 0
    assert reason in process["note"] and reason in summary() and "nothing lost" not in summary()


@needs_root
@pytest.mark.parametrize("size", ["12k", "200k"])
def test_a_full_disk(work, size):
    need_namespaces("--mount")
    result = run("unshare", "--mount", "sh", "-c", f"""
        mkdir disk && mount -t tmpfs -o size={size} none disk &&
        {CALLTAP} profile -o disk/run {work} locks 1000000 && cp -a disk/run run""")
    assert "No space left on device" in result.stderr and "\nLost: " in result.stderr
    assert_loss_is_told(result.stdout, "No space left on device")
    if size == "200k":
        assert_calls(result.stdout)


@pytest.mark.parametrize("size", [5000, 300000])
def test_a_file_size_limit(hazards, size):
    assert_loss_is_told(assert_unharmed(hazards, "limits_file_size", size), "File too large")


def test_a_file_size_limit_on_the_launcher_too(work):
    result = run("sh", "-c", f"ulimit -f 60; {CALLTAP} profile -o run {work} locks 100000")
    assert "\nLost: 200,000 calls" in result.stderr


def test_no_free_descriptor_from_the_start(hazards):
    assert_unharmed(hazards, "uses_every_descriptor")
    assert "200,000 calls could not be recorded" in summary()
    assert table("processes")[0]["lost"] == 200000


def test_more_processes_without_files_than_the_control_file_has_slots(hazards):
    collect("sh", "-c", f"for n in $(seq 165); do {hazards} uses_every_descriptor; done")
    assert [row["lost"] for row in table("processes") if row["lost"]] == [200000] * 160
    assert "33,000,000 calls could not be recorded" in summary()


def test_no_free_descriptor_later(hazards):
    output = assert_unharmed(hazards, "uses_every_descriptor", "later")
    assert_calls(output)
    assert_loss_is_told(output, "Too many open files")


@pytest.mark.parametrize("then", ["", "; /bin/true"], ids=["alone", "with a later child"])
def test_a_deleted_run_directory(work, then):
    os.mkfifo("answers")
    result = calltap("profile", "-o", "run", "sh", "-c", f"""exec 4>&1
        (exec <answers; read ready; echo 5; read answer; rm -r run; echo 500000; read answer
         echo "$answer" >&4) | {work} serve >answers{then}; exit 3""", status=3)
    assert "500000" in result.stdout and "directory was removed" in result.stderr
    assert "nothing lost" not in summary()


def size_of(paths):
    return sum(path.stat().st_blocks * 512 for path in paths)


def test_two_thousand_idle_threads_cost_little(work, scratch):
    def resident(**how):
        output = run(work, "idle_threads", 2000, **how).stdout
        return int(output.split()[1]), output

    bare, _ = resident()
    traced, output = resident(env={"LD_PRELOAD": LIBRARIES / "libcalltap.so",
                                   "CALLTAP_OUTPUT": "run"})
    assert (traced - bare) / 2000 <= 16384
    assert size_of(scratch.glob("run/*")) / 2000 <= 16384
    assert_calls(output)
    assert len(table("threads")) == 2001


def test_short_threads_reuse_their_buffers(work, scratch):
    output = run(work, "short_threads", 100000,
                 env={"LD_PRELOAD": LIBRARIES / "libcalltap.so", "CALLTAP_OUTPUT": "run"}).stdout
    assert size_of(scratch.glob("run/*.live")) < 1000000
    assert size_of(scratch.glob("run/*.trace")) / 100000 < 300
    assert_calls(output)
    assert query("SELECT count(*), count(end_ns) FROM threads") == [(100001, 100001)]


def test_five_thousand_children(work, scratch):
    output = collect(work, "many_children", 5000).stdout
    assert size_of(scratch.glob("run/*")) / 5000 < 8192
    assert_calls(output)
    assert query("SELECT status, count(*) FROM processes") == [("exit 0", 5001)]


def test_a_process_with_no_traced_call_gets_no_files(scratch):
    # On a busy machine, the shell would wait long enough to get them.
    collect("--trace", "opencl,mpi,pthread,user", "sh", "-c", "/bin/true; /bin/true")
    assert sorted(path.suffix for path in scratch.glob("run/*")) == [".control", ".journal"]
    assert len(table("processes")) == 3


def test_a_run_is_for_its_owner_only(work, scratch):
    run("sh", "-c", f"umask 0; {CALLTAP} profile -o a/run --no-wait {work} locks 5;"
        f" LD_PRELOAD={LIBRARIES}/libcalltap.so CALLTAP_OUTPUT=b/run {work} locks 5")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in scratch.rglob("*")}
    assert modes == {0o600, 0o700}


def test_planted_links_are_not_followed(work, scratch):
    victim = scratch / "victim"
    victim.write_text("mine")
    (scratch / "elsewhere").mkdir()
    host = os.uname().nodename
    calltap("profile", "-o", "run", "sh", "-c", f"""cd run; ln -s ../elsewhere csv
        for name in calltap.db calltap.db.tmp {host}-$$-0.trace {host}-$$-1.live; do
            ln -s ../victim $name
        done
        ln -sf ../victim {host}.journal; exec {work} locks 5""")
    assert victim.read_text() == "mine" and not list(scratch.glob("elsewhere/*"))
    assert counts()["pthread_mutex_lock"] == 5


@needs_root
def test_another_users_link_is_refused_as_the_runs_directory(scratch):
    (scratch / "target").mkdir()
    (scratch / "calltap-runs").symlink_to("target")
    os.lchown(scratch / "calltap-runs", 65534, 65534)
    assert_one_line(calltap("collect", "true", status=125), "symbolic link")
    assert not list(scratch.glob("target/*"))
