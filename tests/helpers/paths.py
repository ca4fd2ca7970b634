"""What the tests of the critical path share."""

import pytest

from corpus import CORPUS, SOURCES
from harness import query, table

CHANCE_SHARE = 0.05  # of the run: on a busy machine, real waits of less come by chance


def corpus_program(build, source):
    if source not in SOURCES:
        return build.prepare(CORPUS / source)
    compiler, *flags = SOURCES[source]
    return build(CORPUS / source, *flags, compiler=compiler,
                 optional="`.ci/packages demo` installs the libraries that it needs")


def wall_ns(source="run"):
    return query("SELECT value + 0 FROM meta WHERE key = 'wall_ns'", source)[0][0]


def path_lasting(length_ns, *words, source="run"):
    """The rows of `path`, which must add up to that, but for the rounding of each."""
    path = table("path", *words, source=source)
    assert sum(row["path_ns"] for row in path) == pytest.approx(length_ns, abs=len(path))
    return path


def whole_path(source="run"):
    return path_lasting(wall_ns(source), source=source)


def beyond_chance(findings):
    least_ns = CHANCE_SHARE * wall_ns()
    return [row for row in findings if row["saving_ns"] is None or row["saving_ns"] >= least_ns]
