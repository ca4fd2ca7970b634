"""A run of each version of the format, with every agent, still opens whole."""

import json
import re

import pytest

from harness import ROOT, counts, query, read, run, summary, table

RUNS = sorted(ROOT.glob("tests/fixtures/version-*.tar.xz"))
ADDITIONS = sorted(ROOT.glob("tests/fixtures/additions-*.tar.xz"))
# These add up to the same however sites are named, which depends on the binaries at hand.
SUMMED = re.compile(r"count|acquisitions|contended|self_samples|reads|writes|allocations|value|"
                    r"(total|duration|wait|cpu|running)_ns|(read_|write_|leaked_)?bytes(_\w+)?")


def sums():
    names = set(re.findall(r"^## (\w+)$", read("info", "--tables").stdout, re.MULTILINE))
    totals = {}
    for name in sorted(names - {"functions", "lines", "ratios"}):
        for row in table(name):
            for column, value in row.items():
                if SUMMED.fullmatch(column) and isinstance(value, int):
                    totals[f"{name}.{column}"] = totals.get(f"{name}.{column}", 0) + value
    return totals


def each_of(archives):
    return pytest.mark.parametrize("recorded", archives, indirect=True,
                                   ids=lambda path: path.name.split(".")[0])


@pytest.fixture
def recorded(request):
    run("tar", "-xf", request.param)
    return json.loads(request.param.with_suffix("").with_suffix(".json").read_text())


def test_the_current_version_has_a_run():
    version = re.search(r"TRACE_VERSION (\d+)", (ROOT / "formats/trace/format.h").read_text())[1]
    assert f"version-{version}.tar.xz" in [path.name for path in RUNS]


@each_of(RUNS + ADDITIONS)
def test_its_tables_add_up_as_when_it_was_recorded(recorded):
    read("translate", "run", "--strict", "--host", "all")
    now = sums()
    assert {name: now.get(name) for name in recorded} == recorded
    assert "nothing lost" in summary()


@each_of(RUNS)
def test_it_has_what_the_samples_did(recorded):
    assert {row["api"] for row in table("calls")} == {
        "call", "io", "memory", "mpi", "opencl", "pthread", "user"}
    calls = counts()
    assert (calls["sin"], calls["MPI_Sendrecv"], calls["clEnqueueNDRangeKernel"]) == (599, 800, 101)
    assert query("SELECT count FROM regions WHERE name = 'relax'") == [(200,)]
    assert query("SELECT count(*), count(duration_ns) FROM dispatches") == [(101, 101)]
    assert query("SELECT sender, receiver, count FROM messages ORDER BY 1") == [
        (0, 1, 400), (1, 0, 400)]
    assert len(table("events")) == sum(calls.values())


@each_of(ADDITIONS)
def test_it_has_the_later_kinds_of_record(recorded):
    assert set(query("SELECT kind, site, holder_site FROM locks")) >= {
        ("python lock", "quote (quotes.py:16)", "quote (quotes.py:16)"),
        ("java monitor", "Sites.run (Sites.java:31)", "Sites.run (Sites.java:33)"),
        ("java lock", "Sites.run (Sites.java:34)", "Sites.run (Sites.java:39)")}
    assert query("SELECT threads, tasks FROM parallel_regions ORDER BY 1, 2") == [
        (2, 0), (3, 0), (3, 189)]
    assert query("SELECT count, estimated > 0 FROM regions") == [(1500, 1)] * 4
    assert query("SELECT sum(count) FROM events WHERE function = 'pthread_mutex_lock'"
                 " AND site LIKE 'lock_times (check.h:%'") == [(7,)]
    assert {("fgets",), ("epoll_wait",), ("futex",)} <= set(
        query("SELECT function FROM thread_time"))
    assert ("blocked", "ask_server (quotes.py:11)") in query("SELECT kind, site FROM path")
    assert "a timer took the samples" in summary()


@each_of(RUNS)
def test_a_run_that_is_only_a_database_answers_for_every_table(recorded):
    assert "lock_contention: ledger" in summary("deleted")
    assert counts(source="deleted")["pthread_create"] == 4
    read("report", "deleted", "-o", "all.xlsx")


@each_of(RUNS + ADDITIONS)
@pytest.mark.parametrize("words", [["view", "-o", "out"], *(
    ["export", "--format", name, "-o", "out"] for name in ("perfetto", "otf2", "folded"))])
def test_it_can_be_shown(recorded, scratch, words):
    read(*words, "--strict", "run")
    assert (scratch / "out").stat().st_size > 0
