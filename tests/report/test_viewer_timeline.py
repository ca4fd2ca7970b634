"""Following a question through the page's timeline."""

import re

import pytest

from browser import SHIFT
from examples import example
from harness import PYTHON, ROOT, collect, query, table, until
from pages import (FIRST_THREAD, GUTTER, as_shown, asked, facts, find, nanoseconds,
                   picture, view, zoom_of)

pytestmark = pytest.mark.xdist_group("viewer")

# The first point of the timeline at which a click would follow an arrow.
ON_AN_ARROW = """(() => {
    const canvas = document.querySelector('canvas');
    const {left, top, right, bottom} = canvas.getBoundingClientRect();
    for (let clientY = Math.ceil(top) + 100; clientY < bottom; clientY += 20)
        for (let clientX = Math.ceil(left); clientX < right; clientX += 4) {
            canvas.dispatchEvent(new PointerEvent('pointermove', {clientX, clientY}));
            if (document.querySelector('#tooltip:not([hidden]) strong')?.textContent ===
                    'Click to follow')
                return [clientX + 1, clientY];
        }
})()"""


def breakdown(page):
    """The rows of each table that sums up a stretch, by its title."""
    while page.each(".breakdown .more button"):
        page.click(".breakdown .more button")
    tables = page.each(".breakdown table", "[...e.rows].map((row) => [...row.cells].map("
                       "(cell) => cell.textContent))")
    return {rows[0][0]: {row[0]: row[2:] for row in rows[1:]} for rows in tables}


def start_and_end(event):
    start = nanoseconds(event["start"])
    return start, start + nanoseconds(event["duration"])


def test_the_critical_path_leads_from_the_overview_through_the_timeline(show, page):
    show("locks")
    page.go(page.each(".name a[href*=path]", "e.hash")[0])
    assert asked(page)["step"].split(" (")[0] in page.text(".facts")
    page.go("timeline?go=path&step=off the CPU in start_waiter")
    step = facts(page)
    holder = step["on"]
    for _ in range(50):
        page.press("n")
        assert nanoseconds(facts(page)["start"]) > nanoseconds(step["start"])
        step = facts(page)
        if "off the CPU in wait_for_mutex" in page.text(".facts"):
            break
    assert "off the CPU in wait_for_mutex" in page.text(".facts") and step["on"] != holder
    page.click("button", "◂")
    assert nanoseconds(facts(page)["start"]) < nanoseconds(step["start"])
    page.press("0", "Escape")
    drawn = picture(page)
    page.click("label", "Critical path")
    assert picture(page) != drawn


def test_a_wait_leads_to_its_holder_and_back_comes_back(show, page):
    show("locks", "timeline")
    (tid, site), = query("SELECT holder_tid, holder_site FROM locks WHERE lock = 'ledger'")
    wait = find(page, '"pthread_mutex_lock"')
    assert f"{tid} at {site}, for " in wait["held by"]
    page.press("Escape", "g")
    hold = facts(page)
    assert (hold["title"], hold["taken at"]) == ("ledger", site) and hold["on"].endswith(str(tid))
    assert nanoseconds(hold["start"]) < nanoseconds(wait["start"])
    page.value("history.back()")
    until(lambda: facts(page) == wait)
    assert find(page, f'"{site}"')["site"] == site, "a site may name its wrapper's caller"


def test_a_wait_for_a_python_lock_has_its_holders_too(page):
    collect(PYTHON, ROOT / "samples/quotes.py")
    (site, released), = query("SELECT site, holder_site FROM locks WHERE kind = 'python lock'"
                              " AND site LIKE 'quote %'")
    view(page, "run", part="locks")
    page.click(".note a", site)
    assert f" at {released}, for " in facts(page)["held by"]
    page.click(".lead-to")
    assert (facts(page)["title"], facts(page)["released at"]) == ("python lock", released)


def test_pointing_at_a_thread_tells_what_it_was_running(show, page):
    show("sampled", "timeline")
    assert "split.c:" in find(page, "thirty")["mostly at"]
    box, (start, end) = page.box("canvas"), zoom_of(page)
    first = table("threads")[0]["tid"]
    # The lines of the other thread are below those of the first.
    down = FIRST_THREAD if facts(page)["on"].endswith(str(first)) else FIRST_THREAD + 47
    middle = (sum(start_and_end(facts(page))) / 2 - start) / (end - start)
    page.mouse("Moved", box["x"] + GUTTER + (box["width"] - GUTTER) * middle, box["y"] + down)
    said = facts(page, "#tooltip")
    assert (said["title"], said["caller"].split()[0]) == ("spin", "thirty")
    page.press("Escape", "Escape", "0", "m")
    (sampled,), = query("SELECT sum(self_ns) FROM functions")
    times = {name: nanoseconds(time) for name, (time,) in breakdown(page)["functions"].items()}
    assert max(times, key=times.get) == "spin" and sampled / 2 < sum(times.values()) < 1.1 * sampled


def test_a_stretch_has_its_own_sums(show, page):
    show("opencl", "timeline")
    page.click("button", "Sum up")
    sums = breakdown(page)
    (count, total), = query("SELECT count, total_ns FROM kernels WHERE kernel = 'add'")
    time, launches = sums["kernels and transfers"]["add"]
    assert (nanoseconds(time), launches) == (as_shown(total), str(count))
    assert sums["calls"]["clEnqueueTask"][1] == "1"
    (start, length), = query("SELECT start_ns, duration_ns FROM builds")
    page.go(f"timeline?zoom={start}_{start + length}")
    page.drag(500, page.box("canvas")["y"] + FIRST_THREAD, 900, modifiers=SHIFT)
    sums = breakdown(page)
    assert "kernels and transfers" not in sums and "clEnqueueTask" not in sums["calls"]
    assert nanoseconds(sums["calls"]["clBuildProgram"][0]) == nanoseconds(facts(page)["title"])


def test_an_arrow_is_followed_by_key_and_by_click(show, page):
    show("mpi", "timeline")
    send = find(page, "MPI_Ssend")
    assert send["message to"].startswith("rank 2, 7 B, tag 42")
    page.press("Escape", "g")
    receive = facts(page)
    assert receive["on"].startswith("rank 2") and "7 B, tag 42" in receive["message from"]
    page.click(".lead-to", "tag 42")
    assert facts(page) == send
    page.press("0")
    with_arrows = picture(page)
    page.click("label", "Arrows")
    assert picture(page) != with_arrows
    x, y = page.value(ON_AN_ARROW)
    page.drag(x, y, x)
    assert facts(page) == receive


def test_an_arrow_leads_from_an_enqueue_to_its_kernel(show, page):
    show("opencl", "timeline")
    assert "later on queue" in find(page, '"clEnqueueTask"')["starts"]
    page.press("Escape", "g")
    assert facts(page)["title"] == "add"


def test_zooming_in_brings_the_rest_of_the_arrows(build, has_opencl, page):
    collect(build("opencl_advice.c", "-lOpenCL"), "dribbles")
    view(page, "run", part="timeline")
    assert "zoom in for the rest" in page.text(".lacking")
    find(page, '"clEnqueueWriteBuffer"')
    page.press("Escape", *"w" * 60)
    assert "zoom in for the rest" not in page.text(".lacking")


def test_keys_work_on_arrival_and_zoom_around_the_selection(show, page):
    show("points", "timeline")
    page.press("w")
    assert zoom_of(page)
    page.press("0", "/")
    page.type("=half")
    page.press("Enter", "Escape", "0")
    until(lambda: "zoom" not in asked(page))
    start = nanoseconds(facts(page)["start"])
    for _ in range(10):
        page.click("button", "+")
    (wall,), = query("SELECT value + 0 FROM meta WHERE key = 'wall_ns'")
    until(lambda: (times := zoom_of(page))[1] - times[0] < wall / 1000)
    assert zoom_of(page)[0] <= start <= zoom_of(page)[1]


def test_the_address_holds_the_zoom_the_selection_and_the_search(show, page):
    show("points", "timeline")
    event = find(page, "step 1")
    until(lambda: asked(page).keys() >= {"find", "pick", "zoom"})
    page.press("Escape")
    seen = picture(page)
    page.click("#top a", "Processes")
    page.click("#top a", "Timeline")
    assert (facts(page), picture(page)) == (event, seen)
    page.reload()
    assert (facts(page), picture(page)) == (event, seen)
    assert page.each(".chart input[type=search]", "e.value") == ["step 1"]


def test_a_time_inside_a_long_call_shows_the_call(request, page):
    example(request, "locks")
    (start, length), = query("SELECT start_ns, max(duration_ns) FROM events"
                             " WHERE function = 'pthread_join'")
    view(page, "run", "--time-filter", f"{start + length // 4}ns:{start + length // 2}ns")
    assert nanoseconds(page.text(".wall")) == as_shown(length / 4)
    assert "own code" not in page.text(".legend") and "CPU time" not in page.text(".cards")
    page.go("timeline")
    assert nanoseconds(find(page, '"pthread_join"')["duration"]) == as_shown(length)


def test_the_process_that_used_opencl_is_marked_and_first(opencl, work, page):
    collect("sh", "-c", '"$0" idle_threads 20; "$1" plain; true', work, opencl)
    view(page, "run", part="timeline")
    page.press("ArrowDown", "ArrowUp")
    assert facts(page)["title"] == "opencl (OpenCL)"
    page.go("processes")
    names = page.each(".name", "e.textContent")
    assert [name for name in names if re.search("work|opencl", name)] == ["openclOpenCL", "work"]
