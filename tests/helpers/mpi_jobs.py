"""What the MPI tests share: building and running a job, and reading its messages."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import claimed, collect, counts, need, query, table

each_mpi = pytest.mark.parametrize("library", ["openmpi", "mpich"])


def job(build, library, source, ranks, *flags, compiler="mpicc"):
    """The words that start a test program."""
    program = build(source, *flags, compiler=f"{compiler}.{library}",
                    optional=f"install lib{library}-dev and the compiler that {compiler} runs")
    return need(f"mpirun.{library}"), "-n", ranks, program


def record(build, library, source, ranks, scenario, *options):
    """Returns what the ranks say that they did."""
    said = Path("said")
    said.write_text("")
    collect(*options, *job(build, library, source, ranks), scenario, env={"SAY_TO": said.resolve()})
    return said.read_text()


def matrix(*words):
    return {(row["sender"], row["receiver"]): (row["count"], row["bytes"])
            for row in table("messages", *words)}


def claimed_matrix(output):
    number, volume = Counter(), Counter()
    for sender, receiver, size in re.findall(r"^sent (\d) (\d) (\d+)$", output, re.MULTILINE):
        number[int(sender), int(receiver)] += 1
        volume[int(sender), int(receiver)] += int(size)
    return {pair: (number[pair], volume[pair]) for pair in number}


def assert_all_matched():
    """A receive with a wrong sender, tag or communicator would leave its send unmatched."""
    assert query("SELECT message FROM findings WHERE rule IN ('unmatched', 'leak')"
                 " UNION SELECT text FROM notes WHERE kind IN ('lost', 'damage')") == []


def assert_exact(output):
    assert counts("--category", "mpi") == claimed(output)
    assert matrix() == claimed_matrix(output)
    assert_all_matched()
