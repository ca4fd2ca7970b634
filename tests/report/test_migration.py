"""After `report --delete` the database is the only copy, and every later release must read it."""

import contextlib
import re
import sqlite3
from pathlib import Path

import pytest

from harness import (ROOT, assert_one_line, calltap, collect, counts, query, read, run, summary,
                     table)

FIXTURES = ROOT / "tests/fixtures"
SCHEMA = int(re.search(r"define DATABASE_SCHEMA (\d+)",
                       (ROOT / "report/database/migration.h").read_text())[1])
COLUMNS = ("SELECT t.name AS t, c.name AS c FROM sqlite_master t, pragma_table_info(t.name) c"
           " WHERE t.type = 'table'")
LACKS = "the run was translated by an earlier release, and lacks"


def stored(source="run"):
    connection = sqlite3.connect(f"{source}/calltap.db", isolation_level=None)
    connection.row_factory = sqlite3.Row
    return contextlib.closing(connection)


def alter(script):
    with stored() as database:
        database.executescript(script)


def reference():
    """Each stored table's name, and the columns that `--group-by` can add to it."""
    sections = re.split(r"^## ", calltap("info", "--tables").stdout, flags=re.MULTILINE)[1:]
    return {section.split()[0]: re.findall(r"`(\w+)`",
                                           section.partition("` can add")[2].partition("\n")[0])
            for section in sections if section.split()[0] != "events"}


def unwrapped(text):
    return " ".join(text.split())


@pytest.fixture(params=sorted(FIXTURES.glob("schema-*.tar.xz")),
                ids=lambda path: path.name.split(".")[0])
def released(request):
    """A run with every agent, of which a release left only the database."""
    run("tar", "-xf", request.param)
    before = Path("run/calltap.db").read_bytes()
    yield
    assert Path("run/calltap.db").read_bytes() == before


@pytest.fixture
def deleted(work):
    collect(work, "locks", 5)
    calltap("report", "run", "--delete")


def test_it_has_every_table_and_column_of_a_fresh_one(released, scratch):
    (scratch / "fresh").mkdir()
    run("tar", "-xf", FIXTURES / "version-1.tar.xz", "-C", "fresh")
    fresh = set(query(COLUMNS, "fresh/run"))
    assert ("findings", "rule") in fresh and ("call_parts", "histogram") in fresh
    assert fresh - set(query(COLUMNS)) == set()
    counters = query("SELECT name FROM region_counters UNION SELECT name FROM dispatch_counters")
    absent = fresh - set(query(COLUMNS, "fresh/deleted"))
    assert {(column,) for _, column in absent} <= set(counters)


def test_it_keeps_every_row(released):
    with stored() as database:
        names = {name for name, in database.execute("SELECT name FROM sqlite_master")}
        for name in names & set(reference()):
            rows = [{key: row[key] if row[key] != "" else None for key in row.keys()}
                    for row in database.execute(f"SELECT * FROM {name}")]
            shown = table(name)
            assert len(shown) == len(rows), name
            for row, now in zip(rows, shown):
                assert {key: now[key] for key in row} == pytest.approx(row, rel=1e-14), name


def test_its_groupings_still_have_their_sources(released):
    """A renamed internal table that has no step in migration.c would leave these empty."""
    checked = 0
    for name, keys in reference().items():
        whole = table(name) if keys else []
        grouped = table(name, "--group-by", ",".join(keys)) if whole else []
        for column in ("count", "self_samples", "samples", "acquisitions", "bytes", "allocations"):
            if whole and column in whole[0]:
                checked += 1
                assert sum(row[column] or 0 for row in grouped) == sum(
                    row[column] or 0 for row in whole), (name, column)
    assert checked > 10


def test_every_command_that_reads_only_the_database_takes_it(released, scratch):
    assert "2 ranks on 1 host" in summary()
    read("report", "run", "-o", "all.xlsx", "--pep")
    read("view", "run", "--no-open")
    read("export", "run", "-o", "stacks.folded")
    assert "MPI_Sendrecv" in read("diff", "run", "run", "--format", "csv", "--limit", 0).stdout
    assert "is up to date" in read("translate", "run").stderr
    assert (scratch / "stacks.folded").stat().st_size > 0


def test_what_it_lacks_is_empty_and_named(deleted):
    before = table("calls")
    alter("""ALTER TABLE calls DROP COLUMN errors; ALTER TABLE call_parts DROP COLUMN errors;
             DROP TABLE locks; DROP TABLE lock_parts; DROP TABLE device_time;
             PRAGMA user_version = 4""")
    unchanged = Path("run/calltap.db").read_bytes()
    rows = table("calls")
    assert [list(row.items()) for row in rows] == [
        list({**row, "errors": None}.items()) for row in before]
    assert {row["errors"] for row in table("calls", "--group-by", "site")} == {None}
    assert table("locks") == [] and table("locks", "--group-by", "tid") == []
    assert re.search(f"Note: {LACKS} calls.errors,.* locks", unwrapped(summary()))
    assert f"{LACKS} locks\n" in read("report", "run", "-t", "locks").stderr
    assert f"{LACKS} calls.errors\n" in read("report", "run", "-t", "calls").stderr
    assert read("report", "run", "-t", "threads").stderr == ""
    read("view", "run", "-o", "page.html", "--no-open")
    read("report", "run", "-o", "all.xlsx", "--delete")
    assert Path("run/calltap.db").read_bytes() == unchanged


def test_a_rebuilt_table_keeps_its_counters_and_its_order():
    run("tar", "-xf", FIXTURES / "schema-4.tar.xz")
    before = table("dispatches")
    alter("ALTER TABLE dispatches DROP COLUMN queue")
    assert len(before) == 101 and before[0]["task-clock"] is not None
    assert [list(row.items()) for row in table("dispatches")] == [
        list({**row, "queue": None}.items()) for row in before]


def test_a_newer_database_is_refused_only_where_it_is_all_there_is(work):
    collect(work, "locks", 5)
    for other in SCHEMA + 1, SCHEMA - 1:
        calltap("translate", "run")
        alter(f"DELETE FROM call_parts; PRAGMA user_version = {other}")
        assert counts()["pthread_mutex_lock"] == 5
        assert query("PRAGMA user_version") == [(SCHEMA,)]
    calltap("report", "run", "--delete")
    alter(f"PRAGMA user_version = {SCHEMA + 1}")
    before = Path("run/calltap.db").read_bytes()
    assert_one_line(read("report", "run", status=1), "newer calltap")
    assert Path("run/calltap.db").read_bytes() == before


def test_an_only_copy_that_is_damaged_or_gone_is_called_that(deleted):
    Path("run/calltap.db").write_bytes(b"not a database" * 100)
    assert_one_line(read("report", "run", status=1), "calltap.db: file is not a database")
    Path("run/calltap.db").unlink()
    assert_one_line(read("report", "run", status=1), "calltap.db: No such file")
