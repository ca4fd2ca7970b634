"""Translating runs that have millions of different things."""

from pathlib import Path
from typing import Iterator, Tuple

from measuring import CALLTAP, ROOT, Row, collect, run, seconds

NAMES, BLOCKS = 2_000_000, 5_000_000


def translation(name: str) -> Tuple[float, float]:
    """Its seconds and MB."""
    run("/usr/bin/time", "-f", "%e %M", "-o", "cost", CALLTAP, "translate", "-q", "--retranslate",
        name)
    wall, kib = map(float, Path("cost").read_text().split())
    return wall, kib * 1024 / 1e6


def rows() -> Iterator[Row]:
    run("cc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{ROOT}/include", ROOT / "tests/programs/crowds.c",
        "-o", "crowds", "-pthread", "-ldl")
    run(*collect("names", "./crowds", "names", NAMES))
    wall, memory = min(translation("names") for _ in range(3))
    yield Row("translate 2 million region names", f"{wall:.1f} s", "", None, "at most 5 s")
    yield Row("  its memory", f"{memory:.0f} MB", "", None, "under 250 MB")
    yield Row("  its summary", f"{seconds(CALLTAP, 'report', 'names'):.1f} s", "", None, "")
    run(*collect("blocks", "--trace", "os", "./crowds", "blocks", BLOCKS))
    wall, memory = translation("blocks")
    yield Row("translate 5 million live blocks", f"{wall:.1f} s", "", None, "")
    yield Row("  its memory", f"{memory:.0f} MB", "", None, "under 250 MB")
