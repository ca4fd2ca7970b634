"""Runs that the tests of view, export and diff share. Each is recorded once, and then copied."""

import shutil

from harness import collect, need, read

AWKWARD = ["</script><b>", "<img src=x onerror=console.log(1)>", "<!--<script>", "=1+1",
           "\"q\", 'r'\\", "two\nlines", "é 日本語", "__proto__"]

recorded = {}


def command(kind, fixture):
    build = fixture("build")
    if kind == "mpi":
        program = build("mpi.c", compiler="mpicc.openmpi", optional="install libopenmpi-dev")
        return ["--trace", "mpi", need("mpirun.openmpi"), "-n", 3, program, "everything"]
    if kind == "opencl":
        return [fixture("opencl"), "plain"]
    if kind == "points":
        return [build("points.c"), "nested"]
    if kind == "locks":
        return ["-g", "--trace", "pthread,os", build("contention.c"), "mutex", "plain"]
    return [build("shown.c"), "names", *AWKWARD, b"not \xff UTF-8"]


def example(request, kind, into="run"):
    """`kind` is mpi, opencl, points, locks or names."""
    if kind not in recorded:
        directory = request.getfixturevalue("tmp_path_factory").mktemp(kind) / "run"
        collect(*command(kind, request.getfixturevalue), into=directory)
        read("report", directory)
        recorded[kind] = directory
    shutil.copytree(recorded[kind], into)
    return into
