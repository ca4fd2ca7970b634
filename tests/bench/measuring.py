"""What the parts of the benchmark share. Each runs in a directory that is thrown away."""

import contextlib
import math
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable, List, Optional, Sequence, Tuple, Union

BUILD = Path(sys.argv[1]).resolve()
CALLTAP = BUILD / "bin/calltap"
ROOT = Path(__file__).resolve().parents[2]
MUTEX = BUILD / "tests/bench/mutex"
FLOOR = BUILD / "tests/bench/floor.so"
ROUNDS = 7
LIVES, WARM_UP, TURNS = 9, 4, 20
MANY, SOME, FEW = 100_000_000, 10_000_000, 1000

Word = Union[str, int, Path]


@dataclass
class Row:
    what: str
    ours: str
    beside: str
    ratio: Optional[float]
    target: str
    spread: str = ""


def run(*words: Word, preload: Optional[Path] = None, quiet: bool = False) -> str:
    environment = dict(os.environ, **({"LD_PRELOAD": str(preload)} if preload else {}))
    return subprocess.run([str(word) for word in words], env=environment, check=True, text=True,
                          stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL if quiet else None).stdout


def seconds(*words: Word) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_mib(*words: Word) -> float:
    """A child of this interpreter would start with the interpreter's own peak."""
    run("/usr/bin/time", "-f", "%M", "-o", "peak", *words, quiet=True)
    return int(Path("peak").read_text()) / 1024


def bytes_in(directory: str, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in Path(directory).rglob(pattern) if path.is_file())


def best(*measures: Callable[[], float], rounds: int = ROUNDS) -> Sequence[float]:
    """Interleaves the measures, so that a slow minute is slow for all, and keeps each best."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(column) for column in zip(*results)]


def paired(*measures: Callable[[], float], rounds: int) -> Sequence[List[float]]:
    """Each measure's result in each round. They take turns at going first."""
    results: List[List[float]] = [[] for _ in measures]
    for first in range(rounds):
        for index in range(first, first + len(measures)):
            results[index % len(measures)].append(measures[index % len(measures)]())
    return results


def one_life(commands: Sequence[Sequence[Word]]) -> Sequence[float]:
    def turn(process: "subprocess.Popen[bytes]") -> Callable[[], float]:
        def measure() -> float:
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), b".")
            return float(process.stdout.readline())
        return measure

    with contextlib.ExitStack() as stack:
        turns = [turn(stack.enter_context(subprocess.Popen(
            [str(word) for word in words], stdin=subprocess.PIPE, stdout=subprocess.PIPE)))
            for words in commands]
        paired(*turns, rounds=WARM_UP)
        results = paired(*turns, rounds=TURNS)
    # Each as its usual multiple of the first, so that a turn is compared with its neighbours only.
    return [median(results[0]) * median(own / first for own, first in zip(column, results[0]))
            for column in results]


def in_turn(*commands: Sequence[Word]) -> Sequence[Sequence[float]]:
    """Runs programs of turns.h side by side, in turns of milliseconds, and all that several times.

    Each gets a figure for each of its lives, since the luck of a process's addresses lasts for one.
    """
    return list(zip(*(one_life(commands) for _ in range(LIVES))))


def less(figures: Sequence[float], others: Sequence[float]) -> Sequence[float]:
    return [figure - other for figure, other in zip(figures, others)]


def interval(values: Sequence[float]) -> Tuple[float, float]:
    """Where the true median lies with at least 95% confidence, given 6 values or more."""
    ordered, count, outside = sorted(values), len(values), 0
    while sum(math.comb(count, k) for k in range(outside + 2)) <= 0.025 * 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]


def compared(what: str, ours: Sequence[float], name: str, others: Sequence[float], layout: str,
             target: str) -> Row:
    """The median of the rounds' ratios, with its spread."""
    ratios = [own / other for own, other in zip(ours, others)]
    return Row(what, layout.format(median(ours)), f"{name} {layout.format(median(others))}",
               median(ratios), target, "{:.3f} to {:.3f}".format(*interval(ratios)))


def collect(name: str, *words: Word) -> Sequence[Word]:
    return [CALLTAP, "collect", "--force", "-o", name, *words]


def record_with_uftrace(calls: int) -> str:
    shutil.rmtree("uftrace.data", ignore_errors=True)
    return run("uftrace", "record", "--force", MUTEX, calls, 1)


def lammps_melt(cells: int, steps: int) -> str:
    """An input that melts a cube of Lennard-Jones atoms."""
    return f"""units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neigh_modify every 20 delay 0 check no
fix 1 all nve
run {steps}
"""
