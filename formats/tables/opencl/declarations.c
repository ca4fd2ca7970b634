#include "formats/tables/opencl/commands.h"

static const struct column dispatches[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The thread that enqueued it"),
    TEXT("device", DETAIL, "Its name; a second of the same name ends in `#2`"),
    INTEGER("queue", DETAIL, "Numbered from 1 in each process"),
    TEXT("kernel", DETAIL, "Its name"),
    TEXT("global_size", DETAIL, "Such as `1024x768`"),
    TEXT("local_size", DETAIL, "Empty when the program left it to the library"),
    MERGED("queued_ns", "min(queued_ns)", "When it was enqueued"),
    MERGED("submit_ns", "min(submit_ns)", "When it went to the device"),
    MERGED("start_ns", "min(start_ns)", "When it started on the device"),
    INTEGER("duration_ns", MEASURE, "By the device's clock"),
    TEXT("status", DETAIL, "`CL_COMPLETE`, an error, or `unfinished`"),
    INTEGER("overlapped", MEASURE,
            "1 when another command of the process ran meanwhile, and so shares its counters"),
    TEXT("site", DETAIL, "Where it was enqueued"),
    {0},
};

static const struct column kernels[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("device", KEY, "Its name"),
    TEXT("kernel", KEY, "Its name"),
    OF_CALL,
    INTEGER("queue", OPTIONAL_KEY, "As in `dispatches`"),
    TEXT("global_size", OPTIONAL_KEY, "As in `dispatches`"),
    TEXT("local_size", OPTIONAL_KEY, "As in `dispatches`"),
    MERGED("count", "count(*)", "Its launches"),
    MERGED("total_ns", "sum(duration_ns)", "Their time on the device"),
    MERGED("min_ns", "min(duration_ns)", "The shortest"),
    MERGED("max_ns", "max(duration_ns)", "The longest"),
    MERGED("p50_ns", "max(min(percentile(duration_ns, 50), max(duration_ns)), min(duration_ns))",
           "The median, within 2%"),
    {0},
};

static const struct table tables[] = {
    {"dispatches", "kernel launch, by process and then by start", dispatches,
     .counters = "dispatch_counters", .gaps = GAP_FACTS},
    {"kernels", "process, device and kernel", kernels,
     "SELECT d.*, program, job, coalesce(max(d.start_ns, 0) / (SELECT nullif(value, 0) FROM meta "
     "WHERE "
     "key = 'interval_ns'), 0) AS interval FROM dispatches d JOIN processes USING (process)",
     "total_ns DESC", .counters = "dispatch_counters", .gaps = GAP_FACTS},
    {0},
};

const struct topic opencl_topic = {
    tables, commands_begin, {command_facts, .take = commands_add}, .fill = commands_finish};
