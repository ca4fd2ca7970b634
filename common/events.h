/* Counter names, and the perf events that they stand for. */
#ifndef CALLTAP_COMMON_EVENTS_H
#define CALLTAP_COMMON_EVENTS_H

#include "common/cores.h"
#include "common/span.h"

#include <errno.h>
#include <stdint.h>
#include <sys/types.h>

#define MAX_COUNTERS 10 /* as many as one journal entry is sure to hold */
#define EVENT_NAME_SIZE 96
#define DEFAULT_EVENTS \
    "task-clock,page-faults,context-switches,cycles,instructions,cache-misses,branch-misses"

enum event_exclusion { EXCLUDE_USER = 1, EXCLUDE_KERNEL = 2 };

/* CALLTAP_COUNT_CODES holds these five numbers for each name, in hexadecimal, joined by colons. */
struct event_code {
    uint64_t type, config, config1, config2, exclusions;
};

/* Where an event's value can be had without perf, and so without any permission. */
enum event_source {
    SOURCE_PERF,
    SOURCE_CPU_CLOCK,
    SOURCE_FAULTS,
    SOURCE_MINOR_FAULTS,
    SOURCE_MAJOR_FAULTS,
    SOURCE_SWITCHES,
};

/* 0, -ENOENT for an unknown name, or -ELIBACC where it takes libpfm4 and that is missing. */
int event_resolve(struct span name, struct event_code *code);

/* Calls `visit` for every event that libpfm4 knows on this machine. False without libpfm4. */
bool events_list(void (*visit)(const char *unit, const char *name, const char *description,
                               void *context),
                 void *context);

enum event_source event_source(const struct event_code *code);

/* Whether it counts nanoseconds of CPU time. */
bool event_is_clock(const struct event_code *code);

struct perf_event_attr;
void event_describe(const struct event_code *code, struct perf_event_attr *attributes);

/* A plain user may watch user level only. What happens only in the kernel would then read 0. */
bool event_has_user_part(const struct perf_event_attr *attributes);

/* Bits of perf_event_attr's flags that older headers have no name for. */
enum event_flag { FLAG_BUILD_ID = 34, FLAG_INHERIT_THREAD = 35 };
void event_set_flag(struct perf_event_attr *attributes, enum event_flag flag, bool on);
bool event_has_flag(const struct perf_event_attr *attributes, enum event_flag flag);

/*
 * Each kind of core of a hybrid CPU has a PMU of its own, and an event counts on one of them. This
 * gives a code for each that has the event, and returns their number: 1 on any other CPU.
 */
unsigned event_split(const struct event_code *code, struct event_code parts[MAX_CORE_KINDS]);

enum event_scope {
    SCOPE_THREAD,
    SCOPE_LATER_THREADS, /* and the threads that it starts; -EINVAL before Linux 5.13 */
    SCOPE_DESCENDANTS,   /* and the processes too */
};

struct opened_event {
    int fds[MAX_CORE_KINDS];
    unsigned count;
    bool is_partial; /* some kinds of core lack it, so it must not be scaled to their time */
};

/* Counts for that thread, or with 0 for this one, on each kind of core. 0 or a negative errno. */
int event_open_all(const struct event_code *code, pid_t tid, enum event_scope scope,
                   struct opened_event *opened);

/* For this thread, on one kind of core. A descriptor, or a negative errno. */
int event_open(const struct event_code *code);

/* Whether an error of opening one says that there are no perf events for this user. */
static inline bool event_is_forbidden(int error)
{
    return error == -EACCES || error == -EPERM || error == -ENOSYS;
}

/* Why an event could not be resolved or opened, and what to do. */
const char *event_problem(int error);

#endif
