/* Beginning messages and collectives, and whom a blocked call waits for. */
#include "agents/mpi/mpi.h"

/* Beyond this many requests, a wait is not worth the time it takes to say whom it is for. */
#define MAX_REQUESTS_EXAMINED 16

#define HEAVY_BYTES 65536

static int peer_of(const struct mpi_call *call, int position)
{
    return communicator_world_rank(call->communicator, (int)call->arguments[position]);
}

static bool has_peer(const struct mpi_call *call, int position)
{
    return position >= 0 && (int)call->arguments[position] != mpi_abi.proc_null;
}

/* Which of several requests are still open is not known, so they must all have one peer. */
static struct awaited awaited_request(const struct mpi_saved *saved)
{
    struct awaited awaited = {0};
    for (int i = 0; i < saved->count && saved->count <= MAX_REQUESTS_EXAMINED; i++) {
        word handle = mpi_handle_at((word)saved->handles, i);
        if (handle == mpi_abi.null_request)
            continue;
        struct awaited next = request_awaits(handle);
        if (!next.kind || (awaited.kind && awaited.peer != next.peer))
            return (struct awaited){0};
        if (awaited.kind != WAIT_RECEIVE_FROM)
            awaited = next;
    }
    return awaited;
}

static bool has_everyone(const struct communicator *communicator)
{
    return communicator && !communicator->inter && communicator->size == mpi_world.size;
}

void messages_announce(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    struct awaited awaited = {0};
    if (at->request >= 0)
        return;
    if (has_peer(call, at->source))
        awaited = (struct awaited){WAIT_RECEIVE_FROM, peer_of(call, at->source)};
    else if (at->dest >= 0)
        awaited = (struct awaited){WAIT_SEND_TO, peer_of(call, at->dest)};
    else if (at->kind == WAIT)
        awaited = awaited_request(&call->saved);
    else if (at->kind == FINALIZE || (at->kind == COLLECTIVE && has_everyone(call->communicator)))
        awaited.kind = WAIT_ALL_RANKS;
    if (awaited.kind && awaited.peer != NO_RANK)
        calltap_waits_for(&call->call, awaited.kind, (uint64_t)awaited.peer);
}

static struct envelope envelope_of(const struct mpi_call *call, int peer, int tag)
{
    return (struct envelope){call->communicator ? call->communicator->id : 0, peer_of(call, peer),
                             mpi_tag(call->arguments[tag]), UNKNOWN_BYTES};
}

/* Of the call's first buffer. */
static uint64_t buffer_bytes(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    uint64_t count = count_of(call, at->send.count);
    if (at->partitions >= 0)
        count *= (uint32_t)call->arguments[at->partitions];
    return mpi_bytes(count, mpi_handle(call->arguments[at->send.type]));
}

static struct envelope describe_send(const struct mpi_call *call)
{
    struct envelope envelope = envelope_of(call, call->at->dest, call->at->send_tag);
    envelope.bytes = buffer_bytes(call);
    return envelope;
}

static void record_blocking(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    bool counted = call_is_counted(&call->call);
    if (has_peer(call, at->dest)) {
        struct envelope sent = describe_send(call);
        if (counted)
            fact_of_message(FACT_SENT, call, &sent, 0);
        else
            fact_of_unseen(call, &sent, true);
    }
    if (has_peer(call, at->source)) {
        struct mpi_status status = mpi_status_at(call->arguments[at->status], 0);
        struct envelope received = messages_arrival(envelope_of(call, at->source, at->receive_tag),
                                                    call->communicator, &status);
        if (counted)
            fact_of_message(at->only_probes ? FACT_PROBED : FACT_RECEIVED, call, &received, 0);
        else if (!at->only_probes)
            fact_of_unseen(call, &received, false);
    }
    if (at->pattern) {
        struct share share = collective_share(call);
        if (counted)
            collective_record(call, &share, 0);
    }
}

void messages_start(const struct mpi_call *call, struct request *request)
{
    struct operation *operation = &request->operation;
    request_set_active(request, true);
    request->recorded = call_is_counted(&call->call);
    /* Ranks may start their persistent collectives in any order, so each counts its own starts. */
    if (request->persistent && operation->share.sequence)
        operation->share.sequence += 1ULL << 32;
    if (!request->recorded) {
        if (operation->sends)
            fact_of_unseen(call, &operation->send, true);
        return;
    }
    if (operation->sends)
        fact_of_message(FACT_SENT, call, &operation->send, request->number);
    if (operation->receives)
        fact_of_message(FACT_POSTED, call, &operation->receive, request->number);
    if (operation->shares)
        collective_record(call, &operation->share, request->number);
    if (!operation->sends && !operation->receives && !operation->shares)
        RECORD_FACT(FACT_REQUESTED, call, request->number);
}

static void record_request(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    struct operation operation = {.sends = has_peer(call, at->dest),
                                  .receives = has_peer(call, at->source),
                                  .shares = at->pattern};
    if (operation.sends)
        operation.send = describe_send(call);
    if (operation.receives)
        operation.receive = envelope_of(call, at->source, at->receive_tag);
    if (operation.shares)
        operation.share = collective_share(call);
    /* Of any but a message on its own, the size is not worth finding. */
    operation.heavy = at->dest >= 0 && at->source < 0   ? operation.send.bytes > HEAVY_BYTES
                      : at->source >= 0 && at->dest < 0 ? buffer_bytes(call) > HEAVY_BYTES
                                                        : at->pattern != BARRIER;
    struct request *request = request_add(call, &operation);
    if (!request) {
        mpi_out_of_memory();
    } else if (!request->persistent) {
        messages_start(call, request);
    } else if (call_is_counted(&call->call)) {
        request->life_recorded = true;
        RECORD_FACT(FACT_REQUESTED, call, request->number + 1);
    }
}

void messages_record(const struct mpi_call *call)
{
    if (call->at->request >= 0)
        record_request(call);
    else
        record_blocking(call);
}
