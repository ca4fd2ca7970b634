"""What the OpenMP agent adds to each construct, and to GROMACS."""

import os
import shutil
import subprocess
import sys
from typing import Iterator, Sequence

from measuring import ROOT, Row, Word, bytes_in, collect, compared, paired, run

sys.path.append(str(ROOT / "tests/helpers"))
import gromacs  # noqa: E402

REGIONS_IN_RUN = 150_000
GROMACS_STEPS, GROMACS_ROUNDS = 300, 12
BOUND = ["env", "OMP_PROC_BIND=spread", "OMP_PLACES=threads"]


def constructs(compiler: str) -> Iterator[Row]:
    if not shutil.which(compiler):
        yield Row("an empty parallel region", "", f"{compiler} is missing", None, "")
        return
    run(compiler, "-O2", "-g", "-fopenmp", ROOT / "tests/bench/regions.c", "-o", "regions")
    for kind, what in ("region", "an empty parallel region"), ("barrier", "a barrier"), (
            "task", "an empty task and its wait"):
        words = [*BOUND, "./regions", kind]
        bare, ours = paired(lambda: float(run(*words)), lambda: float(run(*collect("run", *words))),
                            rounds=15 if kind == "region" else 6)
        yield compared(f"{what}, {compiler}", ours, "bare", bare, "{:.0f} ns",
                       "at most 1.3" if kind == "region" else "")
        if kind == "region":
            yield Row("  on disk", f"{bytes_in('run', '*.trace') / REGIONS_IN_RUN:.1f} bytes", "",
                      None, "")


def loop_seconds(words: Sequence[Word]) -> float:
    """By its own log, which leaves out the start of MPI."""
    subprocess.run([str(word) for word in words], check=True, capture_output=True)
    return gromacs.timings()["Total"][1]


def slowdown(what: str, words: Sequence[Word]) -> Row:
    bare, ours = paired(lambda: loop_seconds(words), lambda: loop_seconds(collect("run", *words)),
                        rounds=GROMACS_ROUNDS)
    return compared(what, ours, "bare", bare, "{:.3f} s", "at most 1.02")


def rows() -> Iterator[Row]:
    yield from constructs("gcc")
    yield from constructs("clang")
    if not shutil.which("gmx_mpi"):
        yield Row("GROMACS", "", "gmx_mpi is missing", None, "at most 1.02")
        return
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    gromacs.prepare("water", 4)
    yield slowdown("GROMACS on two threads", gromacs.mdrun("water", GROMACS_STEPS, threads=2))
    yield slowdown("GROMACS on two ranks", gromacs.mdrun("water", GROMACS_STEPS, ranks=2))
