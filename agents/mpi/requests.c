/*
 * The requests that are open. A handle does not name one: libraries give the same to all sends that
 * complete at once, and reuse one on another thread before the call that completed it has returned.
 */
#include "agents/mpi/mpi.h"
#include "common/map.h"

#include <stdlib.h>

/* Among so many of one handle, the variable that it was stored in tells which is meant. */
#define MAX_TWINS_EXAMINED 32

uint64_t requests_made;
uint32_t requests_heavy;

static struct map by_handle; /* the newest of each */
static struct request *unused;
static uint32_t last_number;
static int lock;

/* Numbers are used again, so that facts repeat and compress: but never by an earlier call. */
static struct request *take_unused(const struct call *call)
{
    struct request *request = unused;
    if (request && (!call_is_counted(call) || request->last_used < call->start)) {
        unused = request->next;
    } else if ((request = calloc(1, sizeof *request))) {
        last_number += 2;
        request->number = last_number;
    }
    return request;
}

static void give_back(struct request *request)
{
    request->next = unused;
    unused = request;
}

struct request *request_add(const struct mpi_call *call, const struct operation *operation)
{
    word variable = call->arguments[call->at->request], handle = mpi_handle_at(variable, 0);
    bool any_source = operation->receives && operation->receive.peer == NO_RANK;
    calltap_lock(&lock);
    struct request *request = take_unused(&call->call);
    if (request) {
        *request =
            (struct request){.next = map_get(&by_handle, handle),
                             .handle = handle,
                             .variable = variable,
                             .serial = __atomic_add_fetch(&requests_made, 1, __ATOMIC_RELAXED),
                             .last_used = request->last_used,
                             .number = request->number,
                             .persistent = call->at->persistent,
                             .communicator = any_source ? call->communicator : NULL,
                             .operation = *operation};
        if (map_put(&by_handle, handle, request)) {
            communicator_hold(request->communicator);
        } else {
            give_back(request);
            request = NULL;
        }
    }
    calltap_unlock(&lock);
    return request;
}

/* It is claimed at once, so that two threads with one handle never get the same request. */
struct request *request_take(word handle, word variable, uint64_t serial, bool ending)
{
    struct request *found = NULL, *before = NULL, *previous = NULL;
    int examined = 0;
    calltap_lock(&lock);
    for (struct request *request = map_get(&by_handle, handle);
         request && examined < MAX_TWINS_EXAMINED; previous = request, request = request->next) {
        if (request->serial > serial)
            continue;
        if (examined++ == 0 || request->variable == variable) {
            found = request;
            before = previous;
        }
        if (request->variable == variable)
            break;
    }
    if (found && ending && before)
        before->next = found->next;
    else if (found && ending && found->next)
        map_put(&by_handle, handle, found->next);
    else if (found && ending)
        map_take(&by_handle, handle);
    calltap_unlock(&lock);
    return found;
}

void request_set_active(struct request *request, bool active)
{
    if (request->operation.heavy && active != request->active)
        __atomic_fetch_add(&requests_heavy, active ? 1U : -1U, __ATOMIC_RELAXED);
    request->active = active;
    request->cancelling = false;
}

void request_free(struct request *request)
{
    request_set_active(request, false);
    communicator_release(request->communicator);
    calltap_lock(&lock);
    give_back(request);
    calltap_unlock(&lock);
}

void request_rename(struct request *request, word handle)
{
    request_take(request->handle, request->variable, request->serial, true);
    calltap_lock(&lock);
    request->handle = handle;
    request->next = map_get(&by_handle, handle);
    bool kept = map_put(&by_handle, handle, request);
    calltap_unlock(&lock);
    if (!kept)
        mpi_out_of_memory();
}

struct awaited request_awaits(word handle)
{
    struct awaited awaited = {WAIT_UNKNOWN, NO_RANK};
    calltap_lock(&lock);
    const struct request *request = map_get(&by_handle, handle);
    if (request && request->operation.receives)
        awaited = (struct awaited){WAIT_RECEIVE_FROM, request->operation.receive.peer};
    else if (request && request->operation.sends)
        awaited = (struct awaited){WAIT_SEND_TO, request->operation.send.peer};
    calltap_unlock(&lock);
    return awaited;
}
