"""The command line, and the launcher as the program and its user see it."""

import os
import pty
import re
import signal

import pytest

from harness import (CALLTAP, ROOT, assert_one_line, assert_unharmed, calltap, collect, counts,
                     install_at, read, run, running, table)

COMMANDS = ["profile", "collect", "translate", "report", "view", "export", "diff", "pause",
            "resume", "info", "env"]


def test_the_program_keeps_its_streams_and_status():
    result = calltap("profile", "-q", "sh", "-c", "cat; echo error >&2; exit 9", input="hello",
                     status=9)
    assert (result.stdout, result.stderr) == ("hello", "error\n")


def test_it_inherits_signals_and_descriptors_as_it_would_bare():
    script = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    outputs = [run("bash", "-c", f"trap '' INT CHLD; exec 7</dev/null <&-; {prefix} sh -c"
                   f" \"{script}\"").stdout
               for prefix in ("", f"{CALLTAP} collect -q --count none")]
    assert outputs[0] == outputs[1]


def test_a_closed_pipe_is_seen_at_once():
    reader, writer = os.pipe()
    with running(CALLTAP, "collect", "bash", "-c", f"exec >&- {writer}>&-; read",
                 pass_fds=[writer]) as launcher:
        os.close(writer)
        assert launcher.stdout.read() == "" and os.read(reader, 1) == b""
        assert launcher.poll() is None
    os.close(reader)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGINT])
def test_signals_are_forwarded_and_the_report_still_comes(work, number):
    with running(CALLTAP, "profile", work, "serve") as launcher:
        launcher.stdout.readline()
        launcher.send_signal(number)
        assert launcher.wait() == -number
        assert f"signal {number.value}" in launcher.stderr.read()


def test_a_signal_to_the_group_arrives_once(hazards):
    with running(CALLTAP, "profile", hazards, "counts_interrupts") as launcher:
        launcher.stdout.readline()
        os.killpg(launcher.pid, signal.SIGINT)
        output, errors = launcher.communicate()
    assert output == "1 interrupts\n" and "exit 0" in errors


def test_ctrl_c_on_a_terminal_arrives_once(hazards):
    master, slave = pty.openpty()
    with running("setsid", "--ctty", "--wait", CALLTAP, "profile", hazards, "counts_interrupts",
                 stdin=slave) as launcher:
        launcher.stdout.readline()
        os.write(master, b"\x03")
        output, errors = launcher.communicate()
    os.close(master)
    os.close(slave)
    assert output == "1 interrupts\n" and "exit 0" in errors


def test_a_program_in_this_directory_and_a_script_with_no_first_line(scratch):
    (scratch / "job").write_text("echo ran $1")
    (scratch / "job").chmod(0o755)
    assert calltap("collect", "-q", "job", "--help").stdout == "ran --help\n"
    assert_unharmed("env", "./job", "too")


@pytest.mark.parametrize("words,status,hint", [
    (["no-such-program"], 127, "not found"), (["./no/such"], 127, "no such file"),
    (["./plain"], 126, "chmod"), (["/tmp"], 126, "not a file"),
    (["./windows.sh"], 127, "carriage return"), ([], 125, "no program"),
    (["--trcae", "mpi", "true"], 125, "did you mean --trace?"), (["-Z", "true"], 125, "-Z"),
    (["--trace", "pthreads", "true"], 125, "did you mean pthread?"),
    (["--threshold", "soon", "true"], 125, "250us"), (["--max-size=1,5G", "true"], 125, "2G"),
    (["--nested=1", "true"], 125, "no value"), (["--count"], 125, "needs a value"),
    (["--buffer-dir", "/proc/nowhere", "true"], 125, "--buffer-dir"),
    (["-o", "/proc/nowhere", "true"], 125, "--output"), (["-o", "plain", "true"], 125, "plain")])
def test_bad_input_harms_no_earlier_run(work, scratch, words, status, hint):
    (scratch / "plain").write_text("text")
    (scratch / "windows.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (scratch / "windows.sh").chmod(0o755)
    collect(work, "locks", 5)
    assert_one_line(calltap("profile", "--force", "-o", "run", *words, status=status), hint)
    assert counts()["pthread_mutex_lock"] == 5


@pytest.mark.parametrize("words,status,hint", [
    (["reprot"], 2, "did you mean report?"), (["report", "."], 1, "not a run"),
    (["report", "nowhere"], 1, "No such file"), (["translate", "run", "run"], 2, "one at a time"),
    (["report", "-t", "kernel"], 2, "did you mean kernels?"),
    (["report", "--format", "csv"], 2, "--table"), (["report", "--format", "xml"], 2, "xlsx"),
    (["report", "-t", "calls", "--sort", "totl_ns"], 2, "did you mean total_ns?"),
    (["report", "-t", "calls", "--group-by", "tag"], 2, "tag"),
    (["report", "-t", "calls", "--limit", "-1"], 2, "whole number"),
    (["report", "--time-filter", "2:1"], 2, "empty"),
    (["report", "--time-filter", "1"], 2, "T1:T2"),
    (["report", "--category", "gpu"], 2, "gpu"), (["report", "--host", "nowhere"], 2, "nowhere"),
    (["report", "--sql", "SELECT nonsense"], 2, "nonsense"),
    (["report", "--sql", "DELETE FROM calls"], 2, "SELECT"),
    (["report", "-o", "/proc/nowhere.txt"], 1, "nowhere.txt"),
    (["report", "-t", "calls", "-o", "/dev/full"], 1, "No space"),
    (["report", "-o", "run/calltap.control"], 1, "own file"),
    (["translate", "--bin-path", "nowhere"], 2, "nowhere"), (["translate", "-j", "0"], 2, "--jobs"),
    (["view", "-t", "calls"], 2, "--cli"), (["env", "--format", "kubernetes"], 2, "systemd"),
    (["info", "x"], 2, "'x'")])
def test_other_commands_refuse_in_one_line(work, words, status, hint):
    collect(work, "locks", 5)
    assert_one_line(read(*words, status=status, env={"ASAN_OPTIONS": "detect_leaks=0"}), hint)


def test_force_removes_only_our_own_files(work, scratch):
    calltap("profile", "-o", "run", work, "locks", 5)
    mine = [scratch / "run" / name for name in ("notes.txt", "my-1-2.trace", "my.journal",
                                                "csv/mine.csv")]
    for path in mine:
        path.write_text("written by the user")
    assert_one_line(calltap("collect", "-o", "run", "true", status=125), "--force")
    collect("true")
    assert all(path.exists() for path in mine) and not (scratch / "run/csv/calls.csv").exists()
    assert counts() == {}


def test_runs_are_named_and_found(work, scratch):
    for count in 1, 2, 3:
        calltap("collect", work, "locks", count)
    assert len(list(scratch.glob("calltap-runs/*"))) == 3
    assert all(re.fullmatch(r"\d{14}(-\d)?", path.name) for path in scratch.glob("calltap-runs/*"))
    assert "locks 3" in read("report").stdout
    settings = {"PERF_DATA_ROOT": scratch / "data", "USER": "someone"}
    calltap("collect", "--runid", "mine", work, "locks", 4, env=settings)
    assert "locks 4" in read("report", "--runid", "mine", env=settings).stdout
    assert "locks 4" in read("report", "-i", f"data/someone/{os.uname().nodename}/mine").stdout


def test_variables_stand_for_options_and_options_win(work):
    settings = {"CALLTAP_OUTPUT": "run", "CALLTAP_EXCLUDE": "*", "CALLTAP_QUIET": "Yes"}
    result = calltap("profile", "--EXCLUDE=*unlock", work, "locks", 5, env=settings)
    assert result.stderr == "" and counts() == {"pthread_mutex_lock": 5}


def test_profile_writes_the_tables_that_have_rows(work, scratch):
    calltap("profile", "--no-sample", "-o", "run", work, "locks", 5)
    assert sorted(path.stem for path in scratch.glob("run/csv/*")) == [
        "calls", "counters", "events", "findings", "locks", "path", "processes", "threads"]
    result = calltap("profile", "-o", "large", work, "locks", 524288)
    assert not (scratch / "large/csv/events.csv").exists()
    assert "calltap report large -t events -o events.csv" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_examples(command):
    assert f"  {command} " in calltap("--help").stdout
    assert re.search(rf"Examples:\n.*calltap {command}", calltap(command, "-h").stdout)


def test_version_and_info():
    assert re.fullmatch(r"calltap \d+\.\d+\.\d+\n", calltap("--version").stdout)
    assert re.search(r"pthread +yes", calltap("info").stdout)
    assert "PERF_COUNT_SW_CPU_MIGRATIONS" in calltap("info", "--events").stdout


@pytest.mark.parametrize("page", ["tables", "commands"])
def test_the_reference_pages_are_current(page):
    assert (ROOT / f"docs/{page}.md").read_text() == calltap("info", f"--{page}").stdout
    assert "(null)" not in (ROOT / f"docs/{page}.md").read_text(), "a declaration has no help"


def test_a_moved_tree_finds_its_parts(work, scratch):
    run(install_at(scratch / "moved"), "collect", "-o", "run", "sh", "-c",
        f"{work} locks 5; grep -q {scratch}/moved /proc/self/maps")
    assert len(table("calls")) == 2
