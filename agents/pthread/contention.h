/* Telling that a lock was held when a thread asked for it, and saying so in the trace. */
#ifndef CALLTAP_PTHREAD_CONTENTION_H
#define CALLTAP_PTHREAD_CONTENTION_H

#include "preload/agent.h"

#include <pthread.h>

extern const struct agent pthread_agent;

enum lock_type { NO_LOCK, MUTEX, READ_LOCK, WRITE_LOCK, SPIN_LOCK };

/* glibc's bits for a mutex that is robust, inherits priority, or has a ceiling. */
#define SPECIAL_MUTEX 0x70

/*
 * Whether trying the lock first changes nothing and costs nothing. glibc's trylock leaves an
 * unrecoverable mutex locked, and lacks the short way that locking has in a single thread.
 */
ALWAYS_INLINE bool lock_may_be_tried(enum lock_type type, word lock)
{
    return type != MUTEX || !((((const pthread_mutex_t *)lock)->__data.__kind & SPECIAL_MUTEX) |
                              is_single_threaded());
}

/* For a lock that may not be tried: a look at it, which another thread can overtake. */
bool lock_looks_held(enum lock_type type, word lock);

/* libc's function `attempt`, or NULL when another library must see the calls of `blocking`. */
void *lock_attempt_for(const char *blocking, const char *attempt);

/* Records that `call`, which has been left, had to wait for the lock. */
void contention_record(const struct call *call, word lock);

#endif
