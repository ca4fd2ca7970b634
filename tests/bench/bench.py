"""Measures calltap beside a floor or a peer, in one run. docs/performance.md has the method."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence, Union

BUILD = Path(sys.argv[1]).resolve()
CALLTAP = BUILD / "bin/calltap"
MUTEX = BUILD / "tests/bench/mutex"
FLOOR = BUILD / "tests/bench/floor.so"
ROUNDS = 7
MANY, SOME, FEW = 100_000_000, 10_000_000, 1000

Word = Union[str, int, Path]


@dataclass
class Row:
    what: str
    ours: str
    beside: str
    ratio: Optional[float]
    target: str


def run(*words: Word, preload: Optional[Path] = None) -> str:
    environment = dict(os.environ, **({"LD_PRELOAD": str(preload)} if preload else {}))
    return subprocess.run([str(word) for word in words], env=environment, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def seconds(*words: Word) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_mib(*words: Word) -> float:
    """A child of this interpreter would start with the interpreter's own peak."""
    run("/usr/bin/time", "-f", "%M", "-o", "peak", *words)
    return int(Path("peak").read_text()) / 1024


def best(*measures: Callable[[], float], rounds: int = ROUNDS) -> Sequence[float]:
    """Interleaves the measures, so that a slow minute is slow for all, and keeps each best."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(column) for column in zip(*results)]


def collect(name: str, *words: Word) -> Sequence[Word]:
    return [CALLTAP, "collect", "--force", "-o", name, *words]


def record_with_uftrace(calls: int) -> str:
    shutil.rmtree("uftrace.data", ignore_errors=True)
    return run("uftrace", "record", "--force", MUTEX, calls, 1)


def recording() -> Iterator[Row]:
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


def converting() -> Iterator[Row]:
    for name, calls in ("many", MANY), ("some", SOME), ("few", FEW):
        run(*collect(name, MUTEX, calls, 1))
    translate: Sequence[Word] = [CALLTAP, "translate", "-q", "--retranslate"]
    one, two = best(lambda: seconds(*translate, "-j1", "many"),
                    lambda: seconds(*translate, "-j2", "many"))
    yield Row("translate 100 million calls, 2 cores", f"{two:.2f} s", f"1 core {one:.2f} s",
              one / two, "at least 1.7")
    large, small = best(lambda: peak_mib(*translate, "many"), lambda: peak_mib(*translate, "some"),
                        rounds=3)
    yield Row("  its memory", f"{large:.1f} MiB", f"a tenth of them {small:.1f} MiB",
              large / small, "under 200 MiB, and level")
    large, small = best(lambda: seconds(CALLTAP, "report", "many"),
                        lambda: seconds(CALLTAP, "report", "few"), rounds=25)
    yield Row("  its summary", f"{large * 1000:.1f} ms", f"1,000 calls {small * 1000:.1f} ms",
              large / small, "at most 2")
    rows = MANY / best(
        lambda: seconds(CALLTAP, "report", "many", "-t", "events", "--format", "csv"), rounds=2)[0]
    if not shutil.which("uftrace"):
        yield Row("  events to CSV", f"{rows / 1e6:.1f} M/s", "uftrace is missing", None, "")
        return
    # The peer's rate does not depend on the length, and 100 million calls would take it 3 GB.
    record_with_uftrace(SOME)
    report, dump = (SOME / taken for taken in best(
        lambda: seconds("uftrace", "report"), lambda: seconds("uftrace", "dump"), rounds=2))
    yield Row("  calls a second", f"{MANY / two / 1e6:.0f} M/s",
              f"uftrace report {report / 1e6:.1f} M/s", MANY / two / report, "at least 20")
    yield Row("  events to CSV", f"{rows / 1e6:.1f} M/s", f"uftrace dump {dump / 1e6:.2f} M/s",
              rows / dump, "at least 5")


def main() -> None:
    layout = "{:38} {:>12}  {:28} {:>6}  {}"
    print(layout.format("", "calltap", "beside", "ratio", "target"))
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        os.chdir(directory)
        for part in recording, converting:
            for row in part() if sys.argv[2:] in ([], [part.__name__]) else ():
                ratio = "" if row.ratio is None else f"{row.ratio:.2f}"
                print(layout.format(row.what, row.ours, row.beside, ratio, row.target), flush=True)


if __name__ == "__main__":
    main()
