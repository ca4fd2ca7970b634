"""What the tests of CPU samples share."""

import functools
from collections import Counter

import pytest

from harness import calltap, query

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


@functools.lru_cache
def may_sample(level):
    return f"{level:18} yes" in calltap("info").stdout


def need_samples(level="in user code"):
    if not may_sample(level):
        pytest.skip(f"perf events are forbidden {level}")


@pytest.fixture(scope="session", name="split")
def split_program(build):
    need_samples()
    return build("split.c", "-fomit-frame-pointer")


def self_samples(source="run", where="1"):
    return Counter(dict(query(
        f"SELECT function, sum(self_samples) FROM functions WHERE {where} GROUP BY 1", source)))


def hottest_stack(source="run"):
    return query("SELECT stack FROM stacks ORDER BY samples DESC LIMIT 1", source)[0][0]


def assert_split(samples, points=3):
    total = sum(samples[name] for name in SHARES)
    assert total > 50
    assert {name: 100 * samples[name] / total for name in SHARES} == pytest.approx(SHARES,
                                                                                   abs=points)
