"""Sharing a translation between the tasks of a job, and a run of thousands of ranks."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import CALLTAP, READER, ROOT, assert_one_line, calltap, collect, need, read, run, table
from mpi_jobs import each_mpi, record


@pytest.fixture(scope="session")
def generator(build):
    return build("mpi_generator.c", f"-I{ROOT}", ROOT / "formats/trace/chunk.c",
                 ROOT / "formats/trace/entry.c", ROOT / "common/hash.c", "-llz4")


@pytest.fixture
def generated(generator):
    """Three hosts, whose clocks differ."""
    run(generator, "run", 150, 20)


def as_task(number, count, *words, **options):
    """As srun starts it."""
    return run(READER, "translate", "run", *words, **options,
               env={"SLURM_PROCID": number, "SLURM_STEP_NUM_TASKS": count})


def parts():
    return sorted(path.name for path in Path("run").glob("calltap.db.part-*"))


def report(*words):
    """The summary, every table, and how many parts they were merged from."""
    text = read("report", "run", "--log-path", "log", *words).stdout
    log, = Path("log").iterdir()
    merged = re.search(r"took traffic_parts from (\d+)", log.read_text())
    log.unlink()
    with closing(sqlite3.connect("run/calltap.db")) as database:
        names = [name for name, in database.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%_parts'")]
        assert {"ranks", "waits", "findings"} <= set(names)
        tables = {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in names}
    tables["thread_time"].sort(key=repr)  # parts too, in the order in which threads summed them
    return (text, tables), int(merged[1]) if merged else 0


def alone(*words):
    result, merged = report("--retranslate", *words)
    assert merged == 0
    Path("run/calltap.db").unlink()
    return result


@each_mpi
def test_a_translation_under_mpirun_gives_the_same_tables(build, library):
    record(build, library, "mpi_bytes.c", 3, "everything")
    expected = alone()
    result = run(need(f"mpirun.{library}"), "-n", 3, CALLTAP, "translate", "run")
    assert_one_line(result, "`calltap report` merges")
    assert len(parts()) == 3
    assert report() == (expected, 3) and parts() == []


def test_a_run_without_mpi_is_shared_too_and_keeps_its_locks(work):
    collect("sh", "-c", f"{work} locks 1000 2; {work} locks 1000 3")
    expected = alone()
    assert expected[1]["calls"] and expected[1]["locks"]
    for number in range(2):
        as_task(number, 2)
    assert report() == (expected, 2)


def test_parts_of_several_hosts_keep_their_options(generated):
    read("translate", "run", "--host", "all", "--agg-interval", 5)
    expected, _ = report()
    intervals = table("waits", "--group-by", "none,interval")
    assert_one_line(as_task(0, 4, status=1), "was made with --agg-interval 5", "--retranslate")
    for number in range(4):
        as_task(number, 4, "--agg-interval", 5, "--retranslate")
    assert report() == (expected, 4)
    assert table("waits", "--group-by", "none,interval") == intervals
    assert_one_line(as_task(0, 4, "--agg-interval", 5), "calltap.db is up to date")


def test_parts_that_are_missing_damaged_or_repeated_are_made_up_for(generated):
    expected = alone()
    for number, count in (0, 5), (1, 5), (4, 5), (0, 2):
        as_task(number, count)
    os.truncate("run/calltap.db.part-5-of-5", 5000)
    assert report() == (expected, 1)


def test_parts_of_files_that_have_changed_are_not_used(generated):
    as_task(0, 2)
    os.truncate("run/node0-1000-0.trace", 0)
    (text, _), merged = report()
    assert merged == 0 and "rank 0 of 150 is missing" in text


def test_the_summary_of_4096_ranks_fits_a_screen_and_names_the_slow_one(generator):
    run(generator, "run", 4096, 4)
    text = calltap("report", "run").stdout
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 100
    assert "4,096 ranks on 64 hosts" in text and "16,384 messages, 64.0 MiB" in text
    assert re.search(r"CRITICAL PATH.*\n.*, rank 2730 ", text) and "wait for rank 2730" in text
    assert "imbalance: rank 2730 spends longest" in text


def test_memory_does_not_grow_with_the_messages(generator):
    def peak_kib(steps):
        run(generator, steps, 4, steps)
        return int(run(need("time"), "-f", "%M", CALLTAP, "translate", "-q", "--agg-interval", 0,
                       steps).stderr)

    # The shorter run is long enough to fill the buffers, whose size is fixed.
    assert peak_kib(400_000) < peak_kib(150_000) + 4096
