"""Running calltap as a user does, and reading what it reports."""

import contextlib
import csv
import io
import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
BUILD = Path(os.environ.get("CALLTAP_TEST_BUILD", ROOT / "build"))
CALLTAP = BUILD / "bin/calltap"
LIBRARIES = BUILD / "lib/calltap"
CC = os.environ.get("CALLTAP_TEST_CC", "gcc")
# Whatever only reads a run does so under ASan and UBSan, but for a cross-build under an emulator.
READER = BUILD / "sanitized/bin/calltap" if CC == "gcc" else CALLTAP
PYTHON = "/usr/bin/python3"
TIMEOUT = int(os.environ.get("TEST_TIMEOUT", 400))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set this up")


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def need_sample(name):
    """make builds a sample wherever its tools are, and stops if it does not compile."""
    assert list(ROOT.glob(f"samples/{name.split('/')[0]}*")), f"there is no sample {name}"
    if not (BUILD / "samples" / name).exists():
        pytest.skip(f"`make samples` has not built {name}: `.ci/packages demo` installs its tools")
    return BUILD / "samples" / name


def need_module(module):
    if run(PYTHON, "-c", f"import {module}", status=None).returncode:
        pytest.skip(f"Debian's Python has no {module}")


def need_namespaces(*flags):
    if run("unshare", *flags, "true", status=None).returncode:
        pytest.skip(f"unshare {' '.join(flags)} is not allowed here")


def run(*words, status=0, env=None, **options):
    result = subprocess.run(
        [word if isinstance(word, bytes) else str(word) for word in words],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        **{"capture_output": True, "text": True, "errors": "surrogateescape",
           "stdin": None if "input" in options else subprocess.DEVNULL, **options})
    assert status is None or result.returncode == status, (result.stdout, result.stderr)
    return result


def calltap(*words, **options):
    return run(CALLTAP, *words, **options)


def collect(*words, into="run", **options):
    return calltap("collect", "-q", "--force", "-o", into, *words, **options)


def read(*words, **options):
    result = run(READER, *words, **options)
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def read_rows(source, *words):
    """The sanitizers take longer to start than a look at a stored table, so that is spared them."""
    is_stored = (len(words) == 2 and "events" not in words[1] and
                 Path(source, "calltap.db").exists())
    return json.loads((calltap if is_stored else read)("report", source, *words,
                                                       "--format", "json").stdout)


def table(name, *words, source="run"):
    return read_rows(source, "-t", name, *words)


def query(sql, source="run"):
    return [tuple(row.values()) for row in read_rows(source, "--sql", sql)]


def summary(source="run"):
    return read("report", source).stdout


def parse_csv(text, **dialect):
    return list(csv.DictReader(io.StringIO(text, newline=""), **dialect))


def csv_file(path):
    return parse_csv(Path(path).read_bytes().decode())


def counts(*words, source="run"):
    rows = table("calls", "--group-by", "none", *words, source=source)
    return {row["function"]: row["count"] for row in rows}


def claimed(output):
    """What a test program says that it did."""
    calls = Counter()
    for line in output.splitlines():
        if line.startswith("calls "):
            calls[line.split()[1]] += int(line.split()[2])
    return dict(calls)


def assert_calls(output, source="run"):
    expected, recorded = claimed(output), counts(source=source)
    assert expected and {name: recorded.get(name, 0) for name in expected} == expected


def assert_unharmed(*words, options=(), **how):
    """Runs a command bare and traced, and returns its output, which must be the same."""
    bare = run(*words, status=None, **how)
    traced = collect(*options, "--", *words, status=None, **how)
    assert 0 <= bare.returncode < 98, bare.stderr
    assert (traced.returncode, traced.stdout, traced.stderr) == (
        bare.returncode, bare.stdout, bare.stderr)
    return traced.stdout


def assert_one_line(result, *parts):
    assert result.stdout == "" and result.stderr.count("\n") == 1, result.stderr
    assert result.stderr.startswith("calltap: ")
    for part in parts:
        assert part in result.stderr


def line_of(source, marker):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def running(*words, **options):
    """A command in a process group of its own, which is killed afterwards."""
    with subprocess.Popen([str(word) for word in words], start_new_session=True, text=True,
                          **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE,
                             "stderr": subprocess.PIPE, **options}) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def stop(process):
    """Returns once all its threads have stopped, which takes a while on a busy machine."""
    process.send_signal(signal.SIGSTOP)
    change = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    assert change.si_code == os.CLD_STOPPED


def install_at(directory):
    for part in "bin", "lib":
        shutil.copytree(BUILD / part, directory / part)
    run("chmod", "-R", "a+rX", directory)
    return directory / "bin/calltap"
