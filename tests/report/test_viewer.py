"""The page of calltap view, in real Chromium."""

import itertools
import math
import re
from pathlib import Path

import pytest

from browser import CONTROL
from examples import AWKWARD, example
from harness import (assert_one_line, calltap, collect, csv_file, parse_csv, query, read, table,
                     until)
from pages import FIRST_THREAD, GUTTER, column, facts, find, picture

pytestmark = pytest.mark.xdist_group("viewer")

ALWAYS = {"Overview", "Timeline", "Processes", "Tables"}


@pytest.mark.parametrize("kind, parts, absent", [
    ("mpi", {"Messages", "Load balance"}, {"Kernels", "Flame graph"}),
    ("opencl", {"Kernels"}, {"Messages", "Load balance", "Flame graph"}),
    ("locks", {"Locks", "Flame graph"}, {"Messages", "Load balance", "Kernels"}),
    ("names", set(), {"Messages", "Load balance", "Kernels", "Locks", "Flame graph"})])
def test_every_part_that_has_data_shows_it(show, page, kind, parts, absent):
    show(kind)
    titles = set(page.each("#top nav a"))
    assert titles >= ALWAYS | parts and not titles & absent
    for address in page.each("#top nav a", "e.hash"):
        page.go(address)
        assert page.each(".card, pre", "1")
        assert not re.search(r"NaN|undefined|null|\[object", page.text())
    rows = dict(page.each(".chips a", "[e.firstChild.data, e.lastChild.textContent]"))
    assert rows["events"] == f"{len(table('events')):,}" and "0" not in rows.values()


def test_it_opens_on_the_findings_which_lead_to_their_evidence(show, page):
    show("locks")
    assert "contention mutex" in page.text("h1") and "exit 0" in page.text(".heading")
    first = "li:first-child" if table("findings")[0]["rule"] != "oversubscribed" else "li + li"
    assert "ledger" in page.text(f".findings {first}")
    assert {"Critical path", "Where the time went", "Files"} <= set(page.each("h2"))
    page.click(".findings a", "Evidence: locks")
    assert "ledger" in page.text(".grid .marked")
    page.go("overview")
    page.click(f".findings {first} a", "On the timeline")
    assert facts(page)["title"] == "pthread_mutex_lock"
    assert facts(page)["site"] == query("SELECT site FROM locks WHERE lock = 'ledger'")[0][0]


def test_a_script_opens_on_its_programs_even_after_delete(work, page):
    collect("sh", "-c", '"$0" burns; /bin/true; /bin/true', work)
    read("report", "run", "--delete")
    read("view", "run", "--no-open")
    page.open("run/report.html")
    card, = [text for text in page.each(".card") if text.startswith("Programs")]
    assert re.search(r"(?s)processes\s+work\s.*true\s.*s\s+2\b", card)
    assert "deleted" in page.text(".notice") and "Timeline" not in page.each("#top nav a")


def test_names_stay_text(show, page):
    show("names")
    assert AWKWARD[0] in page.text("h1")
    page.go("tables?table=regions")
    assert set(column(page, "name")) == {*AWKWARD, "not \\xff UTF-8"}
    page.go("timeline")
    for name in AWKWARD[:5]:
        assert find(page, name)["title"] == name
    assert page.each("img, main script") == []


def test_the_timeline_zooms_pans_and_tells_of_what_is_pointed_at(show, page):
    show("points", "timeline")
    whole = picture(page)
    (start,), = query("SELECT start_ns FROM events WHERE arguments LIKE '%outer%'")
    assert find(page, "outer")["start"] == f"{start / 1e9:.9f} s"
    page.click("button", "All")
    box = page.box("canvas")
    (end,), = query("SELECT value + 0 FROM meta WHERE key = 'wall_ns'")
    (length,), = query("SELECT total_ns FROM regions WHERE name = 'outer'")
    x = box["x"] + GUTTER + (box["width"] - GUTTER) * (start + length / 2) / end
    y = box["y"] + FIRST_THREAD
    page.mouse("Moved", x, y)
    assert facts(page, "#tooltip")["title"] == "outer"
    page.value("document.querySelector('.chart input').select()")
    page.type(" ")
    seen = [whole]
    for action in (lambda: page.mouse("Wheel", x, y, deltaX=0, deltaY=-600, modifiers=CONTROL),
                   lambda: page.drag(700, 500, 900), lambda: page.press("Escape", "d"),
                   lambda: page.press("w"), lambda: page.drag(500, box["y"] + 10, 600)):
        action()
        seen.append(until(lambda: picture(page) not in seen and picture(page)))
    page.mouse("Moved", 5, 5)
    page.press("0")
    assert picture(page) == whole


def test_the_keyboard_reaches_events_and_counters(show, page):
    show("points")
    page.press("Tab", "Tab", "Enter")
    assert page.text("#top [aria-current=page]") == "Timeline"
    for _ in range(15):
        if page.value("document.activeElement.tagName") != "CANVAS":
            page.press("Tab")
    page.press("ArrowDown", "Home")
    assert facts(page)["title"] == "outer"
    page.press("ArrowDown", "Home", "ArrowRight")
    assert facts(page)["title"] == "step 1"
    page.press("PageDown", "Home")
    assert (facts(page)["title"], facts(page)["value"]) == ("residual", "0.5")


def test_a_kernel_leads_to_its_longest_launch(show, page):
    show("opencl", "kernels")
    assert page.each("h2") == ["Devices", "Kernels", "Transfers", "Occupancy"]
    page.click(".name a", "add")
    assert facts(page)["title"] == "add"


def test_the_matrix_the_balance_and_the_tree_have_the_ranks(show, page):
    show("mpi", "messages")
    page.value("document.querySelector('canvas').focus()")
    page.press("ArrowRight")
    (count, size), = query("SELECT count, bytes FROM messages WHERE sender = 0 AND receiver = 1")
    said = facts(page)
    assert (said["title"], said["messages"], said["bytes"]) == (
        "rank 0 to rank 1", str(count), f"{size} B")
    page.go("balance")
    (rank,), = query("SELECT rank FROM ranks ORDER BY compute_ns DESC LIMIT 1")
    assert f"Rank {rank} computes longest" in page.text(".lead")
    page.go("processes")
    tree = page.each("[data-depth]", "[Number(e.dataset.depth), e.querySelector('a').innerText]")
    assert tree[0][0] == 0 and sorted(name for depth, name in tree if depth and "rank" in name) == [
        f"rank {rank}: mpi" for rank in range(3)]


def test_the_flame_graph_has_callers_and_zooms(show, page):
    show("locks", "flame")
    width = "e.getBoundingClientRect().width"
    frames = page.each(".flames button", "e.ariaLabel.split(',')[0]")
    assert frames[:2] == ["all", "contention"]
    assert frames.index("wait_for_mutex") < frames.index("pthread_mutex_lock")
    page.value("document.querySelector('[aria-label^=wait_for_mutex]').focus()")
    page.press("Enter")
    assert page.each("[aria-label^=wait_for_mutex]", width) == page.each("[aria-label^=all]", width)
    page.value("document.querySelector('select').focus()")
    page.press("ArrowDown")
    assert page.each("[aria-label^=pthread_join]") and not page.each("[aria-label^=wait_for_mutex]")


def test_the_heap_is_shown_by_site_and_by_stack(build, page):
    collect("-g", "--trace", "os", build("shown.c"), "hoard", 3 << 20)
    read("view", "run", "--no-open")
    page.open("run/report.html")
    assert any(text.startswith("Heap") and "3.0 MiB" in text for text in page.each(".card"))
    page.go("flame")
    page.value("document.querySelector('select').focus()")
    page.press("h")
    assert page.each("[aria-label^=hoard]", "e.ariaLabel") == ["hoard, 3.0 MiB, 100%"]


def test_a_table_sorts_searches_and_downloads(show, page, scratch):
    show("names", "tables?table=regions")
    page.download_to(scratch)
    page.click("button", "Download CSV")
    until(Path("regions.csv").exists)
    assert csv_file("regions.csv") == parse_csv(
        read("report", "run", "-t", "regions", "--format", "csv").stdout)
    totals = sorted(row["total_ns"] for row in table("regions"))
    for expected in totals[::-1], totals:
        page.click("th button", "total_ns")
        assert [int(total) for total in column(page, "total_ns")] == expected
    page.click("input")
    page.type("日本")
    assert set(page.each(".grid td[title*=é]")) == {"é 日本語"} and "1 row" in page.text(".more")


def test_runs_open_side_by_side(request, page):
    read("view", example(request, "mpi", "one"), example(request, "opencl", "two"), "-o", "a.html")
    page.open("a.html", "timeline")
    left, right = page.each("canvas", "e.getBoundingClientRect().toJSON()")
    assert left["right"] < right["left"] and right["right"] <= 1280
    before = page.each("canvas", "e.toDataURL()")
    page.click("button", "+")
    assert not set(before) & set(page.each("canvas", "e.toDataURL()"))
    page.go("kernels")
    assert ["no data" in text for text in page.each(".run")] == [True, False]


def test_a_long_run_is_merged_and_says_how_to_get_the_rest(build, page):
    collect(build("shown.c"), "dense", 160000)
    calltap("view", "run", "-o", "a.html", "--no-open")
    assert Path("a.html").stat().st_size < 20 << 20
    page.open("a.html", "tables?table=events")
    assert "longest of 640,001 rows" in page.text(".notice")
    page.go("timeline")
    assert re.match(r"[\d,]+ events here are merged", page.text(".lacking"))
    assert 640001 == page.value("""import('scripts/datasets.js').then(async ({dataset}) =>
        (await dataset(0, 'timeline')).tracks[0].lanes[0].counts.reduce((a, b) => a + b))""")
    needle, = table("events", "--category", "user")
    assert find(page, "needle")["start"] == f"{needle['start_ns'] / 1e9:.9f} s"
    page.value("document.querySelector('canvas').focus()")
    until(lambda: page.press("ArrowRight") or "merged" in facts(page)["title"])
    page.press("Enter")
    command = page.text(".lacking code").split()
    assert command[:4] == ["calltap", "view", "run", "--time-filter"]
    read(*command[1:], "--no-open")
    page.open("detail.html", "timeline")
    assert page.text(".lacking") == "" and find(page, "pthread_mutex")["site"]


def test_a_damaged_run_says_so_first(work, scratch, page):
    collect(work, "locks", 100)
    trace = next(scratch.glob("run/*.trace"))
    trace.write_bytes(trace.read_bytes()[:-20])
    assert "damaged" in read("view", "run", "-o", "a.html", "--no-open").stderr
    page.open("a.html")
    assert "Damaged: " in page.text(".notice")


def test_a_page_that_was_cut_short_says_so(request, browser):
    text = read("view", example(request, "points"), "-o", "-").stdout
    Path("a.html").write_text(text[:len(text) // 2])
    browser.load(Path("a.html").resolve().as_uri())
    assert "cut short" in browser.text("body")


# Linear RGB as it is seen with all cones, and with no M or no L cones (Machado and others, 2009).
VISIONS = [[[1, 0, 0], [0, 1, 0], [0, 0, 1]],
           [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
           [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]]
TO_XYZ = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]


def times(matrix, vector):
    return [max(0, sum(a * b for a, b in zip(row, vector))) for row in matrix]


def lab(colour, vision):
    x, y, z = (value ** (1 / 3) for value in times(TO_XYZ, times(vision, colour)))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def contrast(*colours):
    low, high = sorted(times(TO_XYZ, colour)[1] + 0.05 for colour in colours)
    return high / low


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_colours_can_be_read_and_told_apart(request, show, page, scheme):
    def colour(name):
        shown = page.value(f"document.body.style.color = 'var(--{name})';"
                           "getComputedStyle(document.body).color")
        return [((int(level) / 255 + 0.055) / 1.055) ** 2.4 for level in re.findall(r"\d+", shown)]

    page.prefer(scheme)
    request.addfinalizer(lambda: page.prefer("light"))
    show("points")
    assert (sum(colour("page")) < 1) == (scheme == "dark")
    for text, ground in itertools.product(["text", "quiet", "link"], ["page", "card", "alarm"]):
        assert contrast(colour(text), colour(ground)) >= 4.5, (text, ground)
    tones = {tone: colour(tone) for tone in page.value(
        "import('scripts/theme.js').then(({TONES}) => [...TONES.keys()])")}
    assert min(contrast(tone, colour("ink")) for tone in tones.values()) >= 4.5
    for vision, (one, other) in itertools.product(VISIONS, itertools.combinations(tones, 2)):
        assert math.dist(lab(tones[one], vision), lab(tones[other], vision)) > 15, (one, other)
    page.click("#theme")
    assert (sum(colour("page")) < 1) == (scheme == "light")


def test_a_browser_is_opened_only_where_there_is_a_display(request, scratch):
    example(request, "points")
    opener = scratch / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$1" >>opened\n')
    opener.chmod(0o755)
    for name, display, *words in ("a", ""), ("b", ":9", "--no-open"), ("c", ":9"):
        read("view", "run", "-o", name, *words,
             env={"PATH": scratch, "DISPLAY": display, "WAYLAND_DISPLAY": ""})
    assert until(lambda: Path("opened").exists() and Path("opened").read_text()) == (
        f"{scratch.resolve()}/c\n")


@pytest.mark.parametrize("words, status, hint", [
    (["nowhere"], 1, "nowhere"), (["run", "-o", "/dev/full"], 1, "No space"),
    (["run"] * 17, 2, "at most 16"), (["run", "--time-filter", "soon"], 2, "--time-filter")])
def test_bad_input_is_refused(request, words, status, hint):
    example(request, "points")
    assert_one_line(read("view", *words, status=status), hint)
