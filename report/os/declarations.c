#include "report/os/os.h"

static const struct column io[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("path", KEY, "With links resolved; or `pipe:[N]` and the like, as `/proc/PID/fd` has it"),
    INTEGER("tid", OPTIONAL_KEY, "The calling thread"),
    TEXT("function", OPTIONAL_KEY, "As in `calls`"),
    TEXT("site", OPTIONAL_KEY, "Where it was called"),
    OF_STACK,
    INTEGER("reads", MEASURE, "Calls that read from it. For stdio, those that reach the kernel"),
    INTEGER("read_bytes", MEASURE, "What they got"),
    INTEGER("writes", MEASURE, "Calls that wrote to it, likewise"),
    INTEGER("write_bytes", MEASURE, "What they wrote"),
    INTEGER("total_ns", MEASURE,
            "In those, and in opening, syncing and closing it. A copy counts for its target"),
    INTEGER("opens", MEASURE, "Times that it was opened by name"),
    INTEGER("errors", MEASURE, "Calls on it that failed, `EAGAIN` included"),
    {0},
};

#define HEAP_COLUMNS \
    INTEGER("allocations", MEASURE, "Blocks; each `realloc` is one"), \
        INTEGER("bytes", MEASURE, "Their sizes, as asked for"), \
        MERGED("peak_bytes", WHOLE_SUM("peak_bytes"), "The most of them in use at once"), \
        MERGED("leaked_bytes", WHOLE_SUM("leaked_bytes"), \
               "Still in use when the process ended, or now if it runs"), \
        MERGED("leaked_blocks", WHOLE_SUM("leaked_blocks"), "In how many blocks"), \
        MERGED("at_peak_bytes", WHOLE_SUM("at_peak_bytes"), \
               "In use when the process's heap was largest. They add up to that size")

static const struct column memory[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("site", KEY, "Where it was allocated, outside libc and the C++ and Fortran runtimes"),
    HEAP_COLUMNS,
    {0},
};

static const struct column memory_stacks[] = {
    PROCESS_COLUMNS, OF_PROCESS, TEXT("stack", KEY, "As in `call_stacks`"), HEAP_COLUMNS, {0},
};

static const struct column schedule[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The thread"),
    TEXT("name", DETAIL, "As in `threads`"),
    INTEGER("running_ns", MEASURE, "On a CPU. All five are empty when it was killed or still runs"),
    INTEGER("preempted_ns", MEASURE, "Ready to run, and waiting for a CPU"),
    INTEGER("blocked_ns", MEASURE, "The rest of its life: asleep, or waiting for I/O or a lock"),
    INTEGER("switches", MEASURE, "Times that it was given a CPU"),
    INTEGER("migrations", MEASURE, "Times that it was moved to another"),
    {0},
};

static const struct table tables[] = {
    {"io", "process and file, with `--trace os`", io,
     "SELECT *, " STACK_OF_PART " FROM io_parts p JOIN sites USING (process, site_id)" WITH_PROCESS,
     "total_ns DESC", .gaps = GAP_EVENTS | GAP_FACTS,
     .notes = "These calls count:\n"
              "- `read`, `write`, `recv` and `send`, with their positional, vector, message and "
              "fortified forms.\n"
              "- `sendfile`, `copy_file_range` and `splice`, whose bytes count for both files.\n"
              "- `open`, `openat`, `creat`, `fopen`, `freopen`, `opendir`, `mkstemp` and its "
              "kin, `tmpfile`, `memfd_create`, `shm_open`, `setmntent` and `open_by_handle_at`.\n"
              "- `fsync`, `fdatasync`, `sync_file_range`, `syncfs` and `close`.\n"
              "- `stdio_read`, `stdio_write` and `stdio_close`, where a stream's buffer meets "
              "the kernel. Their site is the program's call that filled or emptied the buffer.\n"
              "A file's name comes from its descriptor, so it is right after `dup2`, `chdir` "
              "and a redirection. What MPI or OpenCL reads and writes inside a traced call "
              "counts too, though inside polls such as `MPI_Test` that needs `--nested`."},
    {"memory", "process and allocation site, with `--trace os`", memory,
     "SELECT * FROM memory_parts" WITH_PROCESS " WHERE site_id IS NULL",
     "peak_bytes DESC, bytes DESC", .gaps = GAP_EVENTS | GAP_FACTS,
     .notes = "It covers `malloc`, `calloc`, `realloc` and the aligned forms. `new` and "
              "`strdup` count for their callers. Sites peak at different times, so `peak_bytes` "
              "do not add up. A block counts as leaked whether or not anything still points to "
              "it. A forked child's rows have only what it allocated itself. What MPI or OpenCL "
              "allocates inside a traced call is left out, unless `--nested` is given.\n"
              "With `--threshold`, or past `--max-size`, peaks and leaks are empty. Leaks are "
              "also empty once a block was freed during a pause."},
    {"memory_stacks", "process and allocating stack, with `--trace os` and `-g`", memory_stacks,
     "SELECT *, " STACK_OF_PART " FROM memory_parts p" WITH_PROCESS " WHERE site_id IS NOT NULL",
     "peak_bytes DESC, bytes DESC", .gaps = GAP_EVENTS | GAP_FACTS},
    {"schedule", "thread, with `--trace os`", schedule, .gaps = GAP_FACTS,
     .notes = "The figures are the kernel's own, and cover a thread's whole life whatever "
              "`--time-filter` or a pause selects. A new thread's wait for its first CPU is in "
              "`preempted_ns`, and makes `blocked_ns` that much too small. A kernel without "
              "`/proc/PID/schedstat` gives only `running_ns`, and one without `/proc/PID/sched` "
              "gives no `migrations`."},
    {0},
};

static const struct rule rules[] = {
    {"small_io", .fix = FIX_REMOVE_COST,
     .help = "A file had at least 1,000 calls, of under 512 bytes on average, which took 5% of "
             "the process's time"},
    {0},
};

const struct topic os_topic = {tables,         .fill = add_os_rows,   .finish = add_os_findings,
                               .rules = rules, .summary = os_summary, .pictures = os_pictures};
