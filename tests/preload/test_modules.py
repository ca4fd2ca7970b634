"""A module is known by what was mapped, and when."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import (PYTHON, assert_calls, assert_unharmed, collect, counts, install_at, line_of,
                     need, query, run, summary, table)

LINE = line_of("loaded.c", "the library's site")
SITE = f"take_lock (loaded.c:{LINE})"
JNA = Path("/usr/share/java/jna.jar")


@pytest.fixture
def loads(build):
    return build("loads.c")


@pytest.fixture
def library(build):
    return lambda *flags: build("loaded.c", "-shared", "-fPIC", *flags)


@pytest.fixture
def twins(library):
    """Two libraries of one size, whose locks and functions have different names."""
    return [library(f"-DLOCK={name}_lock", f"-DTAKER={name}_taker") for name in ("red", "tan")]


def lock_sites(source="run"):
    return dict(query("SELECT site, count(*) FROM events WHERE function = 'pthread_mutex_lock'"
                      " AND site NOT LIKE '%check.h%' GROUP BY site", source))


def acquisitions(source="run"):
    return {row["lock"]: row["acquisitions"] for row in table("locks", source=source)
            if (row["lock"] or "").endswith("_lock")}


def assert_named(source="run"):
    assert lock_sites(source)[SITE] == 1
    assert acquisitions(source)["plugin_lock"] == 1
    assert not re.search("is gone|rebuilt", summary(source))


def aged(path, name):
    """A copy that is too old to be kept in a run for its age alone."""
    copy = shutil.copy(path, name)
    os.utime(copy, (0, 0))
    return copy


def test_a_relative_path_and_a_change_of_directory(loads, library):
    aged(library(), "plugin.so")
    assert_calls(assert_unharmed(loads, "then_moves", "./plugin.so"))
    shutil.rmtree("run/binaries", ignore_errors=True)
    assert_named()


def test_a_relative_search_path_and_a_change_of_directory(build, library):
    plugin = library("-Wl,-soname,libplugin.so")
    shutil.copy(plugin, "libplugin.so")
    collect("env", "LD_LIBRARY_PATH=.", build("loads.c", "-Wl,--no-as-needed", plugin), "moves")
    assert_named()


@pytest.mark.parametrize("through", [(), ("env",)], ids=["launched", "child"])
def test_a_start_through_the_dynamic_loader(work, through):
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", work).stdout)[1]
    assert_calls(assert_unharmed(*through, loader, os.path.relpath(work), "locks", 4))
    assert [row["program"] for row in table("processes")] == [*through, "work"]
    assert all(re.search(r"\(\w+\.[ch]:\d+\)", site) for site, in query("SELECT site FROM events"))
    assert "nothing lost" in summary()


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "none"])
@pytest.mark.parametrize("scenario", ["unpacks", "from_memory"])
def test_a_library_that_is_gone_before_its_first_call(loads, library, public, scenario, flags):
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    run(install_at(public / "tree"), "collect", "-o", public / "run", shutil.copy(loads, public),
        scenario, shutil.copy(library(*flags), public), cwd=public, **user)
    assert_named(public / "run")


def test_a_program_that_deletes_itself(loads):
    program = shutil.copy(loads, "./doomed")
    collect(program, "deletes_itself", program)
    assert query("SELECT DISTINCT site LIKE 'lock_times (check.h:%' FROM events") == [(1,)]


def test_libraries_that_last_are_not_copied(scratch):
    collect("--trace", "os,pthread", PYTHON, "-c", "import ctypes, json, sqlite3")
    assert counts()["malloc"] > 0 and not list(scratch.glob("run/binaries/*"))


def test_a_copy_that_does_not_fit_harms_nothing(loads, library, scratch):
    plugin = shutil.copy(library(), "./plugin.so")
    os.truncate(plugin, 4 << 20)
    assert_calls(assert_unharmed("sh", "-c", f"ulimit -f 2048; {loads} then_moves {plugin}"))
    assert not list(scratch.glob("run/binaries/*"))
    collect("--max-size", "1M", loads, "then_moves", plugin)
    assert "too large to copy" in summary() and not list(scratch.glob("run/binaries/*"))


def assert_twins_named(times):
    assert lock_sites() == {f"{name}_taker (loaded.c:{LINE})": times for name in ("red", "tan")}
    assert acquisitions() == {"red_lock": times, "tan_lock": times}


def test_libraries_that_are_unpacked_to_one_path(loads, twins):
    collect(loads, "unpacks", *twins)
    assert_twins_named(1)


def test_a_library_that_is_rebuilt_and_loaded_again(loads, twins):
    collect(loads, "rebuilds", shutil.copy(twins[0], "./plugin.so"), shutil.copy(twins[1], "next"))
    assert_twins_named(1)


@pytest.mark.parametrize("rounds, options", [(2500, ()), (20, ("-g",))])
def test_libraries_that_take_turns_at_one_address(loads, twins, rounds, options):
    output = collect(*options, loads, "reloads", rounds, *twins).stdout
    assert options or "one address: 1" in output
    assert_twins_named(rounds)
    assert table("processes")[0]["note"] is None


def test_threads_that_load_and_unload_at_once(loads, twins):
    assert_unharmed(loads, "races", *twins)
    assert_twins_named(200)
    assert "nothing lost" in summary()


def test_the_limit_on_modules_leaves_a_note(loads, library):
    collect(loads, "wanders", 4200, library())
    assert counts()["pthread_mutex_lock"] == 4200
    sites = dict(query("SELECT site, count(*) FROM events WHERE function = 'pthread_mutex_lock'"
                       " GROUP BY site"))
    assert sites.keys() == {SITE, None} and sites[SITE] > 4000
    assert "over 4,000 different libraries" in summary()


def test_the_limit_on_sites_leaves_a_note(build):
    collect(build("many_sites.c", "-O0"))
    assert counts() == {"sem_post": 25000}
    assert 1000 < query("SELECT count(*) FROM events WHERE site IS NULL")[0][0] < 2000
    assert "over 23,000 different sites" in summary()


@pytest.mark.parametrize("when", [(), ("late",)], ids=["before", "after"])
def test_a_lock_in_a_library_that_makes_no_call(loads, library, when):
    collect(loads, "borrows_a_lock", library("-DLOCK_ONLY"), *when)
    assert acquisitions() == {"plugin_lock": 1}


def test_ctypes_with_a_temporary_file(library):
    collect(PYTHON, "-c", f"""if True:
        import ctypes, pathlib, tempfile
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            pathlib.Path(file.name).write_bytes(pathlib.Path("{library()}").read_bytes())
            plugin = ctypes.CDLL(file.name)
        plugin.work()""")
    assert_named()


def test_jna_with_a_library_in_a_jar(library, scratch):
    need("javac")
    if not JNA.exists():
        pytest.skip("install libjna-java")
    run(PYTHON, "-m", "zipfile", "-c", "plugin.jar", shutil.copy(library(), "libpacked.so"))
    os.remove("libpacked.so")
    (scratch / "User.java").write_text("""
        public class User {
            public static void main(String[] words) {
                com.sun.jna.NativeLibrary.getInstance("packed").getFunction("work").invoke(null);
            }
        }""")
    collect("--include", "pthread_mutex_*lock", "java", "-cp", f"{JNA}:plugin.jar",
            f"-Djna.tmpdir={scratch}", "-XX:TieredStopAtLevel=1", "User.java")
    assert not list(scratch.glob("jna*"))
    assert_named()
