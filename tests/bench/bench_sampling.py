"""What sampling costs the program, and how fast its samples are read, beside perf."""

import resource
import shutil
from pathlib import Path
from typing import Callable, Iterator, Sequence

from measuring import CALLTAP, Row, Word, best, bytes_in, collect, run, seconds

PERF: Sequence[Word] = ["perf", "record", "-q", "-N", "-o", "perf.data", "-e", "cpu-clock",
                        "-F", 1000]
DWARF: Sequence[Word] = ["--call-graph", "dwarf"]
SAMPLE: Sequence[Word] = ["--sample", "--trace", "none"]
ROWS_PER_QUERY = 500_000


def sqlite(queries: int) -> Sequence[Word]:
    """A real program, with deep stacks and no frame pointers."""
    return ["sqlite3", ":memory:", queries * (
        f"WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n LIMIT {ROWS_PER_QUERY})"
        " SELECT count(DISTINCT printf('%x', x * x % 99991)) FROM n;")]


def cpu_seconds(*words: Word) -> float:
    """Of the profiler and the program together. perf's wall time has a wait of its own in it."""
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    seconds(*words)
    return used() - before


def cost(what: str, measure: Callable[..., float], ours: Sequence[Word], theirs: Sequence[Word],
         program: Sequence[Word]) -> Row:
    bare, mine, perf = best(lambda: measure(*program),
                            lambda: measure(*collect("run", *SAMPLE, *ours, *program)),
                            lambda: measure(*PERF, *theirs, *program))
    return Row(what, f"{mine:.3f} s", f"perf {perf:.3f} s, bare {bare:.3f} s", mine / perf,
               "at most 1")


def rows() -> Iterator[Row]:
    for needed in "perf", "sqlite3":
        if not shutil.which(needed):
            yield Row("sampling", "", f"{needed} is missing", None, "")
            return
    one_query = best(lambda: cpu_seconds(*sqlite(2)), rounds=3)[0] / 2
    short = sqlite(round(1.5 / one_query) or 1)
    yield cost("sqlite3 sampled at 1 kHz, wall", seconds, [], [], short)
    yield cost("  CPU, the profiler's included", cpu_seconds, [], [], short)
    yield cost("  the same with stacks", cpu_seconds, ["-g"], DWARF, short)

    long = sqlite(round(15 / one_query))
    run(*collect("run", *SAMPLE, "-g", *long))
    run(*PERF, *DWARF, *long)
    samples = int(run(CALLTAP, "report", "run", "--format", "csv", "--sql",
                      "SELECT sum(samples) FROM stacks").split()[1])
    ours: Sequence[Word] = [CALLTAP, "translate", "-q", "--retranslate", "run"]
    theirs = ["perf", "report", "-i", "perf.data", "--stdio", "--no-inline"]
    mine, perf, my_cpu, perf_cpu = best(lambda: seconds(*ours), lambda: seconds(*theirs),
                                        lambda: cpu_seconds(*ours), lambda: cpu_seconds(*theirs),
                                        rounds=3)
    yield Row(f"translate 15 s, {samples:,} stacks", f"{mine:.3f} s", f"perf report {perf:.2f} s",
              perf / mine, "under 1 s, and at least 5")
    yield Row("  CPU", f"{my_cpu:.3f} s", f"perf report {perf_cpu:.2f} s", perf_cpu / my_cpu, "")
    size, perf_size = bytes_in("run", "*.samples*"), Path("perf.data").stat().st_size
    yield Row("  on disk", f"{size / 2**20:.2f} MiB", f"perf {perf_size / 2**20:.0f} MiB",
              perf_size / size, "")
