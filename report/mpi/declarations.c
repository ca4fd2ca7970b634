#include "report/calls/call_stacks.h"
#include "report/findings/effects.h"
#include "report/mpi/parts.h"
#include "support/messages.h"

static const struct column ranks[] = {
    PROCESS_COLUMNS,
    INTEGER("job", DETAIL, "As in `processes`"),
    INTEGER("interval", OPTIONAL_KEY, "The `--agg-interval`, from 0"),
    INTEGER("wall_ns", MEASURE, "From the end of `MPI_Init` to the start of `MPI_Finalize`"),
    MERGED("compute_ns", WHOLE_SUM("compute_ns"),
           "Of that, outside MPI; empty when recording was paused or calls are filtered"),
    INTEGER("mpi_ns", MEASURE, "Of that, inside MPI or napping between polls, on its main thread"),
    INTEGER("wait_ns", MEASURE, "Of that, waiting for a rank that was late"),
    INTEGER("cpu_ns", MEASURE, "The CPU time of all its threads; MPI libraries spin as they wait"),
    TEXT("cpus", DETAIL, "Where it was allowed to run, such as `0-3,8`"),
    INTEGER("preempted_ns", MEASURE, "The time that it was ready to run, and had no core"),
    TEXT("role", DETAIL, "In a task farm, `master` or `worker`"),
    {0},
};

static const struct column rank_functions[] = {
    INTEGER("job", KEY, "As in `processes`"),
    TEXT("function", KEY, "As in `functions`"),
    TEXT("module", KEY, "Likewise"),
    MERGED("ranks", "max(ranks)", "Those in which it was sampled"),
    MERGED("min_ns", "min(min_ns)", "The least CPU time that a sampled rank spent in its own code"),
    INTEGER("mean_ns", MEASURE, "The mean, with the ranks that had none"),
    MERGED("max_ns", "max(max_ns)", "The most"),
    INTEGER("min_rank", DETAIL, "A rank that had the least"),
    INTEGER("max_rank", DETAIL, "The one that had the most"),
    {0},
};

static const struct column messages[] = {
    INTEGER("job", KEY, "As in `processes`"),
    INTEGER("sender", PROCESS_KEY, "Its rank in `MPI_COMM_WORLD`"),
    INTEGER("receiver", PROCESS_KEY, "Likewise; empty for a process of another job"),
    INTEGER("tag", OPTIONAL_KEY, "The messages' tag"),
    INTEGER("size_class", OPTIONAL_KEY, "Their bytes, rounded up to a power of two"),
    TEXT("communicator", OPTIONAL_KEY, "As in `collectives`"),
    TEXT("function", OPTIONAL_KEY, "What sent them"),
    OF_CALL,
    INTEGER("count", MEASURE, "Point-to-point messages that were sent, and not cancelled"),
    MERGED("bytes", WHOLE_SUM("bytes"), "Their size"),
    INTEGER("total_ns", MEASURE, "The sender's time in the calls that sent them"),
    INTEGER("unmatched", MEASURE, "Those that the receiver is known never to have received"),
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
    INTEGER("total_ns", MEASURE, "The time inside the calls, and inside those that completed them"),
    INTEGER("wait_ns", MEASURE, "Of that, before a member that it needed had come"),
    {0},
};

static const struct column waits[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("kind", KEY, "`late_sender`, `late_receiver` or `collective`"),
    TEXT("function", KEY, "The call in which it waited"),
    TEXT("site", KEY,
         "Where that was called; in a thin wrapper that has several callers, `from` which"),
    TEXT("stack", OPTIONAL_KEY,
         "As in `call_stacks`. Without `-g`, only calls of over about 100 µs have one"),
    INTEGER("caused_by", KEY, "The rank that was late, perhaps because it was waiting itself"),
    TEXT("cause_site", OPTIONAL_KEY, "Where that rank's late call is"),
    INTEGER("tid", OPTIONAL_KEY, "The calling thread"),
    INTEGER("interval", OPTIONAL_KEY, "The `--agg-interval` in which it started, from 0"),
    INTEGER("count", MEASURE, "Calls that waited"),
    INTEGER("wait_ns", MEASURE, "Their time before the other rank began its part"),
    {0},
};

static const struct column one_sided[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("function", KEY, "Such as `MPI_Put`"),
    INTEGER("target", KEY, "Its rank in `MPI_COMM_WORLD`"),
    OF_CALL,
    INTEGER("count", MEASURE, "Calls that succeeded"),
    MERGED("bytes_sent", WHOLE_SUM("bytes_sent"), "What went to the target"),
    MERGED("bytes_received", WHOLE_SUM("bytes_received"), "What came from it"),
    INTEGER("total_ns", MEASURE, "The time inside the calls"),
    {0},
};

static const struct column mpi_io[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("path", KEY, "As given to `MPI_File_open`"),
    TEXT("function", KEY, "Such as `MPI_File_write_at`"),
    OF_CALL,
    INTEGER("count", MEASURE, "Calls that succeeded"),
    MERGED("read_bytes", WHOLE_SUM("read_bytes"),
           "What they read; for non-blocking and split calls, what they asked for"),
    MERGED("write_bytes", WHOLE_SUM("write_bytes"), "What they wrote"),
    INTEGER("total_ns", MEASURE, "The time inside the calls"),
    {0},
};

#define COMMUNICATOR \
    "iif(communicator_number = 0, 'MPI_COMM_WORLD', 'comm ' || communicator_number) AS " \
    "communicator"

#define SOURCE(columns, condition) \
    "SELECT t.*, host, pid, rank, program, job, site, name AS function, " columns \
    " FROM traffic_parts t JOIN sites USING (process, site_id)" WITH_PROCESS " WHERE " condition

static const struct table tables[] = {
    {"ranks", "rank, between `MPI_Init` and `MPI_Finalize`", ranks, .gaps = GAP_CALLS | GAP_FACTS,
     .split_source = ranks_by_interval, .split_order = "interval",
     .notes = "All ranks are those of `MPI_COMM_WORLD`. With sessions, a rank is the process's "
              "place in `mpi://WORLD`, and lasts from the first `MPI_Session_init` or "
              "`MPI_Init` until all that were started have been finalized. After a delayed "
              "start, a rank counts from its first recorded call.\n"
              "A rank is a `master` if it is in MPI for three quarters of its time, mostly "
              "receives from `MPI_ANY_SOURCE`, and answers. A thread is parked, and does not "
              "count, if it waits to receive for half of the time while another thread of its "
              "rank communicates. For the first thread, that takes nine tenths."},
    {"rank_functions", "job and sampled function", rank_functions, .gaps = GAP_SAMPLES},
    {"messages", "job, sender and receiver", messages,
     SOURCE("rank AS sender, peer AS receiver, bytes_sent AS bytes, " COMMUNICATOR,
            "kind = 'message'"),
     NULL, .gaps = GAP_FACTS,
     .notes = "A message's size is its count times its type's size. A persistent or partitioned "
              "request counts at each start. Messages to `MPI_PROC_NULL` do not count. A "
              "`size_class` is a power of two, and has the sizes above the one before."},
    {"collectives", "rank, function and communicator", collectives,
     SOURCE(COMMUNICATOR, "kind = 'share'"), "total_ns DESC", .gaps = GAP_FACTS,
     .notes = "The bytes are those of the buffers, and not what the library's algorithm puts on "
              "the wire."},
    {"waits", "rank, kind, site and cause", waits,
     "SELECT t.*, host, pid, rank, program, job, coalesce(wait_site, site) AS site,"
     " wait_stack AS stack, name AS function, peer AS caused_by, (SELECT site FROM sites s WHERE"
     "  s.process = cause AND s.site_id = cause_site_id) AS cause_site"
     " FROM traffic_parts t JOIN sites USING (process, site_id)" WITH_WAIT_SITE WITH_PROCESS
     " WHERE cause IS NOT NULL",
     "wait_ns DESC", .gaps = GAP_FACTS,
     .notes = "A wait is the time that a call spent before another rank began its part. No time "
              "is in two waits. In a loop of polls, the polls and the naps between them are "
              "waiting, and the program's own work is not.\n"
              "- `late_sender` is a receive or a probe, or the `Wait` or `Test` that completed "
              "it, until the send began.\n"
              "- `late_receiver` is a send that was not buffered, until the receive was posted.\n"
              "- `collective` is a collective, or a call such as `MPI_Comm_split` or "
              "`MPI_Win_fence`, until the last member that it needed came."},
    {"one_sided", "rank, function and target", one_sided,
     SOURCE("peer AS target", "kind = 'access'"), "total_ns DESC", .gaps = GAP_FACTS},
    {"mpi_io", "rank, file and function", mpi_io,
     SOURCE("bytes_received AS read_bytes, bytes_sent AS write_bytes", "kind = 'file'"),
     "total_ns DESC", .gaps = GAP_FACTS},
    {0},
};

static void fill(void *state)
{
    struct report *report = state;
    progress_step("matching messages");
    mpi_parts_fill(report);
    ranks_fill(report);
    ranks_note_missing(report);
}

static void finish(void *state)
{
    struct report *report = state;
    if (database_integer(&report->database,
                         "SELECT EXISTS (SELECT * FROM traffic_parts WHERE kind = 'guess')") == 1)
        note_add(report, "note", 0,
                 "some waits may have the wrong cause, since a wildcard receive or a collective "
                 "stayed open for too many others");
    rank_functions_fill(report);
    mpi_findings_add(report);
}

static const struct rule rules[] = {
    {"unmatched", .fix = FIX_ERROR,
     .help = "A message was never received, though its receiver was recorded to the end"},
    {"late_sender", FIX_NO_WAIT, ONLY_CALLS("MPI_*"), .is_wait = true, .blames_path = true,
     .least_share = 0.02,
     .help = "A receive waited for its send, and the saving remains even with the work "
             "balanced. The finding follows a chain of waits to the rank that was computing"},
    {"late_receiver", FIX_NO_WAIT, ONLY_CALLS("MPI_*"), .is_wait = true, .blames_path = true,
     .least_share = 0.02, .help = "A send waited for its receive, in the same way"},
    {"late_collective", FIX_NO_WAIT, ONLY_CALLS("MPI_*"), .is_wait = true, .blames_path = true,
     .least_share = 0.02, .help = "A collective waited for a member, in the same way"},
    {0},
};

const struct topic mpi_topic = {
    tables,
    .fill = fill,
    .finish = finish,
    .rules = rules,
    .summary = mpi_summary,
    .pictures = mpi_pictures,
    .tracks = &mpi_tracks,
};
