"""Sites get their names, and never wrong ones."""

import re
import shutil
from pathlib import Path

import pytest

from harness import collect, line_of, run, summary, table

INNER = f"inner (inlined.c:{line_of('inlined.c', 'inner locks here')})"
OUTER = f"outer (inlined.c:{line_of('inlined.c', 'outer calls here')})"
NAMELESS = r"0x[0-9a-f]+ \(inlined\)"


def sites(*words, function="pthread_rwlock_rdlock"):
    return [row["site"] for row in table("events", *words) if row["function"] == function]


@pytest.fixture
def program(build):
    return Path(shutil.copy(build("inlined.c"), ".")).resolve()


@pytest.mark.parametrize("compiler,flag", [("gcc", "-pie"), ("gcc", "-no-pie"), ("gcc", "-O0"),
                                           ("gcc", "-gdwarf-4"), ("clang", "-O2")])
def test_inlined_frames(build, compiler, flag):
    collect(build("inlined.c", flag, compiler=compiler))
    assert sites() == [INNER]
    assert sites("--inline") == [f"{INNER} inlined in {OUTER}"]


def test_without_debug_information_and_stripped(program):
    run("strip", "--strip-debug", program)
    collect(program)
    assert re.fullmatch(r"outer\+0x[0-9a-f]+ \(inlined\)", *sites())
    run("strip", program)
    assert re.fullmatch(NAMELESS, *sites())


@pytest.mark.parametrize("way", ["debug link", "debug link elsewhere", "build id", "binary gone"])
def test_separate_debug_files(program, scratch, way):
    identity = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "-n", program).stdout)
    debug = {"debug link": scratch / "named.dbg",
             "debug link elsewhere": scratch / "symbols/named.dbg"}.get(
        way, scratch / f"symbols/.build-id/{identity[1]}/{identity[2]}.debug")
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if "link" in way else []),
        program)
    collect(program)
    if way == "binary gone":
        program.unlink()
    if way != "debug link":
        assert re.fullmatch(NAMELESS, *sites())
    assert sites(*([] if way == "debug link" else ["--symbol-path", "symbols"])) == [INNER]


def test_a_moved_binary_and_a_remembered_path(program, scratch):
    collect(program)
    (scratch / "moved").mkdir()
    program.rename(scratch / "moved/inlined")
    assert re.fullmatch(NAMELESS, *sites()) and "is gone" in summary()
    assert sites("--bin-path", "moved", "--retranslate") == [INNER]
    assert sites() == [INNER]


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_rebuilt_binary_gives_no_names(build, flag):
    program = Path(shutil.copy(build("inlined.c", flag), ".")).resolve()
    collect(program)
    assert sites() == [INNER]
    shutil.copy(build("work.c", flag), program)
    assert re.fullmatch(NAMELESS, *sites("--retranslate", "--bin-path", "."))
    assert "was rebuilt since the run" in summary()


def test_cpp_names_skip_system_headers(build):
    collect(build("unwinds.cpp", compiler="g++"))
    line = line_of("unwinds.cpp", "transfer locks here")
    assert [site for site in sites(function="pthread_mutex_lock") if "unwinds" in site] == [
        f"void bank::transfer<int, double>(int, double) (unwinds.cpp:{line})"] * 3


def test_fortran_names(build):
    collect(build("locks.f90", "-O0", compiler="gfortran"))
    assert sites() == [f"ledger::open_books (locks.f90:{line_of('locks.f90', 'locks here')})"]


def test_unloaded_libraries_keep_their_own_names(build, hazards):
    names = ["first", "other", "first"]
    collect(hazards, "loads", *(build("library.c", "-shared", "-fPIC", f"-DNAME={name}")
                                for name in names))
    assert [site.split()[0] for site in sites()] == names
