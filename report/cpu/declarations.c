#include "report/cpu/cpu.h"

#define OF_SAMPLE \
    PROCESS_COLUMNS, OF_PROCESS, TEXT("event", KEY, "`cpu-clock`, or as named in `--event`"), \
        INTEGER("tid", OPTIONAL_KEY, "The sampled thread"), \
        INTEGER("interval", OPTIONAL_KEY, "The `--agg-interval` of the sample, from 0")

#define SELF_SAMPLES INTEGER("self_samples", MEASURE, "The samples that fell there")

#define FUNCTIONS(parts) \
    "SELECT * FROM " parts " JOIN function_names USING (function_id)" WITH_PROCESS
#define PLACES(parts) FUNCTIONS(parts " JOIN places USING (place_id)")
#define LINES(parts) PLACES(parts) " WHERE file IS NOT NULL"
#define STACKS(parts) "SELECT * FROM " parts " JOIN stack_names USING (stack_id)" WITH_PROCESS

static const struct column functions[] = {
    OF_SAMPLE,
    TEXT("function", KEY, "Its name; `MODULE+0xSTART` where that is stripped"),
    TEXT("module", KEY, "Its file's base name, `[kernel]` or `[jit]`"),
    INTEGER("self_samples", MEASURE, "The samples in its own code"),
    INTEGER("total_samples", MEASURE, "Those and its callees'; empty without `-g`"),
    MERGED("self_ns", "sum(self_samples * period_ns)",
           "The CPU time that its own samples stand for; empty but for a clock"),
    MERGED("total_ns", "sum(total_samples * period_ns)", "Likewise, with its callees"),
    {0},
};

static const struct column lines[] = {
    OF_SAMPLE,
    TEXT("function", KEY, "As in `functions`"),
    TEXT("file", KEY, "The source file, as it was compiled"),
    INTEGER("line", KEY, "The innermost, where code was inlined"),
    TEXT("module", OPTIONAL_KEY, "As in `functions`"),
    SELF_SAMPLES,
    {0},
};

static const struct column addresses[] = {
    OF_SAMPLE,
    TEXT("function", KEY, "As in `functions`"),
    TEXT("module", KEY, "As in `functions`"),
    TEXT("path", KEY, "The file that its symbols were read from"),
    TEXT("address", KEY, "In hexadecimal, as that file's symbol table counts"),
    TEXT("symbol", KEY, "The symbol that holds it, not demangled"),
    INTEGER("offset", KEY, "From the function's start"),
    SELF_SAMPLES,
    {0},
};

static const struct column stacks[] = {
    OF_SAMPLE,
    TEXT("stack", KEY, "Functions joined by `;`, outermost first. Only the innermost without `-g`"),
    INTEGER("samples", MEASURE, "The samples with exactly this stack"),
    {0},
};

static const struct column readings[] = {
    PROCESS_COLUMNS,
    TEXT("event", KEY, "As named in `--count`"),
    MERGED("time_ns", "max(time_ns)", "The end of the interval"),
    INTEGER("duration_ns", MEASURE, "Its length. A process's first and last are shorter"),
    INTEGER("value", MEASURE, "What all its threads counted in it. Clocks count nanoseconds"),
    REAL("running_percent", "min(running_percent)",
         "Under 100, the counter was shared and `value` is scaled up"),
    {0},
};

static const struct column ratios[] = {
    PROCESS_COLUMNS,
    TEXT("ratio", KEY, "Such as `cpus_used` or `instructions_per_cycle`"),
    MERGED("time_ns", "max(time_ns)", "As in `readings`"),
    INTEGER("duration_ns", MEASURE, "Likewise"),
    REAL("value", "round(sum(value * duration_ns) / sum(duration_ns), 4)",
         "In that interval; grouped, the mean over time"),
    {0},
};

static const struct table tables[] = {
    {"functions", "process, event and sampled function", functions, FUNCTIONS("function_parts"),
     "self_samples DESC, total_samples DESC", .gaps = GAP_SAMPLES,
     .summed_source = FUNCTIONS("function_sums"),
     .notes = "Code is named by its symbols and DWARF. A PoCL kernel has its OpenCL name, from "
              "a copy of the compiled kernel. A binary in a container, or one that was deleted "
              "or rebuilt during the run, is named from a copy in the run. If a library was "
              "deleted before it could be copied, only its exports are named, and `--bin-path` "
              "can supply the rest by build id.\n"
              "The samples of an OpenMP runtime that spins while it waits are one function, "
              "`[OpenMP waiting]`, here and in `stacks`. `addresses` and `lines` still have "
              "where they fell. Python's import machinery is called `import`. A stub of the JVM "
              "is named in brackets. Java's overloaded methods share a row, and `lines` tells "
              "them apart."},
    {"lines", "process, event and sampled source line", lines, LINES("place_parts"),
     "self_samples DESC", .gaps = GAP_SAMPLES, .summed_source = LINES("place_sums")},
    {"addresses", "process, event and sampled instruction", addresses, PLACES("place_parts"),
     "self_samples DESC", .gaps = GAP_SAMPLES, .summed_source = PLACES("place_sums")},
    {"stacks", "process, event and sampled stack", stacks, STACKS("stack_parts"), "samples DESC",
     .gaps = GAP_SAMPLES, .summed_source = STACKS("stack_sums")},
    {"readings", "process, counter and `--interval`", readings, .gaps = 0,
     .notes = "CPU time, faults and switches come from CPU clocks and `/proc`, and need no "
              "permission. Other events count from the first reading that finds a process."},
    {"ratios", "process, ratio of counters and `--interval`", ratios, .gaps = 0,
     .notes = "A ratio appears when both of its events were counted:\n"
              "- `cpus_used` needs `task-clock`. With that, `faults_per_cpu_second` needs "
              "`page-faults`, `switches_per_cpu_second` needs `context-switches`, and "
              "`gigahertz` needs `cycles`.\n"
              "- `instructions_per_cycle`, `cache_misses_per_1000_instructions` and "
              "`branch_misses_per_1000_instructions` need `instructions`, and `cycles`, "
              "`cache-misses` or `branch-misses`.\n"
              "- `cache_miss_percent` needs `cache-misses` and `cache-references`, and "
              "`branch_miss_percent` needs `branch-misses` and `branches`."},
    {0},
};

static void fill(void *report)
{
    add_sample_parts(report);
    add_readings(report);
    add_ratios(report);
}

static void finish(void *report)
{
    add_sampling_notes(report);
}

const struct topic cpu_topic = {
    tables,
    .fill = fill,
    .finish = finish,
    .summary = cpu_summary,
    .pictures = cpu_pictures,
    .tracks = &cpu_tracks,
};
