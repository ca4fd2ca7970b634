"""A run says "nothing lost" only when that is known: it sees calls, or says whose it may not."""

import os
from pathlib import Path

import pytest

from harness import (CC, LIBRARIES, PYTHON, ROOT, assert_calls, assert_unharmed, collect, counts,
                     need_module, need_namespaces, needs_root, query, read, run, summary, table)

SHARED = ("-shared", "-fPIC")
# conda-forge's sysroot_linux-64 2.39 has one, in x86_64-conda-linux-gnu/sysroot/lib64.
NEW_LIBC = os.environ.get("TEST_NEW_LIBC")


@pytest.fixture
def loads(build):
    return build("loads.c")


@pytest.fixture
def spawns(build):
    return build("spawns.c")


def unseen():
    return [text for text, in query("SELECT text FROM notes WHERE kind = 'unseen'")]


def assert_all_seen():
    assert unseen() == [] and "nothing lost" in summary()


def assert_unseen(*words):
    note, = unseen()
    text = " ".join(summary().split())
    assert "nothing lost" not in text
    for word in words:
        assert word in note and word in text


# ---- Libraries ----

@pytest.mark.parametrize("binding, flags", [("now", ()), ("lazy", ()), ("now", ("-fno-plt",)),
                                            ("lazy", ("-Wl,-z,now,-z,relro",))])
def test_a_deeply_bound_library_is_seen(build, loads, binding, flags):
    library = build("loaded.c", *SHARED, "-DCONSTRUCTOR", *flags)
    assert_calls(assert_unharmed(loads, "deeply", library, binding, "copy_texts", "use_condition",
                                 options=("--trace", "os,pthread")))
    assert query("SELECT count(*) FROM events WHERE function = 'free' AND site LIKE 'copy_texts%'"
                 ) == [(40,)]
    assert "leak" not in [row["rule"] for row in table("findings")]
    assert_all_seen()


@pytest.mark.parametrize("binding", ["now", "lazy"])
@pytest.mark.parametrize("owner", ["itself", "dependency"])
def test_a_deeply_bound_library_keeps_its_own_copy(build, loads, binding, owner):
    library = build("loaded.c", *SHARED, "-DOWN_UNLOCK")
    if owner == "dependency":
        library = build("loaded.c", *SHARED, "-Wl,--no-as-needed", library)
    output = assert_unharmed(loads, "deeply", library, binding)
    assert "the library's own unlock" in output
    assert_calls(output)
    assert_unseen("loaded.so", "pthread_mutex_unlock", "RTLD_DEEPBIND")


def test_a_deeply_bound_library_still_passes_by_the_users_preload(build, loads):
    output = assert_unharmed("env", f"LD_PRELOAD={build('interposer.c', *SHARED)}", loads, "deeply",
                             build("loaded.c", *SHARED), "lazy")
    assert "saw 1 locks" not in output
    assert_unseen("loaded.so", "pthread_mutex_lock", "RTLD_DEEPBIND")


def test_a_second_dlopen_makes_nothing_deep(build, loads):
    output = assert_unharmed(loads, "deeply_again", build("loaded.c", *SHARED, "-DOWN_UNLOCK"))
    assert "own unlock" not in output
    assert_all_seen()


def test_a_deeply_bound_library_with_no_start_up_code(build, loads):
    flags = *SHARED, "-nostartfiles"
    assert_calls(assert_unharmed(loads, "deeply", build("loaded.c", *flags), "lazy"))
    assert_all_seen()
    assert_unharmed(loads, "deeply", build("loaded.c", *flags, "-DCONSTRUCTOR"), "lazy")
    assert_unseen("loaded.so", "RTLD_DEEPBIND")


def test_a_deeply_bound_library_searches_its_own_scope(build, loads):
    assert_unharmed(loads, "deeply", build("loaded.c", *SHARED), "lazy", "look_up_lock")
    assert_unseen("loaded.so", "dlsym", "RTLD_DEEPBIND")


def test_a_deeply_bound_library_with_call(build, loads):
    assert_calls(assert_unharmed(loads, "deeply", build("loaded.c", *SHARED), "lazy", "copy_texts",
                                 options=("--call", "char *strdup(const char *)")))
    assert counts()["strdup"] == 40


def test_python_with_deep_binding_and_mpi(mpi):
    need_module("mpi4py")
    if "openmpi" not in mpi[0]:
        pytest.skip("Debian's mpi4py is for Open MPI")
    # Open MPI itself crashes when it is bound deeply, since it then has another `environ`.
    assert_unharmed(PYTHON, "-c", """if True:
        import ctypes, os, sys
        ctypes.CDLL("libmpi.so.40")
        sys.setdlopenflags(os.RTLD_NOW | os.RTLD_DEEPBIND)
        from mpi4py import MPI
        MPI.COMM_WORLD.Barrier()""")
    assert counts()["MPI_Barrier"] == 1
    assert_all_seen()


@pytest.mark.parametrize("flags", ["os.RTLD_NOW", "os.RTLD_NOW | os.RTLD_DEEPBIND"])
def test_functions_that_ctypes_takes_from_libc(flags):
    assert_unharmed(PYTHON, "-c", f"""if True:
        import os, sys
        sys.setdlopenflags({flags})
        import ctypes
        libc, lock = ctypes.CDLL("libc.so.6"), ctypes.create_string_buffer(64)
        print(libc.pthread_spin_init(lock, 0), libc.pthread_spin_lock(lock))""")
    assert counts()["pthread_spin_lock"] == 1
    assert_all_seen()


def test_a_library_in_another_namespace_is_named(build, loads):
    library = build("loaded.c", *SHARED)
    assert_unharmed(loads, "in_a_namespace", library)
    assert_unseen("loaded.so", "dlmopen")
    assert ["dlmopen" in row["note"] for row in table("processes")] == [True, True]
    assert "dlmopen" in read("report", "run", "-t", "calls").stderr
    assert_calls(assert_unharmed(loads, "in_a_namespace", library, "the program's own"))
    assert_all_seen()


def test_a_runtime_that_is_linked_statically_is_named(build):
    archive = run(CC, "-print-file-name=libgomp.a").stdout.strip()
    if not os.path.isfile(archive):
        pytest.skip("gcc has no libgomp.a")
    collect(build("linked_in.c", "-fopenmp", archive))
    assert_unseen("linked_in", "OpenMP", "statically")
    collect(build("linked_in.c", "-fopenmp"))
    assert_all_seen()
    collect(build("linked_in.c", "-fopenmp", "-DOWN_MPI"))
    assert_unseen("linked_in", "MPI", "statically")


# ---- Children ----

@pytest.mark.parametrize("way", ["execve_number", "execveat_number", "clone", "clone_as_vfork",
                                 "clone3", "daemon", "forkpty", "libcs_handle", "vfork", "spawn",
                                 pytest.param("spawn_into_a_namespace", marks=needs_root)])
def test_rarer_ways_to_start_a_child(spawns, work, way):
    if "namespace" in way:
        need_namespaces("--pid", "--fork")
    assert_calls(assert_unharmed(spawns, f"by_{way}", work, "locks", 7))
    assert_all_seen()


def test_a_child_that_shares_memory_is_followed_from_its_exec(spawns, work):
    assert_calls(assert_unharmed(spawns, "by_clone_with_shared_memory", work, "locks", 7))
    assert_unseen("CLONE_VM")


def test_wordexp(spawns, work):
    words = spawns, "by_wordexp", f'"$({work} locks 7)"'
    assert_calls(assert_unharmed(*words, env={"KEEP_ENVIRONMENT": 1}))
    assert_all_seen()
    assert_unharmed(*words)
    assert_unseen("wordexp")


@pytest.mark.parametrize("way", ["execve_number", "vfork", "spawn", "system"])
def test_a_child_in_which_no_agent_starts(build, spawns, way):
    loader = build("agentless.c", "-nostdlib", "-static-pie", "-fPIE")
    program = build("work.c", f"-Wl,--dynamic-linker={loader}")
    assert_unharmed(spawns, f"by_{way}", program)
    assert_unseen("work", "no agent started")
    assert query("SELECT status, lost FROM processes WHERE program = 'work'") == [("exit 6", None)]


def test_a_child_that_fails_to_start_is_no_loss(spawns):
    for program in "/etc/passwd", "/no/such/program":
        assert_unharmed(spawns, "by_vfork", program)
        assert_all_seen()


def test_a_static_child_is_a_gap(build, spawns):
    static = build("work.c", "-static", optional="there is no static libc")
    assert_unharmed(spawns, "by_spawn", static, "locks", 1)
    assert_unseen("work", "static")


@pytest.mark.parametrize("function", ["pidfd_spawn", "pidfd_spawnp"])
def test_pidfd_spawn(spawns, work, function):
    start = (f"{NEW_LIBC}/ld-linux-x86-64.so.2", "--library-path", NEW_LIBC) if NEW_LIBC else ()
    output = assert_unharmed(*start, spawns, "by_pidfd", function, work, "locks", 7)
    if "status" not in output:
        pytest.skip(f"{output.strip()}: set TEST_NEW_LIBC to the directory of glibc 2.39 or later")
    assert_calls(output)
    assert query("SELECT status FROM processes WHERE program = 'work'") == [("exit 0",)]
    assert_all_seen()


# ---- Runs of later versions ----

def test_calls_of_an_unknown_api_and_category_are_shown(build):
    agent = build("future_agent.c", *SHARED, f"-I{ROOT}", "-fvisibility=hidden",
                  LIBRARIES / "libcalltap-core.so")
    run(PYTHON, "-c", "import ctypes; [ctypes.CDLL(None).usleep(20000) for _ in range(3)]",
        env={"LD_PRELOAD": f"{LIBRARIES}/libcalltap-core.so:{agent}", "CALLTAP_OUTPUT": "run"})
    row, = table("calls", "--group-by", "none")
    assert (row["api"], row["function"], row["count"]) == ("future", "usleep", 3)
    assert row["total_ns"] >= 60e6
    assert [row["arguments"] for row in table("events")] == ["microseconds=20000"] * 3
    assert "usleep" in summary()
    read("export", "run", "-o", "trace.json")
    assert Path("trace.json").read_text().count('"usleep"') >= 3
