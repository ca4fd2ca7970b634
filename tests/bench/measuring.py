"""What the parts of the benchmark share. Each runs in a directory that is thrown away."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, Union

BUILD = Path(sys.argv[1]).resolve()
CALLTAP = BUILD / "bin/calltap"
ROOT = Path(__file__).resolve().parents[2]
MUTEX = BUILD / "tests/bench/mutex"
FLOOR = BUILD / "tests/bench/floor.so"
ROUNDS = 7
MANY, SOME, FEW = 100_000_000, 10_000_000, 1000

Word = Union[str, int, Path]


@dataclass
class Row:
    what: str
    ours: str
    beside: str
    ratio: Optional[float]
    target: str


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


def collect(name: str, *words: Word) -> Sequence[Word]:
    return [CALLTAP, "collect", "--force", "-o", name, *words]


def record_with_uftrace(calls: int) -> str:
    shutil.rmtree("uftrace.data", ignore_errors=True)
    return run("uftrace", "record", "--force", MUTEX, calls, 1)
