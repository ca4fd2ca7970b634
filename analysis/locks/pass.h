/* What the files of the pass over a process's locks share. */
#ifndef CALLTAP_ANALYSIS_LOCKS_PASS_H
#define CALLTAP_ANALYSIS_LOCKS_PASS_H

#include "analysis/locks/calls.h"
#include "analysis/locks/locks.h"
#include "analysis/records/cursor.h"
#include "support/dictionary.h"

#define MAX_HELD 48
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/*
 * A site, with its latest use cached. That is for one thread, `width` addresses from `from`, and
 * the selected time in which no module came or went at those addresses.
 */
struct lock_site {
    struct lock_call call;
    const struct lock_thread *thread;
    uint64_t from, width, since, duration;
    struct lock_use *use;
};

struct hold {
    uint64_t from;
    uint64_t counted;     /* of its time, already, by the same thread taking the lock again */
    struct lock_use *use; /* NULL outside the selection */
};

/* A record, in raw times. */
struct lock_event {
    uint32_t site, flags;
    uint64_t address, start, end, result;
};

struct lock_thread {
    uint32_t number;
    struct dictionary uses;
    size_t held_count;
    struct taken_lock held[MAX_HELD];
    struct hold holds[MAX_HELD];
    struct lock_event next; /* which waits for its turn */
    bool contended;         /* `next` is that fact, with the site of its call */
    uint32_t inner_site;    /* of the last lock that a library took inside a traced call */
    uint64_t inner_start;   /* likewise */
    uint32_t slow_site;     /* of the last lock that was slow to take, with its stack */
    uint64_t slow_start;
    const struct chunk *end; /* of its chunks; its cursor gets a few at a time */
    bool is_quiet;           /* none of the latest few had a call that waits for its turn */
};

struct pass {
    struct lock_analysis *analysis;
    const struct process *process;
    uint64_t from, width; /* the selected time */

    struct lock_site *sites; /* by site */
    VECTOR(struct lock_thread *) ended;
    struct map waits;
    struct lock_order *order; /* NULL where it cannot be told */

    uint64_t dull_sites; /* as in a cursor */
    unsigned jobs;
    VECTOR(struct ahead_reader *) readers; /* one for each job, once it is needed */
};

/* ---- uses.c ---- */

/* The thread's use that has the site, the variable and the module of `wanted`. */
struct lock_use *use_like(struct pass *pass, struct lock_thread *thread,
                          const struct lock_use *wanted);

/* For use_of, where the site's cached use will not do. */
struct lock_use *find_use(struct pass *pass, struct lock_thread *thread, uint32_t site,
                          uint64_t address, uint64_t now);

/* ---- ahead.c ---- */

/* Adds the first of these chunks for as long as add_alone takes all their calls, and returns the
 * next. */
const struct chunk *read_ahead(struct pass *pass, struct lock_thread *thread,
                               struct chunk_range chunks);
void free_readers(struct pass *pass);

/* ---- The loop over a thread's records ---- */

/* A lock that was slow to take counts for the site that has its stack, as does its contention. */
ALWAYS_INLINE struct lock_event lock_event_of(const struct pass *pass, struct lock_thread *thread,
                                              const struct lock_call *call,
                                              const struct event *record)
{
    struct lock_event event = {record->site_id,
                               record->flags & ~(uint32_t)RECORD_STACK,
                               lock_address(call, record->values),
                               record->start,
                               record->end,
                               record->result};
    if (__builtin_expect(record->flags & RECORD_STACK, 0) && call->action == LOCK_TAKE) {
        thread->slow_site = event.site =
            (uint32_t)(event_stack_site(pass->process, record) - pass->process->sites.items);
        thread->slow_start = event.start;
    }
    return event;
}

ALWAYS_INLINE bool is_cached(const struct lock_site *cached, uint64_t address, uint64_t now)
{
    return address - cached->from < cached->width && now - cached->since < cached->duration;
}

/* NULL for a call outside the selected time. */
ALWAYS_INLINE struct lock_use *use_of(struct pass *pass, struct lock_thread *thread,
                                      const struct lock_event *event)
{
    const struct lock_site *cached = &pass->sites[event->site];
    return __builtin_expect(
               cached->thread == thread && is_cached(cached, event->address, event->start), 1)
               ? cached->use
               : find_use(pass, thread, event->site, event->address, event->start);
}

ALWAYS_INLINE void begin_hold(struct lock_thread *thread, size_t index, struct taken_lock lock,
                              struct lock_use *use, uint64_t now)
{
    thread->held[index] = lock;
    thread->holds[index] = (struct hold){now, 0, use};
    thread->held_count = index + 1;
    if (use)
        use->acquisitions++;
}

ALWAYS_INLINE uint64_t count_hold(const struct hold *hold, uint64_t now)
{
    uint64_t time = now > hold->from ? now - hold->from : 0;
    if (hold->use) {
        hold->use->holds++;
        hold->use->hold += time > hold->counted ? time - hold->counted : 0;
    }
    return time;
}

/* Adds an outermost lock, or its unlock where nobody waited for it. False for any other call. */
ALWAYS_INLINE bool add_alone(struct pass *pass, struct lock_thread *thread,
                             const struct lock_call *call, const struct lock_event *event)
{
    if (call->action == LOCK_TAKE && !event->flags && thread->held_count == 0) {
        begin_hold(thread, 0, (struct taken_lock){event->address, event->site, call->shared},
                   use_of(pass, thread, event), event->end);
        return true;
    }
    if (call->action == LOCK_RELEASE && !event->flags && thread->held_count == 1 &&
        thread->held[0].address == event->address &&
        !address_set_has(&pass->analysis->contended, event->address)) {
        count_hold(&thread->holds[0], event->start);
        thread->held_count = 0;
        return true;
    }
    return false;
}

#endif
