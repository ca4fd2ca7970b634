"""What recording costs the program."""

import shutil
from pathlib import Path
from typing import Callable, Iterator, Optional

from measuring import (FLOOR, MUTEX, SOME, Row, Word, best, collect, record_with_uftrace, run,
                       seconds)


def rows() -> Iterator[Row]:
    def cost(threads: int, *prefix: Word, preload: Optional[Path] = None) -> Callable[[], float]:
        return lambda: float(run(*prefix, MUTEX, SOME, threads, preload=preload))

    def cost_apart() -> float:
        """Two processes keep both cores as busy as two threads do, and share nothing."""
        both = f"'{MUTEX}' {SOME} 1 & '{MUTEX}' {SOME} 1; wait"
        return sum(map(float, run(*collect("apart", "sh", "-c", both)).split())) / 2

    bare, floor, ours, together, apart = best(
        cost(1), cost(1, preload=FLOOR), cost(1, *collect("one")), cost(2, *collect("two")),
        cost_apart, rounds=15)
    added = ours - bare
    yield Row("mutex call, added", f"{added:.1f} ns", f"floor {floor - bare:.1f} ns",
              added / (floor - bare), "at most 2")
    yield Row("  on two threads at once", f"{together - bare:.1f} ns",
              f"two processes {apart - bare:.1f} ns", (together - bare) / (apart - bare), "1")
    if shutil.which("uftrace"):
        peer = best(lambda: float(record_with_uftrace(SOME)), rounds=3)[0] - bare
        yield Row("  beside a peer", f"{added:.1f} ns", f"uftrace {peer:.1f} ns", added / peer, "")
    size = sum(path.stat().st_size for path in Path("one").glob("*.trace"))
    yield Row("  on disk", f"{size / SOME:.2f} bytes", "", None, "at most 4 bytes")

    script = ["sh", "-c", "i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i + 1)); done"]
    bare, ours = best(lambda: seconds(*script), lambda: seconds(*collect("script", *script)))
    yield Row("a script of 1,000 commands", f"{ours:.2f} s", f"bare {bare:.2f} s", ours / bare, "")
