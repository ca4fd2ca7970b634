"""The `locks` table, and the findings on locks."""

import re
from pathlib import Path

import pytest

from harness import (CALLTAP, PROGRAMS, PYTHON, assert_unharmed, collect, line_of, need, query,
                     read, run, running, summary, table, until)
from timing import advice

HOLD_NS = 60e6


@pytest.fixture(scope="session")
def contention(build):
    return build("contention.c")


@pytest.fixture(scope="session", params=["gcc", "clang"])
def openmp(request, build):
    return build("openmp.c", "-fopenmp", compiler=request.param,
                 optional=f"{request.param} has no OpenMP runtime")


def named(*words):
    return {row["lock"]: row for row in table("locks", *words)}


def at(marker):
    return f"(contention.c:{line_of('contention.c', marker)})"


@pytest.mark.parametrize("kind", ["plain", "recursive", "checked", "robust"])
def test_a_wait_is_told_with_its_holder(contention, kind):
    tids = dict(line.split() for line in collect(contention, "mutex", kind).stdout.splitlines())
    row, = table("locks")
    assert (row["lock"], row["kind"], row["module"]) == ("ledger", "mutex", "contention")
    assert (row["acquisitions"], row["contended"], row["failed_tries"]) == (2, 1, 1)
    assert HOLD_NS * 0.99 < row["wait_ns"] == row["max_wait_ns"] and row["hold_ns"] > HOLD_NS
    assert row["site"].endswith(at("the waiter")) and row["holder_site"].endswith(at("the holder"))
    assert row["holder_tid"] == int(tids["holder"])
    assert [part["tid"] for part in table("locks", "--group-by", "tid") if part["contended"]] == [
        int(tids["waiter"])]
    finding, = advice()
    assert (finding["rule"], finding["subject"], finding["cost_ns"]) == (
        "lock_contention", "ledger", row["wait_ns"])
    assert finding["saving_ns"] > 0 and re.search(r"\n\d lock_contention: ledger", summary())


def test_one_wait_for_a_brief_lock_does_not_hide_what_another_lock_costs(contention):
    """Without the ledger, three of its four holds leave the path."""
    collect(contention, "one_chance_wait")
    finding = advice()[0]
    assert finding["subject"] == "ledger" and finding["saving_ns"] > 3 * HOLD_NS


def test_a_lock_that_nobody_else_holds_is_never_contended(work):
    collect(work, "locks", 100000, 4)
    assert query("SELECT sum(acquisitions), sum(contended), sum(wait_ns) FROM locks") == [
        (500000, 0, 0)]
    assert advice() == [] and "uncontended lock" in summary()


def test_a_thread_does_not_contend_with_itself(contention):
    assert_unharmed(contention, "again")
    checked, recursive = sorted(table("locks"), key=lambda row: row["lock"] or "")
    assert (checked["acquisitions"], checked["contended"], recursive["contended"]) == (1, 0, 0)
    process, = table("processes")
    assert HOLD_NS < recursive["hold_ns"] < process["end_ns"] - process["start_ns"]


def test_each_kind_of_lock(contention):
    assert_unharmed(contention, "kinds")
    assert {name: (row["kind"], row["acquisitions"], row["contended"])
            for name, row in named().items()} == {
        "catalogue": ("rwlock", 3, 1), "modern": ("mutex", 2, 1), "spinner": ("spin", 2, 1),
        "ledger": ("mutex", 1, 1)}


def test_a_reused_address_is_another_lock(contention):
    collect(contention, "reused")
    rows = table("locks")
    assert {row["lock"] for row in rows} == {None}
    assert [(row["acquisitions"], row["contended"]) for row in rows
            if row["site"].endswith(at("the second life"))] == [(1, 0)]


def test_a_condition_wait_is_neither_holding_nor_a_finding(contention):
    collect(contention, "idle")
    row, = table("locks")
    assert (row["acquisitions"], row["contended"], row["wait_ns"]) == (3, 0, 0)
    (locked_ns,), = query("SELECT sum(iif(function = 'pthread_mutex_lock', -start_ns, start_ns +"
                          " duration_ns)) FROM events WHERE function GLOB 'pthread_mutex_*lock'")
    assert row["condition_ns"] > 6 * HOLD_NS and row["hold_ns"] <= locked_ns - row["condition_ns"]
    assert advice() == []


def test_a_threshold_keeps_waits_and_leaves_the_rest_unknown(contention):
    collect("--threshold", "10ms", contention, "mutex", "plain")
    row, = table("locks")
    assert (row["contended"], row["acquisitions"], row["hold_ns"]) == (1, None, None)
    assert "--threshold" in read("report", "run", "-t", "locks").stderr


@pytest.mark.parametrize("plans,locks", [
    ("12 21", {"first", "second"}),
    ("12 23 31", {"first", "second", "third"}),
    ("g12 21", {"first", "second"}),
    ("12 12", None),
    ("g12 g21", None),
    ("12 2?1", None),
    ("ab !ba", None)])
def test_orders_that_could_deadlock(contention, plans, locks):
    collect(contention, "order", *plans.split())
    assert [(row["rule"], set(row["subject"].replace(" and", ",").split(", ")))
            for row in advice()] == ([("lock_order", locks)] if locks else [])


def test_no_order_is_judged_where_a_guard_may_be_unseen(build):
    program = build("contention.c", PROGRAMS / "second_namespace.c")
    collect(program, "order", "12", "21")
    assert advice() == [] and "some calls may be unseen" in summary()


def test_an_inversion_of_unnamed_locks_gives_their_sites(contention):
    collect(contention, "order", "ab", "ba")
    finding, = advice()
    assert finding["message"].count(at("tries ? pthread_mutex_trylock")) == 4
    assert "lock_order" in summary()


def test_openmp(openmp):
    assert assert_unharmed(openmp) == "6\n"
    rows = table("locks")
    assert {row["lock"]: (row["kind"], row["acquisitions"], row["contended"])
            for row in rows if row["kind"] in ("omp critical", "omp lock")} == {
        "critical": ("omp critical", 2, 1), "critical(books)": ("omp critical", 2, 1),
        "tally": ("omp lock", 2, 1)}
    assert sum(row["acquisitions"] for row in rows if row["kind"] == "omp barrier") == 4


def test_an_openmp_deadlock_is_named(openmp):
    with running(CALLTAP, "collect", "-o", "run", openmp, "hang"):
        until(lambda: list(Path("run").glob("*.live")))
        message, = until(lambda: query("SELECT message FROM findings WHERE rule = 'deadlock'"))[0]
    assert "waits for tally, held by" in message and "critical(books), held by" in message


def test_each_library_keeps_its_own_copy_of_openmp(build):
    """As Python's packages do, which rename theirs."""
    library = build("openmp.c", "-fopenmp", "-shared", "-fPIC", compiler="gcc")
    runtime = Path(run("gcc", "-print-file-name=libgomp.so.1").stdout.strip())
    for source, copy in (runtime, "libgoma.so.1"), (library, "renamed.so"):
        Path(copy).write_bytes(source.read_bytes().replace(b"libgomp.so.1", b"libgoma.so.1"))
    script = (f"import ctypes; copies = ctypes.CDLL('{library}'), ctypes.CDLL('./renamed.so');"
              "print([copy.take_turns() for copy in copies])")
    assert assert_unharmed(PYTHON, "-c", script, env={"LD_LIBRARY_PATH": "."}) == "[6, 6]\n"
    assert query("SELECT module FROM locks WHERE kind = 'omp barrier' GROUP BY 1"
                 " HAVING sum(acquisitions) = 4") == [("openmp.so",), ("renamed.so",)]


@pytest.mark.parametrize("order", [1, -1])
def test_two_kinds_of_openmp_that_are_bound_lazily(build, order):
    libraries = [str(build("openmp.c", "-fopenmp", "-shared", "-fPIC", "-Wl,-z,lazy", compiler=name,
                           optional=f"{name} has no OpenMP runtime")) for name in ("gcc", "clang")]
    script = ("from ctypes import *; load = CDLL(None).dlopen; load.restype = c_void_p;"
              f"handles = [load(name.encode(), 1) for name in {libraries[::order]}];"
              "print([CDLL('', handle=handle).take_turns() for handle in handles])")
    assert assert_unharmed(PYTHON, "-c", script) == "[6, 6]\n"
    assert query("SELECT sum(contended) FROM locks WHERE kind = 'omp lock'") == [(2,)]


@pytest.mark.parametrize("runtime,expected", [
    ((), "0 0"), (("-Wl,--no-as-needed", "-lgomp"), "OpenMP has 3 threads\n1 1")])
@pytest.mark.parametrize("agents", ["pthread", "pthread,opencl,mpi,user"])
def test_a_program_that_probes_for_openmp_learns_the_truth(build, runtime, expected, agents):
    program = build("weak_openmp.c", build("weak_openmp.c", "-DLIBRARY", "-shared", "-fPIC"),
                    *runtime)
    assert assert_unharmed(program, options=("--trace", agents), env={"OMP_NUM_THREADS": 3}) == (
        f"{expected} the library's own\n")


def test_the_summary_names_the_locks_that_it_cannot_see():
    Path("main.go").write_text("package main\nfunc main() {}")
    run(need("go"), "build", "main.go")
    collect("./main")
    assert "Not measured: Go's sync locks" in summary()
