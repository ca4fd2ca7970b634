/*
 * Python's locks, as libc sees them. The GIL is a condition in _PyRuntime. A lock of `threading` is
 * a semaphore, or from 3.13 a byte whose waiters each sleep on one. A lock of `multiprocessing` is
 * a named semaphore. Conditions, queues and joins are made of the same, and their waits are idle.
 */
#include "agents/python/python.h"

#include "common/hash.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>

#define LARGEST_RUNTIME (1 << 20)
/* From the GIL's condition to the one on which a thread that had to drop it awaits the next. */
#define TO_SWITCH_CONDITION (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t))

#define PARKING_FRAMES_SIZE 1024
#define LOCKED_WITH_WAITERS 3

#define TABLE_BITS 10
#define TABLE_SIZE (1U << TABLE_BITS)
#define NOT_A_LOCK 1

#define IDLE_FILES "*/threading.py,*/multiprocessing/*,*/concurrent/futures/*"

enum lock_verdict python_judge(const struct managed_frame *frame, enum managed_owner owner,
                               bool is_innermost)
{
    (void)is_innermost;
    if (owner != MANAGED_BY_RUNTIME || !span_matches_any(span_of(frame->file), IDLE_FILES))
        return VERDICT_LOCK;
    return strcmp(frame->function, "__enter__") == 0 ? VERDICT_NONE : VERDICT_IDLE;
}

static unsigned index_of(uint64_t address)
{
    return (unsigned)(address * 0x9E3779B97F4A7C15U >> (64 - TABLE_BITS));
}

/* ---- Named semaphores, which each process has at an address of its own ---- */

static struct named {
    uint64_t address, identity;
} named[TABLE_SIZE];

/* Its entry, or a free one for it, or NULL. */
static struct named *find_named(uint64_t address)
{
    for (unsigned probe = 0; probe < TABLE_SIZE / 8; probe++) {
        struct named *entry = &named[(index_of(address) + probe) % TABLE_SIZE];
        if (entry->address == address || !entry->address)
            return entry;
    }
    return NULL;
}

WRAPPER(wrap_sem_open, "sem_open", 4)
{
    static void *next;
    if (!next)
        next = calltap_find_next(&python, "sem_open", false);
    const word semaphore = ((__typeof__(&wrap_sem_open))next)(WORDS(4, ));
    struct named *entry = (sem_t *)semaphore != SEM_FAILED && managed_language(LANGUAGE_PYTHON)
                              ? find_named(semaphore)
                              : NULL;
    if (entry)
        *entry = (struct named){semaphore, a1 & O_CREAT && (unsigned)a3 != 1
                                               ? NOT_A_LOCK
                                               : hash_text((const char *)a0) | SHARED_LOCK};
    return semaphore;
}

/* glibc counts them in the upper half of a semaphore's first word, for all processes. */
static bool has_waiters(uint64_t semaphore)
{
    return __atomic_load_n((const uint64_t *)semaphore, __ATOMIC_RELAXED) >> 32;
}

/* Its value is the lower half. */
static bool is_free(uint64_t semaphore)
{
    return (uint32_t)__atomic_load_n((const uint64_t *)semaphore, __ATOMIC_RELAXED) > 0;
}

/* ---- Who holds a semaphore. Any thread may release one. ---- */

static struct hold {
    uint64_t semaphore, since;
    const struct slot *holder;
    bool is_signal; /* its holder waits for it too, until another thread lets it go */
} holds[TABLE_SIZE];

/* NULL where no thread of this process is known to hold it. */
static struct hold *hold_of(uint64_t semaphore)
{
    struct hold *hold = &holds[index_of(semaphore)];
    return hold->semaphore == semaphore ? hold : NULL;
}

/* Among a thread's held locks, for `pending`, these are the odd addresses. */
static void forget_released(struct slot *slot)
{
    for (uint32_t i = slot->live.held_count; i-- > 0;) {
        const uint64_t lock = slot->live.held[i];
        const struct hold *hold = lock & 1 ? hold_of(lock - 1) : NULL;
        if (lock & 1 && (!hold || hold->holder != slot))
            slot_releases(slot, lock);
    }
}

void python_end_lock_call(const struct handoff *handoff, const struct call *call, bool succeeded)
{
    struct slot *slot = own_slot();
    if (!handoff->tracks_holder || !succeeded || !slot)
        return;
    holds[index_of(handoff->object)].semaphore = 0;
    forget_released(slot);
    holds[index_of(handoff->object)] = (struct hold){handoff->object, call->end, .holder = slot};
    if (slot->live.held_count < LIVE_HELD / 2)
        slot_holds(slot, handoff->object + 1);
}

/* ---- Calls ---- */

static void begin_gil_call(struct handoff *handoff)
{
    if (handoff->step == STEP_SIGNAL) {
        if (handoff_find_waiters(handoff))
            handoff_locate(handoff, REACH_LINE);
    } else if (handoff->mutex == handoff->object + sizeof(pthread_cond_t)) {
        handoff_locate(handoff, REACH_LINE);
        handoff->kind = HANDOFF_PYTHON_GIL;
        if (handoff->step == STEP_TIMED_CONDITION)
            handoff_wait(handoff, HANDOFF_PYTHON_GIL);
        else
            handoff->lock = handoff->object - TO_SWITCH_CONDITION;
    }
}

/* A parked thread's semaphore is on its stack, after the address of the byte that it waits for. */
static bool is_parking(const struct handoff *handoff)
{
    return python.minor >= 13 && handoff->object - handoff->origin.stack < PARKING_FRAMES_SIZE;
}

__attribute__((noinline)) static bool parks_on_mutex(const struct handoff *handoff)
{
    struct checked_memory memory = checked_memory();
    return peek(&memory.memory, ((const uint64_t *)handoff->object)[-1], 1) == LOCKED_WITH_WAITERS;
}

static void begin_wait(struct handoff *handoff)
{
    struct hold *hold = hold_of(handoff->object);
    bool is_lock = handoff_locate(handoff, REACH_CALLERS) && handoff->lock != NOT_A_LOCK;
    if (own_slot())
        forget_released(own_slot());
    if (is_parking(handoff)) {
        is_lock = is_lock && parks_on_mutex(handoff);
    } else if (hold) {
        hold->is_signal |= hold->holder == own_slot();
        is_lock &= !hold->is_signal;
    }
    if (is_lock)
        handoff_wait(handoff, HANDOFF_PYTHON_LOCK);
}

static void begin_post(struct handoff *handoff)
{
    struct hold *hold = hold_of(handoff->object);
    const bool is_own = hold && hold->holder == own_slot();
    const uint64_t since = is_own ? hold->since : 0;
    /* The next holder may note itself as soon as the real call is made. */
    if (hold)
        hold->semaphore = 0;
    if (own_slot())
        forget_released(own_slot());
    if (handoff->lock ? !is_own || !has_waiters(handoff->object)
                      : (hold && !is_own) || !handoff_find_waiters(handoff))
        return;
    handoff->kind = HANDOFF_PYTHON_LOCK;
    handoff->held_since = since > handoff->held_since ? since : handoff->held_since;
    handoff_locate(handoff, REACH_CALLERS);
}

bool python_begin_lock_call(struct handoff *handoff)
{
    const bool is_interpreters = is_runtimes_code(&python_language, handoff->origin.address);
    if (handoff->step > STEP_WAIT) {
        if (!is_interpreters || handoff->object - python.runtime >= LARGEST_RUNTIME)
            return false;
        begin_gil_call(handoff);
        return true;
    }
    const struct named *entry = find_named(handoff->object);
    handoff->lock = entry && entry->address ? entry->identity : 0;
    if (!handoff->lock && !is_interpreters)
        return false;
    handoff->tracks_holder = handoff->lock != NOT_A_LOCK && handoff->step != STEP_POST;
    handoff->tracks_holder &= !is_parking(handoff);
    if (handoff->step == STEP_WAIT && !is_free(handoff->object))
        begin_wait(handoff);
    else if (handoff->step == STEP_POST && handoff->lock != NOT_A_LOCK)
        begin_post(handoff);
    return true;
}
