"""What matters on a cluster's nodes: calls to the file system, idle threads, the timer's cost."""

import os
import re
import shutil
from pathlib import Path
from typing import Iterator, Sequence, Tuple

from bench_sampling import SAMPLE, cpu_seconds, sqlite
from measuring import Row, Word, best, collect, run

SIZES = 4, 16
METADATA_CALLS = "%file,%fstat,getdents64,flock,ftruncate,fallocate"
PROGRAMS = Path(__file__).resolve().parents[1] / "programs"

# It prints the share of a core that its launcher takes, beside 100 threads that sleep.
IDLE_THREADS = """
import glob, os, threading, time
def used():
    return sum(int(open(path).read().split()[0])
               for path in glob.glob(f"/proc/{os.getppid()}/task/*/schedstat")) / 1e9
for _ in range(100):
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
time.sleep(0.2)
before, start = used(), time.monotonic()
while time.monotonic() < start + 2:
    time.sleep(%s)
print((used() - before) / (time.monotonic() - start))
"""


def file_system_use(ranks: int, before: Sequence[Word], after: Sequence[Word]) -> Tuple[int, int]:
    """The files of a job's run, and the calls on them other than reads and writes."""
    shutil.rmtree("the-run", ignore_errors=True)
    run("strace", "-f", "--seccomp-bpf", "-y", "-o", "calls", "-e", f"trace={METADATA_CALLS}",
        *before, "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "btl",
        "self,vader", "-n", ranks, *after, "./exchange", 5, 0)
    calls = re.findall(r"^\d+ +(?!execve)\w+\(.*the-run", Path("calls").read_text(), re.MULTILINE)
    return len(os.listdir("the-run")), len(calls)


def each_further_rank(what: str, before: Sequence[Word], after: Sequence[Word]) -> Row:
    few, many = (file_system_use(ranks, before, after) for ranks in SIZES)
    files, calls = ((more - less) / (SIZES[1] - SIZES[0]) for less, more in zip(few, many))
    return Row(what, f"{calls:.0f} calls", f"{files:.1f} files", None, "")


def rows() -> Iterator[Row]:
    for needed in "strace", "sqlite3", "mpicc.openmpi":
        if not shutil.which(needed):
            yield Row("machines", "", f"{needed} is missing", None, "")
            return
    run("mpicc.openmpi", "-O2", "-D_GNU_SOURCE", PROGRAMS / "exchange.c", "-o", "exchange")
    launcher = collect("the-run", "--sample")
    yield each_further_rank("each rank, with calltap before mpirun", launcher, [])
    yield each_further_rank("  before the program", [], launcher)
    yield each_further_rank("  and with --buffer-dir", [], [*launcher, "--buffer-dir", "buffers"])

    for what, nap in ("100 idle threads, --interval 10ms", 2), ("  beside one that runs", 0.001):
        share, = best(lambda: float(run(*collect("run", "--interval", "10ms", "/usr/bin/python3",
                                                 "-c", IDLE_THREADS % nap))), rounds=3)
        yield Row(what, f"{share:.1%} of a core", "", None, "")

    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "hazards.c", "-o", "hazards", "-ldl")
    timer: Sequence[Word] = ["./hazards", "forbids_perf", *collect("run", *SAMPLE)]
    for program in ["awk", "BEGIN { for (i = 0; i < 3e7; i++) sum += i }"], sqlite(2):
        bare, timed = best(lambda: cpu_seconds(*program), lambda: cpu_seconds(*timer, *program))
        yield Row(f"{program[0]} sampled by a timer, CPU", f"{timed:.3f} s", f"bare {bare:.3f} s",
                  timed / bare, "")
