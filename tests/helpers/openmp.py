"""What the tests of OpenMP and of efficiency share."""

import pytest

from conda import conda_prefix
from harness import PROGRAMS, need, run, table

# Spinning threads would take the CPUs of those that have work, on a busy machine.
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
# A thread that yields as it spins would hardly run at all there.
ACTIVE = {"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "infinite", "KMP_USE_YIELD": 0}

each_runtime = pytest.mark.parametrize("runtime", ["gcc", "clang", "gcc on LLVM's", "newer LLVM"])


def openmp_program(build, source, compiler, *flags):
    return build(PROGRAMS / source, "-fopenmp", *flags, compiler=compiler,
                 optional=f"{compiler} has no OpenMP runtime")


def on_runtime(build, source, runtime, directory, *flags):
    """The program, and the environment in which it uses that runtime."""
    program = openmp_program(build, source, "gcc" if runtime.startswith("gcc") else "clang", *flags)
    if runtime in ("gcc", "clang"):
        return program, PASSIVE
    if runtime == "newer LLVM":
        link, library = directory / "libomp.so.5", conda_prefix("llvm-openmp") / "lib/libomp.so"
    else:
        loaded = run("ldd", openmp_program(build, source, need("clang"), *flags)).stdout.split()
        link, library = directory / "libgomp.so.1", loaded[loaded.index("libomp.so.5") + 2]
    if not link.exists():
        link.symlink_to(library)
    return program, {**PASSIVE, "LD_LIBRARY_PATH": directory}


def efficiencies(*words, source="run"):
    return {row["metric"]: row["percent"] for row in table("efficiency", *words, source=source)}
