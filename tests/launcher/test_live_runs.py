"""A run that is being recorded is never cleared."""

import os
from pathlib import Path

import pytest

from harness import CALLTAP, assert_one_line, calltap, collect, counts, read, running, table, until

LIVE = "still being recorded"


def assert_spared(work):
    before = set(os.listdir("run")) - {"calltap.db"}
    for force in [], ["--force"]:
        result = calltap("collect", *force, "-o", "run", work, "locks", 7, status=125)
        assert_one_line(result, LIVE)
        assert "--force" not in result.stderr
    assert "still running" in read("report", "run", "--delete", status=1).stderr
    assert before <= set(os.listdir("run"))


@pytest.mark.parametrize("way", ["launcher", "variables", "killed launcher"])
def test_force_and_delete_spare_it(work, way):
    script = f"{work} locks 5; read go; {work} locks 6"
    words = (["sh", "-c", f'eval "$({CALLTAP} env -o run)"; sh -c "{script}"'] if way == "variables"
             else [CALLTAP, "collect", "-o", "run", "sh", "-c", script])
    reader, writer = os.pipe()
    with running(*words, stdin=reader) as program:
        until(program.stdout.readline)
        if way == "killed launcher":
            program.kill()
            program.wait()
        assert_spared(work)
        os.write(writer, b"\n")
        program.communicate()
    os.close(reader)
    os.close(writer)
    assert counts()["pthread_mutex_lock"] == 11
    until(lambda: collect(work, "locks", 7, status=None).returncode == 0)
    assert counts()["pthread_mutex_lock"] == 7


def test_a_nested_launcher_is_refused_and_not_told_to_force(work):
    script = f"{work} locks 5; {CALLTAP} profile {work} locks 6; {CALLTAP} profile --force true"
    errors = collect("sh", "-c", script, status=125).stderr
    assert errors.count(LIVE) == 2 and "--force" not in errors
    assert counts()["pthread_mutex_lock"] == 5


def test_a_launcher_that_has_the_variables_itself_is_no_writer(work):
    collect(work, "locks", 5)
    calltap("collect", "--force", work, "locks", 6, env={"CALLTAP_OUTPUT": Path("run").resolve()})
    assert counts()["pthread_mutex_lock"] == 6


def test_the_launchers_of_a_job_replace_an_earlier_run_together(work):
    collect(work, "locks", 5)
    job = {**os.environ, "PMIX_NAMESPACE": "job", "OMPI_COMM_WORLD_SIZE": "2"}
    words = [CALLTAP, "collect", "--force", "-o", "run", "sh", "-c", f"{work} locks 3; read go"]
    with running(*words, env={**job, "OMPI_COMM_WORLD_RANK": "0"}) as first, \
            running(*words, env={**job, "OMPI_COMM_WORLD_RANK": "1"}) as second:
        for launcher in first, second:
            until(launcher.stdout.readline)
        for launcher in first, second:
            launcher.communicate("\n")
    assert (first.returncode, second.returncode) == (0, 0)
    assert counts()["pthread_mutex_lock"] == 6


def test_copies_of_libraries_go_with_the_run(work):
    for remove in lambda: collect(work, "locks", 5), lambda: read("report", "run", "--delete"):
        collect(work, "locks", 5)
        Path("run/binaries").mkdir()
        for name in "ab" * 20, "fd00-1234-5678-9abc", "ab" * 20 + ".77.part":
            Path("run/binaries", name).write_text("a copy")
        remove()
        assert not Path("run/binaries").exists() and table("calls")
