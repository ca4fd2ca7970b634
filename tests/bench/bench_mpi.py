"""What tracing costs an MPI job, and how translating grows with the ranks."""

import re
import shutil
from pathlib import Path
from statistics import median
from typing import Iterator, Sequence, Tuple

from measuring import CALLTAP, ROOT, ROUNDS, Row, Word, bytes_in, collect, run

TRIPS = 200_000
RANKS, STEPS = (2048, 4096, 8192, 16384), 100
SHARED_RANKS, SHARED_STEPS, TRANSLATORS = 4096, 500, 8
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--mca", "btl", "self,vader", "-n", 2]


def added_ns(*words: Word) -> float:
    shutil.rmtree("pingpong_trace", ignore_errors=True)
    return float(re.search(r" added (\S+)", run(*words, "./pingpong", TRIPS, quiet=True))[1])


def ping_pong() -> Iterator[Row]:
    run("mpicc.openmpi", "-O2", "-g", ROOT / "tests/bench/pingpong.c", "-o", "pingpong", "-ldl")
    rounds = [(added_ns(*collect("run", *MPIRUN)), added_ns(*MPIRUN, "eztrace", "-t", "openmpi"))
              for _ in range(ROUNDS)]
    ours, peer = map(median, zip(*rounds))
    yield Row("8-byte ping-pong, added one way", f"{ours:.0f} ns", f"eztrace {peer:.0f} ns",
              ours / peer, "at most 0.25")
    size, peer_size = (bytes_in(name) / (2 * TRIPS) for name in ("run", "pingpong_trace"))
    yield Row("  on disk, a message", f"{size:.1f} bytes", f"eztrace {peer_size:.1f} bytes",
              size / peer_size, "at most 0.25")


def translation(name: str, *options: Word, prefix: Sequence[Word] = ()) -> Tuple[float, ...]:
    """Its seconds, CPU seconds and MiB."""
    run("/usr/bin/time", "-f", "%e %U %S %M", "-o", "cost", *prefix, CALLTAP, "translate", "-q",
        "--host", "all", *options, name)
    wall, user, system, kib = map(float, Path("cost").read_text().split())
    return wall, user + system, kib / 1024


def build_generator() -> None:
    run("cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", ROOT / "tests/programs/mpi_generator.c",
        ROOT / "formats/trace/chunk.c", ROOT / "formats/trace/entry.c", ROOT / "common/hash.c",
        "-llz4", "-o", "generator")


def scale() -> Iterator[Row]:
    for ranks in RANKS:
        run("./generator", f"job-{ranks}", ranks, STEPS)
    rounds = [[translation(f"job-{ranks}", "--retranslate") for ranks in RANKS] for _ in range(2)]
    smaller = None
    for ranks, whole in zip(RANKS, map(min, zip(*rounds))):
        for i, what, unit, target in ((0, f"translating {ranks:,} ranks", "s", "at most 2.1"),
                                      (1, "  CPU time", "s", "about 2"),
                                      (2, "  memory", "MiB", "about 2")):
            yield Row(what, f"{whole[i]:.2f} {unit}",
                      f"half the ranks {smaller[i]:.2f} {unit}" if smaller else "",
                      whole[i] / smaller[i] if smaller else None, target if smaller else "")
        smaller = whole


def sharing() -> Iterator[Row]:
    run("./generator", "shared", SHARED_RANKS, SHARED_STEPS)
    task = "env", f"SLURM_STEP_NUM_TASKS={TRANSLATORS}"
    for what, options in ((f"slowest of {TRANSLATORS} parts, and the merge", ()),
                          ("  with no path", ("--category", "mpi"))):
        alone = translation("shared", "--retranslate", *options)[0]
        slowest = max(translation("shared", "--retranslate", *options,
                                  prefix=[*task, f"SLURM_PROCID={number}"])[0]
                      for number in range(TRANSLATORS))
        merge = translation("shared", *options)[0]
        yield Row(what, f"{slowest:.1f} + {merge:.1f} s", f"alone {alone:.1f} s",
                  (slowest + merge) / alone, "at most 0.3")


def rows() -> Iterator[Row]:
    missing = [name for name in ("mpicc.openmpi", "eztrace") if not shutil.which(name)]
    if missing:
        yield Row("ping_pong", "", f"{missing[0]} is missing", None, "")
    else:
        yield from ping_pong()
    build_generator()
    yield from scale()
    yield from sharing()
