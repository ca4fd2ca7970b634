"""What --call costs beside ltrace, and what a trace point costs."""

import re
import resource
import shutil
from pathlib import Path
from statistics import median
from typing import Iterator

from measuring import (CALLTAP, MUTEX, ROOT, SOME, Row, Word, best, collect, compared, in_turn,
                       interval, run, seconds)

DEFLATE = "int deflate(void *strm, int flush)"
MUTEX_CALLS = "int pthread_mutex_lock(void *mutex); int pthread_mutex_unlock(void *mutex)"
BLOCKS, REGIONS = 100_000, 30_000


def cpu_seconds(*words: Word) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(*words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def deflate() -> Iterator[Row]:
    """With usual blocks, compressing would hide both costs in its noise.

    --rsyncable ends a block at each of these 12 bytes. With threads, ltrace often cuts pigz short.
    """
    what, target = "deflate in pigz, CPU time added", "at most 0.01"
    if not shutil.which("pigz") or not shutil.which("ltrace"):
        yield Row(what, "", "pigz or ltrace is missing", None, target)
        return
    Path("blocks").write_bytes((b"\0" + b"\1" * 11) * BLOCKS)
    pigz = "pigz", "-c", "-1", "-p", 1, "--rsyncable", "blocks"
    bare, ours = best(lambda: cpu_seconds(*pigz),
                      lambda: cpu_seconds(*collect("run", "--call", DEFLATE, *pigz)), rounds=15)
    peer = cpu_seconds("ltrace", "-c", "-e", "deflate", "-o", "peer", *pigz)
    yield Row(what, f"{(ours - bare) * 1000:.1f} ms", f"ltrace {(peer - bare) * 1000:,.0f} ms",
              (ours - bare) / (peer - bare), target)
    counted = int(run(CALLTAP, "report", "run", "--format", "csv", "--sql",
                      "SELECT count FROM calls WHERE function = 'deflate'").split()[1])
    theirs = int(re.findall(r"(\d+) deflate", Path("peer").read_text())[0])
    yield Row("  calls counted", f"{counted:,}", f"ltrace {theirs:,}", counted / theirs, "1")


def empty_calls() -> Iterator[Row]:
    by_call = "--trace", "none", "--call", MUTEX_CALLS
    bare, agent, asked = best(
        lambda: float(run(MUTEX, SOME, 1)),
        lambda: float(run(*collect("run", MUTEX, SOME, 1))),
        lambda: float(run(*collect("run", *by_call, MUTEX, SOME, 1))),
        rounds=5)
    yield Row("mutex call by --call, added", f"{asked - bare:.1f} ns",
              f"by its own agent {agent - bare:.1f} ns", (asked - bare) / (agent - bare), "")


def trace_points() -> Iterator[Row]:
    for name, *flags in ("points",), ("disabled", "-DCALLTAP_DISABLE"):
        run("cc", "-O2", *flags, ROOT / "tests/bench/points.c", "-o", name)

    disabled, untraced = in_turn(["./disabled", SOME], ["./points", SOME])
    yield compared("a loop with a region, untraced", untraced, "compiled out", disabled,
                   "{:.2f} ns", "")
    timed, counted, every = in_turn(
        collect("timed", "--count", "none", "./points", REGIONS),
        collect("counted", "./points", REGIONS),
        collect("every", "--count", "task-clock,page-faults,context-switches", "./points",
                REGIONS // 20))
    yield Row("  traced", f"{median(counted):.0f} ns", "", None, "at most 300 ns",
              "{:.0f} to {:.0f} ns".format(*interval(counted)))
    yield compared("  the same", counted, "--count none", timed, "{:.0f} ns", "")
    yield compared("  with --count of the same counters", every, "by default", counted,
                   "{:,.0f} ns", "")


def rows() -> Iterator[Row]:
    yield from deflate()
    yield from empty_calls()
    yield from trace_points()
