/* The path of an ordinary traced call. Whatever is unusual leaves it for record.c. */
#ifndef CALLTAP_PRELOAD_RECORDER_H
#define CALLTAP_PRELOAD_RECORDER_H

#include "common/clock.h"
#include "formats/trace/record.h"
#include "preload/wrapper.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Orders this thread's stores as its own signal handlers see them. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define SITE_TABLE_BITS 15
#define SITE_TABLE_SIZE (1U << SITE_TABLE_BITS)

struct agent;

/* A wrapped function, or a kind of fact. It starts zeroed, so tables of them need no relocation. */
struct function {
    void *real;
    const char *prototype;
    const struct agent *agent;
    struct function *next_resolved;
    uint32_t category;
    /* A bit for each parameter of that type. */
    uint16_t texts, sizes, handles, narrow_outs, wide_outs;
    uint16_t error_outs; /* set by an agent: those that a failed call fills in too */
    uint8_t count;
    uint8_t sizes_count_at; /* the parameter that counts `sizes`, plus 1; 0 when they are three */
    bool opaque, fact, listed;
    bool narrow_handles; /* set by an agent whose handles have 32 bits */
};

/* A thread's part of the .live file. Its records follow, at LIVE_DATA_OFFSET. */
struct slot {
    struct live_thread live;
    struct record_history history;
    uint64_t shortest_stored; /* UINT64_MAX while the buffer takes no records */
    uint64_t retry_ns;
    struct poll_run *polls; /* open while `polls_published` is the buffer's */
    uint64_t polls_published;
    uint32_t polls_site;
    uint32_t index;
    int tid;
    bool ended;
};

_Static_assert(sizeof(struct slot) <= LIVE_DATA_OFFSET, "a slot's header fits");

struct site {
    uintptr_t address; /* written last */
    uint32_t function; /* the low half of its address */
    uint16_t id;       /* 0 when the function is excluded */
    uint16_t module;
};

/* Zeroed by the kernel in a forked child. */
struct recorder {
    uint32_t epoch; /* 0 until the process has its files */
    const struct control *control;
    struct site sites[SITE_TABLE_SIZE] __attribute__((aligned(64)));
} __attribute__((aligned(4096)));

struct thread_state {
    struct slot *slot;
    uint32_t epoch;    /* `slot` is the parent's when this is not the recorder's */
    uint32_t own_work; /* depth */
    uintptr_t guard;   /* the stack of the call that is changing the slot, or GUARD_RUNTIME */
};

#define GUARD_RUNTIME 1

enum call_mode {
    CALL_IGNORED,
    CALL_HIDING, /* not recorded, but it hides its library's inner calls */
    CALL_RECORDED,
    CALL_TALLIED, /* the thread has no usable slot */
};

struct call {
    struct function *function;
    struct origin origin;
    struct slot *slot;
    uint64_t start, end;
    uint32_t site, depth;
    enum call_mode mode;
    bool inner; /* made by a library, inside another traced call */
    bool kept;  /* stored even when it is shorter than the threshold */
};

#pragma GCC visibility push(default)
extern struct recorder calltap_recorder;
extern bool calltap_uses_tsc;
extern __thread struct thread_state calltap_thread __attribute__((tls_model("initial-exec")));

void calltap_enter_unusual(struct call *call, const uint64_t *values);
void calltap_leave_unusual(struct call *call, const uint64_t *values, uint64_t result,
                           uint32_t flags);
#pragma GCC visibility pop

ALWAYS_INLINE uint64_t recorder_now(void)
{
    return LIKELY(calltap_uses_tsc) ? clock_ticks() : clock_ns(CLOCK_MONOTONIC_RAW);
}

ALWAYS_INLINE uint32_t site_hash(const struct function *function, uintptr_t address)
{
    return (uint32_t)(address + (uintptr_t)function) * 0x9E3779B1U >> (32 - SITE_TABLE_BITS);
}

ALWAYS_INLINE struct slot *own_slot(void)
{
    return calltap_thread.epoch == calltap_recorder.epoch ? calltap_thread.slot : NULL;
}

ALWAYS_INLINE void guard_set(uintptr_t guard)
{
    SIGNAL_FENCE();
    calltap_thread.guard = guard;
    SIGNAL_FENCE();
}

/* Starts the clock of a call, and shows it as pending. */
ALWAYS_INLINE void call_open(struct call *call, uint32_t module, const uint64_t *values,
                             unsigned count)
{
    struct live_thread *live = &call->slot->live;
    guard_set(call->origin.stack);
    call->start = recorder_now();
    if (call->depth < LIVE_FRAMES) {
        struct live_frame *frame = &live->frames[call->depth];
        frame->site = call->site;
        frame->hides = call->function->opaque ? module + 1 : 0;
        frame->start = call->start;
        frame->stack = call->origin.stack;
        frame->waits_for = 0;
        for (unsigned i = 0; i < count; i++)
            frame->values[i] = values[i];
        __atomic_store_n(&live->depth, call->depth + 1, __ATOMIC_RELEASE);
    }
    guard_set(0);
}

/* The site of a call that needs nothing unusual, or NULL. */
ALWAYS_INLINE const struct site *call_begin(struct call *call, struct function *function,
                                            struct origin origin)
{
    const struct site *site = &calltap_recorder.sites[site_hash(function, origin.address)];
    *call = (struct call){.function = function, .origin = origin};
    /* A site exists only once the process has an epoch, and so is read first. */
    if (!LIKELY(__atomic_load_n(&site->address, __ATOMIC_ACQUIRE) == origin.address &&
                site->function == (uint32_t)(uintptr_t)function && site->id &&
                calltap_thread.epoch == calltap_recorder.epoch))
        return NULL;
    struct slot *slot = calltap_thread.slot;
    if (!LIKELY(!(calltap_thread.guard | calltap_thread.own_work | slot->live.depth |
                  calltap_recorder.control->restricted)))
        return NULL;
    call->slot = slot;
    call->site = site->id;
    call->mode = CALL_RECORDED;
    return site;
}

/* Before the real call, for a function whose `count` values are recorded as they are. */
ALWAYS_INLINE void call_enter(struct call *call, struct function *function, struct origin origin,
                              const uint64_t *values, unsigned count)
{
    const struct site *site = call_begin(call, function, origin);
    if (LIKELY(site))
        call_open(call, site->module, values, count);
    else
        calltap_enter_unusual(call, values);
}

/* After the real call. `flags` are RECORD_FAILED, and RECORD_POLLS for a fruitless poll. */
ALWAYS_INLINE void call_leave(struct call *call, const uint64_t *values, unsigned count,
                              uint64_t result, uint32_t flags)
{
    if (call->mode == CALL_IGNORED)
        return;
    call->end = recorder_now();
    struct slot *slot = call->slot;
    if (LIKELY(call->mode == CALL_RECORDED && call->depth == 0 && slot == own_slot() &&
               !(flags & RECORD_POLLS))) {
        guard_set(call->origin.stack);
        if (LIKELY(slot->live.depth == 1 && slot->live.frames[0].start == call->start &&
                   call->end - call->start >= slot->shortest_stored &&
                   record_fits(&slot->live.buffer))) {
            slot->live.depth = 0;
            slot->live.buffer.categories |= call->function->category;
            record_append(&slot->live.buffer, (uint8_t *)slot + LIVE_DATA_OFFSET, &slot->history,
                          &(struct record){.site = call->site,
                                           .flags = flags,
                                           .start = call->start,
                                           .end = call->end,
                                           .result = result,
                                           .values = values,
                                           .count = count});
            guard_set(0);
            return;
        }
        guard_set(0);
    }
    calltap_leave_unusual(call, values, result, flags);
}

/* The locks that a thread holds are kept whatever is recorded, to tell whom a lock waits for. */
ALWAYS_INLINE void thread_holds(uint64_t lock)
{
    struct slot *slot = own_slot();
    uint32_t count = slot ? slot->live.held_count : LIVE_HELD;
    if (count < LIVE_HELD) {
        slot->live.held[count] = lock;
        slot->live.held_count = count + 1;
    }
}

ALWAYS_INLINE void thread_releases(uint64_t lock)
{
    struct slot *slot = own_slot();
    uint32_t count = slot ? slot->live.held_count : 0;
    for (uint32_t i = count; i-- > 0;) {
        if (slot->live.held[i] == lock) {
            slot->live.held[i] = slot->live.held[count - 1];
            slot->live.held_count = count - 1;
            return;
        }
    }
}

#endif
