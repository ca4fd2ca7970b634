"""The program behaves the same: each hazard and each real program, bare and traced."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import (BUILD, CALLTAP, LIBRARIES, PYTHON, ROOT, assert_calls, assert_unharmed,
                     calltap, claimed, collect, counts, install_at, need, need_module,
                     need_namespaces, needs_root, query, run, summary, table)

SHARED = ("-shared", "-fPIC")


@pytest.mark.parametrize("scenario", [
    "keeps_dlerror", "keeps_errno", "small_stack", "probes_for_libraries", "old_conditions",
    "closes_everything", "reopens_one_number", "main_leaves_first", "stays_alone", "keeps_signals",
    "cancels", "jumps_out_of_a_wait", "jumps_out_of_anything", "holds_loader_lock",
    "changes_directory", "calls_in_thread_destructors", "forks_inside_a_call",
    pytest.param("changes_root", marks=needs_root),
    pytest.param("drops_privileges", marks=needs_root)])
def test_hazard(hazards, scenario):
    assert_calls(assert_unharmed(hazards, scenario))
    assert {row["lost"] for row in table("processes")} == {0}
    assert table("pending") == []


def test_a_call_that_is_jumped_out_of_has_no_result_or_duration(hazards):
    collect(hazards, "jumps_out_of_a_wait")
    assert query("SELECT count(*), count(result), count(duration_ns) FROM events"
                 " WHERE function = 'sem_wait'") == [(12, 0, 0)]


def test_a_jump_out_of_the_recorder_spoils_no_later_argument(hazards):
    collect(hazards, "jumps_out_of_anything")
    result = calltap("report", "run", "--format", "csv", "--sql", "SELECT count(DISTINCT arguments)"
                     " FROM events WHERE function = 'pthread_spin_init'")
    assert result.stdout.split()[-1] == "2"


@pytest.mark.parametrize("stack", [(), ("alternate",)])
def test_calls_from_signal_handlers_are_all_counted(hazards, stack):
    result = collect(hazards, "handlers_call", *stack)
    assert claimed(result.stderr)["sem_post"] > 100
    assert_calls(result.stdout + result.stderr)
    stored, = query("SELECT sum(records) FROM call_parts")[0]
    assert stored + table("processes")[0]["lost"] == sum(counts().values())


def test_constructors_and_destructors_of_libraries_are_recorded(build):
    program = build("work.c", "-Wl,--no-as-needed", build("library.c", *SHARED))
    assert_calls(assert_unharmed(program, "locks", 1))
    assert counts()["pthread_mutex_lock"] == 6
    assert table("processes")[0]["command"] == f"{program} locks 1"


def test_a_librarys_own_runpath_still_applies(build, hazards):
    neighbour = build("library.c", *SHARED)
    library = build("library.c", *SHARED, f'-DNEIGHBOUR="{neighbour.name}"', "-Wl,-soname,first",
                    f"-Wl,-rpath,$ORIGIN/../{neighbour.parent.name}")
    assert_calls(assert_unharmed(hazards, "loads", library))


def test_the_users_own_preload_is_called(build, work):
    output = assert_unharmed("env", "-i", f"LD_PRELOAD={build('interposer.c', *SHARED)}", work,
                             "locks", 12)
    assert "the other tool saw 12 locks" in output
    assert_calls(output)


def test_cpp_unwinding(build):
    output = assert_unharmed(build("unwinds.cpp", compiler="g++"))
    assert output.count("destroyed") == 2 and output.count("thrown") == 3
    assert counts()["sem_wait"] == 1 and table("pending") == []
    assert query("SELECT count(*), count(result) FROM events WHERE function = 'pthread_once'"
                 " AND site LIKE 'main%'") == [(3, 0)]


def test_jemalloc(work):
    found = list(Path("/usr/lib").glob("*/libjemalloc.so.2")) or pytest.skip("install libjemalloc2")
    assert_unharmed("env", f"LD_PRELOAD={found[0]}", work, "locks", 1000, 4)
    assert_unharmed("env", f"LD_PRELOAD={found[0]}", PYTHON, "-c",
                    "import os; print(os.fork() and os.wait()[1])")
    assert counts()["pthread_mutex_trylock"] > 0


@pytest.mark.parametrize("sanitizer", ["address", "undefined"])
def test_sanitized_programs(build, sanitizer):
    program = build("work.c", f"-fsanitize={sanitizer}", optional="gcc has no sanitizers")
    assert_calls(assert_unharmed(program, "locks", 1000, 2,
                                 env={"ASAN_OPTIONS": "detect_leaks=1"}))
    run(program, "locks", 1, env={"LD_PRELOAD": LIBRARIES / "libcalltap.so"})


def test_make_git_and_node(scratch):
    (scratch / "Makefile").write_text(
        "all: a.o b.o c.o\n\t@ls *.o; rm *.o\n%.o:\n\t@echo 'int $*;' | gcc -x c -c - -o $@\n")
    assert_unharmed("make", "-s", "-j3", env={"MAKEFLAGS": ""})
    assert query("SELECT count(*) FROM processes WHERE program = 'cc1'") == [(3,)]
    need("git")
    assert_unharmed("sh", "-c", "rm -rf .git; git init -q -b main; git add Makefile;"
                    " git write-tree; git grep --threads 4 -c all; git gc -q")
    assert_unharmed(need("node"), "-e", "new (require('worker_threads').Worker)(`console.log("
                    "require('child_process').execSync('echo hi', {env: {}}) + '')`, {eval: true})")
    assert len(table("threads")) > 5 and ("sh",) in query("SELECT program FROM processes")


@pytest.mark.parametrize("directory", ["with a space", "with:colon"])
def test_an_awkward_install_path(work, scratch, directory):
    program = install_at(scratch / directory)
    result = run(program, "collect", "-o", "run", "env", "-i", work, "locks", 5,
                 env={"TMPDIR": scratch})
    assert result.stderr == ""
    assert_calls(result.stdout)


def test_a_user_who_is_not_root(work, public):
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    result = run(install_at(public / "tree"), "profile", "-o", public / "run",
                 shutil.copy(work, public), "locks", 5, 1, cwd=public, **user)
    assert "nothing lost" in result.stderr
    assert_calls(result.stdout, public / "run")
    assert {"task-clock", "page-faults", "context-switches"} <= {
        row["event"] for row in table("counters", source=public / "run")}


@needs_root
def test_a_daemons_workers_that_cannot_write_are_counted(hazards):
    assert "started by nobody" in assert_unharmed(hazards, "drops_privileges", "and forks")
    assert query("SELECT lost FROM processes WHERE note LIKE '%Permission denied%'"
                 " AND program = 'hazards'") == [(100,)]
    assert "100 calls could not be recorded" in summary()


@needs_root
def test_as_process_one(work):
    need_namespaces("--pid", "--fork", "--mount-proc")
    init = ("unshare", "--pid", "--fork", "--mount-proc", CALLTAP, "collect", "-q", "--force",
            "-o", "run", "sh", "-c")
    assert_calls(run(*init, f"(sleep 0.2; {work} locks 5) & exit 7", status=7).stdout)
    run(*init, "kill -TERM 1; exec sleep 60", status=128 + 15)
    assert table("processes")[-1]["status"] == "signal 15"


def test_the_libraries_bring_nothing_else_into_a_process():
    allowed = re.compile(r"calltap_\w+|P?MPI_\w+|cl[A-Z]\w+|(pthread|sem|mtx|cnd|thrd)_\w+|"
                         r"p?mpir?_\w+|(GOMP|omp|__kmpc)_\w+|ompt_start_tool|"
                         r"call_once|f?exec\w+|(posix|pidfd)_spawnp?|system|popen|wordexp|clone|"
                         r"syscall|wait\w*|_[eE]xit|quick_exit|dl(sym|m?open|close)|set\w*uid|"
                         r"chroot|mlockall|__asan_default_options|JNI_CreateJavaVM|SUNWprivate_1.1|"
                         r"vdiAgent_OnLoad|__gmon_start__|(GLIBC|GOMP|OMP)_[\d.]+")
    of_os = re.compile(r"\w*(read|write|recv|send|open|creat|sync|alloc|memalign)\w*|_*close|free|"
                       r"splice|copy_file_range|mko?stemp\w*|tmpfile\w*|setmntent")
    of_wait = {"prctl", *re.findall(r"^[A-Z]+\([A-Z_]+, (\w+)",
                                    (ROOT / "agents/wait/functions.def").read_text(), re.MULTILINE)}
    for library in LIBRARIES.glob("*.so"):
        exported = run("nm", "-D", "--defined-only", "-j", library).stdout.split()
        if library.name in ("libcalltap.so", "libcalltap-wait.so"):
            exported = [name for name in exported if name not in of_wait]
        if library.name == "libcalltap-os.so":
            exported = [name for name in exported if not of_os.fullmatch(name)]
        assert [name for name in exported if not allowed.fullmatch(name.split("@")[0])] == []
        headers = run("readelf", "-dlW", library).stdout
        for needed in re.findall(r"NEEDED.*\[(.*)\]", headers):
            if not library.stem.endswith(("codexl", "bootstrap")) or needed not in (
                    "libdl.so.2", "libpthread.so.0"):
                assert re.fullmatch(r"libc\.so\.6|ld-linux.*|libcalltap-(core|codexl)\.so", needed)
        for tls in re.findall(r"^ *TLS.*", headers, re.MULTILINE):
            assert int(tls.split()[5], 16) <= 128
    imported = run("nm", "-uj", *BUILD.glob("objects/inside/preload/*.o")).stdout.split()
    assert not {"malloc", "calloc", "getenv", "sigaction", "pthread_create"} & set(imported)


@pytest.mark.parametrize("suite", ["test_threading", "test_subprocess", "test_signal"])
def test_cpythons_own_tests_pass_the_same(suite, public):
    need_module(f"test.{suite}")

    def outcomes(prefix=(), only=()):
        results = public / ("traced.xml" if prefix else "bare.xml")
        run(*prefix, PYTHON, "-m", "test", "--junit-xml", results,
            *(f"--match={name}" for name in only), suite, status=None, cwd=public)
        return {case.get("name"): {part.tag for part in case} & {"failure", "error", "skipped"}
                for case in ElementTree.parse(results).iter("testcase")}

    launcher = install_at(public / "tree"), "profile", "-q", "--force", "-o", public / "run"
    with ThreadPoolExecutor() as pool:  # they mostly sleep
        bare, traced = pool.map(outcomes, [(), launcher])
    assert len(bare) > 40 and traced.keys() == bare.keys()
    # Some of these tests race on a busy machine, so one that differs gets a second try.
    differing = [name for name in bare if bare[name] != traced[name]]
    assert not differing or outcomes(launcher, differing) == outcomes(only=differing)
