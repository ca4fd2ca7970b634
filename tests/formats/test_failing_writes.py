"""Nothing is deleted or replaced until its successor is known to be whole."""

import os
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest

from faults import BROKEN_ONCE, Sweep, snapshot
from harness import (CALLTAP, ROOT, assert_one_line, calltap, collect, counts, need_namespaces,
                     needs_root, run, table)

EARLIER = b"what was here before\n"
# Where a library has lost the errno of a failure that has passed, this is what is known.
NO_ERRNO = r"temporary files in \S+: (one was cut short|unable to open)"
SORTED = ("WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 3000)"
          " SELECT length(x), min(i) FROM (SELECT i, printf('%*d', 1000, i) AS x FROM n"
          " ORDER BY x DESC LIMIT -1)")

# The run that each reads, and the command. Its output, if that is named out*, is there already.
WRITERS = {
    "csv": ("small", "report run -t events -o out.csv --delete"),
    "json": ("small", "report run -t calls -o out.json"),
    "text": ("small", "report run -o out.txt"),
    "link": ("small", "report run -o link"),
    "xlsx": ("small", "report run -t events -o out.xlsx --delete"),
    "pep": ("small", "report run --pep"),
    "sorting": ("small", "report run -o out.csv --sql SORTED"),
    "diff": ("small", "diff run run -o out.csv"),
    "view": ("small", "view run --no-open"),
    "translate": ("small", "translate run --retranslate --agg-interval 1"),
    "perfetto": ("small", "export run -o out.pftrace"),
    "chrome": ("small", "export run -o out.json"),
    "otf2": ("small", "export run --format otf2 -o archive"),
    "atp": ("every", "export run -o out.atp"),
    "folded": ("every", "export run -o out.folded"),
    "codexl": ("every", "codexl run"),
}


@pytest.fixture(scope="module")
def failing(build):
    return build("failing.c")


@pytest.fixture(scope="module")
def runs(work, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    collect(work, "locks", 300, into=directory / "small")
    run("tar", "-xf", ROOT / "tests/fixtures/version-1.tar.xz", "-C", directory)
    (directory / "run").rename(directory / "every")
    for name in "small", "every":
        calltap("translate", directory / name)
    return directory


@pytest.fixture
def sweep_of(failing, runs, scratch):
    def prepare(name, **options):
        source, command = WRITERS[name]
        words, original = command.split(), scratch / "original"
        shutil.copytree(runs / source, original / "run")
        for output in [word for word in words if word.startswith("out")] + [
                "linked", "run/report.html", "run/calltap.pep"]:
            (original / output).write_bytes(EARLIER)
        (original / "link").symlink_to("linked")
        if name == "otf2":
            calltap("export", runs / "every", "--format", "otf2", "--category", "user", "-o",
                    original / "archive")
        return Sweep(failing, original, *(SORTED if word == "SORTED" else word for word in words),
                     **options)

    return prepare


def assert_old_or_new(sweep, files, why):
    """Each file is as it was, or as it should become. Raw data goes only once all is new."""
    for name in {*files, *sweep.before, *sweep.after}:
        assert files.get(name) in (sweep.before.get(name), sweep.after.get(name)), (name, why)
    if "run/calltap.deleted" in files or any(name not in files for name in sweep.before):
        assert {name: files.get(name) for name in sweep.after} == sweep.after, why


@pytest.mark.parametrize("name", WRITERS)
def test_each_write_fails_in_turn(sweep_of, name):
    sweep, failures = sweep_of(name), 0
    for result, files, cause in sweep.faults():
        if result.returncode == 0:
            assert files == sweep.after, result.stderr
            continue
        failures += 1
        said = result.stderr
        assert result.returncode == 1 and "with --retranslate" not in said, said
        assert cause in said or re.search(NO_ERRNO, said), said
        if "--delete" in sweep.words:
            assert_old_or_new(sweep, files, result.stderr)
            assert set(files) == set(sweep.before), result.stderr
        elif left := re.search(r"are left in (\S+),", result.stderr):
            # Neither archive could be moved back, so the earlier one is there.
            assert {name.replace(f"{left[1]}/earlier-", "archive/"): data for name, data
                    in files.items()}.items() >= sweep.before.items(), result.stderr
        else:
            assert files == sweep.before, result.stderr
    assert failures > 0


@pytest.mark.parametrize("name", ["csv", "xlsx", "translate", "otf2", "codexl"])
def test_a_signal_leaves_no_litter(sweep_of, name):
    sweep = sweep_of(name)
    endings = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE]
    for turn, number in enumerate(sweep.numbers(each=1)):
        ending = endings[turn % len(endings)]
        result = sweep.attempt(number, -ending)
        assert result.returncode == 128 + ending, result.stderr
        files = snapshot(sweep.root)
        assert_old_or_new(sweep, files, result.stderr)
        assert "--delete" in sweep.words or files in (sweep.before, sweep.after), result.stderr


@pytest.mark.parametrize("name", ["json", "xlsx", "translate", "otf2"])
def test_what_a_kill_leaves_goes_the_next_time(sweep_of, name):
    sweep = sweep_of(name)
    writes = [number for number, (kind, _) in enumerate(sweep.operations, 1) if "write" in kind]
    assert sweep.attempt(writes[0], -signal.SIGKILL).returncode == 128 + signal.SIGKILL
    assert list(sweep.root.rglob("*.tmp"))
    assert sweep.again().returncode == 0 and snapshot(sweep.root) == sweep.after


def test_a_share_is_whole_or_absent(failing, runs, scratch):
    shutil.copytree(runs / "small", scratch / "original/run")
    (scratch / "original/run/calltap.db").unlink()
    sweep = Sweep(failing, scratch / "original", "translate", "run",
                  env={"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2,
                       "PMIX_NAMESPACE": "job"})
    assert "run/calltap.db.part-1-of-2" in sweep.after
    for result, files, cause in sweep.faults():
        assert files == (sweep.before if result.returncode else sweep.after), result.stderr
        assert result.returncode == 0 or cause in result.stderr


def test_the_launcher_loses_no_call_and_leaves_no_half_table(failing, work, scratch):
    """It flushes the .live file, and writes the database and the CSV files."""
    (scratch / "original").mkdir()
    sweep = Sweep(failing, scratch / "original", "profile", "-q", "-o", "run", work, "locks", 300)
    tables = {name: data.count(b"\n") for name, data in sweep.after.items()
              if name.endswith(".csv")}
    assert tables["run/csv/events.csv"] == 601
    for result, files, cause in sweep.faults():
        assert not [name for name in files if name.endswith(".tmp")], result.stderr
        if result.returncode:
            assert result.returncode == 125 and cause in result.stderr and result.stdout == ""
            continue
        assert counts(source=sweep.root / "run")["pthread_mutex_lock"] == 300, result.stderr
        for name in "run/csv/calls.csv", "run/csv/events.csv":
            assert (files[name].count(b"\n") == tables[name] if name in files
                    else cause in result.stderr), result.stderr


def test_a_fetch_leaves_on_the_other_host_whatever_has_not_arrived(failing, runs, scratch):
    """The other host is a TMPDIR of its own, behind a stand-in for ssh."""
    original = scratch / "original"
    shutil.copytree(runs / "small", original / "run")
    created_ns, = struct.unpack_from("Q", (original / "run/calltap.control").read_bytes(), 32)
    far = f"far/calltap-{os.geteuid()}-runs/{created_ns}"
    shutil.copytree(runs / "every", original / far, ignore=shutil.ignore_patterns("*.db"))
    Path("ssh").write_text('#!/bin/sh\nfor last; do :; done\nTMPDIR=$PWD/far sh -c "$last"\n')
    Path("ssh").chmod(0o755)
    sweep = Sweep(failing, original, "fetch", "run", "--hosts", "example",
                  env={"PATH": f"{scratch}:{os.environ['PATH']}"})
    brought = {name: data for name, data in sweep.after.items() if "run/example" in name}
    assert len(brought) > 10 and far not in sweep.after
    for result, files, cause in sweep.faults(each=2):
        assert not [name for name in files if name.endswith(".tmp")], result.stderr
        if result.returncode:
            assert cause in result.stderr
            assert sweep.again().returncode == 0
        assert snapshot(sweep.root).items() >= brought.items(), result.stderr


def test_a_file_that_cannot_be_read_is_not_deleted(failing, runs, scratch):
    shutil.copytree(runs / "small", scratch / "original/run")
    (scratch / "original/run/calltap.db").unlink()
    sweep = Sweep(failing, scratch / "original", "report", "run", "-t", "events", "-o", "out.csv",
                  "--delete", env={"FAILING_READS": 1})
    for number, (_, path) in enumerate(sweep.operations, 1):
        if not path.endswith((".trace", ".journal")):
            continue
        result = sweep.attempt(number, BROKEN_ONCE)
        if (sweep.root / "run/calltap.deleted").exists():
            assert snapshot(sweep.root)["run/calltap.db"] == sweep.after["run/calltap.db"], number
            assert (sweep.root / "out.csv").read_bytes() == sweep.after["out.csv"], number
        else:
            assert result.returncode == 1 and "is kept" in result.stderr, result.stderr


@pytest.mark.parametrize("words", [
    "report run", "report run -t events --format csv", "report run -t calls --format json",
    "diff run run", "view run -o -", "export run --format chrome", "env -o other", "--version",
    "--help", "info --tables", "timechart --duration 20ms --interval 10ms"])
def test_a_full_stdout_is_an_error(runs, words):
    shutil.copytree(runs / "small", "run")
    with open("/dev/full", "w") as full:
        result = calltap(*words.split(), status=1, capture_output=False, stdout=full, stderr=-1)
    assert "No space left on device" in result.stderr


def test_the_limit_on_file_sizes_is_an_error_like_any_other(runs):
    shutil.copytree(runs / "small", "run")
    result = run("prlimit", "--fsize=1000", CALLTAP, "report", "run", "-t", "events", "-o",
                 "out.csv", "--delete", status=1)
    assert_one_line(result, "out.csv: File too large")
    assert os.listdir() == ["run"] and len(table("events")) == 600


@needs_root
@pytest.mark.parametrize("words", ["report -t events -o out.xlsx --delete",
                                   "report -t events --sort duration_ns -o out.csv --delete"])
def test_a_full_tmpdir_is_named_and_costs_nothing(work, words):
    need_namespaces("--mount")
    collect(work, "locks", 100000)
    calltap("translate", "run")
    Path("tmp").mkdir()
    before = snapshot(Path.cwd())
    result = run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1m none tmp && "$@"',
                 "-", CALLTAP, *words.split(), "run", env={"TMPDIR": Path.cwd() / "tmp"}, status=1)
    assert_one_line(result, f"{Path.cwd()}/tmp: No space left on device", "TMPDIR")
    assert snapshot(Path.cwd()) == before


@pytest.mark.parametrize("name", ["calltap.db", "calltap.deleted", "calltap.control"])
def test_no_output_takes_the_name_of_a_runs_own_file(runs, name):
    shutil.copytree(runs / "small", "run")
    calltap("report", "run", "--delete")
    Path("link").symlink_to(f"run/{name}")
    for path in f"run/{name}", "link":
        assert_one_line(calltap("report", "run", "-o", path, status=1), "a run's own file")
    assert counts()["pthread_mutex_lock"] == 300
