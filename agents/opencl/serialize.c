/*
 * --serialize: each command is waited for before any thread enqueues the next. That would hang a
 * program whose command waits for a user event, or that enqueues in a callback, so those go by.
 */
#include "agents/opencl/opencl.h"

static int turn;
static struct cancellation cancellation; /* of the thread whose turn it is */
static int unset_user_events;
static bool has_given_up;

bool serialize_may_wait(void)
{
    return !opencl_thread.callbacks && !has_given_up &&
           __atomic_load_n(&unset_user_events, __ATOMIC_ACQUIRE) <= 0;
}

bool serialize_begin(void)
{
    if (!serialize_may_wait()) {
        NOTE_ONCE("--serialize let commands by that came in a callback or while a user event was "
                  "unset: see `overlapped`");
        return false;
    }
    struct cancellation before = calltap_hold_cancellation();
    calltap_lock(&turn);
    cancellation = before;
    commands_drain();
    return true;
}

void serialize_end(void)
{
    struct cancellation before = cancellation;
    commands_drain();
    calltap_unlock(&turn);
    calltap_allow_cancellation(before);
}

void serialize_give_up(void)
{
    has_given_up = true;
}

void serialize_after_call(const struct opencl_call *call)
{
    if (call->index == INDEX_clCreateUserEvent)
        __atomic_fetch_add(&unset_user_events, 1, __ATOMIC_RELEASE);
    else if (call->index == INDEX_clSetUserEventStatus)
        __atomic_fetch_sub(&unset_user_events, 1, __ATOMIC_RELEASE);
}
