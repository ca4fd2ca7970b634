"""Several hosts, reached by ssh, mpirun and srun. cluster.py says what the hosts are."""

import json
import re
import shutil

import pytest

from cluster import need_daemon, open_cluster
from harness import (assert_one_line, counts, install_at, need, query, read, running, summary,
                     table)
from other_mpis import OtherMpi

pytestmark = pytest.mark.xdist_group("hosts")

SRUN_PLUGINS = {"openmpi": "pmix", "mpich": "pmi2"}


@pytest.fixture(scope="module")
def booted(build, tmp_path_factory):
    yield from open_cluster(tmp_path_factory.mktemp("hosts"), build("skew.c", "-shared", "-fPIC"))


@pytest.fixture
def cluster(booted):
    yield booted
    booted.wipe()


@pytest.fixture(scope="module")
def slurm(booted):
    need("srun"), need_daemon("slurmctld"), need_daemon("slurmd")
    booted.start_slurm()


def exchange(build, library):
    return build("exchange.c", compiler=f"mpicc.{library}", optional=f"install lib{library}-dev")


def mpirun(library):
    hosts = "east:2,west:2"
    return need(f"mpirun.{library}"), "-n", 4, "-host", hosts


def srun(cluster, library):
    if SRUN_PLUGINS[library] not in cluster.run("srun", "--mpi=list").stdout:
        pytest.skip(f"this Slurm has no {SRUN_PLUGINS[library]}")
    return "srun", f"--mpi={SRUN_PLUGINS[library]}", "--nodes=2", "--ntasks=4"


def record(cluster, script, *options, hosts="east,west", **how):
    """Traces a shell script on the head, and copies the run to the test's directory."""
    result = cluster.run(cluster.calltap, "collect", "-o", "run", "--hosts", hosts, *options,
                         "sh", "-c", script, **how)
    cluster.bring()
    return result


def locks_by_host():
    return dict(query("SELECT host, sum(count) FROM calls JOIN processes USING (process, host)"
                      " WHERE function = 'pthread_mutex_lock' AND program = 'work' GROUP BY 1"))


def assert_nothing_left(cluster, *hosts):
    for host in hosts:
        left = cluster.shell("find . -name '*.journal' -o -name '*.trace' -o -name '*.live'",
                             on=host)
        assert left.stdout == ""


def assert_whole_job(result, rounds, source="run"):
    assert result.stdout == f"token {4 * rounds}, sum 6\n"
    assert len(re.findall(r"^\d+ ranks? on", result.stderr, re.MULTILINE)) == 1, result.stderr
    assert re.search(r"^4 ranks on 2 hosts.*nothing lost", result.stderr, re.MULTILINE)
    assert query("SELECT rank, host, job FROM processes WHERE rank NOT NULL ORDER BY 1",
                 source) == [(0, "east", 1), (1, "east", 1), (2, "west", 1), (3, "west", 1)]
    assert query("SELECT sender, receiver, count FROM messages ORDER BY 1", source) == [
        (rank, (rank + 1) % 4, rounds) for rank in range(4)]
    assert_causes_come_first(rounds, source)


def assert_causes_come_first(rounds, source):
    sent, received, collective = {}, {}, []
    for row in table("events", "--category", "mpi", source=source):
        start, end = row["start_ns"], row["start_ns"] + row["duration_ns"]
        if row["function"] == "MPI_Send":
            sent[(row["rank"] + 1) % 4, re.search(r"tag=(\d+)", row["arguments"])[1]] = start
        elif row["function"] == "MPI_Recv":
            received[row["rank"], re.search(r"tag=(\d+)", row["arguments"])[1]] = end
        elif row["function"] == "MPI_Allreduce":
            collective.append((start, end))
    assert len(sent) == 4 * rounds and all(sent[key] <= received[key] for key in sent)
    assert 0 < max(start for start, _ in collective) <= min(end for _, end in collective)


# ---- MPI jobs ----

@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_profile_follows_mpirun_and_brings_the_files_back(cluster, build, library):
    result = cluster.run(cluster.calltap, "profile", "-o", "run", *mpirun(library),
                         exchange(build, library), 20, 20000)
    cluster.bring()
    assert_whole_job(result, 20)
    assert_nothing_left(cluster, "east", "west")


@pytest.mark.parametrize("way", ["outside", "inside"])
@pytest.mark.parametrize("name", ["openmpi-5", "mpich-5", "mvapich", "intel-mpi"])
def test_other_libraries_on_two_hosts(cluster, build, name, way):
    library = OtherMpi(name)
    start, program = library.start(4, hosts=["east", "west"]), library.build(build, "exchange.c")
    profile = cluster.calltap, "profile", "-o", "run"
    if way == "outside":
        result = cluster.run(*profile, *start, program, 5, 0, env=library.variables)
        cluster.bring()
    else:
        result = cluster.run(*start, *profile, program, 5, 0, env=library.variables,
                             cwd=cluster.shared)
    assert_whole_job(result, 5, "run" if way == "outside" else cluster.shared / "run")


def assert_the_path_crosses_to_the_last_rank():
    row, = [row for row in table("path")
            if row["name"] == "usleep" and "exchange.c" in (row["site"] or "")]
    assert (row["host"], row["rank"]) == ("west", 3) and row["path_ns"] > 999e6
    predicted, = json.loads(read("predict", "run", "--faster", "usleep=4", "--format",
                                 "json").stdout)
    assert predicted["wall_ns"] - predicted["predicted_ns"] > row["path_ns"] / 4
    assert "imbalance" in {finding["rule"] for finding in table("findings")}


@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_the_path_crosses_ssh(cluster, build, library):
    cluster.run(cluster.calltap, "profile", "-o", "run", *mpirun(library),
                exchange(build, library), 0, 0, 3, 1_000_000)
    cluster.bring()
    assert_the_path_crosses_to_the_last_rank()


@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_launchers_under_mpirun_agree_on_one_shared_run(cluster, build, library):
    result = cluster.run(*mpirun(library), cluster.calltap, "profile", exchange(build, library),
                         5, 0, cwd=cluster.shared)
    shared, = cluster.shared.glob("calltap-runs/*")
    assert_whole_job(result, 5, shared)


def test_launchers_under_mpirun_gather_on_the_first_ranks_host(cluster, build):
    result = cluster.run(*mpirun("openmpi"), cluster.calltap, "profile", "-o", "run", "--hosts",
                         "east,west", exchange(build, "openmpi"), 5, 0)
    cluster.bring(on="east")
    assert_whole_job(result, 5)
    assert_nothing_left(cluster, "west")


def test_a_part_that_was_left_behind_is_named_and_fetched(cluster, build):
    result = cluster.run(*mpirun("mpich"), cluster.calltap, "collect", "-o", "run",
                         exchange(build, "mpich"), 5, 0)
    assert "calltap fetch --hosts west" in result.stderr
    cluster.bring(on="east")
    assert re.search(r"(?i)ranks.*2-3", summary()) and "nothing lost" not in summary()
    cluster.run(cluster.calltap, "fetch", "run", "--hosts", "west", on="east")
    cluster.bring(on="east")
    assert re.search(r"4 ranks on 2 hosts.*nothing lost", summary())


def test_a_host_without_calltap_costs_the_job_nothing(cluster, build):
    result = cluster.run(cluster.calltap, "profile", "-o", "run", need("mpirun.openmpi"), "-n", 2,
                         "-host", "east,bare", exchange(build, "openmpi"), 5, 0)
    cluster.bring()
    assert result.stdout == "token 10, sum 1\n"
    assert "on bare was not traced: it has no calltap" in result.stderr
    assert counts("--category", "mpi")["MPI_Send"] == 5


@pytest.mark.usefixtures("slurm")
@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_profile_of_srun_fetches_from_the_allocation(cluster, build, library):
    result = cluster.run("salloc", "--quiet", "--nodes=2", "--ntasks=4", cluster.calltap, "profile",
                         "-o", "run", *srun(cluster, library), exchange(build, library), 5, 0)
    cluster.bring()
    assert_whole_job(result, 5)
    assert_nothing_left(cluster, "east", "west")


@pytest.mark.usefixtures("slurm")
@pytest.mark.parametrize("library,disk", [("openmpi", "shared"), ("mpich", "local")])
def test_launchers_under_srun_make_one_run(cluster, build, library, disk):
    result = cluster.run(*srun(cluster, library), cluster.calltap, "profile", "-o", "run",
                         exchange(build, library), 5, 0, cwd=getattr(cluster, disk))
    cluster.bring(getattr(cluster, disk) / "run", on="east")
    assert_whole_job(result, 5)


@pytest.mark.usefixtures("slurm")
def test_the_path_crosses_srun(cluster, build):
    cluster.run("salloc", "--quiet", "--nodes=2", "--ntasks=4", cluster.calltap, "profile", "-o",
                "run", *srun(cluster, "mpich"), exchange(build, "mpich"), 0, 0, 3, 1_000_000)
    cluster.bring()
    assert_the_path_crosses_to_the_last_rank()


@pytest.mark.usefixtures("slurm")
def test_tasks_in_a_shared_run_lie_within_their_srun(cluster, work):
    """Nobody compares these clocks, which are seconds apart, and no message ties them."""
    cluster.run(cluster.calltap, "collect", "-o", "run", "srun", "-N2", "env", work, "locks", 7,
                cwd=cluster.shared)
    cluster.bring(cluster.shared / "run")
    assert locks_by_host() == {"east": 7, "west": 7} and "nothing lost" in summary()
    assert query("SELECT task.host FROM processes task, (SELECT * FROM processes LIMIT 1) srun"
                 " WHERE task.program = 'work' AND task.start_ns > srun.start_ns"
                 " AND task.end_ns < srun.end_ns ORDER BY 1") == [("east",), ("west",)]


@pytest.mark.usefixtures("slurm")
def test_tasks_that_srun_left_out_of_reach_are_missed_until_fetched(cluster, work):
    result = cluster.run(cluster.calltap, "profile", "-o", "run", "srun", "-N2", work, "locks", 7)
    assert "Lost: nothing that srun started is in the run" in result.stderr
    cluster.run(cluster.calltap, "fetch", "run", "--hosts", "east,west")
    cluster.bring()
    assert locks_by_host() == {"east": 7, "west": 7} and "nothing lost" in summary()


@pytest.mark.usefixtures("slurm")
def test_a_translation_under_srun_gives_the_same_tables(cluster, build):
    def calltap_in_shared(*words, launch=()):
        return cluster.run(*launch, cluster.calltap, *words, cwd=cluster.shared).stdout

    def tables(*options):
        return [calltap_in_shared("report", "run", "-t", name, *options)
                for name in ("waits", "messages", "calls", "findings")]

    calltap_in_shared("collect", "-o", "run", exchange(build, "mpich"), 5, 0,
                      launch=srun(cluster, "mpich"))
    calltap_in_shared("translate", "run", launch=("srun", "--nodes=2"))
    assert len(list(cluster.shared.glob("run/calltap.db.part-?-of-2"))) == 2
    assert tables() == tables("--retranslate")
    calltap_in_shared("report", "run", "--delete")
    assert list(cluster.shared.glob("run/*.part-*")) == []


# ---- A program's own ssh ----

def test_a_program_and_its_remote_half_land_in_one_run(cluster, work):
    result = record(cluster, f"{work} locks 1; ssh east '{work} locks 2; ssh west {work} locks 3';"
                    f" ssh bare {work} locks 4; {work} locks 5")
    assert result.stderr == "" and locks_by_host() == {"head": 6, "east": 2, "west": 3}
    # The hosts' wall clocks are seconds apart, and no message ties them.
    assert query("SELECT host FROM processes WHERE program = 'work' ORDER BY start_ns") == [
        ("head",), ("east",), ("west",), ("head",)]
    assert_nothing_left(cluster, "east", "west", "bare")


def test_a_shared_run_is_written_in_place(cluster, work):
    cluster.run(cluster.calltap, "collect", "-o", "run", "--hosts", "e*", "ssh", "root@east", work,
                "locks", 3, cwd=cluster.shared)
    cluster.bring(cluster.shared / "run")
    assert locks_by_host() == {"east": 3} and "nothing lost" in summary()


def test_another_users_shared_run_is_not_written_in_place(cluster, work):
    """That user could not read what root left there."""
    result = cluster.run(cluster.calltap, "collect", "-o", "run", "--hosts", "east", "sh", "-c",
                         f"chown -R 4242 run; ssh east {work} locks 3; ls run", cwd=cluster.shared)
    cluster.bring(cluster.shared / "run")
    assert "east" not in result.stdout and locks_by_host() == {"east": 3}


@pytest.mark.parametrize("words", [
    ["east", "printf '%s|' \"it's\" '$HOME' \"$HOME\" $0 $# 'é; *' `echo a`; cat; missing; exit 7"],
    ["-l", "root", "-p22", "east", "-o", "ConnectTimeout=50", "--", "echo", "-n", "a  b"],
    ["-T", "ssh://root@east:22"], ["east", "kill -TERM $$"], ["-G", "east"]],
    ids=["quoting", "options", "login", "signal", "question"])
def test_ssh_behaves_as_it_would_bare(cluster, words):
    how = {"input": "echo typed\n", "status": None}
    bare = cluster.run("ssh", *words, **how)
    traced = cluster.run(cluster.calltap, "collect", "-o", "run", "--hosts", "east", "ssh", *words,
                         **how)
    assert (traced.returncode, traced.stdout, traced.stderr) == (
        bare.returncode, bare.stdout, bare.stderr)
    assert cluster.path("head", "run/east.journal").exists() == ("-G" not in words)


def test_ssh_is_followed_without_the_launcher(cluster, work):
    cluster.shell(f'eval "$({cluster.calltap} env -o run --hosts east)";'
                  f" exec sh -c 'ssh east {work} locks 2; exit 3'", status=3)
    cluster.bring()
    assert "the files of east are still there" in summary()
    cluster.run(cluster.calltap, "fetch", "run")
    cluster.bring()
    assert locks_by_host() == {"east": 2}
    assert re.match(r"calltap: sh -c .* exit 3 .*\n.*nothing lost", summary())


def test_a_full_disk_on_another_host_leaves_its_program_unharmed(cluster, work):
    cluster.shell("mount -t tmpfs -o size=16k none tmp && head -c 16k /dev/zero >tmp/a", on="west")
    try:
        result = record(cluster, f"ssh west {work} locks 3; ssh east {work} locks 2")
    finally:
        cluster.run("umount", "--lazy", "tmp", on="west")
    assert result.stdout.count("calls") == 2 and locks_by_host() == {"east": 2}
    assert re.fullmatch(r"calltap: .* on west was not traced: .*No space.*\n", result.stderr)


def test_hosts_that_cannot_record_cost_nothing_of_the_rest(cluster, work):
    result = record(cluster, f"for host in bare down east; do ssh $host {work} locks 2 >/dev/null;"
                    " echo $?; done", hosts="bare,down,east")
    assert result.stdout.split() == ["0", "255", "0"] and locks_by_host() == {"east": 2}
    for text in result.stderr, " ".join(summary().split()):
        assert "on bare was not traced: it has no calltap" in text
        assert re.search(r"on down was not traced: .*Connection refused", text)


def test_a_host_that_goes_away_keeps_its_files_for_later(cluster, work):
    try:
        result = record(cluster, f"ssh east {work} locks 2; ssh west {work} locks 3;"
                        " ip route add unreachable $(getent hosts west | cut -d' ' -f1)")
        assert "the files of west were not brought back" in result.stderr
        assert locks_by_host() == {"east": 2} and "nothing lost" not in summary()
        kept = cluster.run(cluster.calltap, "report", "run", "--delete", status=1)
        assert "other hosts still have parts" in kept.stderr
    finally:
        cluster.ip("head", "route flush type unreachable\n")
    cluster.run(cluster.calltap, "fetch", "run")
    cluster.bring()
    assert locks_by_host() == {"east": 2, "west": 3} and "nothing lost" in summary()


def test_a_binary_that_only_the_other_host_has_comes_along(cluster, work):
    shutil.copy(work, cluster.path("east", "work"))
    record(cluster, f"ssh east {cluster.local}/work locks 2")
    assert query("SELECT DISTINCT site LIKE '%(check.h:%' FROM events WHERE host = 'east'"
                 " AND function = 'pthread_mutex_lock'") == [(1,)]


def test_a_running_program_is_resumed_and_fetched_twice(cluster, work):
    fetch = cluster.calltap, "fetch", "run"
    with running(*cluster.command(cluster.calltap, "collect", "-o", "run", "--hosts", "east",
                                  "--start-paused", "ssh", "east",
                                  f"for count in 1 2; do {work} locks $count >/dev/null;"
                                  f" echo ended; read go; done; {work} locks 4")) as launcher:
        assert launcher.stdout.readline() == "ended\n"
        cluster.run(cluster.calltap, "resume", "run")
        print(file=launcher.stdin, flush=True)
        assert launcher.stdout.readline() == "ended\n"
        assert "a program still runs on east" in cluster.run(*fetch, status=1).stderr
        cluster.bring()
        assert locks_by_host() == {"east": 2}
        launcher.communicate("\n")
    cluster.bring()
    assert locks_by_host() == {"east": 6} and "nothing lost" in summary()
    assert query("SELECT count(*) FROM processes WHERE program = 'work'") == [(3,)]


# ---- The settings of each side ----

def test_each_side_gets_its_own_paths_and_variables(cluster):
    show = "echo ${PATH%%:*} ${LD_LIBRARY_PATH-none} ${A-unset} ${B-unset}"
    result = record(cluster, f"{show}; ssh east '{show}'", env={
        "HOST_APP_PATH": "/h/bin", "HOST_APP_LD_LIBRARY_PATH": "/h/lib", "LD_LIBRARY_PATH": "",
        "ACCEL_APP_PATH": "/a/bin", "ACCEL_APP_LD_LIBRARY_PATH": "/a/lib",
        "DACS_START_ENV_LIST": "A=$(id) `x`;B=it's"})
    assert result.stdout == "/h/bin /h/lib unset unset\n/a/bin /a/lib $(id) `x` it's\n"


def test_calltap_may_be_elsewhere_on_the_other_host(cluster, work):
    install_at(cluster.path("bare", "own"))
    record(cluster, f"ssh bare {work} locks 2", hosts="bare",
           env={"ACCEL_APP_PATH": cluster.local / "own/bin"})
    assert locks_by_host() == {"bare": 2}


@pytest.mark.parametrize("version,answer,complaint", [
    (999, "none", "is of another version"),
    (1, r"file ../outside.trace 4\nfour", "which is no file of a run"),
    (1, r"file bare-1-0.trace 4000\nshort", "cannot receive bare-1-0.trace")],
    ids=["version", "path", "cut"])
def test_a_calltap_that_answers_wrongly_leaves_no_file(cluster, version, answer, complaint):
    mock = cluster.path("bare", "calltap")
    mock.write_text(f"""#!/bin/sh
        echo calltap-remote {version} bare $0
        while read verb rest && [ $verb != files ]; do echo $verb $(date +%s%N); done
        printf '{answer}'""")
    mock.chmod(0o755)
    result = record(cluster, "true", hosts="bare", env={"ACCEL_APP_PATH": cluster.local})
    assert_one_line(result, complaint)
    assert cluster.shell("find . -name '*.trace' -o -name '*.tmp'").stdout == ""


def test_files_of_settings_need_not_be_on_the_other_host(cluster, work):
    cluster.path("head", "pdt.xml").write_text(
        '<pdt_configuration><configuration name="host"><groupsControl><group name="PTHREAD">'
        '<sub_group name="MUTEX"><event name="pthread_mutex_unlock" active="false"/></sub_group>'
        "</group></groupsControl></configuration></pdt_configuration>")
    cluster.path("head", "calls.h").write_text("long strtol(const char *s, char **end, int base);")
    record(cluster, f"ssh east {work} locks 2",
           env={"CALLTAP_CONFIG": "pdt.xml", "CALLTAP_CALL": "@calls.h"})
    assert query("SELECT function FROM calls JOIN processes USING (process) WHERE program = 'work'"
                 " ORDER BY 1") == [("pthread_mutex_lock",), ("strtol",)]


def test_each_side_samples_its_own_event(cluster, work):
    result = record(cluster, f"{work} locks 200000; ssh east {work} locks 200000",
                    "--host-event", "page-faults:1", "--cell-event", "cpu-clock:100000")
    if "cannot sample" in result.stderr:
        pytest.skip("perf events are not allowed here")
    assert query("SELECT DISTINCT host, event FROM functions ORDER BY 1") == [
        ("east", "cpu-clock"), ("head", "page-faults")]


def test_an_event_that_the_other_host_lacks_leaves_its_program_unharmed(cluster):
    result = record(cluster, "ssh east echo ran", "--accel-event", "no-such-event")
    assert result.stdout == "ran\n"
    assert re.fullmatch(r"calltap: what ssh started on east was not traced: unknown event.*\n",
                        result.stderr)


def test_remote_is_not_for_users():
    assert_one_line(read("remote", status=2), "--hosts")
