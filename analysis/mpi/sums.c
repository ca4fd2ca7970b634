/* Summing what the matcher finds, by thread, site and interval. */
#include "report/mpi/parts.h"

#include "analysis/mpi/facts.h"
#include "analysis/mpi/traffic.h"
#include "analysis/records/values.h"
#include "common/hash.h"
#include "report/database/shares.h"

/* Past this many, the sums go to the database, and so one key may come more than once. */
#define MAX_SUMS(processes) (16384 + 64 * (processes))

static const char schema[] =
    "CREATE TABLE traffic_parts (process INTEGER, kind TEXT, tid INTEGER, site_id INTEGER,"
    " interval INTEGER, name TEXT, communicator_number INTEGER, peer INTEGER, tag INTEGER,"
    " cause INTEGER, cause_site_id INTEGER, path TEXT, count INTEGER, bytes_sent INTEGER,"
    " bytes_received INTEGER, total_ns INTEGER, wait_ns INTEGER, unmatched INTEGER);"
    "CREATE TABLE rank_parts (process INTEGER, finished INTEGER, time_ns INTEGER, cpu_ns INTEGER,"
    " preempted_ns INTEGER, cpus TEXT)";

/* It has no padding, since it is hashed and compared whole. */
struct key {
    const char *kind, *function, *path;
    const struct process *process, *cause;
    int64_t interval, communicator, peer;
    int32_t tag;
    uint32_t thread, site, cause_site;
};

struct sum {
    struct key key;
    int64_t count, bytes_sent, bytes_received, total_ns, wait_ns, unmatched;
};

struct parts {
    struct report *report;
    const struct selection *selection;
    sqlite3_stmt *traffic, *ranks;
    struct map sums;
};

static void store_sums(struct parts *parts)
{
    for (size_t i = 0; i < parts->sums.capacity; i++) {
        const struct sum *sum = parts->sums.slots[i].value;
        if (!sum)
            continue;
        const struct key *key = &sum->key;
        INSERT(&parts->report->database, parts->traffic, integer_cell(key->process->number),
               text_cell(key->kind), integer_cell(process_tid(key->process, key->thread)),
               integer_cell(key->site), integer_cell(key->interval), text_cell(key->function),
               integer_cell(key->communicator), integer_cell(key->peer), integer_cell(key->tag),
               integer_cell(key->cause ? key->cause->number : UNKNOWN),
               integer_cell(key->cause_site), text_cell(key->path), integer_cell(sum->count),
               integer_cell(sum->bytes_sent), integer_cell(sum->bytes_received),
               integer_cell(sum->total_ns), integer_cell(sum->wait_ns),
               integer_cell(sum->unmatched));
    }
    map_clear(&parts->sums, free);
}

static struct sum sum_of(const struct parts *parts, const char *kind, const struct process *process,
                         const struct mpi_call *call)
{
    return (struct sum){
        {.kind = kind,
         .function = call->function,
         .process = process,
         .interval = interval_at(parts->report->translation.interval_ns, call->start_ns),
         .thread = call->thread,
         .site = call->site},
        .count = 1,
        .total_ns = call->end_ns - call->start_ns};
}

static void add(struct parts *parts, const struct sum *part)
{
    uint64_t hash = hash_bytes(&part->key, sizeof part->key);
    struct sum *sum;
    while ((sum = map_get(&parts->sums, hash)) && memcmp(sum, part, sizeof part->key) != 0)
        hash++;
    if (!sum) {
        map_set(&parts->sums, hash, memcpy(allocate(sizeof *part), part, sizeof *part));
        if (parts->sums.count > MAX_SUMS(parts->report->run.processes.count))
            store_sums(parts);
        return;
    }
    sum->count++;
    sum->unmatched += part->unmatched;
    sum->bytes_sent = sum_known(sum->bytes_sent, part->bytes_sent);
    sum->bytes_received = sum_known(sum->bytes_received, part->bytes_received);
    sum->total_ns = sum_known(sum->total_ns, part->total_ns);
    sum->wait_ns = sum_known(sum->wait_ns, part->wait_ns);
}

static bool wants(void *context, const struct process *process)
{
    return selection_has_process(((struct parts *)context)->selection, process);
}

static void add_message(void *context, const struct mpi_message *message)
{
    struct parts *parts = context;
    bool sent = message->send.process;
    const struct mpi_part *part = sent ? &message->send : &message->receive;
    if (!(sent || message->unmatched) || !selection_has_message(parts->selection, message))
        return;
    struct sum sum = sum_of(parts, sent ? "message" : "stray", part->process, &part->began);
    sum.key.communicator = message->communicator;
    sum.key.peer = sent ? message->receiver : message->sender;
    sum.key.tag = (int32_t)message->tag;
    sum.bytes_sent = message->bytes;
    sum.unmatched = message->unmatched;
    add(parts, &sum);
}

static void add_collective(void *context, const struct mpi_collective *collective)
{
    struct parts *parts = context;
    for (size_t i = 0; collective->moves_data && i < collective->count; i++) {
        const struct mpi_member *member = &collective->members[i];
        const struct mpi_part *part = &member->part;
        if (!selection_has_member(parts->selection, collective, member))
            continue;
        struct sum sum = sum_of(parts, "share", part->process, &part->began);
        sum.key.communicator = collective->communicator;
        sum.bytes_sent = member->bytes_sent;
        sum.bytes_received = member->bytes_received;
        sum.wait_ns = member->wait_ns;
        if (part->ended.start_ns != part->began.start_ns)
            sum.total_ns += part->ended.end_ns - part->ended.start_ns;
        add(parts, &sum);
    }
}

static void add_wait(void *context, const struct mpi_wait *wait)
{
    static const char *const kinds[] = {[LATE_SENDER] = "late_sender",
                                        [LATE_MEMBER] = "collective",
                                        [LATE_RECEIVER] = "late_receiver"};
    struct parts *parts = context;
    if (!selection_has_mpi_call(parts->selection, wait->process, &wait->call))
        return;
    struct sum sum = sum_of(parts, kinds[wait->kind], wait->process, &wait->call);
    sum.key.peer = wait->cause->rank;
    sum.key.cause = wait->cause;
    sum.key.cause_site = wait->late_call.site;
    sum.wait_ns = wait->wait_ns;
    add(parts, &sum);
}

static void add_leak(void *context, const struct process *process, const struct mpi_call *call)
{
    struct parts *parts = context;
    struct sum sum = sum_of(parts, "leak", process, call);
    if (selection_has_mpi_call(parts->selection, process, call))
        add(parts, &sum);
}

static void add_access(struct parts *parts, const struct mpi_fact *fact)
{
    const struct process *process = fact->raw.process;
    struct sum sum =
        sum_of(parts, fact->kind == FACT_FILED ? "file" : "access", process, &fact->call);
    sum.key.peer = mpi_number(fact, MPI_PEER);
    sum.key.path = blob_text(process, mpi_field(fact, MPI_PATH));
    sum.bytes_sent = mpi_number(fact, MPI_SENT);
    sum.bytes_received = mpi_number(fact, MPI_RECEIVED);
    if (selection_has_mpi_call(parts->selection, process, &fact->call))
        add(parts, &sum);
}

static void add_fact(void *context, const struct mpi_fact *fact)
{
    struct parts *parts = context;
    const struct process *process = fact->raw.process;
    bool finished = fact->kind == FACT_FINISHED;
    if (fact->kind == FACT_ACCESSED || fact->kind == FACT_FILED)
        add_access(parts, fact);
    else if (finished || fact->kind == FACT_BEGAN)
        INSERT(&parts->report->database, parts->ranks, integer_cell(process->number),
               integer_cell(finished),
               integer_cell(finished ? fact->call.start_ns : fact->call.end_ns),
               integer_cell((int64_t)(mpi_field(fact, MPI_CPU_NS) & INT64_MAX)),
               integer_cell(mpi_number(fact, MPI_PREEMPTED_NS)),
               text_cell(blob_text(process, mpi_field(fact, MPI_CPUS))));
}

void mpi_parts_fill(struct report *report)
{
    struct selection remainder = shares_remainder(report);
    database_run(&report->database, "%s", schema);
    shares_copy(report, "traffic_parts");
    shares_copy(report, "rank_parts");
    struct parts parts = {report,
                          &remainder,
                          database_inserter(&report->database, "traffic_parts"),
                          database_inserter(&report->database, "rank_parts"),
                          {0}};
    if (parts.selection->categories & CATEGORY_MPI)
        mpi_match(&report->run,
                  &(struct mpi_listener){&parts, add_message, add_collective, add_wait, add_leak,
                                         add_fact, .wants = wants});
    store_sums(&parts);
    sqlite3_finalize(parts.traffic);
    sqlite3_finalize(parts.ranks);
}
