"""Without -g, a slow call gets its stack, and keeps its site."""

import pytest

from harness import assert_calls, assert_unharmed, collect, line_of, query, summary, table


@pytest.fixture(scope="module")
def slow_calls(build):
    return build("slow_calls.c")


def test_sums_by_site_stay_whole(slow_calls):
    assert_calls(assert_unharmed(slow_calls, "both"))
    (site, count), = query("SELECT site, count(*) FROM events WHERE function = 'sem_timedwait'"
                           " GROUP BY site")
    assert site.startswith("wrapper (") and count == 20
    assert table("call_stacks") == [] and query("SELECT count(stack_id) FROM events") == [(0,)]


@pytest.mark.parametrize("scenario", [["interrupted"], ["storm", 300, 200, 100]])
def test_a_signal_handler_or_a_deep_stack_leaves_no_note(slow_calls, scenario):
    assert_calls(assert_unharmed(slow_calls, *scenario))
    assert not table("processes")[0]["note"] and "nothing lost" in summary()


def test_stacks_load_no_library():
    def libraries(result):
        return {line.split()[-1] for line in result.stdout.splitlines() if ".so" in line}

    command = "sh", "-c", "sleep 0.02; cat /proc/$$/maps"
    assert libraries(collect("-g", *command)) == libraries(collect(*command))


def test_the_path_names_the_function_behind_a_wrapper(build):
    collect(build("slow_calls.cpp", "-O0", compiler="g++"))
    sites = {row["site"] for row in table("path") if row["kind"] != "code"}
    for function, marker in ("sleeps", "sleeps here"), ("times_out", "times out here"):
        assert f"{function}() (slow_calls.cpp:{line_of('slow_calls.cpp', marker)})" in sites
