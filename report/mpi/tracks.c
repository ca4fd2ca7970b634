/* Messages and collectives. They are matched in the order of time, and then sorted by thread. */
#include "analysis/mpi/traffic.h"
#include "report/export/visiting.h"

#define FIRST_MESSAGE_ID (1LL << 32) /* above those of commands */

struct relay {
    const struct selection *selection;
    const struct mpi_listener *listener;
};

static bool is_wanted(void *context, const struct process *process)
{
    return process && selection_has_process(((struct relay *)context)->selection, process);
}

/* A side on a host that is left out is as one that was not recorded. */
static void relay_message(void *context, const struct mpi_message *message)
{
    struct relay *relay = context;
    struct mpi_message shown = *message;
    struct selection anywhere = *relay->selection;
    anywhere.host = NULL;
    if (!is_wanted(relay, shown.send.process))
        shown.send.process = NULL;
    if (!is_wanted(relay, shown.receive.process))
        shown.receive.process = NULL;
    if (selection_has_message(&anywhere, message))
        relay->listener->message(relay->listener->context, &shown);
}

static void relay_collective(void *context, const struct mpi_collective *collective)
{
    struct relay *relay = context;
    struct mpi_collective part = *collective;
    part.count = 1;
    for (; part.members < collective->members + collective->count; part.members++)
        if (selection_has_member(relay->selection, collective, part.members))
            relay->listener->collective(relay->listener->context, &part);
}

void messages_visit(struct report *report, const struct mpi_listener *listener)
{
    struct relay relay = {&report->translation.selection, listener};
    mpi_match(&report->run,
              &(struct mpi_listener){&relay, .message = relay_message,
                                     .collective = listener->collective ? relay_collective : NULL,
                                     .wants = is_wanted});
}

struct gatherer {
    struct database *database;
    sqlite3_stmt *inserter;
    int64_t next_id;
};

static void add(struct gatherer *gatherer, const struct process *process, uint32_t thread,
                const struct endpoint *endpoint)
{
    if (process)
        INSERT(gatherer->database, gatherer->inserter, integer_cell(process->number),
               integer_cell(thread), integer_cell(endpoint->kind == ENDPOINT_SEND),
               integer_cell(endpoint->kind), integer_cell(endpoint->time_ns),
               integer_cell(endpoint->id), integer_cell(endpoint->peer),
               integer_cell(endpoint->tag), integer_cell(endpoint->communicator),
               integer_cell(endpoint->bytes), integer_cell(endpoint->bytes_received),
               text_cell(endpoint->function), integer_cell(endpoint->start_ns));
}

static void add_message(void *context, const struct mpi_message *message)
{
    struct gatherer *gatherer = context;
    const struct mpi_part *send = &message->send, *receive = &message->receive;
    struct endpoint endpoint = {ENDPOINT_SEND,
                                send->began.start_ns,
                                send->process && receive->process ? gatherer->next_id++ : UNKNOWN,
                                message->receiver,
                                message->tag,
                                message->communicator,
                                .bytes = message->bytes};
    add(gatherer, send->process, send->began.thread, &endpoint);
    endpoint.kind = ENDPOINT_RECEIVE;
    endpoint.time_ns = receive->ended.end_ns;
    endpoint.peer = message->sender;
    add(gatherer, receive->process, receive->ended.thread, &endpoint);
}

/* One that does not block is in the call that completed it. */
static void add_member(void *context, const struct mpi_collective *collective)
{
    const struct mpi_member *member = collective->members;
    const struct mpi_call *call = &member->part.ended;
    add(context, member->part.process, call->thread,
        &(struct endpoint){ENDPOINT_COLLECTIVE, call->end_ns, UNKNOWN, member->root, UNKNOWN,
                           collective->communicator, member->bytes_sent, member->bytes_received,
                           collective->function, call->start_ns});
}

void endpoints_gather(struct report *report)
{
    struct database *database = &report->database;
    database_run(database, "SAVEPOINT endpoints;"
                           "CREATE TEMP TABLE track_endpoints (process, thread, is_send,"
                           " kind, time_ns, id, peer, tag, communicator, bytes, bytes_received,"
                           " function, start_ns)");
    struct gatherer gatherer = {database, database_inserter(database, "track_endpoints"),
                                FIRST_MESSAGE_ID};
    messages_visit(report, &(struct mpi_listener){&gatherer, .message = add_message,
                                                  .collective = add_member});
    sqlite3_finalize(gatherer.inserter);
    database_run(database, "CREATE INDEX temp.endpoints_in_order ON track_endpoints"
                           " (process, thread, time_ns, is_send); RELEASE endpoints");
}

struct endpoint endpoint_of_row(sqlite3_stmt *row)
{
    return (struct endpoint){
        .kind = (enum endpoint_kind)row_integer(row, 3),
        .time_ns = row_integer(row, 4),
        .id = row_integer(row, 5),
        .peer = row_integer(row, 6),
        .tag = row_integer(row, 7),
        .communicator = row_integer(row, 8),
        .bytes = row_integer(row, 9),
        .bytes_received = row_integer(row, 10),
        .function = row_text(row, 11),
        .start_ns = row_integer(row, 12),
    };
}
