/* The ends of messages, and the members of collectives, on the tracks of their threads. */
#include "report/mpi/tracks.h"

#include "analysis/mpi/traffic.h"
#include "report/mpi/parts.h"
#include "report/tracks/visiting.h"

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
    struct endpoint_sorter *sorter;
    int64_t next_id;
};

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
    if (send->process)
        endpoint_add(gatherer->sorter, send->process, send->began.thread, &endpoint);
    endpoint.kind = ENDPOINT_RECEIVE;
    endpoint.time_ns = receive->ended.end_ns;
    endpoint.peer = message->sender;
    if (receive->process)
        endpoint_add(gatherer->sorter, receive->process, receive->ended.thread, &endpoint);
}

/* One that does not block is in the call that completed it. */
static void add_member(void *context, const struct mpi_collective *collective)
{
    const struct mpi_member *member = collective->members;
    const struct mpi_call *call = &member->part.ended;
    endpoint_add(((struct gatherer *)context)->sorter, member->part.process, call->thread,
                 &(struct endpoint){ENDPOINT_COLLECTIVE, call->end_ns, UNKNOWN, member->root,
                                    UNKNOWN, collective->communicator, member->bytes_sent,
                                    member->bytes_received, collective->function, call->start_ns});
}

static void add_endpoints(struct report *report, struct endpoint_sorter *sorter)
{
    struct gatherer gatherer = {sorter, FIRST_MESSAGE_ID};
    messages_visit(report, &(struct mpi_listener){&gatherer, .message = add_message,
                                                  .collective = add_member});
}

const struct topic_tracks mpi_tracks = {.endpoints = add_endpoints};
