"""One build of the agents serves programs on any glibc from 2.28, and leaves the others alone."""

import re
import shutil
from pathlib import Path

import pytest

from harness import (CC, LIBRARIES, PROGRAMS, ROOT, assert_calls, assert_unharmed, collect, counts,
                     line_of, need, query, run, summary, table)
from old_libc import Glibc


def too_new(library):
    """What it needs that the loader of glibc 2.28 would refuse."""
    symbols = run("objdump", "-T", library).stdout
    versions = re.findall(r"Name: (GLIBC_\S+)", run("readelf", "-VW", library).stdout)
    return [[version, *re.findall(rf"\*UND\*.*{version}\)? +(\w+)", symbols)]
            for version in versions
            if not re.fullmatch(r"GLIBC_2\.(1?\d|2[0-8])(\.\d+)?", version)]


def test_no_agent_needs_a_symbol_newer_than_glibc_2_28():
    """CONTRIBUTING.md says what to use instead."""
    libraries = list(LIBRARIES.glob("*.so"))
    assert len(libraries) > 5
    assert {library.name: too_new(library) for library in libraries if too_new(library)} == {}


def test_newer_headers_do_not_rename_what_the_agents_call():
    """From glibc 2.38, these become __isoc23_*, which preload/portable/numbers.c must have."""
    imported = run("nm", "-Duj", *LIBRARIES.glob("*.so")).stdout
    renamed = set(re.findall(r"^(\w*scanf|(?:str|wcs)to(?:u?ll?|[iu]max)(?:_l)?)@", imported, re.M))
    served = re.findall(r"RENAMED\((\w+)\)", (ROOT / "preload/portable/numbers.c").read_text())
    assert renamed and renamed <= set(served)


@pytest.fixture(params=["2.28", "2.34"])
def glibc(request):
    return Glibc(request.param)


@pytest.fixture
def old(build, glibc):
    return lambda source, *flags: build(source, *glibc.flags, *flags, "-Wl,--as-needed", "-ldl")


@pytest.fixture
def unthreaded(glibc):
    """Builds a program that does not load libpthread."""
    def build(source, *flags):
        run(CC, "-O2", "-g", *glibc.flags, PROGRAMS / source, *flags, "-o", "program")
        return "./program"
    return build


def test_every_library_loads(glibc, unthreaded):
    program = unthreaded("probes_libc.c")
    for library in LIBRARIES.glob("*.so"):
        result = run(*glibc.start, program, env={"LD_PRELOAD": library, "LD_BIND_NOW": 1})
        assert result.stderr == "", library


@pytest.mark.parametrize("through_loader", [False, True])
def test_calls_have_their_sites_and_threads(glibc, old, through_loader):
    start = glibc.start if through_loader else ()
    assert_calls(assert_unharmed(*start, old("work.c"), "locks", 50000, 3,
                                 options=("-g", "--trace", "pthread,os")))
    assert "nothing lost" in summary()
    assert query("SELECT count(*) FROM threads WHERE cpu_ns > 0") == [(4,)]
    (site,), = query("SELECT DISTINCT site FROM events WHERE function = 'pthread_mutex_lock'")
    assert site.startswith("lock_times (check.h:")


@pytest.mark.parametrize("scenario", [
    "keeps_dlerror", "small_stack", "probes_for_libraries", "old_conditions", "closes_everything",
    "stays_alone", "cancels", "holds_loader_lock", "calls_in_thread_destructors",
    "forks_inside_a_call"])
def test_hazard(old, scenario):
    assert_calls(assert_unharmed(old("hazards.c", "-U_FORTIFY_SOURCE", "-Wl,-z,now"), scenario))


def test_libraries_that_threads_load_and_unload_keep_their_names(old):
    twins = [old("loaded.c", "-shared", "-fPIC", f"-DLOCK={name}_lock", f"-DTAKER={name}_taker")
             for name in ("red", "tan")]
    assert_unharmed(old("loads.c"), "races", *twins)
    line = line_of("loaded.c", "the library's site")
    assert dict(query("SELECT site, count(*) FROM events WHERE function = 'pthread_mutex_lock'"
                      " GROUP BY site")) == {f"{name}_taker (loaded.c:{line})": 200
                                             for name in ("red", "tan")}


@pytest.mark.parametrize("flags", [(), ("-Wl,--no-as-needed", "-ldl")], ids=["libc", "libdl"])
def test_a_program_finds_only_the_functions_that_its_libc_has(unthreaded, flags):
    assert_unharmed(unthreaded("probes_libc.c", *flags), "pthread_create", "sem_clockwait",
                    "execveat", "epoll_pwait2", "pthread_mutex_lock")


def test_regions_need_no_libpthread(unthreaded):
    collect(unthreaded(ROOT / "samples/regions.c", f"-I{ROOT}/include", "-lm"))
    assert table("regions") and "nothing lost" in summary()


def test_libffi_is_loaded_into_a_program_that_has_no_dlopen(unthreaded):
    program = unthreaded("probes_libc.c")
    # The other loader does not know where Debian keeps libraries.
    libffi = Path(run(CC, "-print-file-name=libffi.so").stdout.strip()).resolve()
    for library in libffi.parent.glob("libffi.so.*"):
        shutil.copy(library, ".")
    assert_unharmed("env", "LD_LIBRARY_PATH=.", program, options=("--call", "int getppid()"))
    assert counts()["getppid"] == 1


def assert_untraced(program, through, reason):
    assert_unharmed(*through, program)
    row, = [row for row in table("processes") if row["note"]]
    assert reason in row["note"] and row["status"] == "exit 0"
    assert "nothing lost" not in summary()


@pytest.mark.parametrize("through", [(), ("env",)], ids=["launched", "child"])
def test_a_program_on_an_older_glibc_runs_untraced(build, through):
    glibc = Glibc("2.17")
    program = build("probes_libc.c", *glibc.flags)
    assert_untraced(program, through, "glibc older than 2.28")
    assert_untraced(program, [*through, *glibc.start], "glibc older than 2.28")


@pytest.mark.parametrize("through", [(), ("env",)], ids=["launched", "child"])
def test_a_program_on_musl_runs_untraced(build, through):
    assert_untraced(build("probes_libc.c", compiler=need("musl-gcc")), through, "musl")
