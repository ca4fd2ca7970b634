#include "formats/tables/tables.h"

#define INTEGER(name, role, help) \
    { \
        name, CELL_INTEGER, role, help, NULL \
    }
#define TEXT(name, role, help) \
    { \
        name, CELL_TEXT, role, help, NULL \
    }
#define MERGED(name, merge, help) \
    { \
        name, CELL_INTEGER, MEASURE, help, merge \
    }

#define PROCESS_COLUMNS \
    INTEGER("process", PROCESS_KEY, NULL), TEXT("host", PROCESS_KEY, NULL), \
        INTEGER("pid", PROCESS_KEY, NULL), INTEGER("rank", PROCESS_KEY, NULL)

#define OF_PROCESS \
    TEXT("program", OPTIONAL_PROCESS, "As in `processes`"), \
        INTEGER("job", OPTIONAL_PROCESS, "As in `processes`")

#define OF_CALL \
    INTEGER("tid", OPTIONAL_KEY, "The calling thread"), \
        TEXT("site", OPTIONAL_KEY, "Where it was called"), \
        INTEGER("interval", OPTIONAL_KEY, "The `--agg-interval` in which it started, from 0")

/* A sum with an unknown part is unknown. */
#define WHOLE_SUM(name) "CASE WHEN count(" name ") = count(*) THEN sum(" name ") END"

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
    TEXT("api", KEY, "`opencl`, `mpi` or `pthread`"),
    TEXT("function", KEY, "Its name"),
    OF_CALL,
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

static const struct column events[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The calling thread"),
    TEXT("api", DETAIL, "`opencl`, `mpi` or `pthread`"),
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
    {0},
};

static const struct column counters[] = {
    PROCESS_COLUMNS,
    TEXT("event", KEY, "As named in `--count`"),
    INTEGER("value", MEASURE,
            "For all its threads, without its children. Clocks count nanoseconds"),
    {"running_percent", CELL_REAL, MEASURE,
     "Under 100, the counter was shared and `value` is scaled up", "min(running_percent)"},
    {0},
};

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

static const struct column messages[] = {
    INTEGER("job", KEY, "As in `processes`"),
    INTEGER("sender", PROCESS_KEY, "Its rank in `MPI_COMM_WORLD`"),
    INTEGER("receiver", PROCESS_KEY, "Likewise; empty for a process of another job"),
    INTEGER("tag", OPTIONAL_KEY, "The messages' tag"),
    TEXT("communicator", OPTIONAL_KEY, "As in `collectives`"),
    OF_CALL,
    INTEGER("count", MEASURE, "Point-to-point messages that were sent"),
    MERGED("bytes", WHOLE_SUM("bytes"), "Their size"),
    INTEGER("total_ns", MEASURE, "The sender's time in the calls that sent them"),
    {0},
};

static const struct column collectives[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("function", KEY, "Its name"),
    TEXT("communicator", KEY, "`MPI_COMM_WORLD`, or `comm N` with the same N in all its members"),
    OF_CALL,
    INTEGER("count", MEASURE, "Calls that succeeded"),
    MERGED("bytes_sent", WHOLE_SUM("bytes_sent"),
           "What this rank's buffers gave, with `MPI_IN_PLACE` too"),
    MERGED("bytes_received", WHOLE_SUM("bytes_received"), "What they took"),
    INTEGER("total_ns", MEASURE, "The time inside the calls"),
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
    {0},
};

static const struct column findings[] = {
    PROCESS_COLUMNS,
    TEXT("rule", DETAIL, "`deadlock`"),
    TEXT("subject", DETAIL, "Whom or what it is about"),
    INTEGER("cost_ns", MEASURE, "The time that it cost"),
    TEXT("message", DETAIL, "What happened, and where"),
    {0},
};

#define WITH_PROCESS \
    " JOIN (SELECT process, host, pid, rank, program, job FROM processes) USING (process)"
#define COMMUNICATOR \
    "CASE communicator_number WHEN 0 THEN 'MPI_COMM_WORLD' ELSE 'comm ' || communicator_number " \
    "END " \
    "AS communicator"

const struct table tables[] = {
    {"processes", "program run by a process; `exec` and `fork` each start a row", processes,
     .gaps = 0},
    {"threads", "thread", threads, .gaps = 0},
    {"calls", "process and function", calls,
     "SELECT * FROM call_parts JOIN sites USING (process, site_id)" WITH_PROCESS, "total_ns DESC",
     .gaps = GAP_CALLS},
    {"events", "call, by process and thread and then in the order of their returns", events,
     .streamed = true, .gaps = GAP_EVENTS},
    {"counters", "process and event", counters, .gaps = 0},
    {"dispatches", "kernel launch, by process and then by start", dispatches, .has_counters = true,
     .gaps = GAP_FACTS},
    {"kernels", "process, device and kernel", kernels,
     "SELECT d.*, program, job, coalesce(max(d.start_ns, 0) / (SELECT nullif(value, 0) FROM meta "
     "WHERE "
     "key = 'interval_ns'), 0) AS interval FROM dispatches d JOIN processes USING (process)",
     "total_ns DESC", .has_counters = true, .gaps = GAP_FACTS},
    {"messages", "job, sender and receiver", messages,
     "SELECT *, rank AS sender, bytes_sent AS bytes, " COMMUNICATOR
     " FROM traffic_parts JOIN sites USING (process, site_id)" WITH_PROCESS
     " WHERE collective IS NULL",
     NULL, .gaps = GAP_FACTS},
    {"collectives", "rank, function and communicator", collectives,
     "SELECT t.*, host, pid, rank, program, job, site, collective AS function, " COMMUNICATOR
     " FROM traffic_parts t JOIN sites USING (process, site_id)" WITH_PROCESS
     " WHERE collective IS NOT NULL",
     "total_ns DESC", .gaps = GAP_FACTS},
    {"pending", "call that has not returned", pending, .gaps = 0},
    {"findings", "piece of advice, costliest first", findings, .gaps = 0},
};

const size_t table_count = LENGTH(tables);
