#include "agents/pthread/contention.h"

/* In the first word of a read-write lock, under the count of its readers. */
#define WRITE_LOCKED 2
#define READERS_SHIFT 3

#ifdef __x86_64__
#define SPIN_UNLOCKED 1
#else
#define SPIN_UNLOCKED 0
#endif

const struct agent pthread_agent = {
    .name = "pthread", .category = CATEGORY_THREADS, .chosen_by = AGENT_BIT(pthread)};

static bool mutex_looks_held(const pthread_mutex_t *mutex)
{
    const struct slot *slot = own_slot();
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) &&
           mutex->__data.__owner != (slot ? slot->tid : own_thread_id());
}

bool lock_looks_held(enum lock_type type, word lock)
{
    if (type == MUTEX)
        return mutex_looks_held((const pthread_mutex_t *)lock);
    unsigned state = __atomic_load_n((const unsigned *)lock, __ATOMIC_RELAXED);
    if (type == SPIN_LOCK)
        return state != SPIN_UNLOCKED;
    return (state & WRITE_LOCKED) || (type == WRITE_LOCK && state >> READERS_SHIFT);
}

void *lock_attempt_for(const char *blocking, const char *attempt)
{
    void *tries = calltap_find_next(&pthread_agent, attempt, false);
    return calltap_is_in_libc(tries) &&
                   calltap_is_in_libc(calltap_find_next(&pthread_agent, blocking, false))
               ? tries
               : NULL;
}

void contention_record(const struct call *call, word lock)
{
    static struct function fact;
    if (!__atomic_load_n(&fact.prototype, __ATOMIC_ACQUIRE)) {
        fact.fact = true;
        calltap_describe(&fact, &pthread_agent, "void contended(ptr lock, uint site)");
    }
    struct call times = {.origin.address = NO_ADDRESS, .start = call->start, .end = call->end};
    calltap_fact(&fact, &times, (uint64_t[]){lock, call->site});
}
