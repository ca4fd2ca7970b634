"""What sites in Python and Java cost, beside the same run with --native-sites."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

from measuring import ROOT, Row, Word, collect, compared, paired, run

ROUNDS = 9
BENCH = ROOT / "tests/bench"
PYTHON, JNA = "/usr/bin/python3", Path("/usr/share/java/jna.jar")


def compare(what: str, *command: Word) -> Row:
    """Each program prints the nanoseconds of one turn of its loop, in its fastest batch."""
    native, ours = paired(lambda: float(run(*collect("run", "--native-sites", *command))),
                          lambda: float(run(*collect("run", *command))), rounds=ROUNDS)
    return compared(what, ours, "native sites", native, "{:,.0f} ns", "at most 1.1")


def has_module(name: str) -> bool:
    return subprocess.run([PYTHON, "-c", f"import {name}"], capture_output=True).returncode == 0


def rows() -> Iterator[Row]:
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                      POCL_DEVICES="basic")
    if has_module("pyopencl"):
        yield compare("a launch by PyOpenCL", PYTHON, BENCH / "python_loops.py", "launches")
    if has_module("mpi4py") and shutil.which("mpirun.openmpi"):
        yield compare("a round trip by mpi4py", "mpirun.openmpi", "-n", 2, PYTHON,
                      BENCH / "python_loops.py", "round_trips")
    if shutil.which("javac") and JNA.exists():
        run("javac", "-cp", JNA, "-d", ".", BENCH / "Launches.java")
        yield compare("a launch by JNA", "java", "-cp", f".:{JNA}", "Launches")
