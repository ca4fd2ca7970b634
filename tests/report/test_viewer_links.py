"""Every rule's links lead to its own rows, and to its own event."""

import re
import shlex

import pytest

from corpus import BY_NAME
from harness import CALLTAP, ROOT, collect, need, query, read, running, table, until
from mpi_jobs import job
from opencl_drivers import drivers, oclgrind, pocl, program
from pages import as_shown, column, facts, nanoseconds, view, zoom_of
from paths import corpus_program
from openmp import PASSIVE

pytestmark = pytest.mark.xdist_group("viewer links")

# What each rule's link selects on the timeline.
EVENTS = {
    "deadlock": "pthread_mutex_lock", "lock_order": "pthread_mutex_(un)?lock",
    "lock_contention": r"pthread_mutex_lock|pthread_cond_(timed)?wait|sem_\w*wait",
    "unbalanced_region": "leaky", "small_io": "write", "oversubscribed": ".*waiting for a CPU.*",
    "imbalance": ".*sleep in .*", "serial_code": ".*sleep in read_input.*",
    "uneven_region": "omp_parallel", "small_region": "omp_(parallel|fork|implicit_task|idle)",
    "unmatched": "MPI_Send", "leak": r"MPI_I\w+|clCreateBuffer|clEnqueue\w+",
    "late_sender": "MPI_(Recv|Wait)", "late_receiver": "MPI_Ssend",
    "late_collective": "MPI_(Allreduce|Barrier)",
    "failed_call": "clSetKernelArg", "failed_build": "clBuildProgram",
    "repeated_build": "clBuildProgram", "slow_build": "clBuildProgram",
    "needless_finish": "clFinish", "needless_blocking": r"clEnqueue\w+Buffer",
    "tiny_transfers": "clEnqueueWriteBuffer", "large_transfers": "clEnqueueReadBuffer",
    "repeated_allocation": "clCreateBuffer", "idle_device": "clEnqueueNDRangeKernel",
    "work_group_size": "clEnqueueNDRangeKernel", "idle_gpu": "clEnqueueTask|spin"}
ON_THE_PATH = "oversubscribed", "imbalance", "serial_code"

LINKS = "Object.fromEntries([...e.querySelectorAll(':scope > .links a')].map(" \
        "(a) => [a.text.split(':')[0], a.hash]))"


def assert_rows(page, finding):
    assert page.text(".card h2") == (finding["evidence"] or "findings")
    assert page.each(".marked", "1")
    columns = page.each(".grid th", "e.textContent")
    if "process" in columns and finding["process"] and finding["evidence"] not in (
            "waits", "path", "efficiency") and "likewise" not in finding["message"]:
        assert set(column(page, "process", ".marked")) == {str(finding["process"])}
    if "site" in columns and finding["site"] and finding["rule"] != "needless_finish":
        assert set(column(page, "site", ".marked")) == {finding["site"]}
    if finding["evidence"] in ("waits", "locks"):
        waited = sum(map(int, column(page, "wait_ns", ".marked")))
        assert waited == pytest.approx(finding["cost_ns"], rel=0.011)


def assert_event(page, finding):
    event = facts(page)
    name = event["title"] + event.get("on average", "")
    assert re.fullmatch(EVENTS[finding["rule"]], name), finding
    if finding["site"] and finding["rule"] not in ON_THE_PATH:
        assert finding["site"] in (event["site"], event["site"].split(" from ")[0],
                                   re.sub(r"\._omp_fn\.\d+", "", event["site"]))
    if finding["rule"] == "imbalance" and finding["rank"] is not None:
        assert event["on"].startswith(f"rank {finding['rank']}")


def follow(page, *rules):
    """Checks the findings of these rules, and returns the rules that had some."""
    view(page, "run")
    if page.each(".findings + .more button"):
        page.click(".findings + .more button")
    found, headings = table("findings"), page.each(".findings h3")
    for finding, heading, links in zip(found, headings, page.each(".findings li", LINKS)):
        if finding["saving_ns"] is not None:
            assert nanoseconds(heading.split("saves about")[1]) == as_shown(finding["saving_ns"])
        if finding["rule"] not in rules:
            continue
        if finding["subject"] == "calltap_end()":
            finding["evidence"] = "findings"
        page.go(links["Evidence"])
        assert_rows(page, finding)
        if finding["evidence"] == "memory" or finding["subject"] == "calltap_end()":
            assert "On the timeline" not in links
        else:
            page.go(links["On the timeline"])
            assert_event(page, finding)
    assert len(headings) == len(found)
    return {finding["rule"] for finding in found} & set(rules)


def follow_if_found(page, rule):
    if not follow(page, rule):
        pytest.skip(f"the machine was so busy that the run has no {rule}")


def collect_all(commands, *options, **how):
    """In one run, one after another."""
    collect(*options, "sh", "-c", "; ".join(shlex.join(map(str, words)) for words in commands),
            **how)


def test_every_rule_is_tested_here():
    declared = {rule for source in ROOT.glob("report/*/*.c")
                for rule in re.findall(r'\{"(\w+)", (?:\.fix = )?FIX_', source.read_text())}
    assert len(declared) > 20 and declared <= EVENTS.keys()


def test_the_mistakes_of_threads_regions_and_files(build, page):
    files = build("os.c", "-fno-builtin")
    collect_all([(build("contention.c"), "order", "ab", "ba"), (build("points.c"), "unbalanced"),
                 (files, "dribbles"), (files, "heap")], "--trace", "os,pthread,user")
    rules = "lock_order", "unbalanced_region", "leak"
    assert follow(page, *rules, "small_io") >= set(rules)


def test_a_deadlock(work, page):
    with running(CALLTAP, "collect", "-o", "run", work, "deadlock"):
        until(lambda: "deadlock:" in read("report", "run", status=None).stdout)
        assert follow(page, "deadlock")


def test_the_mistakes_of_ranks(build, page):
    collect("--trace", "mpi", *job(build, "openmpi", "mpi_messages.c", 2), "mistakes")
    assert follow(page, "unmatched", "leak") == {"unmatched", "leak"}


def test_a_wait_for_a_rank_leads_to_the_rank_that_waited(build, page):
    collect("--trace", "mpi,wait", *job(build, "openmpi", "mpi_waits.c", 2), "delays")
    assert follow(page, "imbalance", "late_sender", "late_receiver", "late_collective")
    page.go("overview")
    seen = set()
    for text, links in page.each(".findings li, .symptom", f"""[[...e.querySelectorAll(
            ':scope > h3, :scope > p')].map((line) => line.textContent).join(' '), {LINKS}]"""):
        said = re.search(r"rank (\d) waits for rank (\d).*? (MPI_\w+) in (\w+ \(.*?\))", text)
        if not said or said[3] == "MPI_Barrier":
            continue
        waiter, late, function, site = said.groups()
        page.go(links["Evidence"])
        assert [column(page, name, ".marked") for name in ("rank", "caused_by", "site")] == [
            [waiter], [late], [site]]
        page.go(links["On the timeline"])
        event, (start, end) = facts(page), zoom_of(page)
        assert (event["title"], event["site"], event["on"][:6]) == (
            function, site, f"rank {waiter}")
        assert start <= nanoseconds(event["start"]) and end - start < 4 * nanoseconds(
            event["duration"])
        seen.add(function)
    assert seen == {"MPI_Recv", "MPI_Ssend", "MPI_Allreduce", "MPI_Wait"}


def test_the_mistakes_of_opencl(build, has_opencl, page):
    scenarios = "leaks", "fails", "fails_to_build", "rebuilds", "builds_slowly", "one_group"
    collect_all([(program(build, "advice"), name) for name in scenarios], "--trace", "opencl",
                env={"POCL_MAX_PTHREAD_COUNT": 4})
    rules = "leak", "failed_call", "failed_build", "repeated_build", "work_group_size"
    assert follow(page, *rules, "slow_build") >= set(rules)


@pytest.mark.parametrize("scenario, rule", [
    ("finishes", "needless_finish"), ("blocks", "needless_blocking"),
    ("dribbles", "tiny_transfers"), ("starves", "idle_device"), ("computes", "idle_gpu")])
def test_a_device_that_idles(build, has_opencl, page, scenario, rule):
    collect("--trace", "opencl,wait", program(build, "advice"), scenario,
            env=drivers(pocl(), oclgrind()) if rule == "idle_gpu" else {})
    follow_if_found(page, rule)


@pytest.mark.parametrize("name, rule", [
    ("sleep_under_lock", "lock_contention"), ("python_gil", "lock_contention"),
    ("python_lock", "lock_contention"), ("too_many_threads", "oversubscribed"),
    ("wavefront", "late_sender"), ("static_schedule", "uneven_region"),
    ("tiny_regions", "small_region"), ("serial_on_every_rank", "serial_code"),
    ("new_buffers", "repeated_allocation"), ("large_reads", "large_transfers")])
def test_a_case_of_the_corpus(request, build, page, name, rule):
    case = BY_NAME[name]
    if case.source == "device.c":
        request.getfixturevalue("has_opencl")
    command = case.command(corpus_program(build, case.source))
    collect("--trace", "pthread,mpi,opencl,openmp,wait", need(command[0]), *command[1:],
            env=PASSIVE, status=None)
    follow_if_found(page, rule)


def test_a_function_on_the_overview_leads_to_its_own_calls(page):
    with open("data", "wb") as data:
        data.write(bytes(4 << 20))
    collect("--trace", "os,pthread", need("pigz"), "-p", 2, "data")
    (count,), = query("SELECT count FROM calls WHERE function = 'read'")
    view(page, "run")
    page.value("[...document.querySelectorAll('.more button')].forEach((more) => more.click())")
    page.go(dict(page.each(".name a", "[e.text, e.hash]"))["read"])
    assert facts(page)["title"] == "read" and f"1 of {count:,}," in page.text(".found")
