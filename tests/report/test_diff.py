"""calltap diff: what it calls a change, and what makes a guard fail."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from examples import AWKWARD, example
from harness import assert_one_line, collect, line_of, need, parse_csv, read, table

MS = 1000000
STEADY = [10, 10, 10, 10, 10, 10, 10, 10, 10]


def diff(*words, status=0):
    rows = json.loads(read("diff", *words, "--format", "json", status=status).stdout)
    return {row["name"]: row for row in rows}


def verdicts(*words, status=0):
    return {name: row["verdict"] for name, row in diff(*words, status=status).items()}


def changed_run(request, name, sql):
    """A real run, whose database then has times that no real one could be made to have."""
    read("report", example(request, "points", into=name))
    with closing(sqlite3.connect(f"{name}/calltap.db")) as database:
        # The smallest change that counts follows from the run's length.
        database.executescript(f"UPDATE meta SET value = {20 * MS} WHERE key = 'wall_ns'; {sql}")
    return name


@pytest.fixture
def with_kernels(request):
    """Makes a run whose launches took these milliseconds."""
    return lambda name, **kernels: changed_run(
        request, name, "INSERT INTO dispatches (process, kernel, duration_ns) VALUES " + ", ".join(
            f"(1, '{kernel}', {round(time * MS)})" for kernel in kernels for time in kernels[kernel]
        ))


def times(factor):
    return [factor * time for time in STEADY]


def test_a_slower_region_fails_the_guard(build):
    collect(build("shown.c"), "paced", "solve", 7, 1, "same", 1, 0, "old", 1, 0, into="before")
    collect(build("shown.c"), "paced", "solve", 7, 120, "same", 1, 0, "new", 1, 0, into="after")
    least = ["--min-change", "300ms"]
    assert verdicts("before", "after", *least, "-t", "regions") == {
        "solve": "slower", "same": "same", "old": "removed", "new": "added"}
    assert verdicts("after", "before", *least, "--fail-above", 10)["solve"] == "faster"
    result = read("diff", "before", "after", *least, "--fail-above", 10, status=3)
    assert "usleep in paced (shown.c:" in result.stdout.partition("longer. Where:")[2]
    result = read("diff", "before", "after", *least, "-t", "regions", "--fail-above", 10, status=3)
    assert "1 regression past 10%; the largest is solve in regions" in result.stderr
    assert result.stdout.splitlines()[4].split()[:2] == ["regions", "solve"]
    assert "REGRESSION" in result.stdout


def test_a_run_whose_waits_are_all_in_the_tail_fails_the_guard(build):
    program = build("halo.c", compiler="mpicc.openmpi", optional="install libopenmpi-dev")
    for name, *naps in ("even", 110, 110), ("uneven", 1100, 20):
        collect(need("mpirun.openmpi"), "-n", 2, program, *naps, into=name)
    # The ranks' own count of their waits for a CPU, beside the 4 s that were planted.
    if any(rank["preempted_ns"] - rank["wait_ns"] > 500 * MS for name in ("even", "uneven")
           for rank in table("ranks", source=name) if rank["preempted_ns"]):
        pytest.skip("the ranks waited so long for a CPU that the runs cannot be compared")
    rows = diff("even", "uneven", "--fail-above", 10, status=3)
    nap = rows["usleep in main"]
    assert (nap["table"], nap["verdict"], nap["rank"]) == ("path", "regression", 0)
    assert nap["site"] == f"main (halo.c:{line_of('halo.c', 'usleep')})"
    assert rows["load_balance"]["base_percent"] > rows["load_balance"]["new_percent"] + 10
    waited, = [row for row in diff("even", "uneven", "-t", "waits", "--limit", 1).values()]
    assert waited["new_ns"] > 2 * waited["base_ns"]
    assert f"usleep in {nap['site']}, rank 0" in read("diff", "even", "uneven").stdout


def with_path(request, name, **kinds):
    """A run that spent these milliseconds on its path."""
    return changed_run(request, name, f"""
        UPDATE meta SET value = {sum(kinds.values()) * MS} WHERE key = 'wall_ns';
        DELETE FROM path;
        INSERT INTO path (process, kind, name, site, path_ns) VALUES """ + ",".join(
        f"(1, '{kind}', 'solve', 'solve (a.c:{len(name)})', {time * MS})"
        for kind, time in kinds.items()))


@pytest.mark.parametrize("new, wall, code", [
    ({"code": 1430, "network": 500}, "regression", "regression"),
    ({"code": 1150, "network": 500}, "noise", "noise"),
    ({"code": 1000, "network": 500, "cpu_wait": 2000}, "noise", "same"),
    ({"code": 1450, "network": 50}, "same", "moved")])
def test_the_path_fails_the_guard_only_with_the_wall_time(request, new, wall, code):
    runs = with_path(request, "a", code=1000, network=500), with_path(request, "later", **new)
    found = verdicts(*runs, "--fail-above", 10, status=3 if wall == "regression" else 0)
    assert (found["wall time"], found["solve"]) == (wall, code)
    if code == "moved":
        assert verdicts(*runs, "-t", "path") == {"solve": "slower", "solve in solve": "faster"}


@pytest.mark.parametrize("table, name, sql", [
    ("waits", "MPI_Recv", "DELETE FROM waits; INSERT INTO waits (process, function, count, wait_ns)"
     " SELECT process, 'MPI_Recv', 1, {0} * 1000000000 FROM ranks"),
    ("efficiency", "load_balance", "UPDATE efficiency SET percent = 100 - {0} * 5;"
     " UPDATE ranks SET wall_ns = 10000000000")], ids=["waits", "efficiency"])
def test_waits_and_efficiency_can_fail_the_guard(request, table, name, sql):
    for run, amount in ("a", 1), ("b", 9):
        with closing(sqlite3.connect(f"{example(request, 'mpi', run)}/calltap.db")) as database:
            database.executescript(sql.format(amount) + "; UPDATE ranks SET preempted_ns = 0;"
                                   " DELETE FROM path WHERE kind = 'cpu_wait';"
                                   f" UPDATE meta SET value = {10**10} WHERE key = 'wall_ns'")
    assert verdicts("a", "b", "-t", table, "--fail-above", 10, status=3)[name] == "regression"
    assert verdicts("a", "b", "-t", table, "-t", "run", "--fail-above", 10)[name] == "moved"


def test_rows_come_by_the_size_of_the_change(with_kernels):
    rows = diff(with_kernels("a", small=STEADY, large=times(9), middle=STEADY),
                with_kernels("b", small=times(2), large=STEADY, middle=times(4)), "-t", "kernels")
    assert [(name, row["verdict"], row["change_ns"]) for name, row in rows.items()] == [
        ("large", "faster", pytest.approx(-720 * MS, rel=0.04)),
        ("middle", "slower", pytest.approx(270 * MS, rel=0.04)),
        ("small", "slower", pytest.approx(90 * MS, rel=0.04))]
    assert (rows["small"]["base_count"], rows["small"]["new_total_ns"]) == (9, 180 * MS)


@pytest.mark.parametrize("base, new, words, verdict", [
    (STEADY, times(1.3), [], "regression"),
    (STEADY, times(1.3), ["--fail-above", "50%"], "slower"),
    (STEADY, STEADY * 2, [], "regression"),
    (STEADY, STEADY[2:] + [40, 40], [], "same"),
    (STEADY, times(1.3), ["--min-change", "50ms"], "same"),
    (times(0.01), times(0.05), [], "same"),
    (times(0.01), times(0.05), ["--min-change", "1ms"], "regression"),
    ([5, 7, 8, 9, 10, 14, 18, 20, 30], [6, 7, 8, 10, 13, 15, 18, 22, 28], [], "noise"),
    (STEADY, [10, 10] + times(2)[2:], [], "noise"),
    ([1, 1] + STEADY[2:], [1, 1] + times(2)[2:], [], "regression"),
    ([100], [150], [], "noise"),
    ([100], [300], [], "regression")])
def test_one_run_a_side(with_kernels, base, new, words, verdict):
    limit = [] if "--fail-above" in words else ["--fail-above", 10]
    assert verdicts(with_kernels("a", gemm=base), with_kernels("b", gemm=new), *limit, *words,
                    status=3 if verdict == "regression" else 0)["gemm"] == verdict


@pytest.mark.parametrize("base, new, verdict", [
    ([1, 1.02, 1.04], [1.3, 1.32, 1.34], "regression"),
    ([0.8, 1, 1.25], [1.1, 1.3, 1.5], "noise"),
    ([1, 1, 1], [1, 1, 5], "same")])
def test_several_runs_a_side_must_differ_beyond_their_spread(with_kernels, base, new, verdict):
    runs = [with_kernels(f"run{i}", gemm=times(factor)) for i, factor in enumerate(base + new)]
    assert verdicts(*runs[:3], "--against", *runs[3:], "--fail-above", 10,
                    status=3 if verdict == "regression" else 0)["gemm"] == verdict


@pytest.mark.parametrize("base, new, verdict", [
    ((100, 100, 0), (300, 101, 40), "noise"), ((100, 100, 0), (130, 130, 0), "slower"),
    ((100, 100, 0), (600, 200, 80), "slower"), ((100, 100, 0), (300, 100, 1), "slower"),
    ((100, 1, 100), (200, 1, 100), "slower")],
    ids=["preempted", "computes", "computes and is preempted", "sleeps once", "sleeps often"])
def test_a_region_that_only_waited_for_a_cpu_is_no_slower(request, base, new, verdict):
    for name, (time, cpu, switches) in ("a", base), ("b", new):
        changed_run(request, name, f"""
            UPDATE region_parts SET total_ns = {time * MS};
            UPDATE regions SET [task-clock] = {cpu * MS}, [context-switches] = {switches}""")
    assert verdicts("a", "b")["outer"] == verdict


@pytest.mark.parametrize("device, waited, verdict", [
    ("CPU", 50, "noise"), ("CPU", 1, "slower"), ("GPU", 50, "slower")])
def test_kernels_on_a_crowded_cpu_are_in_doubt(with_kernels, device, waited, verdict):
    for name, factor in ("a", 1), ("b", 2):
        with_kernels(name, gemm=times(factor))
        with closing(sqlite3.connect(f"{name}/calltap.db")) as run:
            run.executescript(f"""
                INSERT INTO device_time (process, type) VALUES (1, '{device}'); DELETE FROM path;
                INSERT INTO path (kind, path_ns) VALUES ('cpu_wait', {waited}), ('code', 50)""")
    assert verdicts("a", "b")["gemm"] == verdict


def test_a_run_that_an_option_names_is_the_base(with_kernels):
    with_kernels("calltap-runs/a", gemm=STEADY)
    with_kernels("b", gemm=times(2))
    for words in ["b", "--runid", "a"], ["-i", "calltap-runs/a", "--against", "b"]:
        assert verdicts(*words)["gemm"] == "slower"


def test_table_and_include_narrow_the_guard(with_kernels):
    guard = [with_kernels("a", gemm=STEADY, fill=STEADY),
             with_kernels("b", gemm=STEADY, fill=times(3)), "--fail-above", 10]
    assert verdicts(*guard, status=3)["fill"] == "regression"
    assert verdicts(*guard, "--include", "ge*") == {"gemm": "same"}
    assert {row["table"] for row in diff(*guard, "-t", "calls", "-t", "regions").values()} == {
        "calls", "regions"}


@pytest.mark.parametrize("kind, table, name", [
    ("opencl", "kernels", "add"), ("mpi", "calls", "MPI_Isend"), ("locks", "locks", "ledger")])
def test_a_run_is_the_same_as_itself(request, kind, table, name):
    rows = diff(example(request, kind), "run", "--fail-above", 0, "--min-change", "0ns")
    assert {row["verdict"] for row in rows.values()} == {"same"}
    assert rows[name]["table"] == table and rows[name]["base_ns"] > 0


def test_sampled_functions_are_compared(build):
    for name, milliseconds in ("before", 60), ("after", 600):
        collect("--sample", build("split.c"), milliseconds, into=name)
    result = read("diff", "before", "after", "-t", "functions", "--format", "json", status=None)
    if "nothing is on both sides" in result.stderr:
        pytest.skip("sampling is not allowed here")
    first = json.loads(result.stdout)[0]
    assert (first["table"], first["verdict"]) == ("functions", "slower")


def test_every_format_keeps_names_as_text(request):
    example(request, "names")
    assert set(diff("run", "run")) > set(AWKWARD)
    read("diff", "run", "run", "-o", "changes.csv")
    names = {row["name"] for row in parse_csv(Path("changes.csv").read_text())}
    assert {"'=1+1", "two\nlines"} < names
    assert "two\\nlines" in read("diff", "run", "run").stdout


def test_nothing_matched_is_an_error(request, work):
    example(request, "names")
    collect(work, "locks", 1, into="other")
    assert_one_line(read("diff", "run", "other", "--fail-above", 10, status=1), "same program")
    assert_one_line(read("diff", "run", "run", "--include", "typo", status=1), "--include")


@pytest.mark.parametrize("harm", ["flipped", "cut", "removed"])
def test_a_damaged_run_is_an_error(work, scratch, harm):
    collect(work, "locks", 20000)
    shutil.copytree("run", "hurt")
    trace = next(scratch.glob("hurt/*.trace"))
    data = bytearray(trace.read_bytes())
    data[len(data) // 2] ^= 4
    trace.write_bytes(data[:len(data) // 2] if harm == "cut" else data)
    if harm == "removed":
        trace.unlink()
    for sides in ("run", "hurt"), ("hurt", "run"):
        assert read("diff", *sides, "--fail-above", 10, status=1).stdout == ""


def test_a_run_that_crashed_does_not_pass_for_a_fast_one(build):
    collect(build("points.c"), "recurse", into="whole")
    collect(build("points.c"), "killed", into="killed", status=None)
    assert_one_line(read("diff", "whole", "killed", "--fail-above", 10, status=1), "signal 9")
    assert "signal 9" in read("diff", "whole", "killed").stderr


@pytest.mark.parametrize("words, status, hint", [
    (["run"], 2, "two sides"), (["run", "run", "run"], 2, "--against"),
    (["run", "nowhere"], 1, "nowhere"), (["run", "run", "--fail-above", "nan"], 2, "percentage"),
    (["run", "run", "--fail-above", "-5"], 2, "percentage"),
    (["run", "run", "--min-change", "soon"], 2, "5ms"), (["run", "run", "-t", "io"], 2, "kernels"),
    (["run", "run", "--format", "xml"], 2, "json")])
def test_bad_input_is_refused(request, words, status, hint):
    example(request, "points")
    assert_one_line(read("diff", *words, status=status), hint)
