"""What --trace os and the stacks of calls cost, beside heaptrack, strace and backtrace()."""

import re
import shutil
from typing import Callable, Iterator, Sequence

from measuring import ROOT, Row, Word, best, collect, run

CALLS, SLOW_CALLS = 1_000_000, 20_000
OS = collect("run", "--trace", "os")


def cost(kind: str, *prefix: Word, calls: int = CALLS) -> Callable[[], float]:
    return lambda: float(re.findall(r"^ns (.*)", run(*prefix, "./system", calls, kind, quiet=True),
                                    re.MULTILINE)[0])


def beside(what: str, kind: str, ours: Sequence[Word], peer: Sequence[Word], calls: int) -> Row:
    if not shutil.which(str(peer[0])):
        return Row(what, "", f"{peer[0]} is missing", None, "")
    bare, traced, other = best(cost(kind), cost(kind, *ours), cost(kind, *peer, calls=calls),
                               rounds=5)
    return Row(what, f"{traced - bare:,.0f} ns", f"{peer[0]} {other - bare:,.0f} ns",
               (traced - bare) / (other - bare), "under 1")


def rows() -> Iterator[Row]:
    run("cc", "-O2", "-g", ROOT / "tests/bench/system.c", "-o", "system")
    heaptrack = ["heaptrack", "-o", "heap"]
    yield beside("malloc or free, added", "heap", OS, heaptrack, CALLS)
    yield beside("  with stacks, as heaptrack takes", "heap", [*OS, "-g"], heaptrack, CALLS)
    yield beside("write, added", "write", OS, ["strace", "-fyT", "-o", "strace.txt"], SLOW_CALLS)
    without, stacks, peer = best(cost("heap", *OS), cost("heap", *OS, "-g"),
                                 cost("backtrace", calls=SLOW_CALLS))
    yield Row("a stack of 21 frames", f"{stacks - without:,.0f} ns", f"backtrace() {peer:,.0f} ns",
              (stacks - without) / peer, "under 1")
