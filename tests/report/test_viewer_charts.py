"""The page's charts and tables: whose figures they show, and that they agree."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from examples import example
from harness import assert_one_line, collect, line_of, query, read, summary, table, until
from opencl_drivers import program
from pages import as_shown, asked, card_rows, choose, column, facts, nanoseconds, view
from openmp import PASSIVE, efficiencies, openmp_program

pytestmark = pytest.mark.xdist_group("viewer")

# The elements that reach beyond what holds them.
CUT_OFF = """[...document.querySelectorAll('main, .card, .wide, .facts, .controls, td.figure')]
    .filter((e) => e.scrollWidth > e.clientWidth + 1 ||
        (e.matches('.facts') && e.scrollHeight > e.clientHeight + 1))
    .map((e) => e.innerText.slice(0, 80))"""


def frames(page, run=1):
    """The weight of each frame of the flame graph."""
    labels = page.each(f".run:nth-child({run}) .flames button", "e.ariaLabel.split(', ')")
    return {name: rest for name, *rest in labels[::-1]}


def widths(page, selector):
    """For each run, of those elements together."""
    return page.each(".run", f"[...e.querySelectorAll({selector!r})].reduce("
                     "(all, part) => all + parseFloat(part.style.width), 0)")


def changed_copy(sql):
    shutil.copytree("run", "other")
    with closing(sqlite3.connect("other/calltap.db")) as database:
        database.executescript(sql)
    return "other"


def test_a_flame_graph_is_of_one_thread_or_inverted(show, page):
    show("sampled", "flame")
    both = nanoseconds(frames(page)["all"][0])
    tid = table("threads")[1]["tid"]
    choose(page, "Of", str(tid))
    assert "main" not in frames(page) and nanoseconds(frames(page)["all"][0]) < both
    order = page.each(".flames button", "e.ariaLabel.split(', ')[0]")
    assert order.index("both") < order.index("thirty")
    page.click("label", "Inverted")
    order = page.each(".flames button", "e.ariaLabel.split(', ')[0]")
    assert order.index("thirty") < order.index("both")
    until(lambda: "inverted" in asked(page))
    seen = frames(page)
    page.reload()
    assert frames(page) == seen


def test_a_flame_graph_is_of_one_rank_and_lacks_the_tracer(show, page):
    show("halo", "flame")
    wrappers = {name for name, in query(
        "SELECT function FROM functions WHERE module LIKE 'libcalltap%' AND function NOT IN"
        " (SELECT function FROM calls UNION SELECT function FROM functions"
        "  WHERE module NOT LIKE 'libcalltap%')")}
    assert "mpi_trace" in wrappers and not wrappers & frames(page).keys()
    choose(page, "Of", "rank 1")
    (sampled,), = query("SELECT sum(self_ns) FROM functions WHERE rank = 1")
    assert nanoseconds(frames(page)["all"][0]) == as_shown(sampled) and "MPI_Send" in frames(page)


def test_a_search_reaches_a_frame_that_is_too_narrow_to_draw(show, page):
    show("locks", "flame")
    assert "pthread_mutex_trylock" not in frames(page) or pytest.skip("that call lost its CPU")
    page.press("/")
    page.type("trylock")
    assert page.each(".flames .match", "e.offsetWidth >= 4") == [True]
    page.press("Enter")
    assert page.each(".flames .match", "e.style.width") == ["100%"]


def test_two_flame_graphs_have_one_scale_and_a_difference(request, split, page):
    collect("--sample", "-g", split, 100, into="short")
    view(page, "short", example(request, "sampled"), part="flame")
    before, after = (frames(page, run) for run in (1, 2))
    assert widths(page, "[aria-label^='all,']") == [pytest.approx(
        100 * nanoseconds(before["all"][0]) / nanoseconds(after["all"][0]), abs=2), 100]
    page.click(".run + .run label", "Difference")
    grown = frames(page, 2)["all"][2]
    assert grown[0] == "+" and nanoseconds(grown) == pytest.approx(
        nanoseconds(after["all"][0]) - nanoseconds(before["all"][0]), abs=2e6)


def test_transfers_are_summed_by_direction(build, has_opencl, page):
    collect(program(build, "commands"), "every_kind")
    view(page, "run", part="kernels")
    rows = {row[0]: row[2:] for row in card_rows(page, "Transfers")}
    (count, size, time), = query(
        "SELECT count(*), sum(bytes), sum(duration_ns) FROM transfers WHERE direction = 'to_host'"
        " AND function NOT LIKE '%Map%' AND function NOT LIKE '%Migrate%'")
    total, shown_count, _, bandwidth = rows["to the host"]
    assert (nanoseconds(total), shown_count) == (as_shown(time), str(count))
    number, unit = bandwidth.split()
    assert float(number) * 1024 ** "BKMGT".index(unit[0]) == as_shown(1e9 * size / time)
    assert rows["to the host, mapped"][3] == rows["moving nothing"][3] == ""
    assert sum(int(row[1]) for row in rows.values()) == len(table("transfers"))
    name, (_, count, _, bandwidth) = next(iter(rows.items()))
    assert re.search(rf"\n  transfers +count +total +bytes +bandwidth\n  {name} +{count} .* "
                     rf"+{'.*B/s' if bandwidth else '-'}\n", summary())


def test_parallel_regions_and_the_efficiency_tree(build, page):
    collect(openmp_program(build, "../corpus/teams.c", "gcc"), "static_schedule", env=PASSIVE)
    view(page, "run", part="efficiency")
    region, = table("parallel_regions")
    (name, _, wall, imbalance, runs, threads), = card_rows(page, "Parallel regions")
    assert (name.split("\n")[0], nanoseconds(wall), nanoseconds(imbalance), runs, threads) == (
        region["site"], as_shown(region["wall_ns"]), as_shown(region["imbalance_ns"]), "4", "4")
    assert [float(row[2].strip("<%")) for row in card_rows(page, "Efficiency")] == pytest.approx(
        list(efficiencies().values()), abs=0.6)
    page.click(".name a")
    assert facts(page)["title"] == "omp_parallel" and "own code" in page.text(".legend")
    assert "own omp_implicit_task" in page.value("""import('scripts/datasets.js').then(
        async ({dataset}) => (await dataset(0, 'timeline')).names)""")


def test_the_source_is_there_only_when_asked_for(show, page):
    show("locks", "locks")
    assert page.each(".source") == [] and "sources" not in str(page.each("script", "e.id"))
    read("view", "run", "--source", "--no-open")
    page.open("run/report.html", "locks")
    page.click(".source summary")
    line = line_of("contention.c", "the waiter")
    assert re.fullmatch(rf" *{line} +CHECK.*/\* the waiter \*/", page.text("[open] mark"))
    assert_one_line(read("view", "run", "--source-path", ".", status=2), "add --source")


def test_the_overview_and_the_balance_have_one_time_in_mpi(show, page):
    show("halo")
    on_overview = page.each(".stacked", "e.ariaLabel")[1:3]
    page.go("balance")
    for label, other, rank in zip(on_overview, page.each(".stacked", "e.ariaLabel"),
                                  table("ranks")):
        in_mpi = re.findall(r"MPI [^;]*", label)
        assert in_mpi == re.findall(r"MPI [^;]*", other)
        assert sum(map(nanoseconds, in_mpi)) == as_shown(rank["mpi_ns"])


def test_like_named_locks_of_two_programs_stay_apart(build, page):
    shutil.copy(build("contention.c"), "twin")
    collect("sh", "-c", '"$0" mutex plain; ./twin mutex plain', build("contention.c"))
    view(page, "run", part="locks")
    assert sorted(name for name in page.each(".name") if "ledger" in name) == [
        "ledger (mutex) in contention", "ledger (mutex) in twin"]


def test_jobs_stay_apart(show, page):
    show("jobs", "balance")
    for job in 1, 2:
        (late, waited), = query(
            "SELECT caused_by, max(wait_ns) FROM waits JOIN processes USING (process)"
            f" WHERE job = {job}")
        first = card_rows(page, f"Whom the ranks of job {job} wait for")[0]
        assert (first[1], nanoseconds(first[4])) == (f"rank {late}", as_shown(waited))
    page.go("messages")
    page.value("document.querySelector('canvas').focus()")
    page.press("ArrowRight")
    assert facts(page)["messages"] == "24"
    choose(page, "Job", "3")
    assert facts(page) == {"title": ""}


def test_traffic_that_the_matrix_lacks_comes_first(show, page):
    show("jobs", "messages?job=3")
    assert page.each("h2") == ["Collective and one-sided calls", "Messages between ranks"]
    assert page.text(".lead").startswith("100% of the bytes went this way")
    assert card_rows(page, "Collective and one-sided calls")[0][:3] == [
        "MPI_Alltoall", "", "2.0 MiB"]


def test_two_runs_open_on_what_changed(request, build, page):
    slower = example(request, "halo", "slower")
    collect("mpirun.openmpi", "-n", 2, build("halo.c", compiler="mpicc.openmpi"), 1, 1)
    view(page, "run", slower)
    assert page.text("#top [aria-current=page]") == "Changes"
    rows = card_rows(page, "From run to slower")
    changes = [nanoseconds(row[5]) for row in rows]
    assert changes == sorted(changes, reverse=True)
    page.go(dict(page.each(".name a", "[e.text, e.hash]"))["usleep in main"])
    assert facts(page, ".run + .run .facts")["on"].startswith("rank 0")
    page.go("balance")
    page.click(".run + .run td a", "1")
    assert page.each(".facts strong", "[e.closest('.run').firstChild.firstChild.data, "
                     "e.textContent]") == [["slower", "rank 1: halo"]]


@pytest.mark.parametrize("kind, part, sql, selector", [
    ("opencl", "kernels", "UPDATE devices SET kernel_ns = 2 * kernel_ns, idle_ns = 2 * idle_ns,"
     " transfer_ns = 2 * transfer_ns", ".stacked span"),
    ("mpi", "messages", "UPDATE messages SET bytes = 2 * bytes", ".matrix .bar span"),
    ("points", "processes", "UPDATE meta SET value = 2 * value WHERE key = 'wall_ns'; UPDATE"
     " processes SET start_ns = 2 * start_ns, end_ns = 2 * end_ns", ".bar span")])
def test_two_runs_have_one_scale(request, page, kind, part, sql, selector):
    view(page, example(request, kind), changed_copy(sql), part=part)
    narrow, wide = widths(page, selector)
    assert wide == pytest.approx(2 * narrow, rel=0.001) and narrow > 0


@pytest.mark.parametrize("kinds", [["halo"], ["halo", "opencl"], ["locks", "jobs"]], ids="+".join)
def test_nothing_is_cut_off_on_a_small_screen(request, page, kinds):
    view(page, *(example(request, kind, kind) for kind in kinds))
    for address in *page.each("#top nav a", "e.hash"), "timeline?find=lock&go=longest":
        page.go(address)
        assert page.value(CUT_OFF) == [], address
    page.go("tables?table=ranks")
    assert min(page.each(".grid", "e.clientWidth")) > 1100


def test_a_table_starts_at_its_first_row_after_a_sort_or_next(show, page):
    show("mpi", "tables?table=events")
    for selector, text in ("th button", "duration_ns"), ("button", "Next"):
        assert page.value("document.querySelector('.grid').scrollTop = 500;"
                          "document.querySelector('.grid').scrollTop") == 500
        page.click(selector, text)
        assert page.each(".grid", "e.scrollTop") == [0]
    seen = column(page, "duration_ns")
    until(lambda: "page" in asked(page))
    page.reload()
    assert column(page, "duration_ns") == seen and "101 to " in page.text(".more")


def test_a_table_is_searched_for_what_it_shows(work, page):
    collect("--count", "task-clock", work, "locks", 4032)
    view(page, "run", part="tables?table=calls")
    page.press("/")
    page.type("4,032")
    assert sorted(column(page, "function")) == ["pthread_mutex_lock", "pthread_mutex_unlock"]
    page.go("tables?table=counters&where_event=task-clock")
    position = page.each(".grid th", "e.textContent").index("value") + 1
    assert [nanoseconds(text) for text in page.each(f".grid td:nth-child({position})")] == [
        as_shown(row["value"]) for row in table("counters") if row["event"] == "task-clock"]


def test_a_column_has_a_filter(show, page):
    show("mpi", "tables?table=calls")
    for label, text in ("rank", "1"), ("count", ">1"):
        page.click(f"[aria-label='Filter {label}']")
        page.type(text)
    assert sorted(column(page, "function")) == [name for name, in query(
        "SELECT function FROM calls WHERE rank = 1 AND count > 1 ORDER BY 1")]
    page.go("tables?table=calls&find=rank 2")
    assert set(column(page, "rank")) == {"2"}
