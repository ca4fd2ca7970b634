/*
 * The locks that make a call only to sleep or to wake: Python's, Java's, and futexes. A waiter
 * leaves word under the address that it sleeps on, which tells whoever wakes it that this is the
 * release of a lock, and for how long it has kept others waiting.
 */
#include "preload/managed.h"

#include "preload/runtime.h"

#define BUCKET_BITS 10

/* A wait that starts this soon after one that timed out is the same wait. */
#define RESUMED_TICKS (8 * SLOW_TICKS)

/* Threads race for these with no lock. The worst that comes of it is a wait with no holder. */
static struct waiters {
    uint64_t object;
    uint64_t since, timed_out;
    unsigned count;
    enum handoff_kind kind;
    int waker; /* the tid of a thread that is in a wake of this futex, or 0 */
} buckets[1 << BUCKET_BITS];

unsigned calltap_lock_waiters;

/* When the thread was last woken with a lock. */
static __thread uint64_t acquired;

static struct waiters *waiters_of(uint64_t object)
{
    return &buckets[object * 0x9E3779B97F4A7C15U >> (64 - BUCKET_BITS)];
}

bool handoff_locate(struct handoff *handoff, enum managed_reach reach)
{
    const struct managed_stack stack = managed_stack_of(handoff->origin, reach);
    handoff->origin.address |= (uintptr_t)stack.id << CODE_ADDRESS_BITS;
    return stack.waits_for_lock;
}

void handoff_wait(struct handoff *handoff, enum handoff_kind kind)
{
    struct waiters *waiters = waiters_of(handoff->object);
    const uint64_t now = recorder_now();
    if (waiters->object != handoff->object ||
        (waiters->count == 0 && now - waiters->timed_out > RESUMED_TICKS))
        waiters->since = now;
    if (waiters->object != handoff->object)
        waiters->waker = 0;
    waiters->object = handoff->object;
    waiters->kind = handoff->kind = kind;
    handoff->is_counted = true;
    __atomic_fetch_add(&waiters->count, 1, __ATOMIC_RELEASE);
    if (kind != HANDOFF_FUTEX)
        __atomic_fetch_add(&calltap_lock_waiters, 1, __ATOMIC_RELAXED);
}

void handoff_end_wait(const struct handoff *handoff, uint64_t end, bool woken)
{
    struct waiters *waiters = waiters_of(handoff->object);
    waiters->timed_out = woken ? 0 : end;
    acquired = woken && handoff->kind != HANDOFF_PYTHON_GIL ? end : acquired;
    __atomic_fetch_sub(&waiters->count, 1, __ATOMIC_RELAXED);
    if (handoff->kind != HANDOFF_FUTEX)
        __atomic_fetch_sub(&calltap_lock_waiters, 1, __ATOMIC_RELAXED);
}

bool handoff_find_waiters(struct handoff *handoff)
{
    struct waiters *waiters = waiters_of(handoff->object);
    if (!__atomic_load_n(&waiters->count, __ATOMIC_ACQUIRE) || waiters->object != handoff->object)
        return false;
    handoff->kind = waiters->kind;
    /* The GIL comes and goes while other locks are held, and its releases are all seen. */
    handoff->held_since = waiters->since > acquired || handoff->kind == HANDOFF_PYTHON_GIL
                              ? waiters->since
                              : acquired;
    waiters->since = recorder_now();
    return true;
}

void handoff_begin_wake(const struct handoff *handoff, int tid)
{
    __atomic_store_n(&waiters_of(handoff->object)->waker, tid, __ATOMIC_RELAXED);
}

void handoff_end_wake(const struct handoff *handoff, int tid)
{
    __atomic_compare_exchange_n(&waiters_of(handoff->object)->waker, &tid, 0, false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

int handoff_waker(const struct handoff *handoff)
{
    const struct waiters *waiters = waiters_of(handoff->object);
    return waiters->object == handoff->object ? __atomic_load_n(&waiters->waker, __ATOMIC_RELAXED)
                                              : 0;
}

void calltap_handoff_begin(struct handoff *handoff)
{
    for (enum language id = 0; id < LANGUAGE_COUNT && !handoff->language; id++) {
        const struct managed_language *language = managed_language(id);
        if (language && !calltap_thread.guard && language->begin_lock_call(handoff))
            handoff->language = language;
    }
}

static void record(const struct handoff *handoff, const struct call *call, bool succeeded)
{
    static struct function facts[2];
    const bool releases = handoff->step == STEP_POST || handoff->step == STEP_SIGNAL;
    struct function *fact = &facts[releases];
    if (!__atomic_load_n(&fact->prototype, __ATOMIC_ACQUIRE)) {
        fact->fact = true;
        calltap_describe(fact, call->function->agent,
                         releases ? RELEASED_PROTOTYPE : WAITED_PROTOTYPE);
    }
    const uint64_t held = call->start > handoff->held_since ? call->start - handoff->held_since : 0;
    calltap_fact(fact, call,
                 (uint64_t[]){handoff->lock ? handoff->lock : handoff->object, handoff->kind,
                              releases ? held : succeeded});
}

void calltap_handoff_end(const struct handoff *handoff, const struct call *call, bool succeeded)
{
    if (handoff->is_counted)
        handoff_end_wait(handoff, call->end, succeeded);
    if (handoff->kind && call_is_counted(call))
        record(handoff, call, succeeded);
    if (handoff->language && handoff->language->end_lock_call)
        handoff->language->end_lock_call(handoff, call, succeeded);
}
