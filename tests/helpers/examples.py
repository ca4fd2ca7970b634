"""Runs that the tests of view, export and diff share. Each is recorded once, and then copied."""

import shlex
import shutil

from harness import collect, need, read
from mpi_jobs import job
from sampling import need_samples

AWKWARD = ["</script><b>", "<img src=x onerror=console.log(1)>", "<!--<script>", "=1+1",
           "\"q\", 'r'\\", "two\nlines", "é 日本語", "__proto__"]

recorded = {}


def command(kind, fixture):
    build = fixture("build")
    if kind == "mpi":
        program = build("mpi.c", compiler="mpicc.openmpi", optional="install libopenmpi-dev")
        return ["--trace", "mpi", need("mpirun.openmpi"), "-n", 3, program, "everything"]
    if kind in ("halo", "jobs"):
        halo, transpose = (job(build, "openmpi", name, 2) for name in ("halo.c", "transpose.c"))
        if kind == "halo":
            need_samples()
            return ["--sample", "-g", *halo, 100, 1]
        return ["--trace", "mpi", "sh", "-c", "; ".join(
            shlex.join(map(str, words)) for words in ((*halo, 20, 1), (*halo, 40, 1), transpose))]
    if kind == "sampled":
        return ["--sample", "-g", fixture("split"), 200, "threads"]
    if kind == "opencl":
        return [fixture("opencl"), "plain"]
    if kind == "points":
        return [build("points.c"), "nested"]
    if kind == "locks":
        return ["-g", "--trace", "pthread,os", build("contention.c"), "mutex", "plain"]
    return [build("shown.c"), "names", *AWKWARD, b"not \xff UTF-8"]


def example(request, kind, into="run"):
    """`kind` is mpi, halo, jobs, sampled, opencl, points, locks or names."""
    if kind not in recorded:
        directory = request.getfixturevalue("tmp_path_factory").mktemp(kind) / "run"
        collect(*command(kind, request.getfixturevalue), into=directory)
        read("report", directory)
        recorded[kind] = directory
    shutil.copytree(recorded[kind], into)
    return into
