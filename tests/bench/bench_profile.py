"""How much slower real programs run under `profile`, with its default samples and counters."""

import re
import shutil
from pathlib import Path
from statistics import median
from typing import Iterator, List, Sequence

from bench_mpi import HPCC_INPUT, MPIRUN
from measuring import CALLTAP, Row, Word, compared, paired, seconds

MELT = """units lj
lattice fcc 0.8442
region box block 0 14 0 14 0 14
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neigh_modify every 20 delay 0 check no
fix 1 all nve
run 600
"""

# A program is timed from inside the run, so that the report which follows it counts apart.
TIMED = ["bash", "-c", 'TIMEFORMAT=%3R; { time "$@" >/dev/null 2>&1; } 2>took', "bash"]


def took() -> float:
    return float(Path("took").read_text().replace(",", "."))


def slowdown(name: str, words: Sequence[Word], target: str, rounds: int) -> Iterator[Row]:
    afterwards: List[float] = []

    def profiled() -> float:
        shutil.rmtree("run", ignore_errors=True)
        whole = seconds(CALLTAP, "profile", "-q", "-o", "run", *TIMED, *words)
        afterwards.append(whole - took())
        return took()

    def bare() -> float:
        seconds(*TIMED, *words)
        return took()

    ours, plain = paired(profiled, bare, rounds=rounds)
    yield compared(f"{name} under profile", ours, "bare", plain, "{:.3f} s", target)
    yield Row("  then its report", f"{median(afterwards):.2f} s", "", None, "")


def pigz(rounds: int = 40) -> Iterator[Row]:
    Path("numbers").write_text(" ".join(str(n * n) for n in range(2_000_000)))
    yield from slowdown("pigz", ["pigz", "-c", "numbers"], "at most 1.02", rounds)


def lmp(rounds: int = 40) -> Iterator[Row]:
    Path("melt").write_text(MELT)
    yield from slowdown("LAMMPS", [*MPIRUN, "lmp", "-log", "none", "-in", "melt"], "at most 1.02",
                        rounds)


def hpcc(rounds: int = 40) -> Iterator[Row]:
    text = re.sub(r"(?m)^1000 ", "2000 ", HPCC_INPUT.read_text())
    Path("hpccinf.txt").write_text(re.sub(r"(?m)^2 +Ps", "1 Ps", text))
    yield from slowdown("hpcc", [*MPIRUN, "hpcc"], "at most 1.03", rounds)


def rows() -> Iterator[Row]:
    for part in pigz, lmp, hpcc:
        if shutil.which(part.__name__):
            yield from part()
        else:
            yield Row(part.__name__, "", f"{part.__name__} is missing", None, "")
