"""A damaged run gives all that is readable, and says what it skipped."""

import random
import shutil
import struct

import pytest

from harness import (BUILD, LIBRARIES, ROOT, assert_one_line, collect, counts, read, run, summary,
                     table)

CALLS = 400000
CHUNK = 32768  # no chunk has more calls


@pytest.fixture
def trace(work, scratch):
    collect(work, "locks", CALLS // 2)
    return next(scratch.glob("run/*.trace"))


def chunk_offsets(data):
    offsets = [0]
    while offsets[-1] < len(data):
        offsets.append(offsets[-1] + 96 + struct.unpack_from("<I", data, offsets[-1] + 36)[0])
    return offsets


def assert_warned(name):
    warning = read("report", "run", "-t", "calls").stderr
    assert "damaged" in warning and name in warning
    read("report", "run", "--strict", status=1)
    read("translate", "run", "--strict", status=1)
    assert "nothing lost" not in summary()


@pytest.mark.parametrize("harm", ["header", "payload", "hole", "insertion", "chunk removed"])
def test_reading_goes_on_from_the_next_good_chunk(trace, harm):
    data = bytearray(trace.read_bytes())
    offsets = chunk_offsets(data)
    # A call that is slow by chance adds a small chunk, which defines its stack and has no calls.
    start, end = next((start, end) for start, end in zip(offsets[3:], offsets[4:])
                      if end - start > 2048)
    if harm in ("header", "payload"):
        data[start + (30 if harm == "header" else 300)] ^= 4
    elif harm == "insertion":
        data[start + 300:start + 300] = b"foreign bytes"
    else:
        del data[start + (300 if harm == "hole" else 0):end - (300 if harm == "hole" else 0)]
    trace.write_bytes(data)
    assert CALLS - CHUNK <= sum(counts().values()) < CALLS
    assert_warned(trace.name)


@pytest.mark.parametrize("offset", [30, 150])
def test_definitions_have_a_spare(trace, offset):
    data = bytearray(trace.read_bytes())
    data[offset] ^= 1
    trace.write_bytes(data)
    assert sum(counts().values()) == CALLS
    assert_warned(trace.name)


@pytest.mark.parametrize("keep", [0, 10, 0.5, -1])
def test_a_truncated_trace(trace, keep):
    data = trace.read_bytes()
    trace.write_bytes(data[:int(len(data) * keep) if keep == 0.5 else keep])
    assert_warned(trace.name)
    assert table("processes")[0]["status"] == "exit 0"
    if keep == 0.5:
        assert sum(counts().values()) > CALLS / 3


@pytest.mark.parametrize("name", ["other-1-0.trace", "other-1-0.live", "other.journal"])
def test_a_foreign_file_costs_nothing_else(trace, name):
    (trace.parent / name).write_bytes(random.Random(1).randbytes(100000))
    assert_warned(name)
    assert sum(counts().values()) == CALLS


def test_files_that_are_no_files(trace):
    run("mkfifo", "run/other-1-0.trace", "run/other.journal")
    (trace.parent / "other-2-0.trace").mkdir()
    (trace.parent / "other-3-0.trace").symlink_to("/dev/zero")
    assert sum(counts().values()) == CALLS


def test_calls_survive_without_the_journal(trace):
    next(trace.parent.glob("*.journal")).unlink()
    assert sum(counts().values()) == CALLS and table("processes")[0]["program"] == "work"


def test_a_missing_trace_is_told(trace):
    trace.unlink()
    assert_warned(trace.name)


def test_buffers_on_a_wiped_disk_are_told(work):
    run(work, "locks", 100000, env={"LD_PRELOAD": LIBRARIES / "libcalltap.so",
                                    "CALLTAP_OUTPUT": "run", "CALLTAP_BUFFER_DIR": "local"})
    assert counts()["pthread_mutex_lock"] == 100000
    shutil.rmtree("local")
    read("translate", "run", "--retranslate")
    assert_warned("local")
    assert counts()["pthread_mutex_lock"] > 100000 - CHUNK


def test_a_newer_version_is_refused_by_name(trace):
    control = trace.parent / "calltap.control"
    control.write_bytes(control.read_bytes()[:4] + b"\x07" + control.read_bytes()[5:])
    assert_one_line(read("report", "run", status=1), "format version 7", "newer calltap")


@pytest.mark.parametrize("seed", range(4))
def test_random_harm_never_crashes_a_reader(build, scratch, seed):
    program = build("every_pthread.c")
    collect(program, into="whole")
    run(program, env={"LD_PRELOAD": LIBRARIES / "libcalltap.so", "CALLTAP_OUTPUT": "whole"})
    chance = random.Random(seed)
    for _ in range(25):
        shutil.rmtree("run", ignore_errors=True)
        shutil.copytree("whole", "run")
        path = chance.choice(sorted(scratch.glob("run/*")))
        data = bytearray(path.read_bytes())
        used = [offset for offset, byte in enumerate(data) if byte]
        for offset in chance.sample(used, min(len(used), chance.choice([1, 5, 100]))):
            data[offset + chance.choice([0, 0, 3]) if offset + 3 < len(data) else offset] ^= \
                1 << chance.randrange(8)
        path.write_bytes(data[:chance.choice([len(data), chance.randrange(len(data))])])
        result = read("report", "run", "-o", "all.xlsx", status=None)
        assert result.returncode == 0 or "format version" in result.stderr, result.stderr


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c")))
def test_units(name):
    run("tar", "-xf", ROOT / "tests/fixtures/version-1.tar.xz", "run")
    program = BUILD / "sanitized/tests/unit" / name
    if not program.exists():
        pytest.skip("install libcmocka-dev")
    assert "PASSED" in run(program).stderr
