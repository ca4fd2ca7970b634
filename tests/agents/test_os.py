"""--trace os: the tables io, memory and schedule."""

import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

from harness import (LIBRARIES, PYTHON, assert_unharmed, collect, line_of, need, need_module,
                     query, read, run, summary, table)
from timing import MEASURE, advice, measured

OS = ("--trace", "os")


@pytest.fixture(scope="session")
def program(build):
    return build("os.c", "-fno-builtin")


def files(*columns):
    """Those of the test's own directory, by name."""
    return {Path(row["path"]).name: tuple(row[column] for column in columns)
            for row in table("io", "--group-by", "none") if Path(row["path"]).parent == Path.cwd()}


def at(marker, source="os.c"):
    return f"({source}:{line_of(source, marker)})"


def allocated(rows, marker, source="os.c"):
    row, = (row for row in rows if row["site"].endswith(at(marker, source)))
    return row["allocations"], row["bytes"], row["peak_bytes"], row["leaked_bytes"]


def test_each_way_to_read_and_write(program):
    assert_unharmed(program, "descriptors", options=OS)
    assert files("reads", "read_bytes", "writes", "write_bytes", "opens") == {
        "plain": (6, 1350, 4, 1400, 1), "copy": (0, 0, 2, 700, 1)}


def test_stdio_counts_what_reaches_the_kernel(program):
    assert_unharmed(program, "streams", options=OS)
    size = Path("text").stat().st_size
    assert files("read_bytes", "write_bytes") == {"text": (size, size), "wide": (0, 17)}
    assert any(row["site"].endswith(at("the formatter")) and row["writes"]
               for row in table("io", "--group-by", "site"))


def test_sockets(program):
    assert_unharmed(program, "sockets", options=OS)
    assert query("SELECT read_bytes, write_bytes FROM io WHERE path LIKE 'socket:%'"
                 " ORDER BY 1") == [(0, 111), (111, 0)]


def test_a_descriptor_that_is_reused_is_another_file(program):
    assert_unharmed(program, "one_number", options=OS)
    assert files("write_bytes") == {"first": (1,), "second": (20,), "third": (4300,)}


def test_failed_calls_keep_their_errno_and_move_no_bytes(program):
    assert_unharmed(program, "failures", options=OS)
    assert query("SELECT path, write_bytes, errors FROM io") == [("/dev/full", 0, 2)]
    failed = [row["arguments"] for row in table("events") if "errno=E" in row["arguments"]]
    assert [text.split("errno=")[1] for text in failed] == [
        "ENOENT", "EFAULT", "EBADF", "ENOSPC", "ENOSPC"]
    assert "missing" in failed[0]


def test_what_mpi_writes_inside_a_call_is_counted():
    need_module("mpi4py")
    collect("--trace", "os,mpi", PYTHON, "-c", "from mpi4py.MPI import *;"
            "file = File.Open(COMM_WORLD, 'shared', MODE_CREATE | MODE_WRONLY);"
            "file.Write_at(0, bytes(5000)); file.Close()")
    assert files("write_bytes")["shared"] == (5000,)


def test_many_small_writes_are_a_finding(program):
    collect(*OS, program, "dribbles")
    assert files("writes", "write_bytes") == {"log": (100000, 300000)}
    finding, = advice()
    assert finding["rule"] == "small_io" and at("the dribble") in finding["message"]


def test_an_awkward_file_name_stays_text():
    name = "=a,\"b\"\n\x1b[2J.txt"
    collect(*OS, "dd", "if=/dev/zero", f"of={name}", "bs=1", "count=20000")
    assert files("write_bytes") == {name: (20000,)} and "\x1b" not in summary()


def bytes_by_strace(*command):
    run(need("strace"), "-ffy", "-s0", "-o", "../strace", "-e",
        "trace=/read|write|send|copy|splice", *command)
    moved = Counter()
    for log in Path("..").glob("strace.*"):
        for name, arguments, count in re.findall(r"^(\w+)\((\d+<.*)\) += (\d+)$", log.read_text(),
                                                 re.MULTILINE):
            ways = ("write read" if name == "sendfile" else "read write"
                    if name in ("copy_file_range", "splice") else "read" if "read" in name
                    else "write")
            for way, path in zip(ways.split(), re.findall(r"\d+<(.*?)>", arguments)):
                if Path(path).parent == Path.cwd() and not name.startswith("readlink"):
                    moved[Path(path).name, way] += int(count)
    return +moved


@pytest.mark.parametrize("script", [
    "sort -n input >sorted; cat sorted >copy; sed s/1/one/ copy | awk '{print >\"words\"}'",
    "pigz -p 3 -c input >packed; tar cf archive packed input",
    "rm -f base; sqlite3 -cmd 'pragma journal_mode=off' base 'create table t(n)' '.import input t'",
    f"{PYTHON} -c " + shlex.quote("import shutil; shutil.copyfile('input', 'copy');"
                                  "print(len(open('copy').readlines()), file=open('out', 'w'))")
], ids=["sort", "pigz", "sqlite3", "python"])
def test_bytes_agree_with_strace(script, request, scratch, monkeypatch):
    need(request.node.callspec.id.replace("python", PYTHON))
    if run(need("strace"), "true", status=None).returncode:
        pytest.skip("ptrace is not allowed here")
    (scratch / "files").mkdir()
    monkeypatch.chdir("files")
    Path("input").write_text("".join(f"{n * 7919 % 50000}\n" for n in range(50000)))
    expected = bytes_by_strace("sh", "-c", script)
    collect(*OS, "sh", "-c", script)
    recorded = {(name, way): count for name, row in files("read_bytes", "write_bytes").items()
                for way, count in zip(("read", "write"), row) if count}
    assert len(expected) > 1 and recorded == expected


def test_allocations_by_site(program):
    assert_unharmed(program, "heap", options=OS)
    rows = table("memory")
    assert allocated(rows, "one at a time") == (100, 100000, 1000, 0)
    assert allocated(rows, "all at once") == (100, 5000000, 5000000, 0)
    assert allocated(rows, "growing") == (10, 5500, 1000, 1000)
    assert allocated(rows, "forgotten") == (20, 2000000, 2000000, 2000000)
    assert allocated(rows, "/* aligned") == (1, 640, 640, 0)
    assert allocated(rows, "inside libc") == (1, 3, 3, 3)
    assert len(rows) == 6 and sum(row["at_peak_bytes"] for row in rows) == 5000000
    finding, = advice()
    assert finding["rule"] == "leak" and finding["subject"].endswith(at("forgotten"))
    assert "HEAP, at most 4.8 MiB" in summary()


def test_allocations_by_stack(program):
    collect(*OS, "-g", program, "heap")
    row = table("memory_stacks")[0]
    assert row["peak_bytes"] == 5000000 and re.fullmatch(r"_start.*;heap .*", row["stack"])


def test_blocks_that_other_threads_free(program):
    collect(*OS, program, "shared_heap")
    count, size, peak, leaked = allocated(table("memory"), "passed on")
    assert (count, size, leaked) == (80000, 80000 * 48, 4 * 48) and peak <= 8 * 48


def test_the_cpp_runtime_is_never_the_site(build):
    collect(*OS, build("containers.cpp", compiler="g++"))
    rows = table("memory")
    assert allocated(rows, "by new", "containers.cpp") == (1, 4000, 4000, 4000)
    assert allocated(rows, "by a container", "containers.cpp") == (1, 7777, 7777, 0)
    assert files("write_bytes") == {"stream": (7777,)}


def test_a_threshold_leaves_peaks_and_leaks_unknown(program):
    collect(*OS, "--threshold", "3us", program, "heap")
    assert query("SELECT count(peak_bytes), count(leaked_bytes) FROM memory") == [(0, 0)]
    assert advice() == []
    assert "--threshold" in read("report", "run", "-t", "memory").stderr


def test_without_its_frees_no_block_has_leaked(program):
    collect(*OS, "--exclude", "free", program, "heap")
    assert allocated(table("memory"), "one at a time") == (100, 100000, 1000, 0)


def test_a_block_that_is_freed_during_a_pause_has_not_leaked(program):
    collect("--trace", "os,user", program, "pauses")
    assert allocated(table("memory"), "before the pause") == (1, 300, 300, None)
    assert files("writes") == {}


def test_a_killed_program_keeps_its_tables_and_is_not_said_to_leak(program):
    collect(*OS, program, "killed", status=-9)
    assert allocated(table("memory"), "in use at the kill") == (1, 5000000, 5000000, 5000000)
    assert files("write_bytes") == {"last": (77,)} and advice() == []
    assert [row["running_ns"] for row in table("schedule")] == [None]


def test_another_allocator(program):
    found = list(Path("/usr/lib").glob("*/libjemalloc.so.2")) or pytest.skip("install libjemalloc2")
    assert_unharmed("env", f"LD_PRELOAD={found[0]}", program, "shared_heap", options=OS)
    assert allocated(table("memory"), "passed on")[0] == 80000


def test_a_program_with_its_own_malloc_says_so(build):
    program = build("os.c", "-fsanitize=address", "-static-libasan", optional="gcc has no ASan")
    assert_unharmed(program, "descriptors", options=OS)
    assert "a malloc of its own" in summary() and files("write_bytes")["plain"] == (1400,)


def test_running_preempted_and_blocked(program):
    collect(*OS, program, "one_cpu", env=MEASURE)
    rows, own = table("schedule"), measured()
    spinners = [row for row in rows if row["name"] == "spinner"]
    sleeper, = (row for row in rows if row["name"] == "sleeper")
    assert len(rows) == 4
    for running_ns, own_ns in zip(sorted(row["running_ns"] for row in spinners), sorted(own["ran"]),
                                  strict=True):
        assert running_ns >= own_ns >= 200e6
    assert sum(row["running_ns"] for row in [*spinners, sleeper]) <= own["all_ran"][0]
    if sleeper["switches"] is None:
        pytest.skip("this kernel keeps no scheduler statistics")
    assert sum(row["preempted_ns"] for row in spinners) >= sum(own["preempted"]) > 100e6
    assert sleeper["blocked_ns"] > 0.75 * own["slept"][0] > sleeper["running_ns"]
    assert sleeper["switches"] >= 20
    assert {row["migrations"] for row in spinners} <= {0, None}


def test_it_is_off_unless_asked_for(program):
    collect(program, "heap")
    assert query("SELECT count(*) FROM io UNION SELECT count(*) FROM memory") == [(0,)]


def test_by_preloading_alone(program):
    run(program, "descriptors",
        env={"LD_PRELOAD": LIBRARIES / "libcalltap-os.so", "CALLTAP_OUTPUT": "run"})
    assert files("write_bytes") == {"plain": (1400,), "copy": (700,)}


def test_a_jvm_and_its_children():
    Path("Child.java").write_text(
        "class Child { public static void main(String[] words) throws Exception {"
        ' new ProcessBuilder("sh", "-c", "echo 12345 >out").inheritIO().start().waitFor(); } }')
    assert_unharmed(need("java"), "-XX:TieredStopAtLevel=1", "Child.java",
                    options=(*OS, "-g", "--exclude", "*alloc,free"))
    assert files("write_bytes")["out"] == (6,)
