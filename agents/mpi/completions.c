/* The calls that take requests: MPI_Start, the Wait and Test forms, MPI_Cancel, MPI_Request_free.
 */
#include "agents/mpi/mpi.h"

#include <stdlib.h>

static size_t handle_size(void)
{
    return mpi_abi.narrow ? sizeof(uint32_t) : sizeof(word);
}

static void *allocate_room(size_t count)
{
    struct own_work work = own_work_begin(false);
    void *room = malloc(count * (sizeof(word) + MAX_STATUS_SIZE));
    if (!room)
        mpi_out_of_memory();
    own_work_end(work);
    return room;
}

void completions_free(void *allocated)
{
    struct own_work work = own_work_begin(false);
    free(allocated);
    own_work_end(work);
}

void completions_save_many(struct mpi_call *call, int count)
{
    const struct mpi_parameters *at = call->at;
    struct mpi_saved *saved = &call->saved;
    saved->allocated = count > FEW_REQUESTS ? allocate_room((size_t)count) : NULL;
    word *room = count > FEW_REQUESTS ? saved->allocated : saved->room;
    saved->handles = room;
    saved->count = room ? count : 0;
    saved->has_statuses &= room != NULL;
    if (room)
        memcpy(room, (const void *)call->arguments[at->requests], (size_t)count * handle_size());
    if (saved->has_statuses)
        call->arguments[at->status] = (word)memset(
            room + count, 0, (at->many_statuses ? (size_t)count : 1) * MAX_STATUS_SIZE);
}

static word variable_of(const struct mpi_call *call, int index)
{
    return call->arguments[call->at->requests] + (size_t)index * handle_size();
}

/* The library has replaced one that is gone by MPI_REQUEST_NULL. */
static bool is_gone(const struct mpi_call *call, int index)
{
    return mpi_handle_at(variable_of(call, index), 0) == mpi_abi.null_request;
}

static struct request *take(const struct mpi_call *call, int index)
{
    word handle = mpi_handle_at((word)call->saved.handles, index);
    return handle == mpi_abi.null_request ? NULL
                                          : request_take(handle, variable_of(call, index),
                                                         call->saved.serial, is_gone(call, index));
}

static uint64_t end_of(const struct mpi_call *call)
{
    return call->call.mode == CALL_IGNORED ? recorder_now() : call->call.end;
}

/* What began in the trace also ends there, even where this call is not recorded. */
static void record_end(const struct mpi_call *call, struct request *request, uint32_t number,
                       enum mpi_outcome outcome)
{
    RECORD_FACT(FACT_COMPLETED, call, number, outcome);
    request->last_used = end_of(call);
}

static void record_arrival(const struct mpi_call *call, struct request *request,
                           const struct mpi_status *status)
{
    struct envelope arrived =
        messages_arrival(request->operation.receive, request->communicator, status);
    if (!request->recorded) {
        fact_of_unseen(call, &arrived, false);
        return;
    }
    fact_of_message(FACT_RECEIVED, call, &arrived, request->number);
    request->last_used = end_of(call);
}

static void end_life(const struct mpi_call *call, struct request *request)
{
    if (request->life_recorded)
        record_end(call, request, request->number + 1, OUTCOME_FREED);
    request_free(request);
}

static void complete(const struct mpi_call *call, int index, int status_index)
{
    if (index < 0 || index >= call->saved.count)
        return;
    struct mpi_status status = mpi_status_at(call->arguments[call->at->status], status_index);
    if (call->result && call->at->many_statuses && status.error == mpi_abi.still_pending)
        return;
    struct request *request = take(call, index);
    if (!request)
        return;
    /* Libraries leave the rest of a status as it was where a request has no message to tell of. */
    bool cancelled = request->cancelling && status.cancelled;
    if (request->active && request->operation.receives && !cancelled)
        record_arrival(call, request, &status);
    else if (request->active && request->recorded)
        record_end(call, request, request->number, cancelled ? OUTCOME_CANCELLED : OUTCOME_DONE);
    request_set_active(request, false);
    if (is_gone(call, index))
        end_life(call, request);
}

static void record_completed(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    const word *arguments = call->arguments;
    if (at->index >= 0)
        complete(call, *(const int *)arguments[at->index], 0);
    else if (at->indices >= 0)
        for (int i = 0; i < *(const int *)arguments[at->found] && i < call->saved.count; i++)
            complete(call, ((const int *)arguments[at->indices])[i], i);
    else
        for (int i = 0; i < call->saved.count; i++)
            complete(call, i, i);
}

/* Each request of an MPI_Startall gets an equal share of its time. */
static void record_started(const struct mpi_call *call)
{
    int count = call->saved.count;
    uint64_t share = count > 0 ? (call->call.end - call->call.start) / (unsigned)count : 0;
    struct mpi_call part = {.call = call->call, .function = call->function};
    for (int i = 0; i < count; i++) {
        struct request *request = take(call, i);
        part.call.start = call->call.start + (unsigned)i * share;
        part.call.end = i + 1 == count ? call->call.end : part.call.start + share;
        if (!request)
            continue;
        /* Open MPI may give a persistent request another handle as it starts it. */
        word handle = mpi_handle_at(variable_of(call, i), 0);
        if (handle != request->handle)
            request_rename(request, handle);
        messages_start(&part, request);
    }
}

static void record_abandoned(const struct mpi_call *call)
{
    struct request *request = call->saved.count ? take(call, 0) : NULL;
    if (!request)
        return;
    bool freed = call->at->kind == FREE_REQUEST;
    /* A receive that is cancelled and then freed is all but sure to have had no message. */
    enum mpi_outcome outcome = !freed ? OUTCOME_CANCELLING
                               : request->cancelling && !request->operation.sends
                                   ? OUTCOME_CANCELLED
                                   : OUTCOME_FREED;
    if (request->active && request->recorded)
        record_end(call, request, request->number, outcome);
    request->cancelling = true;
    if (is_gone(call, 0))
        end_life(call, request);
}

void completions_record(const struct mpi_call *call)
{
    if (call->at->kind == START)
        record_started(call);
    else if (call->at->kind == WAIT || call->at->kind == POLL)
        record_completed(call);
    else
        record_abandoned(call);
}
