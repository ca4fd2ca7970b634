"""Runs with very many names, blocks or lock calls give the same tables as small ones would."""

import pytest

from harness import ROOT, collect, query, read, summary, table


@pytest.fixture(scope="session")
def crowds(build):
    return build("crowds.c", f"-I{ROOT}/include")


def test_names_that_come_once_and_names_that_come_again(crowds):
    collect(crowds, "requests", 20000)
    rows = table("regions")
    assert {row["name"]: row["count"] for row in rows} == {
        "serve": 2, **{f"request {i}": 1 + (i % 10 == 0) for i in range(20000)}}
    assert rows == table("regions", "--group-by", "process,host,pid,rank")
    assert rows == sorted(rows, key=lambda row: (-row["total_ns"], row["name"]))
    assert (rows[0]["name"], rows[0]["total_ns"]) == ("serve", rows[0]["max_ns"])
    assert query("SELECT count(*) FROM region_parts WHERE parent IS NOT 'serve'") == [(1,)]
    assert " shorter regions" in summary()


def test_many_blocks_in_use(crowds):
    collect("--trace", "os", crowds, "blocks", 20000)
    rows = {row["bytes"]: row for row in table("memory")}
    assert (rows[24 * 20000]["leaked_bytes"], rows[24 * 20000]["peak_bytes"]) == (24 * 20000,) * 2
    assert (rows[100 * 20000]["leaked_bytes"], rows[100 * 20000]["peak_bytes"]) == (0, 100)


def test_one_threads_locks_are_the_same_on_any_number_of_cores(crowds):
    collect(crowds, "locks", 300000)
    tables = []
    for jobs in 1, 3:
        read("translate", "--retranslate", "-j", jobs, "run")
        tables.append(table("locks"))
    assert tables[0] == tables[1]
    assert {row["lock"]: row["acquisitions"] for row in tables[1]} == {
        "outer": 1, "even": 450000, "odd": 450000}
