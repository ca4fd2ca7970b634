"""Reading the page of calltap view as its user does."""

import re
from urllib.parse import parse_qsl

import pytest

from harness import calltap, until

GUTTER = 210  # the width of the timeline's names
FIRST_THREAD = 80  # how far down it the first thread is
UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


def view(page, *words, part=""):
    """Without the sanitizers, which `show` has."""
    calltap("view", *words, "--no-open", "-o", "page.html")
    page.open("page.html", part)


def facts(page, where=".facts"):
    """Of facts with one name, the first."""
    pairs = page.each(f"{where} dl div", "[...e.children].map((part) => part.textContent)")
    return {"title": page.text(f"{where} strong"), **dict(pairs[::-1])}


def find(page, text):
    """Zooms to the longest match, and returns its details."""
    page.value("document.querySelector('.chart input').select()")
    page.type(text)
    page.press("Enter")
    return facts(page)


def picture(page):
    return page.value("document.querySelector('canvas').toDataURL()")


def column(page, name, rows="tr"):
    """The values of a table's column, as the CSV has them."""
    position = page.each(".grid th", "e.textContent").index(name) + 1
    return page.each(f".grid {rows} td:nth-child({position})", "e.title")


def card_rows(page, title):
    """The cells of each row of the cards with that title."""
    return [row for heading, row in page.each(
        ".card .bars tbody tr", "[e.closest('.card').querySelector('h2')?.textContent,"
        " [...e.cells].map((cell) => cell.innerText)]") if heading == title]


def choose(page, label, option):
    page.value(f"""{{
        const select = [...document.querySelectorAll('label')].find(
            (e) => e.textContent.startsWith({label!r})).querySelector('select');
        select.selectedIndex = [...select.options].findIndex((e) => e.text.includes({option!r}));
        select.dispatchEvent(new Event('change')); }}""")
    page.press()


def asked(page):
    return dict(parse_qsl(page.value("location.hash").partition("?")[2]))


def zoom_of(page):
    """The address follows the view a little later."""
    return [int(time) for time in until(lambda: asked(page).get("zoom")).split("_")]


def nanoseconds(text):
    number, unit = re.search(r"([\d.]+) (ns|µs|ms|s)\b", text).groups()
    return float(number) * UNITS[unit]


def as_shown(time_ns):
    """What equals the nanoseconds of a time that the page has rounded."""
    return pytest.approx(time_ns, rel=0.051, abs=1)
