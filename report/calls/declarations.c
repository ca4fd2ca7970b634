/* The tables that every run has. */
#include "report/calls/calls.h"

/* A bucket's middle may lie outside what was seen. Calls that were only tallied are in none. */
#define CALL_PERCENTILE(percent) \
    "CASE WHEN count(histogram) = count(*) THEN " \
    "max(min(percentile(histogram, " percent "), max(max_ns)), min(min_ns)) END"

static const struct column processes[] = {
    INTEGER("process", DETAIL,
            "The key: a number unique in the run. Pids repeat, and `exec` keeps them"),
    TEXT("host", DETAIL, "The host's name"),
    INTEGER("pid", DETAIL, "As the process itself sees it"),
    INTEGER("rank", DETAIL, "In `MPI_COMM_WORLD`; empty outside MPI"),
    INTEGER("job", DETAIL, "Tells the MPI jobs of a run apart, from 1"),
    INTEGER("ppid", DETAIL, "Its parent when it started"),
    TEXT("program", DETAIL, "The base name of the file that was run"),
    TEXT("command", DETAIL, "Its arguments, quoted for a shell; cut at 16 KiB"),
    MERGED("start_ns", "min(start_ns)", "When it started"),
    MERGED("end_ns", "max(end_ns)", "When it ended"),
    TEXT("status", DETAIL, "`exit N`, `signal N`, `exec`, `running` or `unknown`"),
    INTEGER("lost", MEASURE, "Records that were dropped; empty when the process was not traced"),
    TEXT("note", DETAIL, "Why it was not traced, or what it lost"),
    {0},
};

static const struct column threads[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The kernel's id of the thread"),
    TEXT("name", DETAIL, "Its last known name"),
    MERGED("start_ns", "min(start_ns)", "When it started, or was first seen"),
    MERGED("end_ns", "max(end_ns)", "When it ended"),
    INTEGER("cpu_ns", MEASURE, "Its CPU time; empty when it was killed or still runs"),
    {0},
};

static const struct column calls[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("api", KEY, "The agent that traced it, such as `opencl`, `mpi` or `pthread`"),
    TEXT("function", KEY, "Its name"),
    OF_CALL,
    OF_STACK,
    INTEGER("count", MEASURE, "Calls that returned or were unwound"),
    INTEGER("errors", MEASURE, "Those that returned a failure, `EBUSY` and `ETIMEDOUT` included"),
    INTEGER("total_ns", MEASURE, "The time inside them"),
    MERGED("min_ns", "min(min_ns)", "The shortest"),
    MERGED("max_ns", "max(max_ns)", "The longest"),
    MERGED("p50_ns", CALL_PERCENTILE("50"),
           "The median, within 2%; empty when some calls were only counted"),
    MERGED("p99_ns", CALL_PERCENTILE("99"), "The 99th percentile, likewise"),
    {0},
};

static const struct column call_stacks[] = {
    PROCESS_COLUMNS,
    INTEGER("stack_id", DETAIL, "Its number in the process"),
    TEXT("function", KEY, "As in `calls`"),
    INTEGER("count", MEASURE, "The calls that had exactly this stack"),
    INTEGER("total_ns", MEASURE, "The time inside them"),
    MERGED("max_ns", "max(max_ns)", "The longest"),
    TEXT("stack", KEY, "Sites joined by `;`, outermost first; after `[truncated]` where it is cut"),
    {0},
};

static const struct column events[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The calling thread"),
    TEXT("api", DETAIL, "The agent that traced it, such as `opencl`, `mpi` or `pthread`"),
    TEXT("function", DETAIL, "Its name"),
    MERGED("start_ns", "min(start_ns)", "When it was called"),
    INTEGER("duration_ns", MEASURE,
            "Empty for a call left by cancellation, an exception or `longjmp`"),
    TEXT("result", DETAIL, "What it returned, by name where it has one"),
    TEXT("arguments", DETAIL,
         "`name=value name=value`. An output has the value that the call stored"),
    TEXT("site", DETAIL, "`function (file:line)`, else `symbol+offset (module)`"),
    INTEGER("count", MEASURE,
            "1, or the number of fruitless polls in a row that this row stands for"),
    INTEGER("stack_id", DETAIL, "With `-g`, its row of `call_stacks`"),
    {0},
};

static const struct column counters[] = {
    PROCESS_COLUMNS,
    TEXT("event", KEY, "As named in `--count`"),
    INTEGER("value", MEASURE,
            "For all its threads, without its children. Clocks count nanoseconds"),
    REAL("running_percent", "min(running_percent)",
         "Under 100, the counter was shared and `value` is scaled up"),
    {0},
};

static const struct column pending[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The thread"),
    TEXT("function", DETAIL, "What it is in, or was in when it ended"),
    TEXT("arguments", DETAIL, "As in `events`"),
    TEXT("site", DETAIL, "As in `events`"),
    MERGED("start_ns", "min(start_ns)", "When it was called"),
    TEXT("waits_for", DETAIL, "A lock and its holder, a thread, or a rank"),
    TEXT("stack", DETAIL, "With `-g`, as in `call_stacks`"),
    {0},
};

static const struct table tables[] = {
    {"processes", "program run by a process; `exec` and `fork` each start a row", processes,
     .gaps = 0},
    {"threads", "thread", threads, .gaps = 0},
    {"calls", "process and function", calls,
     "SELECT *, " STACK_OF_PART
     " FROM call_parts p JOIN sites USING (process, site_id)" WITH_PROCESS,
     "total_ns DESC", .gaps = GAP_CALLS},
    {"call_stacks", "process, function and stack, with `-g`", call_stacks, .order = "total_ns DESC",
     .gaps = GAP_EVENTS},
    {"events", "call, by process and thread and then in the order of their returns", events,
     .streamed = true, .gaps = GAP_EVENTS,
     .notes = "Fruitless polls in a row from one site, such as `MPI_Test` or `MPI_Iprobe`, are "
              "one row. Their count is exact, and for percentiles each counts as their mean. "
              "While MPI's polls come within about a microsecond of each other, and no request "
              "over 64 KiB is open, one in 251 is timed and stands for the others.\n"
              "A Fortran call of MPI appears under its C name. OpenMP's events appear as these "
              "calls, and its other barriers and locks under the runtime's own names, such as "
              "`GOMP_barrier`:\n"
              "- `omp_parallel` is a whole region, on its primary thread. `omp_fork` is the "
              "part before that thread starts its own share.\n"
              "- `omp_implicit_task` is a thread's share of a region, up to the barrier that "
              "ends it.\n"
              "- `omp_join` is the primary thread's wait at that barrier. `omp_idle` is another "
              "thread's wait, from there until its share of the next region.\n"
              "- `omp_loop` marks the start of a loop or of `sections`, with the schedule, the "
              "chunk and the iterations.\n"
              "- `omp_task` is a task, or one part of an untied task.\n"
              "- `omp_taskwait` is a `taskwait`, or the end of a `taskgroup` or a `taskloop`.\n"
              "- `omp_barrier` is a barrier inside LLVM's runtime, as in a reduction."},
    {"counters", "process and event", counters, .gaps = 0,
     .notes = "A process that is killed has no totals."},
    {"pending", "call that has not returned", pending, .gaps = 0,
     .notes = "A thread has up to 8 calls inside each other here. A call that began while "
              "recording was off is missing. One that an exception, `longjmp` or cancellation "
              "has left stays until its thread makes a call from no deeper in the stack, or "
              "ends, and on a fiber's stack it may stay until the process exits. A call that is "
              "suspended on a fiber is here too."},
    {0},
};

static const struct rule rules[] = {
    {"deadlock", .fix = FIX_ERROR, .help = "Threads or ranks wait for each other in a cycle"},
    {0},
};

const struct topic calls_topic = {tables, .rules = rules, .summary = calls_summary,
                                  .pictures = calls_pictures};
