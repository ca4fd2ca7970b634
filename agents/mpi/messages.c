/* Point-to-point messages, the requests that stand for them, and whom a blocked call waits for. */
#include "agents/mpi/mpi.h"
#include "common/map.h"

#include <stdlib.h>

/* Beyond this many requests, a wait is not worth the time it takes to say whom it is for. */
#define MAX_REQUESTS_EXAMINED 16

struct message {
    enum wait_kind direction; /* WAIT_UNKNOWN for a request that is no message */
    bool persistent;
    int peer, tag;
    uint32_t communicator;
    uint64_t bytes;
};

/* An entry stays until its handle is used again: libraries keep their requests in pools. */
static struct map requests;
static int lock;

static struct message find_request(word handle)
{
    calltap_lock(&lock);
    const struct message *found = map_get(&requests, handle);
    struct message message = found ? *found : (struct message){0};
    calltap_unlock(&lock);
    return message;
}

static void note_request(word handle, const struct message *message)
{
    calltap_lock(&lock);
    struct message *entry = map_get(&requests, handle);
    if (!entry && (entry = malloc(sizeof *entry)) && !map_put(&requests, handle, entry)) {
        free(entry);
        entry = NULL;
    }
    if (entry)
        *entry = *message;
    calltap_unlock(&lock);
}

static int peer_of(const struct mpi_call *call, int place)
{
    return communicator_world_rank(mpi_handle(call->arguments[call->at->comm]),
                                   (int)call->arguments[place]);
}

static int request_count(const struct mpi_call *call)
{
    if (!call->arguments[call->at->requests])
        return 0;
    return call->at->send.count < 0 ? 1 : (int)call->arguments[call->at->send.count];
}

/* Which of several requests are still open is not known, so they must all have one peer. */
static struct message awaited_request(const struct mpi_call *call)
{
    struct message awaited = {0};
    int count = request_count(call);
    for (int i = 0; i < count && count <= MAX_REQUESTS_EXAMINED; i++) {
        word handle = mpi_handle_at(call->arguments[call->at->requests], i);
        if (handle == mpi_abi()->null_request)
            continue;
        struct message message = find_request(handle);
        if (!message.direction || (awaited.direction && awaited.peer != message.peer))
            return (struct message){0};
        if (awaited.direction != WAIT_RECEIVE_FROM)
            awaited = message;
    }
    return awaited;
}

void messages_before(const struct mpi_call *call)
{
    const struct mpi_places *at = call->at;
    struct message awaited = {0};
    if (at->request >= 0)
        return;
    if (at->source >= 0)
        awaited = (struct message){WAIT_RECEIVE_FROM, .peer = peer_of(call, at->source)};
    else if (at->dest >= 0)
        awaited = (struct message){WAIT_SEND_TO, .peer = peer_of(call, at->dest)};
    else if (call->kind == WAIT)
        awaited = awaited_request(call);
    else if (call->kind == FINALIZE ||
             (call->kind == COLLECTIVE &&
              communicator_has_everyone(mpi_handle(call->arguments[at->comm]))))
        awaited.direction = WAIT_ALL_RANKS;
    if (awaited.direction && awaited.peer != NO_RANK)
        calltap_waits_for(&call->call, awaited.direction, (uint64_t)awaited.peer);
}

static void record_send(const struct mpi_call *call, const struct message *message)
{
    static struct function fact = {.fact = true};
    if (!call_is_counted(&call->call))
        return;
    if (!LIKELY(__atomic_load_n(&fact.prototype, __ATOMIC_ACQUIRE)))
        calltap_describe(&fact, &mpi_agent,
                         "void sent(out int peer, int tag, out size bytes, uint communicator)");
    calltap_fact(&fact, &call->call,
                 (const uint64_t[]){(uint64_t)(message->peer + 1), (uint32_t)message->tag,
                                    message->bytes + 1, message->communicator});
}

static struct message describe_send(const struct mpi_call *call)
{
    const struct mpi_places *at = call->at;
    const word *arguments = call->arguments;
    if ((int)arguments[at->dest] == mpi_abi()->proc_null)
        return (struct message){0};
    uint64_t count =
        at->large_count ? arguments[at->send.count] : (uint32_t)arguments[at->send.count];
    if (at->partitions >= 0)
        count *= (uint32_t)arguments[at->partitions];
    return (struct message){
        .direction = WAIT_SEND_TO,
        .persistent = call->kind == SEND_INIT,
        .peer = peer_of(call, at->dest),
        .tag = (int)arguments[at->tag],
        .communicator = communicator_view(mpi_handle(arguments[at->comm])).id,
        .bytes = mpi_bytes(count, mpi_handle(arguments[at->send.type])),
    };
}

/* Each message of an MPI_Startall gets an equal share of its time. */
static void record_started(const struct mpi_call *call)
{
    int count = request_count(call);
    uint64_t share = count > 0 ? (call->call.end - call->call.start) / (unsigned)count : 0;
    struct mpi_call part = *call;
    for (int i = 0; i < count; i++) {
        struct message message =
            find_request(mpi_handle_at(call->arguments[call->at->requests], i));
        part.call.start = call->call.start + (unsigned)i * share;
        part.call.end = i + 1 == count ? call->call.end : part.call.start + share;
        if (message.persistent)
            record_send(&part, &message);
    }
}

void messages_after(const struct mpi_call *call)
{
    const struct mpi_places *at = call->at;
    struct message message = {0};
    if (call->kind == SEND || call->kind == SEND_INIT || call->kind == RECEIVE)
        communicator_learn(mpi_handle(call->arguments[at->comm]));
    if (call->kind == SEND || call->kind == SEND_INIT)
        message = describe_send(call);
    if (call->kind == SEND && message.direction)
        record_send(call, &message);
    if (call->kind == START)
        record_started(call);
    if (at->request < 0)
        return;
    if (at->source >= 0)
        message = (struct message){WAIT_RECEIVE_FROM, .peer = peer_of(call, at->source)};
    note_request(mpi_handle_at(call->arguments[at->request], 0), &message);
}
