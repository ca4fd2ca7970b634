/*
 * Recording the calls that block. Only those that took long are kept, as facts, and a fast one pays
 * for two readings of the clock. The wait agent wraps most of them; the runtime and the os agent
 * have the others. All of this keeps errno.
 */
#ifndef CALLTAP_PRELOAD_BLOCKING_H
#define CALLTAP_PRELOAD_BLOCKING_H

#include "formats/trace/wait_facts.h"
#include "preload/agent.h"

#define SHORTEST_SLEEP_NS 20000
#define SHORTEST_WAIT_NS 100000

/* A process that has no files yet has not chosen its clock, and counts nanoseconds. */
struct stopwatch {
    uint64_t start, end;
    bool by_tsc;
};

#pragma GCC visibility push(default)

/* The agent whose facts these are. NULL while waits are not recorded. */
extern const struct agent *calltap_wait_agent;

/* As a process starts. The sleeps of its loading must not make a later call seem to have slept. */
void calltap_wait_begin(void);

/*
 * Whether a call that has just returned is worth a fact. It then has the process's files, and the
 * stopwatch has the process's clock. `sleeps` is for a call that can do nothing but wait.
 */
bool calltap_wait_counts(struct stopwatch *watch, struct origin origin, bool sleeps);

/* Records such a call. */
void calltap_blocked(const struct stopwatch *watch, struct origin origin, const char *function,
                     enum blocking kind, uint64_t object);

/* The inode of a pipe, or 0 for any other descriptor. */
uint64_t calltap_pipe_of(int fd);

/* The os agent's wrapper of that name, or NULL. */
void *calltap_os_wrapper(const char *name);

#pragma GCC visibility pop

/* Makes SYS_futex with libc's `syscall`, and records a long wait or a wake that found a waiter. */
word blocking_futex(void *real, struct origin origin, const word *arguments);

ALWAYS_INLINE uint64_t stopwatch_now(const struct stopwatch *watch)
{
    return LIKELY(watch->by_tsc) ? clock_ticks() : clock_ns(CLOCK_MONOTONIC_RAW);
}

ALWAYS_INLINE struct stopwatch stopwatch_start(void)
{
    struct stopwatch watch = {.by_tsc = calltap_recorder.uses_tsc};
    watch.start = stopwatch_now(&watch);
    return watch;
}

/* Stops it, and is calltap_wait_counts. No TSC runs slower than a gigahertz. */
ALWAYS_INLINE bool stopwatch_counts(struct stopwatch *watch, struct origin origin, bool sleeps)
{
    watch->end = stopwatch_now(watch);
    return !LIKELY(watch->end - watch->start < SHORTEST_SLEEP_NS >> TSC_SHIFT) &&
           calltap_wait_counts(watch, origin, sleeps);
}

#endif
