/* The pthread agent: POSIX and C11 threads, their locks and conditions, and semaphores. */
#include "preload/agent.h"

#include <errno.h>
#include <pthread.h>
#include <threads.h>

#define STARTS_IN_FLIGHT 4096

enum kind {
    PLAIN,
    LOCK,
    UNLOCK,
    BARRIER,
    SEMAPHORE, /* fails with -1; its errno is recorded as a last value */
    C11,
    C11_LOCK,
    C11_UNLOCK,
    VOID,
    EXIT, /* never returns, and so is recorded first */
};

#define HEAD_PLAIN "enum errno "
#define HEAD_LOCK HEAD_PLAIN
#define HEAD_UNLOCK HEAD_PLAIN
#define HEAD_BARRIER HEAD_PLAIN
#define HEAD_SEMAPHORE "int "
#define HEAD_C11 "enum thrd "
#define HEAD_C11_LOCK HEAD_C11
#define HEAD_C11_UNLOCK HEAD_C11
#define HEAD_VOID "void "
#define HEAD_EXIT HEAD_VOID

#define ROW_PROTOTYPE(kind, name, ...) \
    ((kind) == SEMAPHORE ? HEAD_##kind #name "(" #__VA_ARGS__ ", out enum errno errno)" \
                         : HEAD_##kind #name "(" #__VA_ARGS__ ")")

static struct agent agent = {.name = "pthread", .category = CATEGORY_THREADS};

/* Results are named as they first occur, which spares most processes every definition. */
__attribute__((noinline)) static void name_result(enum kind kind, int result)
{
    static const char c11_names[][16] = {[thrd_busy] = "thrd_busy",
                                         [thrd_error] = "thrd_error",
                                         [thrd_nomem] = "thrd_nomem",
                                         [thrd_timedout] = "thrd_timedout"};
    static uint32_t named_in_epoch[2][256];
    bool c11 = kind == C11 || kind == C11_LOCK || kind == C11_UNLOCK;
    uint32_t *named = &named_in_epoch[c11][(uint8_t)result];
    if (*named == calltap_recorder.epoch)
        return;
    *named = calltap_recorder.epoch;
    const char *name = strerrorname_np(result);
    if (c11)
        name = result > 0 && result <= thrd_timedout ? c11_names[result] : NULL;
    else if (result == PTHREAD_BARRIER_SERIAL_THREAD)
        name = "PTHREAD_BARRIER_SERIAL_THREAD";
    if (name)
        calltap_define_constant(c11 ? "thrd" : "errno", (uint64_t)(int64_t)result, name);
}

static void *real_of(struct function *function, const char *prototype, bool previous_version)
{
    void *real = function_real(function);
    return LIKELY(real) ? real : calltap_resolve(function, &agent, prototype, "", previous_version);
}

ALWAYS_INLINE word call_real(void *real, const word *a, unsigned count)
{
    if (count == 1)
        return ((word(*)(word))real)(a[0]);
    return ((word(*)(word, word, word, word))real)(a[0], a[1], a[2], a[3]);
}

ALWAYS_INLINE uint32_t flags_of(enum kind kind, int result)
{
    return result != 0 && !(kind == BARRIER && result == PTHREAD_BARRIER_SERIAL_THREAD)
               ? RECORD_FAILED
               : 0;
}

ALWAYS_INLINE void track_lock(struct slot *slot, enum kind kind, word lock, int result)
{
    if ((kind == LOCK && (result == 0 || result == EOWNERDEAD)) ||
        (kind == C11_LOCK && result == 0))
        slot_holds(slot, lock);
    else if ((kind == UNLOCK || kind == C11_UNLOCK) && result == 0)
        slot_releases(slot, lock);
}

struct row {
    struct function *function;
    const char *prototype;
    enum kind kind;
    bool previous_version;
};

__attribute__((noinline)) static word trace_any(struct row row, struct origin origin, word a0,
                                                word a1, word a2, word a3)
{
    struct call call;
    word arguments[4] = {a0, a1, a2, a3}, values[4];
    void *real = real_of(row.function, row.prototype, row.previous_version);
    calltap_enter(&call, row.function, origin, arguments, values);
    if (row.kind == EXIT)
        calltap_leave(&call, arguments, values, 0, 0);
    word returned = call_real(real, arguments, 4);
    int result = row.kind == VOID ? 0 : (int)returned;
    if (row.kind == SEMAPHORE && result) {
        row.function->error_outs = row.function->narrow_outs;
        arguments[row.function->count - 1] = (word)&errno;
    }
    calltap_leave(&call, arguments, values, (uint64_t)(int64_t)result, flags_of(row.kind, result));
    if (own_slot())
        track_lock(own_slot(), row.kind, a0, result);
    if (result != 0 && call.mode == CALL_RECORDED)
        name_result(row.kind, row.kind == SEMAPHORE ? errno : result);
    return returned;
}

__attribute__((noinline)) static word leave_unusual(struct function *function, enum kind kind,
                                                    uintptr_t stack, uint64_t end, word first,
                                                    word returned)
{
    int result = kind == VOID ? 0 : (int)returned;
    calltap_leave_frame(function, stack, end, (uint64_t)(int64_t)result, flags_of(kind, result),
                        kind == SEMAPHORE && result ? (uint64_t)errno + 1 : 0);
    if (own_slot())
        track_lock(own_slot(), kind, first, result);
    if (result != 0)
        name_result(kind, kind == SEMAPHORE ? errno : result);
    return returned;
}

/* A function that has a site has been resolved, and libc is never unloaded. */
ALWAYS_INLINE word trace(struct row row, struct origin origin, const word *values, unsigned count)
{
    const struct site *site = row.kind != EXIT && LIKELY(calltap_recorder.uses_tsc)
                                  ? ordinary_site(row.function, origin.address)
                                  : NULL;
    if (!LIKELY(site))
        return trace_any(row, origin, values[0], values[1], values[2], values[3]);
    unsigned recorded = count + (row.kind == SEMAPHORE);
    frame_open(calltap_thread.slot, 0, site->id, 0, origin.stack, values, recorded, true);
    word returned = call_real(row.function->real, values, count);
    uint64_t end = clock_ticks();
    if (!LIKELY((row.kind == VOID || (int)returned == 0) &&
                frame_store(origin.stack, end, CATEGORY_THREADS, recorded)))
        return leave_unusual(row.function, row.kind, origin.stack, end, values[0], returned);
    track_lock(calltap_thread.slot, row.kind, values[0], 0);
    return returned;
}

#define DEFINE(identifier, symbol, previous_version, kind, name, ...) \
    WRAPPER(identifier, symbol, COUNT_OF(__VA_ARGS__)) \
    { \
        static struct function function; \
        const word values[4] = {WORDS(COUNT_OF(__VA_ARGS__), )}; \
        return trace((struct row){&function, ROW_PROTOTYPE(kind, name, __VA_ARGS__), kind, \
                                  previous_version}, \
                     ORIGIN, values, COUNT_OF(__VA_ARGS__)); \
    }

#define FUNCTION(kind, name, ...) DEFINE(wrap_##name, #name, false, kind, name, __VA_ARGS__)
#define CUSTOM(kind, name, ...) \
    static const char prototype_##name[] = HEAD_##kind #name "(" #__VA_ARGS__ ")";

#ifdef __x86_64__
#define VERSIONED(kind, name, ...) \
    DEFINE(wrap_##name, "calltap_new_" #name, false, kind, name, __VA_ARGS__) \
    DEFINE(wrap_old_##name, "calltap_old_" #name, true, kind, name, __VA_ARGS__) \
    __asm__(".symver calltap_new_" #name ", " #name "@@GLIBC_2.3.2\n" \
            ".symver calltap_old_" #name ", " #name "@GLIBC_2.2.5");
#else
#define VERSIONED FUNCTION
#endif

#include "agents/pthread/functions.def"

/* ---- Starting threads ---- */

/* What a new thread is to run. It comes from a pool, because the agent must not allocate. */
struct start {
    word routine; /* 0 while it is free */
    word argument;
};

static struct start starts[STARTS_IN_FLIGHT];

static struct start *claim_start(word routine, word argument)
{
    for (struct start *start = starts; routine && start < starts + STARTS_IN_FLIGHT; start++) {
        word unclaimed = 0;
        if (!start->routine &&
            __atomic_compare_exchange_n(&start->routine, &unclaimed, routine, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            start->argument = argument;
            return start;
        }
    }
    return NULL;
}

/* Serves C11 too, whose routines return an int in the same register. */
static word run_thread(struct start *start)
{
    struct start own = *start;
    __atomic_store_n(&start->routine, 0, __ATOMIC_RELEASE);
    calltap_thread_started();
    return ((word(*)(word))own.routine)(own.argument);
}

/* The last two of the `count` values are the routine and its argument. */
static word create(enum kind kind, struct function *function, const char *prototype,
                   const word *values, unsigned count, struct origin origin)
{
    struct call call;
    word arguments[4] = {values[0], values[1], values[2], values[3]};
    /* libc allocates the thread's TLS, and an allocator's locks are not the program's. */
    function->opaque = true;
    void *real = real_of(function, prototype, false);
    calltap_before_thread();
    struct start *start = claim_start(values[count - 2], values[count - 1]);
    if (start) {
        arguments[count - 2] = (word)run_thread;
        arguments[count - 1] = (word)start;
    }
    uint64_t recorded[4];
    calltap_enter(&call, function, origin, values, recorded);
    int result = (int)call_real(real, arguments, count);
    calltap_leave(&call, values, recorded, (uint64_t)result, result ? RECORD_FAILED : 0);
    if (result && start)
        __atomic_store_n(&start->routine, 0, __ATOMIC_RELEASE);
    if (result && call.mode == CALL_RECORDED)
        name_result(kind, result);
    return (word)result;
}

WRAPPER(wrap_pthread_create, "pthread_create", 4)
{
    static struct function function;
    return create(PLAIN, &function, prototype_pthread_create, (word[]){a0, a1, a2, a3}, 4, ORIGIN);
}

WRAPPER(wrap_thrd_create, "thrd_create", 3)
{
    static struct function function;
    return create(C11, &function, prototype_thrd_create, (word[]){a0, a1, a2, 0}, 3, ORIGIN);
}

WRAPPER(wrap_pthread_setname_np, "pthread_setname_np", 2)
{
    static struct function function;
    struct call call;
    clockid_t clock;
    word arguments[4] = {a0, a1}, values[2];
    void *real = real_of(&function, prototype_pthread_setname_np, false);
    /* A thread's CPU clock is made from its id. It is asked for first: the thread may soon end. */
    bool known = pthread_getcpuclockid((pthread_t)a0, &clock) == 0;
    calltap_enter(&call, &function, ORIGIN, arguments, values);
    int result = (int)call_real(real, arguments, 2);
    calltap_leave(&call, arguments, values, (uint64_t)result, result ? RECORD_FAILED : 0);
    if (!result && known)
        calltap_thread_named(~clock >> 3, (const char *)a1);
    else if (result && call.mode == CALL_RECORDED)
        name_result(PLAIN, result);
    return (word)result;
}
