/* traffic_parts and rank_parts, from which all the MPI tables follow. */
#include "report/mpi/parts.h"

#include "analysis/mpi/sums.h"
#include "report/calls/call_stacks.h"
#include "report/database/shares.h"

static const char schema[] =
    "CREATE TABLE traffic_parts (process INTEGER, kind TEXT, tid INTEGER, site_id INTEGER,"
    " interval INTEGER, name TEXT, communicator_number INTEGER, peer INTEGER, tag INTEGER,"
    " cause INTEGER, cause_site_id INTEGER, path TEXT, count INTEGER, bytes_sent INTEGER,"
    " bytes_received INTEGER, total_ns INTEGER, wait_ns INTEGER, unmatched INTEGER,"
    " size_class INTEGER);"
    "CREATE TABLE rank_parts (process INTEGER, finished INTEGER, time_ns INTEGER, cpu_ns INTEGER,"
    " preempted_ns INTEGER, cpus TEXT)";

/* Stored databases have these. */
static const char *const kinds[] = {
    [TRAFFIC_MESSAGE] = "message",
    [TRAFFIC_STRAY] = "stray",
    [TRAFFIC_COLLECTIVE] = "share",
    [TRAFFIC_LATE_SENDER] = "late_sender",
    [TRAFFIC_LATE_MEMBER] = "collective",
    [TRAFFIC_LATE_RECEIVER] = "late_receiver",
    [TRAFFIC_LEAK] = "leak",
    [TRAFFIC_ONE_SIDED] = "access",
    [TRAFFIC_FILE] = "file",
    [TRAFFIC_GUESS] = "guess",
};

struct rows {
    struct database *database;
    sqlite3_stmt *traffic, *ranks;
};

static void add_sum(void *context, const struct traffic_sum *sum)
{
    struct rows *rows = context;
    const struct traffic_key *key = &sum->key;
    INSERT(rows->database, rows->traffic, integer_cell(key->process->number),
           text_cell(kinds[key->kind]), integer_cell(process_tid(key->process, key->thread)),
           integer_cell(key->site), integer_cell(key->interval), text_cell(key->function),
           integer_cell(key->communicator), integer_cell(key->peer), integer_cell(key->tag),
           integer_cell(key->cause ? key->cause->number : UNKNOWN), integer_cell(key->cause_site),
           text_cell(key->path), integer_cell(sum->count), integer_cell(sum->bytes_sent),
           integer_cell(sum->bytes_received), integer_cell(sum->total_ns),
           integer_cell(sum->wait_ns), integer_cell(sum->unmatched), integer_cell(key->size_class));
}

static void add_rank(void *context, const struct rank_reading *reading)
{
    struct rows *rows = context;
    INSERT(rows->database, rows->ranks, integer_cell(reading->process->number),
           integer_cell(reading->finished), integer_cell(reading->time_ns),
           integer_cell(reading->cpu_ns), integer_cell(reading->preempted_ns),
           text_cell(reading->cpus));
}

void mpi_parts_fill(struct report *report)
{
    struct database *database = &report->database;
    struct selection remainder = shares_remainder(report);
    database_run(database, "%s", schema);
    shares_copy(report, "traffic_parts");
    shares_copy(report, "rank_parts");
    struct rows rows = {database, database_inserter(database, "traffic_parts"),
                        database_inserter(database, "rank_parts")};
    if (remainder.categories & CATEGORY_MPI)
        mpi_sum_traffic(&report->run, &remainder, report->translation.interval_ns,
                        &(struct traffic_listener){&rows, add_sum, add_rank});
    sqlite3_finalize(rows.traffic);
    sqlite3_finalize(rows.ranks);
    EACH_ROW (row, database,
              "SELECT DISTINCT process, site_id FROM traffic_parts JOIN sites"
              " USING (process, site_id) WHERE cause IS NOT NULL")
        wait_site_add(report, report->run.processes.items[row_integer(row, 0) - 1],
                      (uint32_t)row_integer(row, 1));
}
