"""Each case of tests/corpus/ is told its true cause, and a healthy one gets no advice."""

import os
import re
import shlex

import pytest

from corpus import ANY_RULE, BY_NAME, CANNOT_SHOW, NO_FINDING, SOURCES, first_row
from harness import calltap, need, run, summary, table
from openmp import PASSIVE
from paths import beyond_chance, corpus_program, whole_path
from sampling import need_samples


@pytest.fixture(scope="session")
def compiled_kernels(build, has_opencl):
    run(corpus_program(build, "device.c"), "fill_cache")


@pytest.fixture
def profile(request, build):
    def record(case, *options):
        """Returns the path, which must add up to the run."""
        if "-lOpenCL" in SOURCES.get(case.source, ()):
            request.getfixturevalue("compiled_kernels")
        command = case.command(corpus_program(build, case.source))
        need(command[0])
        result = calltap("profile", "-q", "-o", "run", *options, *command, status=None,
                         env=PASSIVE)
        if result.returncode == CANNOT_SHOW:
            pytest.skip("this machine's disk is too fast to show it")
        assert result.returncode == 0, result.stderr
        return whole_path()
    return record


def assert_findings(case):
    """On a busy machine, any program may rightly be told that it waited for a CPU."""
    findings = [row for row in table("findings")
                if row["rule"] != "oversubscribed" or case.rule == "oversubscribed"]
    if case.rule in (NO_FINDING, ANY_RULE):
        findings = [row for row in beyond_chance(findings)
                    if not (case.condition and case.condition in row["message"])]
    if case.rule == NO_FINDING:
        assert findings == []
    elif findings or case.rule != ANY_RULE:
        assert findings and case.rule in (ANY_RULE, findings[0]["rule"]), findings
        assert case.rule == "oversubscribed" or case.cause in (findings[0]["cause"] or ""), findings


@pytest.mark.parametrize("name", BY_NAME)
def test_the_cause_comes_first(profile, name):
    need_samples()
    case = BY_NAME[name]
    path = profile(case)
    assert case.is_named_by(first_row(case, path)), path[:6]
    # Where waits for a CPU went unrecorded, they cannot be told from being slow by turns.
    if name != "slow_by_turns" or "Not measured: time off the CPU" not in summary():
        assert_findings(case)


@pytest.mark.parametrize("name", ["retries", "sleep_under_lock", "two_queues", "chain"])
def test_a_cause_that_is_no_code_needs_no_samples(profile, name):
    case = BY_NAME[name]
    path = profile(case, "--no-sample")
    assert case.is_named_by(first_row(case, path)), path[:6]


@pytest.mark.parametrize("name, caller", [
    ("work_under_lock", "index_documents"), ("semaphores", "pass_frames")])
def test_without_samples_code_is_named_by_the_sites_around_it(profile, name, caller):
    row = first_row(BY_NAME[name], profile(BY_NAME[name], "--no-sample"))
    assert row["kind"] == "code" and caller in f"{row['name']} {row['site']}"


@pytest.mark.parametrize("name", ["shell_script", "parallel_make"])
def test_the_slow_step_is_named_by_its_command(profile, name):
    profile(BY_NAME[name], "--no-sample")
    assert re.search(r"Its longest command: .* link_step 1, \d+%", summary())


def crowded_path(build, case, copies):
    """Of so many copies of the case, which share one CPU."""
    need_samples()
    command = shlex.join(case.command(corpus_program(build, case.source)))
    calltap("profile", "-q", "-o", "run", need("taskset"), "-c", min(os.sched_getaffinity(0)),
            "sh", "-c", " & ".join([command] * copies) + "; wait", env=PASSIVE)
    return whole_path()


def test_a_late_return_from_a_device_is_a_wait_for_a_cpu(build, compiled_kernels):
    path = crowded_path(build, BY_NAME["large_reads"], 3)
    if "Not measured: time off the CPU" in summary():
        pytest.skip("the switches were not all recorded")
    in_call_ns = sum(row["path_ns"] for row in path
                     if (row["kind"], row["name"]) == ("call", "clEnqueueReadBuffer"))
    assert 0 < in_call_ns < 0.2 * sum(row["path_ns"] for row in path if row["kind"] == "cpu_wait")


def test_short_work_keeps_its_name_where_it_often_loses_its_cpu(build):
    """Most tasks are preempted before their first sample."""
    code = [row for row in crowded_path(build, BY_NAME["even_tasks"], 4) if row["kind"] == "code"]
    named_ns = sum(row["path_ns"] for row in code if row["name"] == "factorise")
    assert named_ns > 0.8 * sum(row["path_ns"] for row in code)


@pytest.mark.parametrize("wake", ["futex", "semaphore", "condition", "barrier", "lock",
                                  "idle_worker"])
def test_a_wake_that_never_returns_still_leads_to_the_cause(build, wake):
    calltap("profile", "-q", "-o", "run", build("last_wake.c"), wake)
    on_fetch = [row for row in whole_path()
                if row["kind"] == "blocked" and (row["site"] or "").startswith("fetch ")]
    assert sum(row["path_ns"] for row in on_fetch) > 299e6
