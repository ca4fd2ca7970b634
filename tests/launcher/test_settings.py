"""The shared settings: where runs go, the file of settings, --listenv, --delete and --pep."""

import os
import re
import shlex
from pathlib import Path

import pytest

from harness import (CALLTAP, ROOT, assert_one_line, calltap, collect, counts, query, read, running,
                     summary, table, until)


def listing(*words, **options):
    """Each setting's value and origin."""
    rows = list(map(shlex.split, calltap(*words, "--listenv", **options).stdout.splitlines()))
    return {row[0]: (row[1], " ".join(row[2:])) for row in rows[1:] if row[1:] != ["not", "set"]}


def raw_files():
    return sorted(path.name for path in Path("run").iterdir()
                  if path.suffix in (".trace", ".journal", ".live"))


# ---- Naming runs ----

def test_a_runid_names_the_run_for_each_command(work, scratch):
    shared = {"env": {"PERF_DATA_ROOT": scratch / "data", "USER": "me"}}
    calltap("collect", "--runid", "before", work, "locks", 4, **shared)
    calltap("collect", "--runid", "after", work, "locks", 5, **shared)
    home = scratch / "data/me" / os.uname().nodename
    read("translate", "--runid", "before", **shared)
    assert [path.parent.name for path in home.glob("*/calltap.db")] == ["before"]
    assert "locks 4" in read("report", "--runid", "before", **shared).stdout
    assert "locks 4" in read("report", "before", **shared).stdout
    assert "locks 5" in read("report", **shared).stdout
    read("diff", "before", "after", **shared)
    for command in "env", "info":
        assert str(home / "next") in calltap(command, "--runid", "next", **shared).stdout
    assert_one_line(read("report", "--runid", "other", status=1, **shared), str(home / "other"))


@pytest.mark.parametrize("variable, place", [("CALLTAP_OUTPUT", "mine"),
                                             ("CALLTAP_RUNID", "calltap-runs/mine")])
def test_info_names_the_run_that_collect_then_writes(variable, place):
    said = calltap("info", env={variable: "mine"}).stdout
    assert ["the", "next", "run", place] in [line.split() for line in said.splitlines()]
    calltap("collect", "true", env={variable: "mine"})
    assert Path(place, "calltap.control").exists()


def test_a_run_is_found_under_the_name_of_another_host(work, scratch):
    (scratch / "data/me/elsewhere").mkdir(parents=True)
    collect(work, "locks", 4, into="data/me/elsewhere/job")
    settings = {"PERF_DATA_ROOT": "data", "USER": "me"}
    assert "locks 4" in read("report", "--runid", "job", env=settings).stdout


@pytest.mark.parametrize("runid", ["a/b", ".."])
def test_a_runid_is_not_a_path(runid, scratch):
    assert_one_line(calltap("collect", "--runid", runid, "true", status=125), "--output")
    assert_one_line(calltap("info", "--runid", runid, status=2), "takes a name")
    assert list(scratch.iterdir()) == []


def test_pdt_trace_output_is_the_run(work):
    settings = {"PDT_TRACE_OUTPUT": "run", "PERF_DATA_ROOT": "data"}
    calltap("collect", work, "locks", 4, env=settings)
    assert counts()["pthread_mutex_lock"] == 4 and "locks 4" in read("report", env=settings).stdout


# ---- The file of settings, and --listenv ----

@pytest.mark.parametrize("start,ending", [("", "\n"), ("\ufeff", "\r\n")], ids=["unix", "windows"])
def test_the_file_of_settings_is_sourced(work, start, ending):
    Path("my settings").write_text(start + ending.join([
        "echo loading", "NAME=run", 'export CALLTAP_OUTPUT="$NAME"', "CALLTAP_EXCLUDE='*unlock'",
        "unset GONE", "[ -d nowhere ] && OTHER=1", ""]))
    result = calltap("collect", "sh", "-c", f'cat; echo "$NAME" ${{GONE-gone}}; {work} locks 2',
                     env={"PERF_TOOLS_USR_ENV": "my settings", "GONE": 1}, input="typed\n")
    assert result.stdout.startswith("typed\nrun gone\n") and result.stderr == "loading\n"
    assert counts() == {"pthread_mutex_lock": 2}


@pytest.mark.parametrize("contents,complaint", [
    (None, "No such file"), (b"A = 1\n", "no blank around ="), (b"A='1\n", "the shell failed"),
    (b"A=1\nexit\n", "it calls exit"), ("A=1\n".encode("utf-16"), "save it as UTF-8")],
    ids=["missing", "blanks", "quote", "exit", "utf-16"])
def test_a_bad_file_of_settings_stops_the_program_from_starting(contents, complaint):
    if contents:
        Path("settings").write_bytes(contents)
    result = calltap("collect", "echo", "ran", env={"PERF_TOOLS_USR_ENV": "settings"}, status=125)
    assert result.stdout == "" and complaint in result.stderr.splitlines()[-1]
    assert "settings, which PERF_TOOLS_USR_ENV names" in result.stderr


def test_listenv_says_where_each_value_came_from(scratch):
    Path("site.sh").write_text(
        "CALLTAP_THRESHOLD=2us\nPERF_DATA_ROOT='/my data'\nHOST_APP_PATH=/h\n")
    found = listing("profile", "--trace", "mpi", "--runid", "x", env={
        "PERF_TOOLS_USR_ENV": "site.sh", "CALLTAP_TRACE": "os", "CALLTAP_THRESHOLD": "1us",
        "CALLTAP_INCLUDE": "MPI_*", "USER": "me"})
    assert found["CALLTAP_TRACE"] == ("mpi", "--trace")
    assert found["CALLTAP_THRESHOLD"] == ("2us", "site.sh")
    assert found["CALLTAP_INCLUDE"] == ("MPI_*", "environment")
    assert found["CALLTAP_MAX_SIZE"] == ("4G", "default")
    assert found["CALLTAP_OUTPUT"] == (f"/my data/me/{os.uname().nodename}/x", "PERF_DATA_ROOT")
    assert found["PATH"] == ("/h:" + os.environ["PATH"], "HOST_APP_PATH")
    assert [path.name for path in scratch.iterdir()] == ["site.sh"]


def test_every_command_lists_its_settings():
    commands = set(calltap("--complete", "").stdout.split()) - {"remote", "--help", "--version"}
    assert len(commands) > 10
    for command in commands:
        assert listing(command, env={"TMPDIR": "/t"})["TMPDIR"] == ("/t", "environment")


def test_listenv_checks_the_settings_and_shows_them_as_text():
    assert_one_line(calltap("collect", "-l", env={"CALLTAP_MAX_SIZE": "big"}, status=125), "big")
    assert "\x1b" not in calltap("collect", "-l", env={"CALLTAP_INCLUDE": "\x1b[2J"}).stdout


def test_the_hosts_paths_find_the_program_and_reach_it(scratch):
    (scratch / "bin").mkdir()
    (scratch / "bin/show").write_text('#!/bin/sh\necho "${PATH%%:*} $LD_LIBRARY_PATH ${A-unset}"\n')
    (scratch / "bin/show").chmod(0o755)
    result = collect("show", env={"HOST_APP_PATH": scratch / "bin", "LD_LIBRARY_PATH": "/old",
                                  "HOST_APP_LD_LIBRARY_PATH": "/new", "ACCEL_APP_PATH": "/far",
                                  "DACS_START_ENV_LIST": "A=1"})
    assert result.stdout == f"{scratch}/bin /new:/old unset\n"


def test_a_bad_start_list_is_refused():
    assert_one_line(collect("true", env={"DACS_START_ENV_LIST": "A=1;oops"}, status=125), "'oops'")


def test_the_manual_lists_every_variable():
    """Those of the options, and each name that the code asks the environment for."""
    names = set(re.findall(r"^[A-Z_]+\b", calltap("profile", "-l").stdout, re.M)[1:])
    for directory in ("agents", "analysis", "common", "formats", "launcher", "preload", "report",
                      "support"):
        for source in (ROOT / directory).rglob("*.[ch]"):
            names.update(re.findall(
                r'(?:getenv\(|environment_get\([\w.>-]+, |_VARIABLE )"([A-Z]\w+)"',
                source.read_text()))
    page = (ROOT / "docs/commands.md").read_text()
    assert len(names) > 60 and {name for name in names if f"`{name}`" not in page} == set()


# ---- report --delete ----

def test_delete_removes_the_raw_data_and_nothing_else(work):
    calltap("profile", "-o", "run", work, "locks", 5)
    Path("run/notes.trace").write_text("mine")
    before = summary(), table("calls")
    # The report is of a part, and the database must still be of the whole.
    read("report", "run", "--category", "mpi", "-t", "processes", "-o", "out.csv", "--delete")
    assert raw_files() == ["notes.trace"] and Path("run/csv/events.csv").exists()
    assert "locks 5" in Path("out.csv").read_text() and (summary(), table("calls")) == before
    assert query("SELECT sum(count) FROM calls") == [(10,)]
    read("report", "run", "--delete")


@pytest.mark.parametrize("words", [
    ["report", "-t", "events"], ["report", "--time-filter", "0:1"], ["translate", "--retranslate"],
    ["export", "--format", "chrome", "-o", "out.json"], ["fetch"]], ids=" ".join)
def test_what_needs_deleted_data_says_so_and_spares_the_database(work, words):
    collect(work, "locks", 5)
    read("report", "run", "--delete")
    assert_one_line(read(words[0], "run", *words[1:], status=1), "raw data")
    assert counts()["pthread_mutex_lock"] == 5


def test_a_deleted_run_is_replaced_only_by_force(work):
    collect(work, "locks", 5)
    read("report", "run", "--delete")
    assert_one_line(calltap("collect", "-o", "run", work, "locks", 6, status=125), "--force")
    collect(work, "locks", 6)
    assert len(table("events")) == 12


@pytest.mark.parametrize("words", [["-o", "/dev/full"], ["-o", "nowhere/out.csv"],
                                   ["--sql", "SELECT nothing"], ["-t", "cals"]], ids=" ".join)
def test_nothing_is_deleted_when_the_report_fails(work, words):
    collect(work, "locks", 5)
    before = raw_files()
    assert read("report", "run", "--delete", *words, status=None).returncode in (1, 2)
    assert raw_files() == before


def test_nothing_is_deleted_when_nobody_reads_the_report(work):
    collect(work, "locks", 5)
    before = raw_files()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        result = calltap("report", "run", "--delete", capture_output=False, stdout=closed,
                         status=None)
    assert result.returncode != 0 and raw_files() == before


def test_a_running_programs_data_is_kept(work):
    script = f"{work} locks 5; read go"
    with running(CALLTAP, "collect", "-o", "run", "sh", "-c", script) as program:
        until(program.stdout.readline)
        assert "still running" in read("report", "run", "--delete", status=1).stderr
        program.communicate("\n")
    assert len(table("events")) == 10


# ---- report --pep ----

def test_pep_has_event_counts_locks_and_regions(build):
    collect(build(ROOT / "samples/regions.c", f"-I{ROOT}/include", "-lm"))
    assert "wrote run/calltap.pep" in read("report", "run", "--pep", "--delete").stderr
    heading, _, locks, regions = re.split(
        r"\n(?:EVENT COUNTS|LOCKS|REGIONS)\n", Path("run/calltap.pep").read_text())
    assert re.search(r"^status +exit 0$", heading, re.MULTILINE)
    assert table("regions") and all(row["name"] in regions for row in table("regions"))
    assert (locks == "none\n") == (table("locks") == [])


def test_pep_counts_what_the_program_did(work):
    collect(work, "locks", 1234)
    read("report", "run", "--pep")
    calls, rest = Path("run/calltap.pep").read_text().split("\nLOCKS\n")
    assert re.search(r"pthread_mutex_lock +1234 ", calls)
    assert re.search(r"lock_times.* 1234 ", rest) and rest.endswith("REGIONS\nnone\n")


def test_pep_is_not_written_through_a_link(work):
    collect(work, "locks", 1)
    Path("precious").write_text("mine")
    Path("run/calltap.pep").symlink_to("../precious")
    assert "not a plain file" in read("report", "run", "--pep", "--delete", status=1).stderr
    assert Path("precious").read_text() == "mine" and raw_files()
