"""`profile` samples unasked, and the samples know the time off the CPU and the user's own code."""

import os
from collections import Counter
from pathlib import Path

import pytest

from harness import (BUILD, CALLTAP, ROOT, calltap, collect, install_at, line_of, need, query, read,
                     run, running, summary, table)
from sampling import hottest_stack, need_samples, self_samples
from sampling import split_program  # noqa: F401

READER = "common", "languages", "support", "formats/trace", "analysis/symbols"


def profile(*words, **options):
    return calltap("profile", "--force", "-o", "run", *words, **options)


@pytest.fixture(scope="session")
def absent(build):
    need_samples()
    return build("absent.cpp", compiler="g++")


@pytest.fixture(scope="session")
def dump(build):
    objects = [str(BUILD / "objects/outside" / part / f"{source.stem}.o")
               for part in READER for source in sorted((ROOT / part).glob("*.c"))]
    program = build("dump_samples.c", f"-I{ROOT}", *objects, "-ldw", "-lelf", "-llz4", "-lz",
                    "-liberty")

    def rows(kind, globs="none"):
        lines = [line.split("\t") for line in run(program, "run", globs).stdout.splitlines()]
        times = [int(line[1]) for line in lines]
        assert times == sorted(times)
        return [tuple(line[2:]) for line in lines if line[0] == kind]

    return rows


def test_profile_samples_with_stacks_and_leaves_the_calls_without(split):
    said = profile(split, 400, "threads").stderr
    assert hottest_stack().endswith(";rounds;sixty") and table("call_stacks") == []
    assert table("lines")[0]["line"] == line_of("split.c", "the hot line")
    assert "nothing lost" in said and "HOTTEST" not in said
    assert "HOTTEST" in profile("--sample", split, 50).stderr


@pytest.mark.parametrize("words,variables", [
    (["profile", "--no-sample"], {}), (["profile"], {"CALLTAP_NO_SAMPLE": 1}), (["collect"], {}),
    (["collect"], {"CALLTAP_NO_SAMPLE": 0})])
def test_no_samples(split, words, variables):
    calltap(*words, "-o", "run", split, 20, env=variables)
    assert not list(Path("run").glob("*.samples")) and not self_samples()


def test_an_option_that_asks_for_samples_wins_over_the_variable(split):
    profile("--sample", split, 50, env={"CALLTAP_NO_SAMPLE": 1})
    assert self_samples()["sixty"] > 0


def test_the_program_sees_no_variable_but_calltaps():
    need_samples()

    def variables(*words):
        return {line for line in profile("-q", *words, "env").stdout.splitlines()
                if not line.startswith("CALLTAP_")}

    assert variables() == variables("--no-sample") == variables("--sample")


def test_forbidden_samples_are_one_line_of_the_summary(split):
    said = run(need("strace"), "-o", "/dev/null", "-f", "-e", "trace=perf_event_open", "-e",
               "inject=perf_event_open:error=EACCES", CALLTAP, "profile", "-o", "run", split,
               20).stderr
    assert "is not sampled" not in said and "nothing lost" in said
    assert said.count("perf_event_paranoid") == 1 and "Not measured" in said
    read("report", "run", "--strict")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can set this up")
def test_launchers_share_a_users_locked_memory(split, public):
    launcher = install_at(public)
    run("install", split, public)
    user = [need("setpriv"), "--reuid=65533", "--regid=65533", "--clear-groups", need("prlimit"),
            "--memlock=65536", launcher]
    if "in user code       yes" not in run(*user, "info").stdout:
        pytest.skip("perf events are forbidden to other users than root")

    def start(left):
        with running(*user, "profile", "-o", public / f"run{left}", public / "split", 100,
                     "wait") as process:
            assert process.stdout.readline() == "ready\n"
            if left > 1:
                start(left - 1)
            process.communicate("\n")
        assert self_samples(public / f"run{left}")["sixty"] > 0

    start(4)


def test_each_sleep_is_a_time_off_the_cpu(absent, dump):
    naps = [line.split() for line in profile("-q", absent, "naps").stdout.splitlines()]
    blocked = [(tid, int(length)) for tid, length, preempted in dump("off")
               if preempted == "0" and int(length) > 19e6]
    assert len(naps) == 10 and len(blocked) >= 10
    for tid, slept in naps:
        assert any(tid == other and length <= int(slept) for other, length in blocked)


def test_threads_on_one_cpu_preempt_each_other(absent, dump):
    collect("--sample", absent, "rivals")
    # One has waited for all of the other's 100 ms, or each for a part of it.
    assert sum(int(length) for _, length, preempted in dump("off") if preempted == "1") > 80e6


def test_a_storm_of_switches_is_not_recorded_and_that_is_said(absent, dump):
    profile("-q", absent, "storm")
    wall_s = query("SELECT max(end_ns) FROM processes")[0][0] / 1e9
    if 32000 < 2 * (4000 + 4000 * wall_s):
        pytest.skip("this machine is too slow or too busy for a storm")
    assert len(dump("off")) < 32000 and "time off the CPU, for" in summary()


def test_a_thread_that_sleeps_through_a_storm_is_not_said_to_run(absent):
    profile("-q", absent, "bystander")
    by_kind = dict(query("SELECT kind, sum(path_ns) FROM path GROUP BY 1"))
    assert by_kind["code"] < 0.5e9 < by_kind["blocked"]


def test_the_users_function_stands_for_the_library_that_it_calls(absent, dump):
    collect("--sample", "-g", absent, "libraries")
    samples = dump("sample", "restock,nothing")
    (fills, _), (sorts, _) = sorted(Counter(
        (function, site, is_users, matches) for function, site, _, is_users, matches in samples
    ).most_common(2), reverse=True)
    assert "shop::restock<char>" in fills[0] and fills[2:] == ("1", "1")
    assert fills[1] == f"{fills[0]} (absent.cpp:{line_of('absent.cpp', 'restock fills here')})"
    assert sorts[0].startswith("shop::arrange(") and sorts[2:] == ("1", "0")
    assert sorts[1].endswith(f"(absent.cpp:{line_of('absent.cpp', 'arrange sorts here')})")
    # Only libc's debug file has the names of its implementations.
    callees = {row[2] for row in samples if row[1] == fills[1]} - {""}
    assert callees == ({"memset"} if any("memset" in name for name in self_samples()) else set())


def test_without_debug_information_and_without_symbols(absent, dump):
    run("strip", "--strip-debug", "-o", "absent", absent)
    collect("--sample", "-g", "./absent", "libraries")
    common = dict(Counter((row[0].split("(")[0], row[1][-8:], row[3])
                          for row in dump("sample")).most_common(2))
    assert set(common) == {("libraries", "(absent)", "1"), ("shop::arrange", "(absent)", "1")}
    run("strip", "absent")
    functions = Counter(row[0] for row in dump("sample") if row[3] == "0")
    assert all(name.startswith(("absent+0x", "memset")) for name, _ in functions.most_common(2))
    assert functions.total() == len(dump("sample"))


def test_a_packaged_program_is_named_by_its_innermost_function_with_a_name(dump):
    need_samples()
    Path("numbers").write_text(" ".join(str(n * n) for n in range(200_000)))
    profile("-q", need("pigz"), "-k", "numbers")
    (function, site, _, is_users, _), _ = Counter(dump("sample")).most_common(1)[0]
    assert (is_users, site.split(" (")[1][:7]) == ("0", "libz.so") and "+0x" not in function


def test_the_child_of_a_static_program_gets_a_row_for_its_samples(build):
    need_samples()
    profile(build("split.c", "-static"), 100, "fork")
    assert query("SELECT count(DISTINCT pid) FROM functions WHERE function = 'sixty'") == [(2,)]
