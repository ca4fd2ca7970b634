"""How much slower real programs run under `profile`, with its default samples and counters."""

import re
import shutil
from pathlib import Path
from typing import Iterator, Sequence

from bench_mpi import MPIRUN
from measuring import CALLTAP, Row, Word, compared, lammps_melt
from slicing import MARKED, sliced_rounds

ROUNDS = 12
PIGZ = ["pigz", "-c", "numbers"]
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


def slowdown(name: str, words: Sequence[Word], target: str, rounds: int) -> Iterator[Row]:
    """The report that follows the program's end is not in its time."""
    ours, bare = sliced_rounds([CALLTAP, "profile", "-q", "--force", "-o", "run", *MARKED, *words],
                               [*MARKED, *words], rounds=rounds)
    yield compared(f"{name} under profile", ours, "bare", bare, "{:.3f} s", target)


def noise(rounds: int = ROUNDS) -> Iterator[Row]:
    write_numbers()
    first, second = sliced_rounds([*MARKED, *PIGZ], [*MARKED, *PIGZ], rounds=rounds)
    yield compared("pigz against itself", first, "again", second, "{:.3f} s", "1")


def write_numbers() -> None:
    Path("numbers").write_text(" ".join(str(n * n) for n in range(2_000_000)))


def pigz(rounds: int = ROUNDS) -> Iterator[Row]:
    write_numbers()
    yield from slowdown("pigz", PIGZ, "at most 1.02", rounds)
    yield from noise(rounds)


def lmp(rounds: int = ROUNDS) -> Iterator[Row]:
    Path("melt").write_text(lammps_melt(cells=14, steps=600))
    yield from slowdown("LAMMPS", [*MPIRUN, "lmp", "-log", "none", "-in", "melt"], "at most 1.02",
                        rounds)
    Path("melt").write_text(lammps_melt(cells=14, steps=3000))
    yield from slowdown("  five times as long", [*MPIRUN, "lmp", "-log", "none", "-in", "melt"],
                        "at most 1.02", rounds // 2)


def hpcc(rounds: int = ROUNDS) -> Iterator[Row]:
    text = re.sub(r"(?m)^1000 ", "2000 ", HPCC_INPUT.read_text())
    Path("hpccinf.txt").write_text(re.sub(r"(?m)^2 +Ps", "1 Ps", text))
    yield from slowdown("hpcc", [*MPIRUN, "hpcc"], "at most 1.03", rounds)


def rows() -> Iterator[Row]:
    for part in pigz, lmp, hpcc:
        if shutil.which(part.__name__):
            yield from part()
        else:
            yield Row(part.__name__, "", f"{part.__name__} is missing", None, "")
