"""What the critical path costs: the samples that name it, and finding it in a run."""

import resource
import shutil
from typing import Iterator, Sequence

from bench_mpi import build_generator
from measuring import CALLTAP, MUTEX, SOME, Row, Word, best, collect, peak_mib, run, seconds

TRANSLATE: Sequence[Word] = [CALLTAP, "translate", "-q", "--retranslate", "--host", "all"]
WITHOUT_PATH = "--category", "mpi,threads"  # which is all that these runs have


def wall_seconds(*words: Word) -> float:
    run(CALLTAP, "profile", "-q", "--force", "-o", "run", *words)
    return float(run(CALLTAP, "report", "run", "--format", "csv", "--sql",
                     "SELECT value / 1e9 AS seconds FROM meta WHERE key = 'wall_ns'").split()[1])


def sampling(threads: int) -> Row:
    words = ["sysbench", f"--threads={threads}", "--time=0", f"--events={threads * 4000}", "cpu",
             "run"]
    sampled, plain = best(lambda: wall_seconds(*words), lambda: wall_seconds("--no-sample", *words))
    return Row(f"profile's samples, busy threads: {threads}", f"{sampled:.3f} s",
               f"--no-sample {plain:.3f} s", sampled / plain, "under 1.02")


def wall_and_cpu_seconds(*words: Word) -> tuple[float, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall = seconds(*words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def translation(what: str, name: str) -> Iterator[Row]:
    rounds = [(*wall_and_cpu_seconds(*TRANSLATE, name),
               *wall_and_cpu_seconds(*TRANSLATE, *WITHOUT_PATH, name)) for _ in range(3)]
    wall, cpu, plain_wall, plain_cpu = map(min, zip(*rounds))
    yield Row(f"translating {what}", f"{wall:.2f} s", f"with no path {plain_wall:.2f} s",
              wall / plain_wall, "at most 1.5")
    yield Row("  its CPU time", f"{cpu:.2f} s", f"{plain_cpu:.2f} s", cpu / plain_cpu, "")


def added_mib(name: str) -> float:
    return peak_mib(*TRANSLATE, name) - peak_mib(*TRANSLATE, *WITHOUT_PATH, name)


def rows() -> Iterator[Row]:
    run(*collect("free", MUTEX, 4 * SOME, 1))
    yield from translation("a free lock", "free")
    if shutil.which("sysbench"):
        run(*collect("held", "sysbench", "--threads=4", "--thread-locks=1", "--time=0",
                     "--events=500", "threads", "run"))
        yield from translation("a contended lock", "held")
        yield from map(sampling, (1, 2))
    else:
        yield Row("sysbench", "", "sysbench is missing", None, "")
    build_generator()
    for name, ranks, steps in ("few", 64, 10_000), ("many", 4096, 200), ("longer", 64, 30_000):
        run("./generator", name, ranks, steps)
    yield from translation("64 ranks", "few")
    yield Row("  added memory, 3 times as long", f"{added_mib('longer'):.0f} MiB",
              f"{added_mib('few'):.0f} MiB", None, "level")
    yield from translation("4,096 ranks", "many")
    # Each rank's current chunk is in memory, and 200 steps do not fill one.
    yield Row("  added memory", f"{added_mib('many'):.0f} MiB", "", None, "")
