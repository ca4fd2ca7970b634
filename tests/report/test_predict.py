"""calltap predict, the path of a part of a run, and how findings are put together."""

import json
import re
import shutil
import signal
import sys

import pytest

from corpus import BY_NAME, first_row
from harness import (CALLTAP, ROOT, assert_one_line, calltap, collect, csv_file, need, parse_csv,
                     query, read, run, running, summary, table, until)
from paths import corpus_program, path_lasting, wall_ns, whole_path
from sampling import need_samples

pytestmark = pytest.mark.xdist_group("predict")


def profile(*words, into="run"):
    return calltap("profile", "-q", "-o", into, *words)


def profile_case(build, name, *options):
    case = BY_NAME[name]
    command = case.command(corpus_program(build, case.source))
    need(command[0])
    profile(*options, *command)


@pytest.fixture(scope="module")
def recorded(build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("paced") / "run"
    profile(build("shown.c"), "paced", "solve", 5, 40, "save", 2, 30, into=directory)
    return directory


@pytest.fixture
def paced(recorded):
    """One thread, which sleeps in two regions. Returns the time of each."""
    shutil.copytree(recorded, "run")
    return dict(query("SELECT name, total_ns FROM regions"))


def predict(*words):
    row, = json.loads(read("predict", "run", *words, "--format", "json").stdout)
    return row


def path_ns(condition):
    return query(f"SELECT total(path_ns) FROM path WHERE {condition}")[0][0]


def assert_saves(share, time_ns, *words):
    """Of the time, what went to waiting for a CPU may get shorter or not."""
    row = predict(*words)
    assert row["wall_ns"] == wall_ns()
    assert (row["wall_ns"] - row["predicted_ns"]) / share == pytest.approx(
        time_ns, abs=path_ns("kind = 'cpu_wait'") + 0.01 * time_ns)


# ---- Changes ----

@pytest.mark.parametrize("factor, share", [("2", 0.5), ("4x", 0.75), ("1e9", 1), ("0.5", -1)])
def test_a_region_is_made_faster_or_slower(paced, factor, share):
    assert_saves(share, paced["solve"], "--faster", f"solve={factor}")


def test_a_factor_of_one_changes_nothing(paced):
    row = predict("--faster", "solve=1")
    assert row["predicted_ns"] == pytest.approx(row["wall_ns"], abs=1000)


@pytest.mark.parametrize("words", [
    ["s*ve=2"], ["solve,save=2"], ["solve=2,save=2"],
    ["solve=2", "--faster", "save=2"]], ids=" ".join)
def test_changes_are_made_together(paced, words):
    assert_saves(0.5, paced["solve"] + paced["save"], "--faster", *words)


def test_a_call_and_its_caller_can_be_named(build):
    """A sample in the wrapper of usleep is shown as its caller's code, and is inside both."""
    profile_case(build, "retries")
    for name in "usleep", "back_off":
        assert_saves(0.5, path_ns("name IN ('usleep', 'back_off')"), "--faster", f"{name}=2")


def test_a_function_includes_what_it_calls(build):
    need_samples()
    profile_case(build, "one_thread")
    assert_saves(0.5, path_ns("name = 'solve'"), "--faster", "solve=2")
    assert_saves(0.5, path_ns("name IN ('parse', 'solve', 'encode', 'one_thread')"),
                 "--faster", "one_thread=2")


def test_work_that_nothing_waits_for_saves_nothing(build):
    need_samples()
    profile_case(build, "hot_background")
    row = predict("--faster", "gather_statistics=10")
    assert row["predicted_ns"] == pytest.approx(row["wall_ns"], rel=0.01)


def test_the_path_passes_a_reader_that_takes_all_its_input_in_one_call(scratch):
    (scratch / "source.py").write_text(
        "import os, time\ntime.sleep(0.5)\nos.write(1, b'x' * 2_000_000)\n")
    profile("sh", "-c", f"{sys.executable} source.py | sort -S 200M >/dev/null")
    assert path_ns("site LIKE '%(source.py:2)'") >= 0.5e9
    assert predict("--faster", "*sleep*=100")["predicted_ns"] < wall_ns() - 0.4e9


def test_a_listener_that_is_told_to_stop_does_not_keep_the_run_as_long(build):
    profile(build("listener.c"))
    assert predict("--faster", "usleep=100")["predicted_ns"] < wall_ns() - 0.4e9


def test_an_ideal_network_saves_at_most_the_time_of_its_calls(build):
    profile_case(build, "even_halo")
    row = predict("--ideal-network")
    assert 0 < row["wall_ns"] - row["predicted_ns"] <= path_ns("kind = 'network'") + len(
        whole_path())


@pytest.mark.parametrize("option, reason", [
    ("--balanced", "no ranks or threads"), ("--ideal-network", "no messages")])
def test_a_change_that_cannot_apply_is_warned_of(paced, option, reason):
    result = read("predict", "run", option, "--format", "json")
    row, = json.loads(result.stdout)
    assert reason in result.stderr
    assert row["predicted_ns"] == pytest.approx(row["wall_ns"], abs=1000)


# ---- The command ----

def test_each_format_has_the_same_prediction(paced):
    words = "predict", "run", "--faster", "solve=2", "--faster", "save=3"
    row = predict(*words[2:])
    assert row["change"] == "faster solve=2, faster save=3"
    # The apostrophe keeps a spreadsheet from taking the cell for a formula.
    as_text = [{name: str(value) for name, value in row.items()}]
    assert parse_csv(read(*words, "--format", "csv").stdout) == as_text
    assert read(*words, "-o", "out.csv").stdout == "" and csv_file("out.csv") == as_text
    percent = 100 * (1 - row["predicted_ns"] / row["wall_ns"])
    assert re.fullmatch(rf"{row['change']}: .* less \({percent:.0f}%\)\n", read(*words).stdout)
    assert " more (" in read("predict", "run", "--faster", "solve=0.5").stdout


@pytest.mark.parametrize("words, status, hint", [
    ([], 2, "needs a change"), (["--faster", "solve"], 2, "NAME=FACTOR"),
    (["--faster", "solve=0"], 2, "above 0"), (["--faster", "solve=-2"], 2, "above 0"),
    (["--faster", "solve=nan"], 2, "above 0"), (["--faster", "solve=1e999"], 2, "above 0"),
    (["--faster", "=2"], 2, "NAME=FACTOR"), (["--faster", "solve=2%"], 2, "NAME=FACTOR"),
    (["--faster", "solve="], 2, "NAME=FACTOR"), (["--balanced", "run"], 2, "one run"),
    (["--balanced", "--format", "xml"], 2, "json"),
    (["--balanced", "--category", "user"], 2, "drop --category"),
    (["--faster", "usleap=2"], 1, "did you mean usleep?"),
    (["--faster", "solve=2,nothing=2"], 1, "'nothing'")],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_bad_input_is_refused(paced, words, status, hint):
    assert_one_line(read("predict", "run", *words, status=status), hint)


def test_a_deleted_run_keeps_its_path_and_cannot_be_replayed(paced):
    before = whole_path()
    read("report", "run", "--delete")
    assert whole_path() == before and "CRITICAL PATH" in summary()
    assert_one_line(read("predict", "run", "--faster", "solve=2", status=1), "raw data")


# ---- Parts of a run ----

def test_a_run_of_the_first_release_has_a_path():
    run("tar", "-xf", ROOT / "tests/fixtures/version-1.tar.xz")
    assert {"code", "kernel", "call"} <= {row["kind"] for row in whole_path()}
    row = predict("--faster", "clBuildProgram=2")
    assert 0 < row["predicted_ns"] < row["wall_ns"]


def test_a_window_inside_one_call_has_just_that_part(paced):
    (start_ns, length_ns), *_ = query("SELECT start_ns, duration_ns FROM events"
                                      " WHERE arguments LIKE '%solve%' AND duration_ns > 0")
    middle_ns = start_ns + length_ns // 2
    path = path_lasting(10**7, "--time-filter", f"{middle_ns - 10**7}ns:{middle_ns}ns")
    assert [row["name"] for row in path if row["kind"] != "cpu_wait"][:1] in (["usleep"], [])


def test_two_windows_make_up_the_whole_path(paced):
    def by_name(*paths):
        totals = {}
        for row in sum(paths, []):
            key = row["kind"], row["name"]
            totals[key] = totals.get(key, 0) + row["path_ns"]
        return totals

    cut_ns = wall_ns() // 3
    parts = by_name(path_lasting(cut_ns, "--time-filter", f":{cut_ns}ns"),
                    path_lasting(wall_ns() - cut_ns, "--time-filter", f"{cut_ns}ns:"))
    key = "blocked", "usleep"
    assert parts[key] == pytest.approx(by_name(whole_path())[key], rel=0.01)


def test_time_before_a_start_delay_is_not_on_the_path(work):
    collect("--start-delay", "300ms", work, "waits", 400, 200)
    (began_ns,), = query("SELECT min(start_ns) FROM events")
    total_ns = sum(row["path_ns"] for row in table("path"))
    # The delay counts from the run's creation, which is before its time 0.
    assert wall_ns() - began_ns <= total_ns < wall_ns()
    assert path_ns("name = 'sem_clockwait'") > 0


def test_time_after_a_duration_is_not_on_the_path(work):
    calltap("collect", "-o", "run", "--duration", "1s", work, "waits", 1, 1500)
    until(lambda: table("processes")[0]["status"] != "running")
    assert 0 < path_ns("name = 'sem_clockwait'") <= path_ns("1") <= 10**9 < wall_ns()


def test_the_path_of_a_program_that_runs_on_ends_where_it_works(build):
    """Nothing has ended yet, so the shell is not known to wait for its child."""
    need_samples()
    case = BY_NAME["pipeline"]
    command = case.command(corpus_program(build, case.source), scale=1000)
    with running(CALLTAP, "profile", "-q", "-o", "run", "--duration", "1s", "sh", "-c",
                 '"$@"; true', "sh", *command) as launcher:
        assert launcher.wait() == 0
        path = table("path")
    assert case.is_named_by(first_row(case, path)), path[:6]


def test_a_killed_run_has_a_path_to_its_end(work):
    with running(CALLTAP, "collect", "-o", "run", work, "serve") as launcher:
        launcher.stdout.readline()
        print(1000, file=launcher.stdin, flush=True)
        launcher.stdout.readline()
        run("kill", "-KILL", table("processes")[0]["pid"])
        assert launcher.wait() == -signal.SIGKILL
    assert whole_path()


# ---- Findings ----

def test_like_findings_of_several_processes_are_one(build):
    collect("sh", "-c", '"$0" mutex plain; "$0" mutex plain; "$0" mutex plain',
            build("contention.c"))
    finding, = [row for row in table("findings") if row["rule"] != "oversubscribed"]
    assert (finding["rule"], finding["subject"]) == ("lock_contention", "ledger")
    assert "likewise in 2 more processes" in finding["message"]
    assert finding["cost_ns"] == query("SELECT sum(wait_ns) FROM locks")[0][0]


def test_a_wait_that_imbalance_explains_is_its_symptom(build):
    need_samples()
    profile_case(build, "uneven_sum")
    finding, *others = [row for row in table("findings") if row["rule"] != "oversubscribed"]
    assert not [row for row in others if "sum_up" in (row["site"] or "")]
    assert finding["rule"] == "imbalance" and "symptom: late_collective" in finding["message"]
    assert re.search(r"\n\d imbalance: only rank 1 runs chemistry .*\n(    .*\n)*     *symptom: ",
                     summary())


def test_the_summary_says_how_many_findings_it_left_out(build):
    for name in "one", "two", "three":
        shutil.copy(build("points.c"), name)
    collect("sh", "-c", "./one unbalanced; ./two unbalanced; ./three unbalanced")
    count = len(table("findings"))
    assert count > 3
    assert re.findall(r"^(\d) \w+: ", summary(), re.MULTILINE) == ["1", "2", "3"]
    assert f"\n{count - 3} more in `calltap report -t findings`\n" in summary()
