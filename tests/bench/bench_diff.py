"""How often diff fails a run that has not changed, and whether it fails one that is slower."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Sequence

from measuring import BUILD, CALLTAP, ROOT, Row, Word, lammps_melt, run

RUNS = 8
GUARD = ["--fail-above", "10"]
REGRESSION = 3  # the exit status
SAMPLES = BUILD / "samples"
MPIRUN = ["mpirun", "--oversubscribe", "--mca", "mpi_yield_when_idle", "1", "-n", "2"]


def record(name: str, words: Sequence[Word]) -> str:
    run(CALLTAP, "profile", "-q", "-o", name, *words, quiet=True)
    return name


def fails(base: Sequence[str], new: Sequence[str]) -> bool:
    status = subprocess.run([CALLTAP, "diff", *base, "--against", *new, *GUARD],
                            capture_output=True).returncode
    assert status in (0, REGRESSION)
    return status == REGRESSION


def share(what: str, verdicts: Sequence[bool], target: str) -> Row:
    failed = sum(verdicts)
    return Row(what, f"{failed} of {len(verdicts)}", "", failed / len(verdicts), target)


def guard(name: str, words: Sequence[Word], slower: Sequence[Word] = ()) -> Iterator[Row]:
    """Each run meets every other. With three a side, the sides take turns."""
    if not shutil.which("lmp" if "lmp" in words else str(words[0])):
        yield Row(name, "", "it is missing", None, "")
        return
    run(*words, quiet=True)  # fills the caches
    runs, slow = [], []
    for turn in range(RUNS):
        runs.append(record(f"{name}-{turn}", words))
        if slower and turn < 3:
            slow.append(record(f"{name}-slower-{turn}", slower))
    yield share(f"{name}: false alarms, one run a side",
                [fails([a], [b]) for a, b in itertools.permutations(runs, 2)], "none")
    sides = [(runs[first:first + 6:2], runs[first + 1:first + 6:2]) for first in range(RUNS - 5)]
    yield share("  three runs a side", [fails(*pair[::way]) for pair in sides for way in (1, -1)],
                "none")
    if slower:
        yield share("  half as much work again, one a side",
                    [fails([a], [b]) for a, b in itertools.product(runs[:3], slow)], "all")
        yield share("  three runs a side", [fails(runs[:3], slow)], "all")


def rows() -> Iterator[Row]:
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    for name, scale in ("same", 2), ("more", 3):
        Path(f"{name}.txt").write_text(" ".join(str(n * n) for n in range(500_000 * scale)))
        Path(f"{name}.lj").write_text(lammps_melt(cells=10, steps=300 * scale))
    yield from guard("pigz", *(["pigz", "-kf", f"{name}.txt"] for name in ("same", "more")))
    yield from guard("LAMMPS", *([*MPIRUN, "lmp", "-in", name] for name in ("same.lj", "more.lj")))
    for sample in "threads", "openmp", "opencl":
        yield from guard(sample, [SAMPLES / sample])
    yield from guard("Python", [sys.executable, ROOT / "samples/quotes.py"])
