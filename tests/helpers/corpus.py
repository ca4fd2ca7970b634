"""The cases of tests/corpus/, each with its true cause. The tests and the benchmark share them."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

CORPUS = Path(__file__).resolve().parents[1] / "corpus"
CANNOT_SHOW = 77  # as in corpus.h

# The compiler and the flags of each source.
SOURCES = {
    "threads.c": ("gcc",), "futures.cpp": ("g++",), "processes.c": ("gcc",),
    "ranks.c": ("mpicc.openmpi",), "device.c": ("gcc", "-lOpenCL"),
    "device_ranks.c": ("mpicc.openmpi", "-lOpenCL"), "teams.c": ("gcc", "-fopenmp"),
    "hybrid.c": ("mpicc.openmpi", "-fopenmp")}

# For the sources that no C compiler takes: the words that build one, and those that run it.
LANGUAGES = {
    ".py": ((), ("/usr/bin/python3", "{source}")),
    ".java": (("javac", "-J-XX:TieredStopAtLevel=1", "--release", "8", "-nowarn", "-d",
               "{directory}", "{source}"), ("java", "-cp", "{directory}", "{stem}")),
    ".rs": (("rustc", "-O", "-g", "--out-dir", "{directory}", "{source}"), ("{directory}/{stem}",))}


def language_commands(source, directory):
    return [[word.format(source=source, directory=directory, stem=source.stem) for word in words]
            for words in LANGUAGES[source.suffix]]


# As a case's `rule`: no finding at all; or none but one that names the cause.
NO_FINDING, ANY_RULE = "no finding", "any rule"


@dataclass
class Case:
    name: str
    source: str
    kind: str  # of the first row of `path`
    cause: str  # the function or kernel, in that row's `name` or `site` and the finding's `cause`
    rule: str = ANY_RULE  # of the first finding
    # The words of `predict` that equal the fix. Without them, the finding's saving_ns does.
    change: Optional[tuple] = None
    call: str = ""  # in the row's `name`, where `cause` is its caller
    condition: str = ""  # advice with these words is allowed, as it says when it is safe
    ranks: int = 0
    binding: tuple = ()  # mpirun's --bind-to, without the fix and with it
    script: str = ""  # for sh, with {program} and {words}, in place of the case of this name

    @property
    def has_fix(self):
        return bool(self.change) or self.rule != NO_FINDING

    def command(self, program, fixed=False, scale=1):
        """`program` is a path, or the words that run a script or a class."""
        words = [*["fixed"] * fixed, str(scale)]
        program = program if isinstance(program, list) else [str(program)]
        if self.script:
            return ["sh", "-c", self.script.format(program=shlex.join(program),
                                                   words=" ".join(words))]
        launcher = ["mpirun.openmpi", "-n", str(self.ranks)] if self.ranks else []
        if self.binding:
            launcher += ["--bind-to", self.binding[fixed]]
        return [*launcher, *program, self.name, *words]

    def is_named_by(self, row):
        """Whether a row of `path` is the cause."""
        return (row["kind"] == self.kind and self.call in (row["name"] or "") and
                self.cause in f"{row['name']} {row['site']}")


def slow(name, source, cause, kind="code", factor=4, **more):
    """The fix makes the cause so many times as fast."""
    return Case(name, source, kind, cause, change=("--faster", f"{cause}={factor}"), **more)


def uneven(name, source, cause, kind="code", **more):
    """The fix shares the cause's work out."""
    return Case(name, source, kind, cause, "imbalance", ("--balanced",), **more)


def healthy(name, source, cause, kind="code", **more):
    return Case(name, source, kind, cause, NO_FINDING, **more)


SLEEP = {"kind": "blocked", "call": "sleep"}
HYBRID = {"ranks": 2, "binding": ("none", "none"), **SLEEP}
MAKE = f"make -s -j2 -f {shlex.quote(str(CORPUS / 'steps.make'))}"


def steps(separator, *names):
    return separator.join(f"{{program}} {name}_step {{words}}" for name in names)


CASES = [
    slow("pipeline", "threads.c", "transform"),
    slow("semaphores", "threads.c", "render"),
    slow("futexes", "threads.c", "render"),
    slow("work_under_lock", "threads.c", "update_index", rule="lock_contention"),
    slow("work_under_write_lock", "threads.c", "update_index", rule="lock_contention"),
    slow("sleep_under_lock", "threads.c", "fetch", rule="lock_contention", **SLEEP),
    uneven("uneven_barrier", "threads.c", "refine"),
    slow("join", "threads.c", "compress"),
    Case("too_many_threads", "threads.c", "code", "integrate", "oversubscribed"),
    slow("hot_background", "threads.c", "solve", rule=NO_FINDING),
    slow("contended_background", "threads.c", "solve", rule=NO_FINDING),
    slow("periodic_monitor", "threads.c", "solve", rule=NO_FINDING),
    slow("serial_part", "threads.c", "prepare"),
    slow("one_thread", "threads.c", "solve", rule=NO_FINDING),
    healthy("even_pipeline", "threads.c", "transform"),
    healthy("even_barrier", "threads.c", "smooth"),
    healthy("counter_lock", "threads.c", "integrate"),
    healthy("pool", "threads.c", "solve"),

    slow("dropped_futures", "futures.cpp", "download", factor=8, **SLEEP),
    slow("awaited_future", "futures.cpp", "train"),
    slow("guarded_tree", "futures.cpp", "rebalance", rule="lock_contention"),

    slow("retries", "processes.c", "back_off", **SLEEP),
    slow("timeouts", "processes.c", "await_reply", "blocked", call="poll"),
    slow("commits", "processes.c", "commit", "blocked", factor=1000, call="fsync"),
    slow("forked_child", "processes.c", "convert"),
    slow("system_command", "processes.c", "link_objects"),
    slow("slow_writer", "processes.c", "generate"),
    slow("slow_reader", "processes.c", "digest"),
    slow("shell_pipeline", "processes.c", "convert",
         script=steps(" | ", "source", "filter", "sink")),
    slow("shell_script", "processes.c", "link_objects", rule=NO_FINDING,
         script=steps("; ", "compile", "link", "compile")),
    slow("parallel_make", "processes.c", "link_objects",
         script=MAKE + " PROGRAM={program} WORDS='{words}'"),

    slow("late_sender", "ranks.c", "assemble", ranks=2),
    slow("chain", "ranks.c", "read_input", ranks=3, **SLEEP),
    slow("wavefront", "ranks.c", "sweep", ranks=2),
    uneven("uneven_halo", "ranks.c", "forces", ranks=2),
    slow("polling", "ranks.c", "assemble", ranks=2),
    slow("polling_with_naps", "ranks.c", "assemble", ranks=2),
    slow("wait_for_all", "ranks.c", "read_input", ranks=3, **SLEEP),
    uneven("uneven_sum", "ranks.c", "chemistry", ranks=2),
    uneven("slow_by_turns", "ranks.c", "chemistry", ranks=2),
    slow("overlapped_sum", "ranks.c", "chemistry", ranks=2),
    slow("checkpoints", "ranks.c", "write_checkpoint", ranks=2, **SLEEP),
    slow("serial_ending", "ranks.c", "summarise", ranks=2),
    healthy("even_halo", "ranks.c", "forces", ranks=2),
    healthy("even_sum", "ranks.c", "advect", ranks=2),
    healthy("farm", "ranks.c", "run_task", ranks=3, **SLEEP),
    healthy("listener", "ranks.c", "run_task", ranks=2, **SLEEP),

    slow("slow_kernel", "device.c", "stencil", "kernel", rule=NO_FINDING),
    slow("two_queues", "device.c", "stencil", "kernel"),
    slow("slow_host", "device.c", "prepare_batch"),
    slow("new_buffers", "device.c", "clCreateBuffer", "call", factor=50),
    slow("large_reads", "device.c", "clEnqueueReadBuffer", "transfer", factor=1000),
    Case("rebuilds", "device.c", "call", "build_program", "repeated_build", call="clBuildProgram"),
    healthy("needed_waits", "device.c", "stencil", "kernel", condition="only if the host"),
    healthy("overlapped_host", "device.c", "stencil", "kernel"),
    slow("remote_kernel", "device_ranks.c", "stencil", "kernel", ranks=2),

    Case("static_schedule", "teams.c", cause="fetch_tile", rule="uneven_region", **SLEEP),
    Case("uneven_loop_in_region", "teams.c", "code", "refine", "uneven_region"),
    Case("threads_slow_by_turns", "teams.c", "code", "refine", "uneven_region"),
    Case("long_task", "teams.c", "code", "factorise", "uneven_region"),
    Case("serial_between_regions", "teams.c", "code", "assemble", "serial_code"),
    Case("tiny_regions", "teams.c", "call", "tiny_regions", "small_region", call="omp_"),
    slow("work_in_critical", "teams.c", "tally", rule="lock_contention"),
    healthy("even_regions", "teams.c", "smooth"),
    healthy("even_tasks", "teams.c", "factorise"),

    Case("serial_on_every_rank", "hybrid.c", cause="read_input", rule="serial_code", **HYBRID),
    Case("slow_thread_of_a_rank", "hybrid.c", cause="run_task", rule="uneven_region", **HYBRID),
    uneven("slow_rank_of_even_threads", "hybrid.c", "run_task", **HYBRID),
    healthy("even_hybrid", "hybrid.c", "run_task", **HYBRID),
    Case("bound_threads", "hybrid.c", "code", "smooth", "oversubscribed", ranks=1,
         binding=("core", "none")),

    slow("python_loop", "python_cases.py", "integrate", rule=NO_FINDING),
    Case("python_gil", "python_cases.py", "code", "integrate", "lock_contention"),
    Case("python_lock", "python_cases.py", cause="fetch", rule="lock_contention", **SLEEP),
    Case("python_shared_lock", "python_cases.py", cause="fetch", rule="lock_contention", **SLEEP),
    slow("python_queue", "python_cases.py", "fetch", rule=NO_FINDING, **SLEEP),
    healthy("python_pool", "python_cases.py", "fetch", **SLEEP),

    slow("java_loop", "JavaCases.java", "integrate", rule=NO_FINDING),
    Case("java_monitor", "JavaCases.java", "blocked", "fetch", "lock_contention"),
    Case("java_lock", "JavaCases.java", "blocked", "fetch", "lock_contention"),
    slow("java_queue", "JavaCases.java", "fetch", "blocked", rule=NO_FINDING),

    Case("rust_mutex", "rust_cases.rs", cause="fetch", rule="lock_contention", **SLEEP),
    slow("rust_condition", "rust_cases.rs", "fetch", rule=NO_FINDING, **SLEEP),
]
BY_NAME = {case.name: case for case in CASES}


def is_chance_or_start_up(case, row):
    """Waits for a CPU, a driver's too, come from the load. No case can shorten a start."""
    return (row["kind"] == "cpu_wait" or (case.ranks > 0 and row["rank"] is None) or
            (row["name"] or "").startswith(("MPI_Init", "MPI_Finalize", "launch of")) or
            "open_device" in (row["site"] or ""))


def first_row(case, path):
    return next(row for row in path if not is_chance_or_start_up(case, row))
