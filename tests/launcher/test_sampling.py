"""CPU samples: who is sampled, what the samples are called, and what is said of those lost."""

import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import (CALLTAP, assert_one_line, assert_unharmed, calltap, collect, install_at,
                     line_of, need, need_namespaces, needs_root, query, read, run, running, stop,
                     summary, table, until)
from sampling import assert_split, hottest_stack, need_samples, self_samples
from sampling import split_program  # noqa: F401

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def work_once(process):
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"


def test_a_known_split_is_measured_within_three_points(split):
    result = calltap("profile", "-o", "run", "--sample", split, 1000)
    assert_split(self_samples())
    assert "HOTTEST" in result.stderr and "nothing lost" in result.stderr
    first = table("functions")[0]
    assert (first["function"], first["module"], first["event"]) == ("sixty", "split", "cpu-clock")
    assert first["total_samples"] is None and first["self_ns"] == first["self_samples"] * 10**6
    line = table("lines")[0]
    assert Path(line["file"]).name == "split.c"
    assert (line["function"], line["line"]) == ("sixty", line_of("split.c", "the hot line"))
    assert Path("run/csv/functions.csv").exists() and Path("run/csv/lines.csv").exists()
    run("lz4", "-t", *Path("run").glob("*.samples"))


@pytest.mark.parametrize("mode, callers", [
    ("plain", "main;rounds"), ("signal", "on_signal;rounds")])
def test_stacks_need_no_frame_pointers(split, mode, callers):
    collect("--sample", "-g", split, 300, mode)
    stack = hottest_stack()
    assert stack.startswith("_start;") and ";main;" in stack and stack.endswith(f"{callers};sixty")
    totals = {row["function"]: row["total_samples"] for row in table("functions")}
    assert totals["both"] == pytest.approx(totals["thirty"] + totals["ten"], abs=2)
    assert totals["rounds"] == pytest.approx(totals["sixty"] + totals["both"], abs=2)


def test_frames_described_only_for_debuggers_are_unwound(build):
    """Go's are, too."""
    need_samples()
    program = build("split.c", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables",
                    "-fno-unwind-tables", "-gz")
    collect("--sample", "-g", program, 200)
    assert hottest_stack().endswith(";main;rounds;sixty")


def test_a_deep_stack_is_marked_and_recursion_counts_once(split):
    collect("--sample", "-g", split, 200, "deep")
    assert hottest_stack().startswith("[truncated];descend;") and "--stack-size" in summary()
    collect("--sample", "-g", "--stack-size", "40K", "--frequency", 250, split, 200, "deep")
    assert hottest_stack().startswith("_start;") and hottest_stack().count("descend") == 25
    totals = dict(query("SELECT function, total_samples FROM functions"))
    assert totals["rounds"] <= totals["descend"] <= totals["main"]


def test_lines_are_the_same_on_any_number_of_threads(split):
    collect("--sample", "sh", "-c", f"{split} 100; ls -lR /usr/include")
    alone = table("lines", "--retranslate", "-j", 1)
    assert alone and table("lines", "--retranslate", "-j", 4) == alone
    for name in "functions", "lines", "addresses", "stacks":
        assert table(name) == table(name, "--group-by", "process,host,pid,rank")


def test_inlined_functions(split):
    collect("--sample", "-g", split, 200)
    assert table("functions")[0]["function"] == "sixty"
    assert table("functions", "--inline")[0]["function"] == "spin"
    assert table("stacks", "--inline")[0]["stack"].endswith(";rounds;sixty;spin")


def test_the_whole_tree_is_sampled_and_each_process_has_its_own_rows(split, build):
    static = shutil.copy(build("split.c", "-static"), "static")
    collect("--sample", "sh", "-c", f"{split} 150 fork; exec ./{static} 150 threads")
    rows = query("SELECT program, function, max(self_samples) FROM functions JOIN processes"
                 " USING (process) WHERE program != 'dash' GROUP BY process"
                 " HAVING sum(self_samples) > 50")
    assert [row[:2] for row in rows] == [("split", "sixty")] * 2 + [("static", "sixty")]
    assert [row["program"] for row in table("processes")].count("static") == 1
    threads = query("SELECT tid, name FROM threads JOIN processes USING (process)"
                    " WHERE program = 'static'")
    assert [name for _, name in threads] == ["static"] * 2
    assert {tid for tid, _ in threads} < {row["tid"] for row in table("lines", "--group-by", "tid")}


def test_samples_are_on_the_timeline_of_the_calls(split):
    collect("--sample", "sh", "-c", f"sleep 0.3; exec {split} 100 threads")
    start = table("events")[0]["start_ns"] / 1e9
    assert table("functions", "--time-filter", f"{start}:")[0]["function"] == "sixty"
    assert not {"thirty", "ten"} & {row["function"] for row in
                                    table("functions", "--time-filter", f":{start}")}
    assert table("functions", "--category", "threads") == []


def test_samples_of_the_tracing_itself_are_pointed_out(split, work):
    collect("--sample", work, "locks", 1_000_000)
    assert "--trace none" in summary()


def test_the_program_is_unharmed(split):
    assert_unharmed("sh", "-c",
                    "ls /proc/self/fd; ulimit -n; grep Sig[BIC] /proc/self/status; exit 3",
                    options=("--sample", "-g", "--interval", "10ms"))


def test_every_count_of_an_event_and_a_frequency(split):
    collect("-e", "page-faults:100", "-e", "cpu-clock", split, 1, "faults")
    assert self_samples(where="event = 'page-faults'")["fault"] == pytest.approx(50, abs=3)
    assert query("SELECT DISTINCT self_ns FROM functions WHERE event = 'page-faults'") == [(None,)]
    collect("--frequency", 200, split, 200)
    assert query("SELECT sum(self_ns) / sum(self_samples) FROM functions") == [(5_000_000,)]


@pytest.mark.parametrize("words, message", [
    (["-e", "page-fualts"], "did you mean page-faults?"),
    (["-e", "page-faults:0"], "NAME[:COUNT"),
    (["-e", "page-faults:1x"], "NAME[:COUNT"),
    (["-e", "cpu-clock:5"], "counts nanoseconds"),
    (["-e", "page-faults,PAGE-FAULTS:5"], "twice"),
    (["--frequency", "0"], "whole number"),
    (["--frequency", "1000000"], "at most"),
    (["--sample", "-g", "--stack-size", "1M"], "1K to 63K"),
    (["--interval", "1us"], "at least 1ms"),
    (["--pid", "1"], "takes no program")])
def test_bad_options_are_refused_before_the_program_starts(scratch, words, message):
    assert_one_line(calltap("profile", *words, "touch", "ran", status=125), message)
    assert not list(scratch.iterdir())


def test_what_needs_a_process_or_the_launcher_says_so():
    assert_one_line(calltap("profile", "--pid", 2**22 + 1, status=125), "no such process")
    assert_one_line(calltap("env", "--sample", status=2), "needs the launcher")


def test_where_perf_is_forbidden_the_setting_is_named_and_the_rest_recorded(hazards, work):
    result = run(hazards, "forbids_perf", CALLTAP, "collect", "-o", "run", "-e", "page-faults",
                 "--interval", "50ms", work, "locks", 5)
    assert result.stderr.count("kernel.perf_event_paranoid=2") == 1
    assert table("calls") and table("readings") and table("functions") == []
    assert "Not measured: samples of page-faults" in summary()


@needs_root
def test_a_plain_user_gets_stacks(split, public):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("perf events are forbidden to users here")
    run(*NOBODY, install_at(public), "collect", "-o", public / "run", "--sample", "-g",
        shutil.copy(split, public), 200)
    assert hottest_stack(public / "run").endswith(";main;rounds;sixty")


def test_lost_samples_are_counted(split):
    with running(CALLTAP, "collect", "-o", "run", "--sample", "-g", "--stack-size", "63K", split,
                 700, "wait") as launcher:
        launcher.stdout.readline()
        stop(launcher)
        work_once(launcher)
        launcher.send_signal(signal.SIGCONT)
        launcher.communicate()
    assert "SOME RECORDS ARE MISSING" in summary()
    warning = read("report", "run", "-t", "functions").stderr
    lost = int(warning.split("partial: ")[1].split()[0].replace(",", ""))
    assert lost > 100 and 350 < lost + sum(self_samples().values()) < 1400


def test_a_pause_stops_the_samples(split):
    with running(CALLTAP, "collect", "-o", "run", "--sample", "--start-paused", split, 200,
                 "wait") as launcher:
        launcher.stdout.readline()
        work_once(launcher)
        assert table("functions") == []
        calltap("resume", "run")
        until(lambda: work_once(launcher) or table("functions"))


def test_a_killed_launcher_or_a_damaged_file_leaves_what_was_written(split):
    with running(CALLTAP, "collect", "-o", "run", "--sample", split, 200, "wait") as launcher:
        launcher.stdout.readline()
        work_once(launcher)
        until(lambda: self_samples()["sixty"])
    assert "later samples are missing" in read("report", "run", "-t", "lines").stderr
    assert self_samples()["sixty"]
    path, = Path("run").glob("*.samples")
    whole = path.read_bytes()
    for place in 20, 120, len(whole) - 20:
        path.write_bytes(whole[:place] + bytes(byte ^ 255 for byte in whole[place:place + 4]) +
                         whole[place + 4:])
        assert "damaged" in read("report", "run", "-t", "stacks", "--strict", status=1).stderr
    collect("true")
    assert not list(Path("run").glob("*.samples*"))


def test_kernel_frames_are_named_from_the_run_or_from_a_file(split):
    need_samples("in the kernel")
    symbols = Path("/proc/kallsyms").read_text().splitlines()
    if int(symbols[-1].split()[0], 16) == 0:
        pytest.skip("the kernel hides its addresses")
    collect("--sample", "-g", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000")
    assert ";vfs_read;" in hottest_stack()
    # As after another boot, and saved on Windows.
    moved = (f"{int(line[:16], 16) - 2**21:x}{line[16:]}\r\n" for line in symbols
             if line[17] in "tT")
    Path("kallsyms").write_text("\ufeff" + "".join(moved).replace(" vfs_read\r", " renamed\r"))
    assert ";renamed;" in table("stacks", "--kallsyms-path", "kallsyms")[0]["stack"]

    start, reader = (next(int(line[:16], 16) for line in symbols if line.endswith(f" {name}"))
                     for name in ("_text", "vfs_read"))
    Path("image.s").write_text(f"_text: .skip {reader - start}\n.type from_image, %function\n"
                               "from_image: .skip 4096\n.size from_image, 4096\n")
    run("gcc", "-nostdlib", "-static", "image.s", "-o", "vmlinux")
    assert ";from_image;" in table("stacks", "--vmlinux-path", "vmlinux")[0]["stack"]


@pytest.mark.parametrize("memory", ["jit", "memfd"])
def test_generated_code_is_named_by_its_map_which_the_run_keeps(split, memory):
    os.remove(collect("--sample", "-g", split, 150, memory).stdout.strip())
    first = table("functions")[0]
    assert (first["function"], first["module"]) == ("=made; at run time", "[jit]")
    assert "split;" in read("export", "run", "--format", "folded").stdout
    assert hottest_stack().endswith("=made: at run time")


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    need_samples()
    directory = tmp_path_factory.mktemp("java")
    (directory / "Hot.java").write_text("""class Hot {
        static long crunch(long x) {
            for (int i = 0; i < 99999; i++) x = x * 31 + (x >> 7);
            return x;
        }
        public static void main(String[] words) throws Exception {
            long x = 1;
            do {
                for (int i = 0; i < 3000; i++) x = crunch(x);
                System.out.println(x == 2 ? "" : "done");
            } while (System.in.read() > 0);
        }
    }""")
    run(need("javac"), "-J-XX:TieredStopAtLevel=1", directory / "Hot.java")
    return need("java"), "-XX:TieredStopAtLevel=1", "-cp", directory, "Hot"


def test_a_running_jvm_has_its_methods_named(java):
    with running(*java) as program:
        program.stdout.readline()
        sample_running(program, program.pid)
    assert table("functions")[0]["function"] == "Hot.crunch"


def test_kernels_of_pocl_have_their_own_names(has_opencl, scratch):
    need_samples()
    sample = CALLTAP.parent.parent / "samples/opencl"
    if not sample.exists() or "pocl" not in calltap("info").stdout:
        pytest.skip("it takes the OpenCL sample, and PoCL")
    collect("--sample", "--frequency", 200, sample, env={"POCL_CACHE_DIR": scratch / "cache"})
    shutil.rmtree("cache")
    assert self_samples()["smooth"] > 0


def sample_running(program, pid, *options):
    with running(CALLTAP, "collect", "-o", "run", "--pid", pid, *options) as launcher:
        assert f"sampling pid {pid}" in launcher.stderr.readline()
        work_once(program)
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait() == 0
    work_once(program)


def test_a_running_process_is_sampled_and_left_running(split):
    with running(split, 400, "wait") as program:
        program.stdout.readline()
        sample_running(program, program.pid, "-g", "--interval", "100ms")
    assert_split(self_samples(), points=6)
    assert hottest_stack().endswith(";main;rounds;sixty")
    process, = table("processes")
    assert (process["pid"], process["program"]) == (program.pid, "split")
    assert query("SELECT sum(value) FROM readings WHERE event = 'task-clock'")[0][0] == (
        pytest.approx(400e6, rel=0.2))


def test_a_process_in_a_container_keeps_its_names_when_that_has_gone(split):
    flags = "--map-root-user", "--mount", "--pid", "--fork"
    need_namespaces(*flags)
    Path("inside").mkdir()
    with running("unshare", *flags, "sh", "-c", f"mount -t tmpfs none inside && cp {split} inside"
                 " && exec inside/split 200 wait") as program:
        program.stdout.readline()
        sample_running(program, int(Path(f"/proc/{program.pid}/task/{program.pid}/children")
                                    .read_text()))
    assert table("lines")[0]["line"] == line_of("split.c", "the hot line")
    assert "sixty" in read("annotate", "run", "--assembly").stdout


def test_short_processes_in_a_container_are_named_through_their_parent(split):
    flags = "--map-root-user", "--mount", "--pid", "--fork"
    need_namespaces(*flags)
    Path("inside").mkdir()
    collect("--frequency", 10000, "unshare", *flags, "sh", "-c",
            f"mount -t tmpfs none inside; cp {split} inside; for i in $(seq 30); do inside/split 2;"
            " done; while :; do for copy in run/*.binary; do cmp -s $copy inside/split && exit;"
            " done; sleep 0.05; done")
    samples = self_samples(where="module = 'split'")
    assert samples["sixty"] > 0 and samples["[unknown]"] == 0
    assert None not in [row["program"] for row in table("processes")]


@pytest.mark.parametrize("afterwards", ["umount inside", "cat /bin/true >inside/split"])
def test_a_sampled_binary_keeps_no_mount_busy_and_outlives_it(split, afterwards):
    need_namespaces("--map-root-user", "--mount")
    Path("inside").mkdir()
    named = f"until {CALLTAP} report run -t functions | grep -q sixty; do sleep 0.1; done"
    run("unshare", "--map-root-user", "--mount", "sh", "-c",
        f'mount -t tmpfs none inside && cp {split} inside && exec "$@"', "sh", CALLTAP, "collect",
        "-o", "run", "--sample", "sh", "-c", f"inside/split 100; {named}; {afterwards}")
    assert self_samples(where="module = 'split'").most_common(1)[0][0] == "sixty"


def test_a_binary_that_went_before_it_was_read_is_found_by_its_build_id(split):
    shutil.copy(split, "program")
    with running(CALLTAP, "collect", "-o", "run", "--sample", "sh", "-c",
                 "echo; read line; ./program 100; rm program; echo done") as launcher:
        launcher.stdout.readline()
        stop(launcher)
        work_once(launcher)
        launcher.send_signal(signal.SIGCONT)
        launcher.communicate()
    assert "program is gone" in summary() and self_samples()["sixty"] == 0
    shutil.copy(split, "program")
    hottest = table("lines", "--bin-path", ".", "--group-by", "none")[0]
    assert hottest["line"] == line_of("split.c", "the hot line")


def test_threads_that_no_agent_saw_are_listed(split):
    collect("--sample", "--trace", "none", split, 100, "threads")
    (process,), (_, worker) = table("processes"), table("threads")
    assert process["start_ns"] < worker["start_ns"] < worker["end_ns"] - 90e6
    assert worker["name"] == "split"
    assert worker["tid"] in {row["tid"] for row in table("functions", "--group-by", "tid")}
    collect("--sample", split, 20, "threads")
    assert len(table("threads")) == 2


def test_an_old_kernel_is_sampled_too(split, build):
    with running(split, 100, "wait") as program:
        program.stdout.readline()
        with running("env", f"LD_PRELOAD={build('old_kernel.c', '-shared', '-fPIC')}", CALLTAP,
                     "collect", "-o", "run", "--pid", program.pid) as launcher:
            assert "sampling pid" in launcher.stderr.readline()
            work_once(program)
            program.stdin.close()
            assert launcher.wait() == 0
    assert table("functions")[0]["function"] == "sixty"


def test_stripped_functions_stay_apart_and_a_rebuilt_binary_names_none(split, build):
    shutil.copy(split, "program")
    run("strip", "program")
    collect("--sample", "./program", 200)
    assert all(row["function"].startswith("program+0x") for row in table("functions")[:3])
    shutil.copy(build("split.c", "-static"), "program")
    assert "was rebuilt" in read("report", "run", "--retranslate").stdout
    assert table("functions")[0]["function"] == "[unknown]"
    Path("original").mkdir()
    shutil.copy(split, "original/program")
    assert table("functions", "--bin-path", "original")[0]["function"] == "sixty"


@pytest.mark.parametrize("program", ["pigz", "sqlite3"])
def test_real_programs_agree_with_perf(program):
    """Both sample the same run. Where a function is stripped, perf gives addresses in it."""
    need_samples()
    Path("numbers").write_text(" ".join(str(n * n) for n in range(700_000)))
    words = {"pigz": ["-k", "numbers"],
             "sqlite3": [":memory:", "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1"
                         " FROM n LIMIT 1500000) SELECT count(DISTINCT x * x % 9973) FROM n"]}
    if run(need("perf"), "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-c", 310_000,
           CALLTAP, "collect", "-o", "run", "-e", "cpu-clock:290000:0:0:1", need(program),
           *words[program], status=None).returncode:
        pytest.skip("perf does not work here")
    stripped = query("SELECT module, function, max(offset) FROM addresses"
                     " WHERE function LIKE '%+0x%' GROUP BY 1, 2")
    ours, theirs = self_samples(), Counter()
    report = run("perf", "report", "-i", "perf.data", "--stdio", "-n", "--comm", program,
                 "--sort", "dso,sym").stdout
    for samples, module, name in re.findall(r"% +(\d+) +(\S+) +\[\.\] (\S+)", report):
        for candidate, function, reach in stripped:
            if (name.startswith("0x") and candidate == module
                    and 0 <= int(name, 16) - int(function.split("+")[-1], 16) <= reach):
                name = function
        theirs[name] += int(samples)
    assert sum(theirs.values()) > 300
    for name, samples in theirs.most_common(3):
        assert 100 * ours[name] / sum(ours.values()) == pytest.approx(
            100 * samples / sum(theirs.values()), abs=5), name
