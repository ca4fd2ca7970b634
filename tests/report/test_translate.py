"""calltap translate, its options, and the database as a cache."""

import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest

from harness import (CALLTAP, LIBRARIES, PYTHON, READER, assert_one_line, calltap, collect,
                     counts, install_at, need, need_module, need_namespaces, needs_root, query,
                     read, run, running, summary, table, until)


@pytest.fixture(scope="module")
def two_bursts(work, tmp_path_factory):
    """Ten locks after 0.3 seconds, and ten more after a further 0.9."""
    directory = tmp_path_factory.mktemp("bursts") / "run"
    collect(work, "waits", 300, 900, into=directory)
    return directory


@pytest.fixture
def database(two_bursts, scratch):
    shutil.copytree(two_bursts, "run")
    return scratch / "run/calltap.db"


def locks(*words):
    return counts(*words).get("pthread_mutex_lock", 0)


def halfway():
    first, *_, last = [row["start_ns"] for row in table("events") if "mutex" in row["function"]]
    return f"{(first + last) / 2e9:.3f}".rstrip("0").rstrip(".")


def test_the_database_is_plain_sqlite(database):
    read("translate", "run")
    sql = "SELECT count FROM calls WHERE function = 'pthread_mutex_lock'"
    assert run(need("sqlite3"), database, sql).stdout == "20\n"
    with sqlite3.connect(database) as connection:
        for name in "processes", "threads", "calls", "counters":
            cursor = connection.execute(f"SELECT * FROM {name}")
            assert [dict(zip((column[0] for column in cursor.description), row))
                    for row in cursor] == table(name)
    need_module("pandas")
    assert run(PYTHON, "-c", f"import pandas, sqlite3; print(pandas.read_sql({sql!r},"
               f" sqlite3.connect('{database}'))['count'][0])").stdout == "20\n"


def test_a_second_translate_does_nothing_until_something_changes(database, work):
    def identity():
        return database.stat().st_ino, database.stat().st_mtime_ns

    read("translate", "run")
    before = identity()
    assert "up to date" in read("translate", "run").stderr
    summary()
    assert identity() == before
    read("translate", "run", "--retranslate")
    assert identity() != before
    run(work, "locks", 5, env={"LD_PRELOAD": LIBRARIES / "libcalltap.so", "CALLTAP_OUTPUT": "run"})
    assert "wrote" in read("translate", "run").stderr and locks() == 25


def test_other_options_get_a_message_and_report_is_never_short(database):
    window = f":{halfway()}"
    read("translate", "run", "--time-filter", window, "--retranslate")
    narrow = database.read_bytes()
    assert_one_line(read("translate", "run", status=1), f"--time-filter {window}", "--retranslate")
    assert locks() == 20 and locks("--time-filter", f"{halfway()}:") == 10
    assert database.read_bytes() == narrow
    with sqlite3.connect(database) as connection:
        assert connection.execute("SELECT max(count) FROM calls").fetchone() == (10,)


def test_time_filter_in_its_three_spellings(database):
    middle = halfway()
    assert locks("--time-filter", f"0:{middle}") == 10
    assert locks("-s", middle) == locks(f"-e{middle}") == 10
    assert len(table("events", "--starttime", middle)) == 20
    assert f"Only: --time-filter {middle}:" in read("report", "run", "-s", middle).stdout


@pytest.mark.parametrize("milliseconds", [100, 1000, 0, -1])
def test_intervals(database, milliseconds):
    starts = [row["start_ns"] for row in table("events") if row["function"] == "pthread_mutex_lock"]
    expected = [start // (milliseconds * 10**6) if milliseconds > 0 else 0 for start in starts]
    read("translate", "run", "--agg-interval", milliseconds, "--retranslate")
    assert {row["interval"]: row["count"] for row in table("calls", "--group-by", "interval")
            if row["function"] == "pthread_mutex_lock"} == {n: expected.count(n) for n in expected}


def test_categories(database):
    assert locks("--category", "Threads") == 20 and locks("--category", "mpi,os,user") == 0
    assert table("counters", "--category", "cpu") and not table("counters", "--category", "threads")


@needs_root
def test_hosts(work):
    need_namespaces("--uts")
    here = os.uname().nodename

    def hosts_in_database(*words):
        result = read("translate", "run", "--retranslate", *words)
        with sqlite3.connect("run/calltap.db") as connection:
            return {row[0] for row in connection.execute("SELECT host FROM calls")}, result.stderr

    collect("sh", "-c", f"{work} locks 1; for host in zeta alpha; do"
            f" unshare --uts sh -c \"hostname $host; {work} locks 10\"; done")
    hosts, message = hosts_in_database()
    assert hosts == {here} and "left out: alpha, zeta" in message
    assert locks() == 21 and locks("--host", "zeta") == 10
    assert hosts_in_database("--host", "ALL")[0] == {here, "alpha", "zeta"}
    assert "up to date" in read("translate", "run").stderr
    run("sh", "-c", f"rm run/{here}*")
    assert hosts_in_database()[0] == {"alpha"}


def test_the_log(database, scratch):
    def log_of(*words, **variables):
        for name in "given", "own", "amd", "tmp":
            shutil.rmtree(name, ignore_errors=True)
        read("translate", "run", "--retranslate", *words,
             env={"USER": "someone", "TMPDIR": scratch / "tmp", **variables})
        return {path.parent.name: path.read_text()
                for path in scratch.glob("*/someone-calltap.log")}

    assert log_of() == {}
    assert log_of("--enable-log")["tmp"].startswith("run: 1 processes\n")
    assert re.match(r"\d{4}-\d\d-\d\d \d\d:",
                    log_of("--enable-logts", AMDUPROF_LOGDIR="amd")["amd"])
    assert list(log_of("--enable-log", AMDUPROF_LOGDIR="amd", CALLTAP_LOGDIR="own")) == ["own"]
    assert list(log_of("--enable-log", "--log-path", "given", CALLTAP_LOGDIR="own")) == ["given"]


def test_kernel_symbols_are_checked_and_remembered(database):
    assert "no CPU samples" in read("translate", "run", "--kallsyms-path", "/etc/passwd").stderr
    assert_one_line(read("translate", "run", status=1), "--kallsyms-path /etc/passwd")
    assert_one_line(calltap("translate", "run", "--vmlinux-path", "nowhere", status=2), "nowhere")


def test_any_number_of_jobs_gives_the_same_tables(work, scratch):
    collect(work, "locks", 600000, 2)
    results = [table("calls", "--group-by", "tid,site", "--retranslate", "-j", jobs, "--log-path",
                     f"log{jobs}") for jobs in (1, 5)]
    assert results[0] == results[1]
    assert "on 5 threads" in next(scratch.glob("log5/*")).read_text()


def test_a_read_only_run_gets_a_private_cache(database, public):
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    program = install_at(public / "tree")
    shutil.copytree("run", public / "run")
    run("chmod", "-R", "a=rX", public / "run")
    try:
        for message in "wrote", "up to date":
            assert message in run(program, "translate", public / "run", env={"TMPDIR": public},
                                  cwd=public, **user).stderr
    finally:
        run("chmod", "-R", "u+w", public / "run")
    cache, = public.glob("calltap-*/*.db")
    assert (cache.stat().st_mode & 0o777, cache.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize("harm", ["empty", "foreign", "cut", "page"])
def test_a_damaged_database_is_built_again(database, harm):
    read("translate", "run")
    data = database.read_bytes()
    database.write_bytes({"empty": b"", "foreign": b"not a database" * 500,
                          "cut": data[:len(data) // 2],
                          "page": data[:-8192] + b"\xff" * 8192}[harm])
    assert locks() == 20


@pytest.fixture(scope="module")
def large_run(work, tmp_path_factory):
    directory = tmp_path_factory.mktemp("large") / "run"
    collect(work, "locks", 15000000, into=directory)
    return directory


def test_an_interrupted_translate_leaves_the_old_database_or_none(large_run):
    for _ in range(2):
        with running(CALLTAP, "translate", "--retranslate", "-j1", large_run) as translation:
            while not list(large_run.glob("*.tmp")) and translation.poll() is None:
                pass
            translation.kill()
        output = calltap("report", large_run, "--sql", "SELECT sum(count) FROM calls").stdout
        assert output.split()[-1] == "30000000"
    assert run(need("sqlite3"), large_run / "calltap.db", "PRAGMA integrity_check").stdout == "ok\n"


def test_concurrent_translations_take_turns(large_run):
    (large_run / "calltap.db").unlink(missing_ok=True)
    together = [subprocess.Popen([CALLTAP, "translate", large_run], stderr=subprocess.PIPE,
                                 text=True) for _ in range(4)]
    assert sum("wrote" in one.communicate()[1] for one in together) == 1
    assert [one.returncode for one in together] == [0] * 4
    assert query("SELECT sum(count) FROM calls", large_run) == [(30000000,)]


def test_long_work_shows_progress_on_a_terminal(large_run):
    """It is made long by stopping it for a second."""
    master, slave = pty.openpty()
    with running(CALLTAP, "report", large_run, "-t", "events", "--format", "csv",
                 stderr=slave) as report:
        report.stdout.readline()
        report.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        report.send_signal(signal.SIGCONT)
        report.stdout.read(20_000_000)
        os.set_blocking(master, False)
        assert re.search(rb"calltap: writing \d+%", until(lambda: os.read(master, 4096)))
    os.close(master)
    os.close(slave)


def test_translate_shows_progress_and_clears_it(large_run):
    master, slave = pty.openpty()
    for left_over in large_run.glob("*.tmp"):
        left_over.unlink()
    with running(READER, "translate", "--retranslate", "-j1", large_run, stderr=slave) as work:
        until(lambda: list(large_run.glob("*.tmp")))
        time.sleep(0.05)
        work.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        work.send_signal(signal.SIGCONT)
        assert work.wait() == 0
    assert re.search(rb"(?s)translating \d+%.*\r\x1b\[Kcalltap: wrote", os.read(master, 65536))
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize("prelude", ["", "trap '' PIPE;"])
def test_report_into_head_ends_quietly(large_run, prelude):
    result = run("sh", "-c", f"{prelude} {CALLTAP} report {large_run} -t events --format csv"
                 " | head -1")
    assert result.stdout.startswith("process,") and result.stderr == ""
