/* The pthread agent: POSIX and C11 threads, their locks and conditions, and semaphores. */
#include "agents/pthread/contention.h"
#include "preload/managed.h"

#include <errno.h>
#include <threads.h>

#define STARTS_IN_FLIGHT 4096

enum kind {
    PLAIN,
    LOCK, /* these four wait for a mutex, for either side of a read-write lock, or spinning */
    READ,
    WRITE,
    SPIN,
    TRY,
    UNLOCK,
    BARRIER,
    SIGNAL,
    CONDITION,
    TIMED_CONDITION,
    SEMAPHORE, /* these four fail with -1; their errno is recorded as a last value */
    SEMAPHORE_POST,
    SEMAPHORE_TRY,
    SEMAPHORE_WAIT,
    C11,
    C11_LOCK,
    C11_TRY,
    C11_UNLOCK,
    VOID,
    EXIT, /* never returns, and so is recorded first */
};

#define HEAD_PLAIN "enum errno "
#define HEAD_LOCK HEAD_PLAIN
#define HEAD_READ HEAD_PLAIN
#define HEAD_WRITE HEAD_PLAIN
#define HEAD_SPIN HEAD_PLAIN
#define HEAD_TRY HEAD_PLAIN
#define HEAD_UNLOCK HEAD_PLAIN
#define HEAD_BARRIER HEAD_PLAIN
#define HEAD_SIGNAL HEAD_PLAIN
#define HEAD_CONDITION HEAD_PLAIN
#define HEAD_TIMED_CONDITION HEAD_PLAIN
#define HEAD_SEMAPHORE "int "
#define HEAD_SEMAPHORE_POST HEAD_SEMAPHORE
#define HEAD_SEMAPHORE_TRY HEAD_SEMAPHORE
#define HEAD_SEMAPHORE_WAIT HEAD_SEMAPHORE
#define HEAD_C11 "enum thrd "
#define HEAD_C11_LOCK HEAD_C11
#define HEAD_C11_TRY HEAD_C11
#define HEAD_C11_UNLOCK HEAD_C11
#define HEAD_VOID "void "
#define HEAD_EXIT HEAD_VOID

#define ROW_PROTOTYPE(kind, name, ...) \
    (is_semaphore(kind) ? HEAD_##kind #name "(" #__VA_ARGS__ ", out enum errno errno)" \
                        : HEAD_##kind #name "(" #__VA_ARGS__ ")")

ALWAYS_INLINE bool is_semaphore(enum kind kind)
{
    return kind >= SEMAPHORE && kind <= SEMAPHORE_WAIT;
}

ALWAYS_INLINE bool is_c11(enum kind kind)
{
    return kind >= C11 && kind <= C11_UNLOCK;
}

/* Results are named as they first occur, which spares most processes every definition. */
__attribute__((noinline)) static void name_result(enum kind kind, int result)
{
    static const char c11_names[][16] = {[thrd_busy] = "thrd_busy",
                                         [thrd_error] = "thrd_error",
                                         [thrd_nomem] = "thrd_nomem",
                                         [thrd_timedout] = "thrd_timedout"};
    static uint32_t named_in_epoch[thrd_timedout + 1];
    bool serial = result == PTHREAD_BARRIER_SERIAL_THREAD;
    if (!is_c11(kind) && !serial) {
        calltap_name_errno(result);
        return;
    }
    /* Success has no name, which leaves its index to the barrier's result. */
    unsigned index = serial ? thrd_success : (unsigned)result;
    if (index > thrd_timedout || named_in_epoch[index] == calltap_recorder.epoch)
        return;
    named_in_epoch[index] = calltap_recorder.epoch;
    calltap_define_constant(serial ? "errno" : "thrd", (uint64_t)(int64_t)result,
                            serial ? "PTHREAD_BARRIER_SERIAL_THREAD" : c11_names[index]);
}

static void *real_of(struct function *function, const char *prototype, bool previous_version)
{
    void *real = function_real(function);
    return LIKELY(real)
               ? real
               : calltap_resolve(function, &pthread_agent, prototype, "", previous_version);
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

/* ---- Locks ---- */

/* Of the lock that a call may have to wait for. */
ALWAYS_INLINE enum lock_type lock_type_of(enum kind kind)
{
    return kind == LOCK || kind == C11_LOCK ? MUTEX
           : kind == READ                   ? READ_LOCK
           : kind == WRITE                  ? WRITE_LOCK
           : kind == SPIN                   ? SPIN_LOCK
                                            : NO_LOCK;
}

ALWAYS_INLINE bool has_locked(enum kind kind, int result)
{
    return (lock_type_of(kind) || kind == TRY || kind == C11_TRY) &&
           (result == 0 || result == EOWNERDEAD);
}

ALWAYS_INLINE bool is_unlock(enum kind kind)
{
    return kind == UNLOCK || kind == C11_UNLOCK;
}

ALWAYS_INLINE int busy_result(enum kind kind)
{
    return is_c11(kind) ? thrd_busy : EBUSY;
}

ALWAYS_INLINE void track_lock(struct slot *slot, enum kind kind, word lock, int result)
{
    if (has_locked(kind, result))
        slot_holds(slot, lock);
    else if (is_unlock(kind) && result == 0)
        slot_releases(slot, lock);
}

/* By kind: what takes the lock if it is free. Set before the function that waits has a site. */
static void *attempts[C11_LOCK + 1];

static void find_attempt(void *context)
{
    enum kind kind = (enum kind)(uintptr_t)context;
    static const char names[][2][28] = {
        [LOCK] = {"pthread_mutex_lock", "pthread_mutex_trylock"},
        [READ] = {"pthread_rwlock_rdlock", "pthread_rwlock_tryrdlock"},
        [WRITE] = {"pthread_rwlock_wrlock", "pthread_rwlock_trywrlock"},
        [SPIN] = {"pthread_spin_lock", "pthread_spin_trylock"},
        [C11_LOCK] = {"mtx_lock", "mtx_trylock"}};
    attempts[kind] = lock_attempt_for(names[kind][0], names[kind][1]);
}

/*
 * Makes the call, but returns busy_result instead of waiting for a lock that is held. Trying a lock
 * costs what taking it does. A call with a deadline is never tried, since it checks that first.
 */
ALWAYS_INLINE word call_unless_held(enum kind kind, const struct function *function,
                                    const word *values, unsigned count)
{
    enum lock_type type = lock_type_of(kind);
    if (type && count == 1 && LIKELY(attempts[kind]) && LIKELY(lock_may_be_tried(type, values[0])))
        return call_real(attempts[kind], values, 1);
    /* A zeroed mutex is free. */
    if (type && !(type == MUTEX && LIKELY(!*(const int *)values[0])) &&
        lock_looks_held(type, values[0]))
        return (word)busy_result(kind);
    return call_real(function->real, values, count);
}

/* ---- Calls ---- */

struct row {
    struct function *function;
    const char *prototype;
    enum kind kind;
    bool previous_version;
};

/* What follows the record of a call that has left the ordinary path. */
static void after_call(enum kind kind, word lock, int result, bool recorded)
{
    if (own_slot())
        track_lock(own_slot(), kind, lock, result);
    if (is_unlock(kind) && recorded)
        calltap_flush_while_unlocked();
    if (result != 0 && recorded)
        name_result(kind, is_semaphore(kind) ? errno : result);
}

ALWAYS_INLINE int leave(struct row row, struct call *call, word *arguments, word *values,
                        word returned)
{
    int result = row.kind == VOID ? 0 : (int)returned;
    if (is_semaphore(row.kind) && result) {
        row.function->error_outs = row.function->narrow_outs;
        arguments[row.function->count - 1] = (word)&errno;
    }
    calltap_leave(call, arguments, values, (uint64_t)(int64_t)result, flags_of(row.kind, result));
    return result;
}

/* With `held`, the lock has been tried already. */
__attribute__((noinline)) static word trace_any(struct row row, struct origin origin, bool held,
                                                word a0, word a1, word a2, word a3)
{
    struct call call;
    word arguments[4] = {a0, a1, a2, a3}, values[4], returned = 0;
    if (lock_type_of(row.kind) && !function_real(row.function))
        calltap_section(find_attempt, (void *)(uintptr_t)row.kind);
    void *real = real_of(row.function, row.prototype, row.previous_version);
    calltap_enter(&call, row.function, origin, arguments, values);
    if (row.kind == EXIT)
        calltap_leave(&call, arguments, values, 0, 0);
    bool tries = !held && lock_type_of(row.kind) && call_is_counted(&call);
    if (tries) {
        returned = call_unless_held(row.kind, row.function, arguments, row.function->count);
        held = (int)returned == busy_result(row.kind);
    }
    if (held)
        calltap_expect_wait(&call);
    if (!tries || held)
        returned = call_real(real, arguments, 4);
    int result = leave(row, &call, arguments, values, returned);
    if (held && call_is_counted(&call) &&
        (has_locked(row.kind, result) || result == (is_c11(row.kind) ? thrd_timedout : ETIMEDOUT)))
        contention_record(&call, a0);
    after_call(row.kind, a0, result, call.mode == CALL_RECORDED);
    return returned;
}

ALWAYS_INLINE enum lock_step step_of(enum kind kind)
{
    return kind == SEMAPHORE_TRY     ? STEP_TRY
           : kind == SEMAPHORE_POST  ? STEP_POST
           : kind == SEMAPHORE_WAIT  ? STEP_WAIT
           : kind == CONDITION       ? STEP_CONDITION
           : kind == TIMED_CONDITION ? STEP_TIMED_CONDITION
           : kind == SIGNAL          ? STEP_SIGNAL
                                     : STEP_NONE;
}

/* For a call that may be a part of one of Python's or Java's locks. */
__attribute__((noinline)) static word trace_step(struct row row, struct origin origin, word a0,
                                                 word a1, word a2, word a3)
{
    struct call call;
    word arguments[4] = {a0, a1, a2, a3}, values[4];
    struct handoff handoff = {origin, a0, a1, .step = step_of(row.kind)};
    void *real = real_of(row.function, row.prototype, row.previous_version);
    if (calltap_records(&pthread_agent))
        calltap_handoff_begin(&handoff);
    calltap_enter(&call, row.function, handoff.origin, arguments, values);
    if (handoff.is_counted && handoff.tracks_holder)
        calltap_waits_for(&call, WAIT_LOCK, a0 + 1);
    word returned = call_real(real, arguments, 4);
    int result = leave(row, &call, arguments, values, returned);
    calltap_handoff_end(&handoff, &call, result == 0);
    after_call(row.kind, a0, result, call.mode == CALL_RECORDED);
    return returned;
}

__attribute__((noinline)) static word leave_unusual(struct function *function, enum kind kind,
                                                    uintptr_t stack, uint64_t end, word first,
                                                    word returned)
{
    int result = kind == VOID ? 0 : (int)returned;
    calltap_leave_frame(function, stack, end, (uint64_t)(int64_t)result, flags_of(kind, result),
                        is_semaphore(kind) && result ? (uint64_t)errno + 1 : 0);
    after_call(kind, first, result, true);
    return returned;
}

/* A function that has a site has been resolved, and libc is never unloaded. */
ALWAYS_INLINE word trace(struct row row, struct origin origin, const word *values, unsigned count)
{
    if (step_of(row.kind) &&
        !LIKELY(!(row.kind == SIGNAL ? calltap_lock_waiters : calltap_languages)))
        return trace_step(row, origin, values[0], values[1], values[2], values[3]);
    const struct site *site = row.kind != EXIT && LIKELY(calltap_recorder.uses_tsc)
                                  ? ordinary_site(row.function, origin.address)
                                  : NULL;
    if (!LIKELY(site))
        return trace_any(row, origin, false, values[0], values[1], values[2], values[3]);
    unsigned recorded = count + is_semaphore(row.kind);
    frame_open(calltap_thread.slot, 0, site->id, 0, origin, values, recorded, true);
    word returned = call_unless_held(row.kind, row.function, values, count);
    uint64_t end = clock_ticks();
    if (LIKELY((row.kind == VOID || (int)returned == 0) &&
               frame_store(origin.stack, end, CATEGORY_THREADS, recorded,
                           is_unlock(row.kind) ? LOCK_MARGIN : 0))) {
        track_lock(calltap_thread.slot, row.kind, values[0], 0);
        return returned;
    }
    if (!lock_type_of(row.kind) || (int)returned != busy_result(row.kind))
        return leave_unusual(row.function, row.kind, origin.stack, end, values[0], returned);
    /* Nothing has happened yet, so the call starts again. */
    if (own_slot())
        own_slot()->live.depth = 0;
    return trace_any(row, origin, true, values[0], values[1], values[2], values[3]);
}

/* In two parts, so that a driver's own call goes by without saving a register. */
#define DEFINE(identifier, symbol, previous_version, kind, name, ...) \
    static struct function function_##identifier; \
    __attribute__((noinline)) static word trace_##identifier(WORDS(COUNT_OF(__VA_ARGS__), word), \
                                                             uintptr_t address, uintptr_t stack) \
    { \
        const word values[4] = {WORDS(COUNT_OF(__VA_ARGS__), )}; \
        return trace((struct row){&function_##identifier, ROW_PROTOTYPE(kind, name, __VA_ARGS__), \
                                  kind, previous_version}, \
                     (struct origin){address, stack}, values, COUNT_OF(__VA_ARGS__)); \
    } \
    WRAPPER(identifier, symbol, COUNT_OF(__VA_ARGS__)) \
    { \
        if (is_drivers_own(ORIGIN.address) && function_real(&function_##identifier)) \
            return ((__typeof__(&identifier))function_##identifier.real)( \
                WORDS(COUNT_OF(__VA_ARGS__), )); \
        return trace_##identifier(WORDS(COUNT_OF(__VA_ARGS__), ), ORIGIN.address, ORIGIN.stack); \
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
    size_t stack_size;
    bool drivers_own;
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
    if (routine)
        NOTE_ONCE("over 4,096 threads were starting at once; the others are known only from their "
                  "first traced call");
    return NULL;
}

/* Attributes that name no size give the default one. */
static size_t stack_size_of(const pthread_attr_t *attributes)
{
    pthread_attr_t none;
    size_t size = 0;
    pthread_attr_init(&none);
    pthread_attr_getstacksize(attributes ? attributes : &none, &size);
    return size;
}

/* Serves C11 too, whose routines return an int in the same register. */
static word run_thread(struct start *start)
{
    struct start own = *start;
    __atomic_store_n(&start->routine, 0, __ATOMIC_RELEASE);
    calltap_thread_started(own.routine, own.stack_size);
    /* All that an OpenCL driver's own thread does is inside the driver. */
    if (own.drivers_own)
        calltap_thread.driver_stack = UINTPTR_MAX;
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
        start->stack_size = stack_size_of(is_c11(kind) ? NULL : (const pthread_attr_t *)values[1]);
        start->drivers_own = is_drivers_own(code_address(origin.address));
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
    return create(PLAIN, &function, prototype_pthread_create, (word[]){a0, a1, a2, a3}, 4,
                  managed_origin(&pthread_agent, ORIGIN));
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
