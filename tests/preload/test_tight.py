"""The recorder fits a small stack and a small allowance of memory, and may be cut off anywhere."""

import os
import re
from pathlib import Path

import pytest

from harness import (ROOT, assert_calls, assert_unharmed, collect, counts, install_at, line_of,
                     need, query, run, summary, table)

ACCESS = "--call", "int access(const char *path, int mode)"
MIB = 1 << 20
with_and_without_stacks = pytest.mark.parametrize("options", [[], ["-g"]], ids=["plain", "stacks"])


@pytest.fixture(scope="module")
def tight(build):
    # The program's own checked longjmp and lazy binding are not what is being tested.
    return build("tight.c", f"-I{ROOT}/include", "-U_FORTIFY_SOURCE", "-Wl,-z,now")


def promised_stack(row):
    text = (ROOT / "docs/promises.md").read_text()
    return float(re.search(rf"^\| {row}.*\| ([\d.]+) KiB \|$", text, re.MULTILINE)[1]) * 1024


def added_stack(*command, options=()):
    def uses(result):
        return {name: int(size) for name, size in re.findall(r"uses (\w+) (\d+)", result.stdout)}

    bare = uses(run(*command))
    return {name: size - bare[name] for name, size in uses(collect(*options, *command)).items()}


@with_and_without_stacks
def test_the_stack_that_threads_and_trace_points_need(tight, options):
    added = added_stack(tight, "uses_stack", options=options)
    assert added.pop("is_slow") <= promised_stack("Sleeps")
    assert len(added) == 9 and max(added.values()) <= promised_stack("Threads"), added
    assert counts()["pthread_mutex_lock"] == 40041


@with_and_without_stacks
def test_the_stack_that_the_other_agents_need(tight, options):
    added = added_stack(tight, "uses_stack", options=[*options, *ACCESS, "--trace", "os"])
    assert max(added.values()) <= promised_stack("`--call`"), added
    assert counts()["access"] == 40000 and counts()["malloc"] >= 40000


@with_and_without_stacks
@pytest.mark.parametrize("api", ["MPI", "OpenCL"])
def test_the_stack_that_mpi_and_opencl_need(build, request, monkeypatch, api, options):
    # Lazy binding takes more than either, and would hide what calltap adds.
    monkeypatch.setenv("LD_BIND_NOW", "1")
    if api == "MPI":
        program = build("tight_libraries.c", "-DWITH_MPI", compiler="mpicc.mpich")
    else:
        request.getfixturevalue("has_opencl")
        program = build("tight_libraries.c", "-lOpenCL")
    added = added_stack(program, options=options)
    assert len(added) == 2 and max(added.values()) <= promised_stack(api), added


@with_and_without_stacks
def test_a_fiber_of_4_kib(tight, options):
    assert_calls(assert_unharmed(tight, "small_fiber", 4096, options=options))


@with_and_without_stacks
def test_a_signal_stack_with_little_to_spare(tight, options):
    size = next(size for size in range(2048, 65536, 256)
                if run(tight, "small_signal_stack", size, status=None).returncode == 0)
    assert_calls(assert_unharmed(tight, "small_signal_stack", size + 1280, options=options))


@with_and_without_stacks
@pytest.mark.parametrize("scenario", ["cancels", "jumps_from_handlers", "forks"])
def test_no_interruption_finds_a_lock_held(tight, scenario, options):
    assert_calls(assert_unharmed(tight, scenario, options=[*options, "--max-size", "64M"]))
    assert query("SELECT text FROM notes WHERE kind = 'damage'") == []
    assert table("pending") == []


@pytest.fixture
def as_a_user(tight, public):
    """Runs a scenario bare and traced, without the right to lock any amount of memory."""
    user = (need("setpriv"), "--reuid=65534") if os.geteuid() == 0 else ()
    launcher = install_at(public)
    run("cp", tight, public)

    def both(options, *arguments):
        command = public / "tight", *arguments
        bare = run(*user, *command, cwd=public).stdout
        traced = run(*user, launcher, "collect", "-q", "-o", public / "run", *options, *command,
                     cwd=public).stdout
        assert traced == bare
        return traced

    if run("sh", "-c", "ulimit -l 8192", status=None).returncode:
        pytest.skip("less than 8 MiB of memory may be locked here")
    return both


@with_and_without_stacks
@pytest.mark.parametrize("room, threads", [(None, 100), (MIB // 2, 4)], ids=["8MiB", "barely"])
def test_mlockall_leaves_the_program_its_whole_allowance(tight, as_a_user, public, options, room,
                                                         threads):
    limit = int(run(tight, "tells_its_size").stdout) + room if room else 8 * MIB
    output = as_a_user(options, "locks_memory", limit, 128 << 10, threads)
    assert output.startswith("mlockall 0, errno 0\n")
    assert_calls(output, public / "run")
    assert "nothing lost" in summary(public / "run")


def test_mlockall_still_fails_where_the_program_is_too_large(as_a_user):
    assert as_a_user(["-g"], "locks_memory", MIB, 0, 0) == "mlockall -1, errno 12\n"


@with_and_without_stacks
def test_with_no_address_space_left_calls_are_counted(tight, options):
    assert_calls(assert_unharmed(tight, "fills_its_address_space", options=options))
    assert "could not be stored (Cannot allocate memory)" in summary()


@with_and_without_stacks
def test_the_address_space_that_it_takes(tight, options):
    added = int(collect(*options, tight, "tells_its_size").stdout) - int(
        run(tight, "tells_its_size").stdout)
    assert added < 3.5 * MIB


@pytest.mark.parametrize("tool", ["helgrind", "drd"])
def test_race_detectors_report_the_programs_races_alone(build, tool):
    def reports(*arguments):
        output = collect("-g", need("valgrind"), f"--tool={tool}", "--log-file=log",
                         build("races.c", f"-I{ROOT}/include"), *arguments).stdout
        assert_calls(output)
        return Path("log").read_text()

    assert "ERROR SUMMARY: 0 errors" in reports()
    found = reports("wrongly")
    assert f"races.c:{line_of('races.c', 'unguarded = 1')}" in found
    assert "lock order" in found or tool == "drd"


def test_each_limit_that_is_reached_leaves_a_note(tight):
    collect(tight, "reaches_limits")
    process, = table("processes")
    for part in "over 32 locks", "over 8 deep", "cut at 256 bytes", "over 1,024 deep":
        assert process["note"].count(part) == 1
    assert counts()["pthread_once"] == 12
    assert process["lost"] == 6 and "nothing lost" not in summary()
