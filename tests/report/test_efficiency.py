"""POP's metrics, beside what programs with known efficiencies measured themselves."""

import json
import os
from statistics import mean

import pytest

import gromacs
from harness import (BUILD, assert_one_line, calltap, collect, counts, need, query, read, summary,
                     table)
from mpi_jobs import each_mpi, job
from openmp import PASSIVE, efficiencies, openmp_program
from sampling import need_samples
from timing import MEASURE, measured

POINTS = 3


def near(percent):
    return pytest.approx(percent, abs=POINTS)


def assert_tree(rows):
    """Each metric is the product of its factors, but for rounding."""
    for row in rows:
        product = 100
        factors = [other["percent"] for other in rows if other["parent"] == row["metric"]]
        for factor in factors:
            product *= factor / 100
        assert not factors or product == pytest.approx(row["percent"], abs=0.3)


# ---- OpenMP alone ----

def record_known(build, compiler, *options, into="run", **variables):
    """For each region: its start and end, and then each thread's."""
    source = "openmp_known.f90" if compiler == "gfortran" else "openmp_known.c"
    output = collect(*options, openmp_program(build, source, compiler), into=into,
                     env={**PASSIVE, "OMP_SCHEDULE": "static", **variables}).stdout
    times = [[int(word) for word in line.split()] for line in output.splitlines()]
    return [list(zip(row[::2], row[1::2])) for row in times]


@pytest.mark.parametrize("compiler", ["gcc", "gfortran", "clang"])
def test_threads_with_known_efficiencies(build, compiler):
    steps = record_known(build, compiler)
    (wall,), = query("SELECT end_ns - start_ns FROM processes")
    inside = sum(end - start for (start, end), *_ in steps)
    work = sum(end - start for _, *parts in steps for start, end in parts)
    waits = sum(max(end for _, end in parts) - end for _, *parts in steps for _, end in parts)
    in_use = wall - inside + 4 * inside
    found = efficiencies()
    assert found["parallel"] == found["openmp_parallel"] == near(
        100 * (wall - inside + work) / (4 * wall))
    assert found["openmp_serial"] == near(100 * in_use / (4 * wall))
    assert found["openmp_load_balance"] == near(100 - 100 * waits / in_use)
    assert_tree(table("efficiency"))
    assert "load_balance" not in found and "EFFICIENCY of 4 threads" in summary()

    region, = table("parallel_regions")
    assert (region["count"], region["threads"], region["schedule"]) == (4, 4, "runtime:static")
    assert [region[name] for name in ("wall_ns", "work_ns", "imbalance_ns")] == pytest.approx(
        [inside, work, waits], abs=POINTS / 100 * 4 * inside)
    by_thread = {row["thread"]: row["work_ns"]
                 for row in table("parallel_regions", "--group-by", "thread")}
    assert by_thread == pytest.approx(
        {thread: sum(step[1 + thread][1] - step[1 + thread][0] for step in steps)
         for thread in range(4)}, abs=POINTS / 100 * 4 * inside)


def test_a_part_of_a_run_has_its_own_figures(build):
    record_known(build, "gcc")
    regions = query("SELECT start_ns, start_ns + duration_ns FROM events"
                    " WHERE function = 'omp_parallel' ORDER BY 1")
    inside = "--time-filter", f"{regions[1][0] - 1000}ns:{regions[1][1] + 1000}ns"
    between = "--time-filter", f"{regions[1][1] + 1000}ns:{regions[2][0] - 1000}ns"
    assert efficiencies(*inside)["openmp_serial"] == near(100)
    assert [row["count"] for row in table("parallel_regions", *inside)] == [1]
    assert efficiencies(*between)["openmp_serial"] == near(25)
    assert table("parallel_regions", *between) == []


def test_a_region_that_began_before_the_recording_is_not_serial_code(build):
    steps = record_known(build, "gcc", "--start-delay", "100ms")
    recorded = steps[len(steps) - table("parallel_regions")[0]["count"]:]
    (wall,), = query("SELECT (SELECT end_ns FROM processes) - min(start_ns) FROM events"
                     " WHERE function = 'omp_fork'")
    inside = sum(end - start for (start, end), *_ in recorded)
    assert efficiencies()["openmp_serial"] == near(100 * (wall + 3 * inside) / (4 * wall))


def test_runs_side_by_side_show_the_scaling(build):
    record_known(build, "gcc", into="four")
    record_known(build, "gcc", into="one", OMP_THREAD_LIMIT=1)
    walls = [query("SELECT end_ns - start_ns FROM processes", name)[0][0]
             for name in ("one", "four")]
    rows = json.loads(read("scaling", "four", "one", "--format", "json").stdout)
    found = {(row["run"], row["metric"]): row for row in rows}
    assert (rows[0]["run"], rows[0]["threads"], rows[0]["percent"]) == ("one", 1, 100)
    assert found["four", "global"]["percent"] == near(100 * walls[0] / walls[1] / 4)
    assert found["four", "global"]["speedup"] == pytest.approx(walls[0] / walls[1], abs=0.02)
    assert found["four", "parallel"]["percent"] == efficiencies(source="four")["parallel"]
    weak = json.loads(read("scaling", "four", "one", "--weak", "--format", "json").stdout)
    assert weak[-1]["speedup"] == pytest.approx(4 * walls[0] / walls[1], abs=0.05)
    assert read("scaling", "four", "one").stdout.split()[:5] == ["one", "four", "threads", "1", "4"]

    collect("true", into="plain")
    assert_one_line(read("scaling", "four", "plain", status=1), "plain has no efficiencies")
    assert_one_line(read("scaling", "four", status=2), "two runs or more")


# ---- Jobs ----

def record_all(build, scenario, *options, ranks=2, library="openmpi"):
    launcher = job(build, library, "mpi_efficiency.c", ranks, "-fopenmp", f"-I{BUILD}/include")
    collect(*options, *launcher, scenario, env={**MEASURE, **PASSIVE})
    return measured()


def record(build, scenario, *options, ranks=2, library="openmpi"):
    """Each rank's pieces of work, and the longest wall time."""
    times = record_all(build, scenario, *options, ranks=ranks, library=library)
    return ([times.get(f"work_{rank}", []) for rank in range(ranks)],
            max(times[f"wall_{rank}"][0] for rank in range(ranks)))


def balance_of(work):
    return 100 * mean(map(sum, work)) / max(map(sum, work))


def assert_serialisation(found, work):
    """Waits for a CPU inside MPI remain on an ideal network, and may make it lower."""
    ideal = 100 * max(map(sum, work)) / sum(map(max, zip(*work)))
    assert found["communication"] - 0.1 <= found["serialisation"] <= ideal + POINTS


@each_mpi
@pytest.mark.parametrize("scenario", ["uneven", "by_turns"])
def test_ranks_with_known_efficiencies(build, library, scenario):
    work, wall = record(build, scenario, library=library)
    found = efficiencies()
    assert found["load_balance"] == near(balance_of(work))
    assert found["communication"] == near(100 * max(map(sum, work)) / wall)
    assert_serialisation(found, work)
    assert_tree(table("efficiency"))
    assert "openmp_parallel" not in found
    assert scenario == "by_turns" or "some ranks have more work than others" in summary()


def test_the_start_of_mpi_is_not_work_that_ranks_could_share(build):
    ((most,), (least,)), _ = record(build, "one_phase")
    (saving_ns,), = query("SELECT saving_ns FROM findings WHERE rule = 'imbalance'")
    assert saving_ns == pytest.approx((most - least) / 2, rel=0.2)


def test_large_messages_lose_in_transfer_and_have_a_size_class(build):
    record(build, "large_messages")
    found = efficiencies()
    (network, wall), = query("SELECT (SELECT total(path_ns) FROM path WHERE kind = 'network'),"
                             " max(wall_ns) FROM ranks")
    assert found["transfer"] < 100 - 50 * network / wall
    assert [(row["size_class"], row["count"]) for row in table(
        "messages", "--group-by", "size_class,none")] == [(128, 20), (16 << 20, 60)]


def test_by_region_and_by_interval(build):
    work, _ = record(build, "phases")
    rows = table("efficiency", "--group-by", "region")
    for name, part in ("uneven", slice(6)), ("by turns", slice(6, None)):
        found = {row["metric"]: row["percent"] for row in rows if row["region"] == name}
        assert found["load_balance"] == near(balance_of([own[part] for own in work]))
        assert_serialisation(found, [own[part] for own in work])

    by_interval = "--group-by", "interval", "--agg-interval", "200ms"
    ranks, rows = table("ranks", *by_interval), table("efficiency", *by_interval)
    for rank in table("ranks"):
        own = [row for row in ranks if row["rank"] == rank["rank"]]
        assert len(own) >= 5 and sum(row["wall_ns"] for row in own) == rank["wall_ns"]
        assert sum(row["mpi_ns"] for row in own) == pytest.approx(rank["mpi_ns"], rel=0.001)
    for interval in {row["interval"] for row in ranks}:
        own = [row for row in ranks if row["interval"] == interval]
        found = [row for row in rows if row["interval"] == interval]
        assert_tree(found)
        assert found[0]["percent"] == near(
            50 * sum(row["compute_ns"] for row in own) / max(row["wall_ns"] for row in own))


def test_mpi_pcontrol_pauses_only_when_asked_to(build):
    record(build, "controlled")
    assert counts()["MPI_Allreduce"] == 2 * 8
    work, _ = record(build, "controlled", "--mpi-pcontrol")
    assert counts()["MPI_Allreduce"] == 2 * 6
    assert efficiencies()["load_balance"] == near(balance_of(work))
    assert [row["compute_ns"] for row in table("ranks")] == pytest.approx(
        [sum(own) for own in work], abs=POINTS / 100 * sum(work[0]))


def test_naps_between_polls_are_waiting(build):
    (_, (work,)), _ = record(build, "naps")
    waiting = table("ranks")[0]
    assert waiting["mpi_ns"] >= waiting["wait_ns"] > work / 2
    assert efficiencies()["load_balance"] < 75
    assert [(row["kind"], row["caused_by"]) for row in table("waits")] == [("late_sender", 1)]


def test_a_farms_master_is_left_out(build):
    work, wall = record(build, "farm", ranks=3)
    assert [row["role"] for row in table("ranks")] == ["master", "worker", "worker"]
    assert efficiencies()["load_balance"] == near(balance_of(work[1:]))


def test_a_thread_parked_in_a_receive_is_left_out(build):
    times = record_all(build, "listener")
    work, runtime, walls = ([sum(times[f"{what}_{rank}"]) for rank in (0, 1)]
                            for what in ("work", "runtime", "wall"))
    assert efficiencies()["parallel"] == near(100 * mean(work) / max(walls))
    assert [row["compute_ns"] for row in table("ranks")] == pytest.approx(
        [sum(own) for own in zip(work, runtime)], abs=POINTS / 100 * max(walls))


def test_a_hybrid_job_has_both_branches(build):
    work, wall = record(build, "hybrid")
    found = efficiencies()
    outside = [sum(own[::3]) + sum(map(max, own[1::3], own[2::3])) for own in work]
    assert found["parallel"] == near(100 * sum(map(sum, work)) / (4 * wall))
    # A thread that is slow to wake makes its rank's time outside MPI longer.
    (overhead,), = query("SELECT 100.0 * max(overhead_ns + imbalance_ns) FROM time_parts"
                         " WHERE region IS NULL")
    assert found["mpi_parallel"] == pytest.approx(100 * mean(outside) / wall,
                                                  abs=POINTS + overhead / wall)
    assert_tree(table("efficiency"))


def test_text_has_units_and_csv_has_nanoseconds(build):
    record_known(build, "gcc")
    words = "report", "run", "--sql", "SELECT 1234567 wait_ns, 1500000001 start_ns, 5 count"
    assert read(*words).stdout.split()[3:] == ["1.2", "ms", "1.500000001", "s", "5"]
    assert read(*words, "--format", "csv").stdout.split()[1] == "1234567,1500000001,5"


# ---- GROMACS, beside its own log ----

def test_gromacs_on_two_threads():
    need("gmx")
    gromacs.prepare("water", 3)
    collect(*gromacs.mdrun("water", 40, threads=2), env=PASSIVE)
    log = gromacs.timings()
    (count, wall), = query("SELECT count, wall_ns FROM parallel_regions"
                           " WHERE site LIKE '%::dispatchNonbondedKernel(%'")
    assert count == log["Force"][0] and wall / 1e9 <= log["Force"][1] + 0.001
    (wall,), = query("SELECT sum(wall_ns) FROM parallel_regions"
                     " WHERE site LIKE 'gmx_pme_do(%' OR site LIKE '%spread_on_grid(%'"
                     " OR site LIKE '%wrap_periodic_pmegrid(%'")
    assert wall / 1e9 == pytest.approx(log["PME mesh"][1],
                                       abs=POINTS / 100 * log["Total"][1] + 0.002)


def test_gromacs_on_two_ranks():
    need("gmx_mpi")
    need_samples()
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("two ranks need two CPUs")
    gromacs.prepare("half", 3, 4.6, "reaction-field")
    calltap("profile", "-q", "-o", "run", *gromacs.mdrun("half", 200, ranks=2))
    log = gromacs.timings()
    (exchanges,), = query("SELECT total(total_ns) / 2e9 FROM calls WHERE function = 'MPI_Sendrecv'")
    own = log["Comm. coord."][1] + log["Wait + Comm. F"][1]
    assert 0.9 * own - 0.005 <= exchanges <= own + log["Domain decomp."][1] + 0.05 * log["Total"][1]
    kernel = next(row for row in table("rank_functions") if "nbnxm_kernel" in row["function"])
    by_rank = dict(query("SELECT rank, self_ns FROM functions WHERE function = "
                         f"'{kernel['function']}'"))
    assert (kernel["min_rank"], kernel["max_rank"]) == (1, 0)
    assert [kernel[name] for name in ("min_ns", "mean_ns", "max_ns")] == [
        by_rank.get(1, 0), sum(by_rank.values()) // 2, by_rank[0]]
