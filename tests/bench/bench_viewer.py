"""How large the page of a long run is and how soon it opens, and how fast the exports stream."""

import shutil
import sys
import time
from pathlib import Path
from typing import Iterator

from measuring import (CALLTAP, FEW, MANY, MUTEX, ROOT, SOME, Row, best, collect, peak_mib, run,
                       seconds)

sys.path.append(str(ROOT / "tests/helpers"))
from browser import Browser  # noqa: E402

MIB = 1 << 20
THREADS = 4


def opening(browser: Browser, page: str, part: str) -> float:
    """From asking for the file until the part is painted."""
    browser.load("about:blank")
    start = time.perf_counter()
    browser.open(page, part)
    assert not browser.errors, browser.errors
    return time.perf_counter() - start


def page_rows() -> Iterator[Row]:
    making, reading = best(
        lambda: seconds(CALLTAP, "view", "many", "--no-open", "-o", "/dev/null"),
        lambda: seconds(CALLTAP, "report", "many", "-t", "events", "--format", "csv"), rounds=1)
    yield Row("view 100 million events", f"{making:.1f} s", f"events to CSV {reading:.1f} s",
              making / reading, "")
    many, few = (peak_mib(CALLTAP, "view", name, "--no-open") for name in ("many", "few"))
    yield Row("  its memory", f"{many:.0f} MiB", f"1,000 events {few:.0f} MiB", None, "")
    pages = [f"{name}/report.html" for name in ("many", "few")]
    many, few = (Path(page).stat().st_size / MIB for page in pages)
    yield Row("  its page", f"{many:.1f} MiB", f"1,000 events {few:.2f} MiB", many / few,
              "under 20 MiB")
    if not shutil.which("chromium"):
        yield Row("  opening it", "", "chromium is missing", None, "")
        return
    with Browser("chromium") as browser:
        for part in "overview", "timeline", "tables?table=events":
            many, few = best(lambda: opening(browser, pages[0], part),
                             lambda: opening(browser, pages[1], part), rounds=3)
            yield Row(f"  opening its {part.split('=')[-1]}", f"{many:.2f} s",
                      f"1,000 events {few:.2f} s", many / few, "under 3 s")


def export_rows() -> Iterator[Row]:
    for name, path in ("perfetto", "/dev/null"), ("chrome", "/dev/null"), ("otf2", "archive"):
        start = time.perf_counter()
        large = peak_mib(CALLTAP, "export", "some", "--format", name, "-o", path)
        rate = SOME / (time.perf_counter() - start)
        small = peak_mib(CALLTAP, "export", "tenth", "--format", name, "-o", path)
        yield Row(f"export to {name}, {rate / 1e6:.1f} M events/s", f"{large:.1f} MiB",
                  f"a tenth of them {small:.1f} MiB", large / small, "level")


def rows() -> Iterator[Row]:
    for name, events in ("many", MANY), ("some", SOME), ("tenth", SOME // 10), ("few", FEW):
        run(*collect(name, MUTEX, events // THREADS, THREADS))
        run(CALLTAP, "report", name)
    yield from page_rows()
    yield from export_rows()
