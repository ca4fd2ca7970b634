"""--stacks for traced calls."""

from pathlib import Path

import pytest

from harness import (CALLTAP, LIBRARIES, assert_calls, assert_unharmed, collect, counts, query, run,
                     running, table, until)

LOCK = "pthread_mutex_lock"


@pytest.fixture(scope="session")
def stacks(build):
    return build("stacks.c", "-O1", "-fomit-frame-pointer")


def own_frames(stack):
    return [frame.split()[0] for frame in stack.split(";")
            if "(stacks.c:" in frame or frame == "[truncated]"]


def lock_stacks():
    return sorted((own_frames(row["stack"])[-3:], row["count"]) for row in table("call_stacks")
                  if row["function"] == LOCK)


def test_each_way_to_a_call_is_counted_apart(stacks):
    collect("-g", stacks, "paths", 500)
    assert lock_stacks() == [(["paths", "left", "leaf"], 500), (["paths", "right", "leaf"], 500),
                             (["worker", "left", "leaf"], 1)]
    assert query("SELECT count(*) FROM call_stacks WHERE stack LIKE '%truncated%'"
                 " OR stack LIKE '%calltap%' OR stack LIKE '%run_thread%'") == [(0,)]
    assert [row["count"] for row in table("calls", "--group-by", "site")
            if row["function"] == LOCK] == [1001]
    assert sorted(row["acquisitions"] for row in table("locks", "--group-by", "stack")) == [
        1, 500, 500]
    assert query("SELECT stack_id, count(*) FROM events GROUP BY 1") == sorted(
        (row["stack_id"], row["count"]) for row in table("call_stacks"))
    assert {row["stack"] for row in table("calls", "--group-by", "stack")} == {
        row["stack"] for row in table("call_stacks")}


def test_a_stack_is_stored_once(stacks):
    def size(*options):
        collect(*options, stacks, "paths", 50000)
        return sum(path.stat().st_size for path in Path("run").glob("*.trace"))

    assert size("-g") < size() + counts()[LOCK] * 2 * 2


def test_without_the_option_there_are_none(stacks):
    collect(stacks, "paths", 1)
    assert table("call_stacks") == [] and query("SELECT count(stack_id) FROM events") == [(0,)]


def test_by_variables_alone(stacks):
    run(stacks, "paths", 2, env={"LD_PRELOAD": LIBRARIES / "libcalltap-pthread.so",
                                 "CALLTAP_OUTPUT": "run", "CALLTAP_STACKS": 1})
    assert (["paths", "right", "leaf"], 2) in lock_stacks()


@pytest.mark.parametrize("stack", [(), ("alternate",)])
def test_through_a_signal_handler(stacks, stack):
    collect("-g", stacks, "interrupted", *stack)
    assert lock_stacks() == [(["interrupted", "handler", "leaf"], 1)]


def test_a_deep_stack_says_that_it_is_cut(stacks):
    collect("-g", stacks, "tree", 1000, 1)
    assert own_frames(table("call_stacks")[0]["stack"]) == ["[truncated]", *["even"] * 128, "leaf"]


def test_too_many_stacks_lose_no_call(stacks):
    collect("-g", stacks, "tree", 15, 17000)
    assert query("SELECT count, note FROM calls JOIN processes USING (process)"
                 f" WHERE function = '{LOCK}'") == [
        (17000, "its calls had over 32,768 different stacks; the later ones have none")]


def test_wrong_unwind_tables_do_no_harm(stacks):
    assert_unharmed(stacks, "misled", 0, 8, "0x7ffffffff000", "0x7fff00000001", -64, options=["-g"])
    assert counts()[LOCK] == 5


def test_a_hung_call_has_its_stack(stacks):
    with running(CALLTAP, "collect", "-g", "-o", "run", stacks, "stuck"):
        until(lambda: list(Path("run").glob("*.live")))
        until(lambda: [row for row in table("pending")
                       if own_frames(row["stack"])[-3:] == ["stuck", "left", "leaf"]])


def test_a_library_that_takes_anothers_addresses_has_its_own_stacks(build, hazards):
    libraries = [build("library.c", "-shared", "-fPIC", f"-DNAME={name}")
                 for name in ("one", "two")]
    collect("-g", hazards, "loads", *libraries)
    rows = query("SELECT stack FROM call_stacks WHERE function = 'pthread_rwlock_rdlock'")
    assert sorted([frame.split()[0] for frame in stack.split(";")[-3:]] for stack, in rows) == [
        ["loads", "work", "one"], ["loads", "work", "two"]]


@pytest.mark.parametrize("scenario", [
    "keeps_dlerror", "keeps_errno", "small_stack", "closes_everything", "reopens_one_number",
    "stays_alone", "cancels", "jumps_out_of_anything", "holds_loader_lock",
    "calls_in_thread_destructors", "forks_inside_a_call"])
def test_hazard_with_stacks_and_the_os_agent(hazards, scenario):
    assert_calls(assert_unharmed(hazards, scenario, options=("-g", "--trace", "pthread,os")))


def test_the_program_has_the_same_descriptors():
    assert_unharmed("sh", "-c", "exec 3>a 4>b; ls /proc/$$/fd; ulimit -n", options=["-g"])


def test_cpp_keeps_its_own_unwinder(build):
    output = assert_unharmed(build("unwinds.cpp", compiler="g++"), options=["-g"])
    assert output.count("destroyed") == 2 and table("call_stacks")
