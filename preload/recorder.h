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
    bool takes_stack;    /* set by an agent: a fact of a slow call gets that call's stack */
    bool never_hidden;   /* set by an agent: recorded inside a library's call too */
    bool narrow_handles; /* set by an agent whose handles have 32 bits */
};

#ifdef __x86_64__
#define RETURN_ADDRESS_IS_ON_STACK true
#else
#define RETURN_ADDRESS_IS_ON_STACK false
#endif

#define HEADROOM_SPENT 0x80008000U

/* A call this long may get its stack. In the TSC's units it is about 100 us, and in nanoseconds
 * less. */
#define SLOW_TICKS (1U << 18 >> TSC_SHIFT)

/* Room that a buffer's times and body must each have left, for the records made while a lock is
 * held. */
#define LOCK_MARGIN 192

/* A thread's part of the .live file. Its records follow, at LIVE_DATA_OFFSET. */
struct slot {
    struct live_thread live;
    struct record_history history;
    /* Added to the published lengths, it sets a bit of HEADROOM_SPENT when frame_store must not. */
    uint32_t headroom;
    bool sealed; /* the buffer takes no more records until it has been emptied */
    uint64_t retry_ns;
    struct poll_run *polls; /* open while `polls_published` is the buffer's */
    uint64_t polls_published;
    uint32_t polls_site;
    uint32_t return_addresses[LIVE_FRAMES]; /* the low half of each frame's */
    uint32_t index, epoch;
    int tid;
    bool ended;
    bool stack_is_exact; /* else the bounds of the thread's own stack are a guess */
    uintptr_t stack_low, stack_high;
    struct slot *next;  /* of all that threads have had */
    uint64_t unwinding; /* time that is not yet in the process's overhead */
};

_Static_assert(sizeof(struct slot) <= LIVE_DATA_OFFSET, "a slot's header fits");

struct site {
    uintptr_t address; /* written last */
    uint32_t function; /* the low half of its address */
    uint16_t id;       /* 0 when the function is excluded */
    uint16_t module;
};

#define DRIVER_CALLERS 3

/* Zeroed by the kernel in a forked child. */
struct recorder {
    uint32_t epoch; /* 0 until the process has its files */
    bool uses_tsc;
    const struct control *control;
    struct caller_range {
        uintptr_t start, size;
    } driver_callers[DRIVER_CALLERS]; /* see is_drivers_own */
    struct site sites[SITE_TABLE_SIZE] __attribute__((aligned(64)));
} __attribute__((aligned(4096)));

struct thread_state {
    struct slot *slot;
    uint32_t epoch; /* `slot` is the parent's when this is not the recorder's */
    bool on_runtime_stack;
    uintptr_t own_work;     /* the stack of the agent's outermost work, or 0 */
    uintptr_t guard;        /* the stack of the call that is changing the slot, or GUARD_RUNTIME */
    uintptr_t driver_stack; /* of the OpenCL or MPI call that the thread is in, or 0 */
};

#define GUARD_RUNTIME 1

enum call_mode {
    CALL_IGNORED,
    CALL_HIDING, /* not recorded, but its frame decides which inner calls are */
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
    /* Stored even when it is shorter than the threshold; for a fact, given a stack even so. */
    bool kept;
    uint16_t stack_site; /* see calltap_expect_wait */
};

#pragma GCC visibility push(default)
extern struct recorder calltap_recorder;
extern __thread struct thread_state calltap_thread __attribute__((tls_model("initial-exec")));
__attribute__((cold)) void calltap_holds_too_many(void);
#pragma GCC visibility pop

ALWAYS_INLINE uint64_t recorder_now(void)
{
    return LIKELY(calltap_recorder.uses_tsc) ? clock_ticks() : clock_ns(CLOCK_MONOTONIC_RAW);
}

ALWAYS_INLINE uint32_t site_hash(const struct function *function, uintptr_t address)
{
    return (uint32_t)((address + (uintptr_t)function) * 0x9E3779B97F4A7C15U >>
                      (64 - SITE_TABLE_BITS));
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

/* The site of an ordinary call, or NULL. An ordinary call has the thread's slot, and depth 0. */
ALWAYS_INLINE const struct site *ordinary_site(const struct function *function, uintptr_t address)
{
    const struct site *site = &calltap_recorder.sites[site_hash(function, address)];
    /* A site exists only once the process has an epoch, and so is read first. */
    bool ordinary = LIKELY(__atomic_load_n(&site->address, __ATOMIC_ACQUIRE) == address) &&
                    LIKELY(site->function == (uint32_t)(uintptr_t)function) && LIKELY(site->id) &&
                    LIKELY(calltap_thread.epoch == calltap_recorder.epoch) &&
                    LIKELY(!((calltap_thread.own_work | calltap_thread.slot->live.depth |
                              calltap_recorder.control->restricted) |
                             calltap_thread.guard));
    return ordinary ? site : NULL;
}

ALWAYS_INLINE bool is_known_caller(uintptr_t address)
{
    const struct caller_range *callers = calltap_recorder.driver_callers;
#pragma GCC unroll 4
    for (unsigned i = 0; i < DRIVER_CALLERS; i++)
        if (address - callers[i].start < callers[i].size)
            return true;
    return false;
}

/*
 * True for a call that an OpenCL driver or an MPI library makes inside a traced call, as it does
 * dozens of times in each. Such a call may go straight to the real function, once that is resolved.
 */
ALWAYS_INLINE bool is_drivers_own(uintptr_t address)
{
    return !LIKELY((uintptr_t)__builtin_dwarf_cfa() >= calltap_thread.driver_stack) &&
           !is_known_caller(address);
}

/* Shows a call as pending, and returns its start. `by_tsc` spares the choice of clock. */
ALWAYS_INLINE uint64_t frame_open(struct slot *slot, uint32_t depth, uint32_t site, uint32_t hides,
                                  struct origin origin, const uint64_t *values, unsigned count,
                                  bool by_tsc)
{
    struct live_frame *frame = &slot->live.frames[depth];
    guard_set(origin.stack);
    /* In one store. */
    memcpy(frame, &(uint64_t){(uint64_t)hides << 32 | site}, sizeof(uint64_t));
    frame->stack = origin.stack;
    if (RETURN_ADDRESS_IS_ON_STACK)
        slot->return_addresses[depth] = (uint32_t)origin.address;
    frame->waits_for = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++)
        frame->values[i] = values[i];
    uint64_t start = frame->start = by_tsc ? clock_ticks() : recorder_now();
    __atomic_store_n(&slot->live.depth, depth + 1, __ATOMIC_RELEASE);
    guard_set(0);
    return start;
}

/*
 * Stores the outermost call, which has returned 0, from its frame. False, with nothing done, when
 * anything about it is unusual. `stack` is the one that the frame was opened with. It is also
 * unusual for the buffer to have less than `margin` to spare.
 */
ALWAYS_INLINE bool frame_store(uintptr_t stack, uint64_t end, uint32_t category, unsigned count,
                               uint32_t margin)
{
    struct slot *slot = calltap_thread.slot;
    struct live_buffer *buffer = &slot->live.buffer;
    const struct live_frame *frame = &slot->live.frames[0];
    guard_set(stack);
    /* A fiber may have moved to a thread that has no slot. */
    if (!LIKELY(calltap_thread.epoch == calltap_recorder.epoch)) {
        guard_set(0);
        return false;
    }
    uint64_t published = buffer->published, start = frame->start, gap = start - buffer->latest;
    if (!(LIKELY(slot->live.depth == 1) && LIKELY(frame->stack == stack) &&
          LIKELY((int64_t)gap >= 0) && LIKELY(end - start < SLOW_TICKS) &&
          LIKELY(!(
              ((uint32_t)published + slot->headroom + (uint32_t)published_pack(0, margin, margin)) &
              HEADROOM_SPENT)))) {
        guard_set(0);
        return false;
    }
    slot->live.depth = 0;
    buffer->categories |= category;
    buffer->latest = end;
    record_append_plain(buffer, (uint8_t *)slot + LIVE_DATA_OFFSET, &slot->history, published,
                        frame->site, gap, end - start, frame->values, count);
    guard_set(0);
    return true;
}

/*
 * Stores a call or a fact that took no frame, at the site that ordinary_site has just given. False,
 * with nothing done, when the buffer needs attention.
 */
ALWAYS_INLINE bool span_store(const struct site *site, const struct function *function,
                              uint64_t start, uint64_t end, const uint64_t *values)
{
    struct slot *slot = calltap_thread.slot;
    struct live_buffer *buffer = &slot->live.buffer;
    guard_set((uintptr_t)__builtin_dwarf_cfa());
    bool fits = LIKELY(!(((uint32_t)buffer->published + slot->headroom) & HEADROOM_SPENT));
    if (fits) {
        buffer->categories |= function->category;
        record_append(buffer, (uint8_t *)slot + LIVE_DATA_OFFSET, &slot->history,
                      &(struct record){.site = site->id,
                                       .fact = function->fact,
                                       .start = start,
                                       .end = end,
                                       .values = values,
                                       .count = function->count});
    }
    guard_set(0);
    return fits;
}

/* The locks that a thread holds are kept whatever is recorded, to tell whom a lock waits for. */
ALWAYS_INLINE void slot_holds(struct slot *slot, uint64_t lock)
{
    uint32_t count = slot->live.held_count;
    if (count < LIVE_HELD) {
        slot->live.held[count] = lock;
        slot->live.held_count = count + 1;
    } else {
        calltap_holds_too_many();
    }
}

ALWAYS_INLINE void slot_releases(struct slot *slot, uint64_t lock)
{
    uint32_t count = slot->live.held_count;
    if (LIKELY(count > 0 && slot->live.held[count - 1] == lock)) {
        slot->live.held_count = count - 1;
        return;
    }
    for (uint32_t i = count; i-- > 0;) {
        if (slot->live.held[i] == lock) {
            slot->live.held[i] = slot->live.held[count - 1];
            slot->live.held_count = count - 1;
            return;
        }
    }
}

#endif
