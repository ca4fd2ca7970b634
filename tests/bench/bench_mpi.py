"""What tracing costs an MPI job, and how translating grows with the ranks."""

import os
import re
import shutil
from pathlib import Path
from statistics import median
from typing import Iterator, Tuple

from bench_programs import slowdown
from measuring import CALLTAP, ROOT, ROUNDS, Row, Word, bytes_in, collect, run

TRIPS = 200_000
RANKS, STEPS, TRANSLATORS = (1024, 2048, 4096), 500, 8
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--mca", "btl", "self,vader", "-n", 2]
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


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


def hpcc() -> Iterator[Row]:
    text = re.sub(r"(?m)^1000 ", "2000 ", HPCC_INPUT.read_text())
    Path("hpccinf.txt").write_text(re.sub(r"(?m)^2 +Ps", "1 Ps", text))
    yield from slowdown("hpcc", [*MPIRUN, "hpcc"], "under 1.03", rounds=5, size_target="")


def translation(*prefix: Word, again: bool = True) -> Tuple[float, float]:
    """Its CPU seconds and MiB, without the critical path, which has a part of its own."""
    run("/usr/bin/time", "-f", "%U %S %M", "-o", "cost", *prefix, CALLTAP, "translate", "-q",
        "--host", "all", "--category", "mpi", *["--retranslate"] * again, "job")
    user, system, kib = map(float, Path("cost").read_text().split())
    return user + system, kib / 1024


def build_generator() -> None:
    run("cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", ROOT / "tests/programs/mpi_generator.c",
        ROOT / "formats/trace/chunk.c", ROOT / "formats/trace/entry.c", ROOT / "common/hash.c",
        "-llz4", "-o", "generator")


def scale() -> Iterator[Row]:
    build_generator()
    smaller = None
    for ranks in RANKS:
        shutil.rmtree("job", ignore_errors=True)
        run("./generator", "job", ranks, STEPS)
        whole = min(translation() for _ in range(2))
        for i, what, unit in (0, f"translating {ranks:,} ranks", "s"), (1, "  memory", "MiB"):
            yield Row(what, f"{whole[i]:.2f} {unit}",
                      f"half the ranks {smaller[i]:.2f} {unit}" if smaller else "",
                      whole[i] / smaller[i] if smaller else None, "about 2" if smaller else "")
        smaller = whole
    task = "env", f"SLURM_STEP_NUM_TASKS={TRANSLATORS}"
    slowest = max(translation(*task, f"SLURM_PROCID={number}") for number in range(TRANSLATORS))[0]
    shared = slowest + translation(again=False)[0]
    yield Row(f"  slowest of {TRANSLATORS} parts, and the merge", f"{shared:.2f} s",
              f"alone {whole[0]:.2f} s", shared / whole[0], "")


def rows() -> Iterator[Row]:
    for part, needs in (ping_pong, ["mpicc.openmpi", "eztrace"]), (hpcc, ["hpcc", HPCC_INPUT]):
        missing = [name for name in needs if not (shutil.which(name) or os.path.exists(name))]
        if missing:
            yield Row(part.__name__, "", f"{missing[0]} is missing", None, "")
        else:
            yield from part()
    yield from scale()
