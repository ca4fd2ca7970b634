"""Runs fuzz targets that `make fuzz` has built, on a corpus that grows from run to run."""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import write_seeds

# Each target's program, and the size of its largest input.
TARGETS = {
    "chunks": ("chunks", 4096), "records": ("records", 2048), "journal": ("files", 3072),
    "live": ("live", 8192), "samples": ("files", 3072), "translation": ("translation", 65536),
    "typed": ("typed", 4096), "tracing": ("tracing", 4096)}

# Deep stacks of allocations, and a large quarantine, would take much of the time.
ASAN_OPTIONS = "malloc_context_size=3:quarantine_size_mb=32"


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(target, build, corpus, seconds):
    """Prints one line, or what was found. Returns whether nothing was."""
    program, largest = TARGETS[target]
    (corpus / target).mkdir(exist_ok=True)
    before = cpu_seconds()
    with tempfile.TemporaryDirectory() as directory:
        result = subprocess.run(
            [build / "fuzz/tests/fuzz" / program, f"-max_total_time={seconds}", "-timeout=20",
             f"-max_len={largest}", "-malloc_limit_mb=256", "-close_fd_mask=2", "-entropic=0",
             f"-artifact_prefix={corpus}/{target}-", corpus / target],
            env={"ASAN_OPTIONS": ASAN_OPTIONS, **os.environ},
            cwd=directory, stderr=subprocess.PIPE, text=True, errors="replace")
    done = re.search(r"^#(\d+)\s+DONE +cov: (\d+)", result.stderr, re.MULTILINE)
    if result.returncode or not done:
        print(f"{target}: FAILED", *result.stderr.splitlines()[-60:], sep="\n")
        return False
    inputs, edges = map(int, done.groups())
    rate = inputs / (cpu_seconds() - before)
    print(f"{target}: {inputs:,} inputs, {rate:,.0f} a CPU second, {edges:,} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("seconds", type=int)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    arguments = parser.parse_args()
    if set(arguments.targets) - set(TARGETS):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    build, corpus = arguments.build.resolve(), arguments.corpus.resolve()
    if not list(corpus.glob("*/seed-*")):
        write_seeds(build, corpus)
    return not all([fuzz(target, build, corpus, arguments.seconds)
                    for target in arguments.targets or TARGETS])


if __name__ == "__main__":
    sys.exit(main())
