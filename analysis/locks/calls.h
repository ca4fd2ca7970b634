/* What each traced function does to a lock. */
#ifndef CALLTAP_ANALYSIS_LOCKS_CALLS_H
#define CALLTAP_ANALYSIS_LOCKS_CALLS_H

#include "formats/trace/run.h"

enum lock_action {
    LOCK_NONE,
    LOCK_TAKE,
    LOCK_RELEASE,
    LOCK_CONDITION, /* lets go of it, waits, and takes it again */
    LOCK_BARRIER,
    LOCK_CREATE,
    LOCK_DESTROY,
    LOCK_CONTENDED, /* the fact that follows a call which found it held */
};

struct lock_call {
    enum lock_action action;
    const char *kind; /* of the lock, as the `locks` table has it */
    int parameter;    /* the lock's index among the values; -1 where there is only one such lock */
    bool shared;      /* a read lock */
    bool tries;       /* it never waits */
    bool gives_up;    /* it tries, or has a deadline */
};

struct lock_call lock_call_of(const struct function *function);

static inline uint64_t lock_address(const struct lock_call *call, const uint64_t *values)
{
    return call->parameter < 0 ? UNNAMED_CRITICAL_SECTION : values[call->parameter];
}

#endif
