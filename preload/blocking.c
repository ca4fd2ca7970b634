#include "preload/blocking.h"

#include "preload/managed.h"
#include "preload/modules.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/futex.h>

/* What a process's waits must add up to before they alone get it its files. */
#define WORTH_FILES_NS 10000000
#define RATE_SETTLED_NS 10000000

const struct agent *calltap_wait_agent AT_START;

/* The thread's voluntary switches, and when they were last looked at, in units of 1,024 ns. */
static __thread struct {
    uint32_t sleeps, time;
} known;

static double ticks_per_ns(void)
{
    static double settled;
    if (settled > 0)
        return settled;
    const struct anchor *birth = &process.birth.when, now = clock_anchor();
    uint64_t age_ns = now.monotonic_ns - birth->monotonic_ns;
    double rate = (double)(now.ticks - birth->ticks) / (double)age_ns;
    if (age_ns >= RATE_SETTLED_NS)
        settled = rate;
    return rate;
}

RUNS_AT_START void calltap_wait_begin(void)
{
    struct rusage usage;
    if (calltap_wait_agent && getrusage(RUSAGE_THREAD, &usage) == 0)
        known.sleeps = (uint32_t)usage.ru_nvcsw;
}

/*
 * A large copy takes long too, and so does any call of a thread that is preempted. If a signal
 * handler has looked during the call, the count no longer tells.
 */
__attribute__((noinline)) static bool may_have_slept(uint64_t took_ns)
{
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return true;
    uint32_t now = (uint32_t)(clock_ns(CLOCK_MONOTONIC_RAW) >> 10);
    bool slept = (uint32_t)usage.ru_nvcsw != known.sleeps || now - known.time < took_ns >> 10;
    known.sleeps = (uint32_t)usage.ru_nvcsw;
    known.time = now;
    return slept;
}

/* Agents take locks of their own. */
__attribute__((noinline)) static bool is_calltaps(uintptr_t address)
{
    struct module module;
    return module_find(address, &module) && injection_is_ours(span_of(module.map->l_name));
}

/* The run already says that records are missing, and its count of them stays one of calls. */
static bool is_storing(void)
{
    return !process.at_max_size && !(own_slot() && own_slot()->retry_ns &&
                                     clock_ns(CLOCK_MONOTONIC_COARSE) < own_slot()->retry_ns);
}

static bool is_watched(struct origin origin)
{
    return calltap_wait_agent && calltap_is_recording() && is_storing() &&
           !calltap_is_hidden(origin) && !is_calltaps(calltap_caller_of(origin));
}

static void change_to_ticks(struct stopwatch *watch)
{
    const struct anchor now = clock_anchor();
    double rate = ticks_per_ns();
    watch->start = now.ticks - (uint64_t)((double)(now.monotonic_ns - watch->start) * rate);
    watch->end = now.ticks - (uint64_t)((double)(now.monotonic_ns - watch->end) * rate);
    watch->by_tsc = true;
}

static bool counts(struct stopwatch *watch, struct origin origin, bool sleeps)
{
    if (!calltap_wait_agent || watch->end < watch->start || calltap_thread.guard ||
        !process_start())
        return false;
    uint64_t took = watch->end - watch->start;
    uint64_t took_ns = watch->by_tsc ? (uint64_t)((double)took / ticks_per_ns()) : took;
    if (took_ns < (sleeps ? SHORTEST_SLEEP_NS : SHORTEST_WAIT_NS) || !is_watched(origin) ||
        !(may_have_slept(took_ns) || sleeps) || !process_is_own())
        return false;
    if (!calltap_recorder.epoch &&
        (__atomic_add_fetch(&process.waited_ns, took_ns, __ATOMIC_RELAXED) < WORTH_FILES_NS ||
         !process_attach()))
        return false;
    if (calltap_recorder.uses_tsc && !watch->by_tsc)
        change_to_ticks(watch);
    return true;
}

bool calltap_wait_counts(struct stopwatch *watch, struct origin origin, bool sleeps)
{
    int saved_errno = errno;
    bool result = counts(watch, origin, sleeps);
    errno = saved_errno;
    return result;
}

struct description {
    struct function *fact;
    const struct agent *agent;
    const char *prototype;
};

static void describe(void *context)
{
    const struct description *description = context;
    description->fact->fact = description->fact->takes_stack = true;
    calltap_describe(description->fact, description->agent, description->prototype);
}

ALWAYS_INLINE void record(struct function *fact, const char *prototype,
                          const struct stopwatch *watch, struct origin origin,
                          const uint64_t *values, bool is_wake)
{
    const struct agent *agent = calltap_wait_agent;
    if (!agent)
        return;
    if (!__atomic_load_n(&fact->prototype, __ATOMIC_ACQUIRE))
        calltap_section(describe, &(struct description){fact, agent, prototype});
    origin.address = calltap_caller_of(origin);
    calltap_fact(fact,
                 &(struct call){.origin = managed_origin(agent, origin),
                                .start = watch->start,
                                .end = watch->end,
                                .kept = is_wake},
                 values);
}

ALWAYS_INLINE void record_blocked(const struct stopwatch *watch, struct origin origin,
                                  const char *function, enum blocking kind, uint64_t object,
                                  int waker)
{
    static struct function blocked;
    if (!span_matches_any(span_of(function), runtime.settings.exclude))
        record(&blocked, BLOCKED_PROTOTYPE, watch, origin,
               (uint64_t[]){calltap_text(function), kind, object, (uint64_t)waker}, false);
}

void calltap_blocked(const struct stopwatch *watch, struct origin origin, const char *function,
                     enum blocking kind, uint64_t object)
{
    record_blocked(watch, origin, function, kind, object, 0);
}

/* fstat would have a network file system flush and ask. */
uint64_t calltap_pipe_of(int fd)
{
    struct statx status;
    int saved_errno = errno;
    bool is_pipe = fd >= 0 &&
                   syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                           STATX_TYPE | STATX_INO, &status) == 0 &&
                   S_ISFIFO(status.stx_mode);
    errno = saved_errno;
    return is_pipe ? status.stx_ino : 0;
}

static long call_futex(void *real, const word *a)
{
    return ((long (*)(WORDS(7, word)))real)(SYS_futex, a[0], a[1], a[2], a[3], a[4], a[5]);
}

__attribute__((noinline)) static long wake_futex(void *real, struct origin origin,
                                                 const word *arguments)
{
    static struct function woke;
    struct handoff handoff = {.object = arguments[0]};
    const bool has_waiters = handoff_find_waiters(&handoff);
    const int waker = has_waiters && own_slot() ? own_slot()->tid : 0;
    if (waker)
        handoff_begin_wake(&handoff, waker);
    struct stopwatch watch = stopwatch_start();
    const long result = call_futex(real, arguments);
    watch.end = stopwatch_now(&watch);
    const uint64_t held =
        has_waiters && watch.start > handoff.held_since ? watch.start - handoff.held_since : 0;
    if (result > 0 && own_slot() && watch.by_tsc == calltap_recorder.uses_tsc && is_watched(origin))
        record(&woke, WOKE_PROTOTYPE, &watch, origin, (uint64_t[]){arguments[0], held}, true);
    if (waker)
        handoff_end_wake(&handoff, waker);
    return result;
}

word blocking_futex(void *real, struct origin origin, const word *arguments)
{
    const int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET || operation == FUTEX_REQUEUE ||
        operation == FUTEX_CMP_REQUEUE || operation == FUTEX_WAKE_OP)
        return (word)wake_futex(real, origin, arguments);
    struct handoff handoff = {.object = arguments[0]};
    if (calltap_recorder.epoch)
        handoff_wait(&handoff, HANDOFF_FUTEX);
    struct stopwatch watch = stopwatch_start();
    const long result = call_futex(real, arguments);
    const int waker = handoff.is_counted && result == 0 ? handoff_waker(&handoff) : 0;
    if (handoff.is_counted)
        handoff_end_wait(&handoff, recorder_now(), result == 0);
    if (stopwatch_counts(&watch, origin, false)) {
        enum blocking kind = result < 0 && errno == ETIMEDOUT ? BLOCKED_SLEEPING
                             : result < 0 && errno == EINTR   ? BLOCKED_ON_SIGNAL
                                                              : BLOCKED_ON_FUTEX;
        record_blocked(&watch, origin, "futex", kind, kind == BLOCKED_ON_FUTEX ? arguments[0] : 0,
                       waker);
    }
    return (word)result;
}
