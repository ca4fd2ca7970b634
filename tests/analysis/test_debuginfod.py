"""Missing files come from the servers in DEBUGINFOD_URLS. All of those here are the tests' own."""

import contextlib
import shutil
import socket
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from harness import PROGRAMS, collect, line_of, need, read, run, running, summary, table, until
from sampling import need_samples

INNER = f"inner (inlined.c:{line_of('inlined.c', 'inner locks here')})"


@pytest.fixture(autouse=True)
def own_cache(scratch, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(scratch / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    need("debuginfod")


@contextlib.contextmanager
def listener():
    """It accepts connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}"


def build_id(program):
    return run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]


def is_served(url, program):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(urllib.error.URLError, ConnectionError):
        return opener.open(f"{url}/buildid/{build_id(program)}/debuginfo").status == 200


@pytest.fixture
def serving(build):
    @contextlib.contextmanager
    def serve(*files):
        Path("served").mkdir()
        for file in files:
            shutil.copy(file, "served")
        with listener() as (_, url):
            port = url.split(":")[-1]
        with running("env", f"LD_PRELOAD={build('loopback.c', '-shared', '-fPIC')}", "debuginfod",
                     "-F", "-c1", "-C2", "-d", "index.sqlite", "-p", port, Path("served").resolve(),
                     stderr=None):
            until(lambda: all(is_served(url, file) for file in files))
            yield url

    return serve


def site(url=""):
    read("translate", "run", "--retranslate", env={"DEBUGINFOD_URLS": url})
    rows = table("calls", "--group-by", "site")
    return next(row["site"] for row in rows if row["function"] == "pthread_rwlock_rdlock")


@pytest.fixture
def stripped(build):
    run("strip", "-o", "inlined", build("inlined.c"))
    collect("./inlined")


def test_a_debug_file_and_a_binary_are_fetched_only_when_asked_for(build, stripped, serving):
    with serving(build("inlined.c")) as url:
        assert site().startswith("0x") and not Path("cache").exists()
        assert site(url) == INNER
        Path("inlined").unlink()
        assert site(url) == INNER and "is gone" not in summary()
        assert site().startswith("0x")


def test_the_file_that_dwz_shares_is_fetched_too(build, serving):
    for name in "inlined", "twin":
        shutil.copy(build("inlined.c"), name)
    run(need("dwz"), "-m", "shared.debug", "-M", "/nowhere/shared.debug", "inlined", "twin")
    with serving("inlined", "shared.debug") as url:
        Path("shared.debug").unlink()
        run("strip", "inlined")
        collect("./inlined")
        assert site(url) == INNER and "missing" not in summary()


def test_samples_and_their_source(scratch, serving):
    need_samples()
    source = Path(shutil.copy(PROGRAMS / "split.c", scratch))
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-I", PROGRAMS, source, "-o", "whole")
    run("strip", "-o", "split", "whole")
    collect("--sample", "./split", 100)
    with serving("whole") as url:
        # The server reads the source where it was compiled, so the cache is filled beforehand.
        run("debuginfod-find", "source", build_id("whole"), source, env={"DEBUGINFOD_URLS": url})
        source.unlink()
        listing = read("annotate", "run", "sixty", env={"DEBUGINFOD_URLS": url})
    assert "/* the hot line */" in listing.stdout and "cannot read" not in listing.stderr


def test_a_server_that_never_answers_is_asked_once(build, monkeypatch):
    run("strip", "-o", "inlined", build("inlined.c"))
    shutil.copy(build("spelt.c", "-g0"), "spelt")
    collect("sh", "-c", "./inlined; ./spelt")
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    with listener() as (server, url):
        assert site(url).startswith("0x")
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()
    assert summary().count("debuginfod failed (no answer in time)") == 1


def test_a_server_that_refuses_is_told_of(stripped):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert site(f"http://127.0.0.1:{closed.getsockname()[1]}").startswith("0x")
    assert "debuginfod failed (Connection refused)" in summary()
