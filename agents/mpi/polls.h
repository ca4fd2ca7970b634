/* The state of a thread's polls, and the path of the commonest ones, which their wrappers inline.
 */
#ifndef CALLTAP_AGENTS_MPI_POLLS_H
#define CALLTAP_AGENTS_MPI_POLLS_H

#include "agents/mpi/mpi.h"

#define POLLING_SITES 4

struct polled {
    uintptr_t address;
    const struct function *function;
    struct poll_run *run;
    uint32_t typical; /* what a poll that is not timed counts as */
};

/* Its runs are open while they are the last records in the thread's buffer. */
struct polling {
    uint64_t published;
    uint32_t epoch;
    uint32_t untimed;   /* polls that are left before the next sample */
    uint32_t streak;    /* rapid ones that have been timed in a row */
    uint32_t since;     /* polls since the last that was timed, with the next */
    uint64_t timed_end; /* of that one */
    struct polled sites[POLLING_SITES];
} __attribute__((aligned(64)));

/* NULL until the thread has polled. */
extern __thread struct polling *mpi_polling;

ALWAYS_INLINE bool polling_is_open(const struct polling *polling, const struct slot *slot)
{
    return LIKELY(polling->epoch == calltap_recorder.epoch) &&
           LIKELY(polling->published == slot->live.buffer.published);
}

ALWAYS_INLINE struct polled *polling_site(struct polling *polling, const struct function *function,
                                          uintptr_t address)
{
#pragma GCC unroll 4
    for (struct polled *site = polling->sites; site < polling->sites + POLLING_SITES; site++)
        if (LIKELY(site->address == address) && LIKELY(site->function == function))
            return site;
    return NULL;
}

ALWAYS_INLINE void polling_add_untimed(struct polling *polling, const struct polled *site)
{
    polling->untimed--;
    site->run->total += site->typical;
    site->run->count++;
}

/* After any other call, since that may have given the next poll much to do. */
static inline void polling_time_next(void)
{
    if (mpi_polling)
        mpi_polling->untimed = 0;
}

/* What is kept of a quick poll that turns out to need a record of its own. */
struct quick_poll {
    word request, returned;
    uint64_t serial;
    uint32_t typical;
    bool has_status;
};

word poll_record_quick(struct mpi_function *entry, struct function *function, word *arguments,
                       struct origin origin, const struct quick_poll *poll);

/*
 * As mpi_call, for a poll with at most one request. Positions of parameters are constants, and -1
 * where there is none. Only the copies of the arguments are in memory, and only off the quick path.
 */
ALWAYS_INLINE word poll_quickly(enum mpi_index index, const word *given, struct origin origin,
                                int count, int request, int found, int status)
{
    struct mpi_function *entry = &mpi_functions[index];
    struct polling *polling = mpi_polling;
    word a[] = {given[0], given[1], given[2], given[3], given[4]};
    const struct polled *site = LIKELY(polling) && LIKELY(polling->untimed)
                                    ? polling_site(polling, &entry->plain, origin.address)
                                    : NULL;
    void *real = entry->plain.real;
    if (!(LIKELY(site) && LIKELY(real) && LIKELY(!calltap_thread.own_work) &&
          LIKELY(count < 0 || (int)a[count] == 1) && LIKELY(request < 0 || a[request])))
        return mpi_call(index, false, (word[6]){a[0], a[1], a[2], a[3], a[4]}, origin);

    word handle = request < 0 ? 0 : mpi_handle_at(a[request], 0);
    uint64_t serial = __atomic_load_n(&requests_made, __ATOMIC_RELAXED);
    word own_status[MAX_STATUS_SIZE / sizeof(word)];
    if (a[status] == mpi_abi.ignored_status)
        a[status] = (word)memset(own_status, 0, sizeof own_status);
    calltap_thread.own_work = origin.stack;
    word returned = ((word(*)(WORDS(5, word)))real)(a[0], a[1], a[2], a[3], a[4]);
    calltap_thread.own_work = 0;

    guard_set(origin.stack);
    const struct slot *slot = own_slot();
    bool joins = LIKELY(!(int)returned) && LIKELY(*(const int *)a[found] == 0) && LIKELY(slot) &&
                 polling_is_open(polling, slot) && LIKELY(!calltap_recorder.control->restricted);
    if (LIKELY(joins))
        polling_add_untimed(polling, site);
    guard_set(0);
    if (LIKELY(joins))
        return 0;
    return poll_record_quick(entry, &entry->plain, (word[6]){a[0], a[1], a[2], a[3], a[4]}, origin,
                             &(struct quick_poll){handle, returned, serial, site->typical,
                                                  a[status] == (word)own_status});
}

#endif
