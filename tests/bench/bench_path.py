"""What the critical path costs: the samples that name it, and finding it in a run."""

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


def translation(what: str, name: str) -> Row:
    whole, without = best(lambda: seconds(*TRANSLATE, name),
                          lambda: seconds(*TRANSLATE, *WITHOUT_PATH, name), rounds=2)
    return Row(f"translating {what}", f"{whole:.2f} s", f"with no path {without:.2f} s",
               whole / without, "at most 1.5")


def rows() -> Iterator[Row]:
    run(*collect("free", MUTEX, 4 * SOME, 1))
    yield translation("a free lock", "free")
    if shutil.which("sysbench"):
        run(*collect("held", "sysbench", "--threads=4", "--thread-locks=1", "--time=2", "threads",
                     "run"))
        yield translation("a contended lock", "held")
        yield from map(sampling, (1, 2))
    else:
        yield Row("sysbench", "", "sysbench is missing", None, "")
    build_generator()
    for name, ranks, steps in ("few", 64, 10_000), ("many", 4096, 200), ("longer", 4096, 600):
        run("./generator", name, ranks, steps)
    yield translation("64 ranks", "few")
    yield translation("4,096 ranks", "many")
    short, long = (peak_mib(*TRANSLATE, name) - peak_mib(*TRANSLATE, *WITHOUT_PATH, name)
                   for name in ("many", "longer"))
    yield Row("  added memory, 3 times as long", f"{long:.0f} MiB", f"{short:.0f} MiB", None,
              "level")
