#include "formats/tables/mpi/parts.h"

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

#define COMMUNICATOR \
    "CASE communicator_number WHEN 0 THEN 'MPI_COMM_WORLD' ELSE 'comm ' || communicator_number " \
    "END " \
    "AS communicator"

static const struct table tables[] = {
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
    {0},
};

const struct topic mpi_topic = {
    tables,
    parts_begin,
    {traffic_facts, .part_size = sizeof(struct map), .fold = parts_fold, .merge = parts_merge},
    .fill = parts_end};
