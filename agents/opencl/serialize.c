/*
 * --serialize: each command is waited for before any thread enqueues the next. That would hang a
 * program whose command waits for a user event, or that enqueues in a callback, so those go by.
 */
#include "agents/opencl/opencl.h"

#include <stdlib.h>

struct callback {
    void(CL_CALLBACK *function)(cl_event event, cl_int status, void *data);
    void *data;
};

static int turn;
static int unset_user_events;

bool serialize_may_wait(void)
{
    return !opencl_thread.callbacks && __atomic_load_n(&unset_user_events, __ATOMIC_ACQUIRE) <= 0;
}

bool serialize_begin(void)
{
    static bool noted;
    if (!serialize_may_wait()) {
        if (!__atomic_exchange_n(&noted, true, __ATOMIC_RELAXED))
            calltap_note("--serialize let commands by that came in a callback or while a user "
                         "event was unset: see `overlapped`");
        return false;
    }
    calltap_lock(&turn);
    commands_drain();
    return true;
}

void serialize_end(void)
{
    commands_drain();
    calltap_unlock(&turn);
}

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *data)
{
    struct callback callback = *(struct callback *)data;
    free(data);
    opencl_thread.callbacks++;
    callback.function(event, status, callback.data);
    opencl_thread.callbacks--;
}

void serialize_before_call(struct opencl_call *call)
{
    struct callback *callback =
        call->index == INDEX_clSetEventCallback && call->given[2] ? malloc(sizeof *callback) : NULL;
    if (!callback)
        return;
    *callback =
        (struct callback){(__typeof__(callback->function))call->given[2], (void *)call->given[3]};
    call->passed[2] = (word)on_event;
    call->passed[3] = (word)callback;
}

void serialize_after_call(const struct opencl_call *call)
{
    if (call->index == INDEX_clCreateUserEvent)
        __atomic_fetch_add(&unset_user_events, 1, __ATOMIC_RELEASE);
    else if (call->index == INDEX_clSetUserEventStatus)
        __atomic_fetch_sub(&unset_user_events, 1, __ATOMIC_RELEASE);
}
