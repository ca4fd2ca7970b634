/* The process's counters, for the agents that read them around their own work. */
#ifndef CALLTAP_AGENTS_COUNTERS_H
#define CALLTAP_AGENTS_COUNTERS_H

#include "common/events.h"

struct counter_readings {
    uint64_t began_ns, ended; /* on the monotonic clock, and in the recorder's ticks */
    struct counter_reading {
        uint64_t value, enabled_ns, running_ns;
        bool known;
    } counters[MAX_COUNTERS];
};

#pragma GCC visibility push(default)

/* Readies the counters for short intervals. Threads that start afterwards are counted too. */
void calltap_counters_prepare(void);

/* Threads that do the work had started before the counters did: no perf event can follow them. */
void calltap_counters_missed_threads(void);

/* How many can be read, and the name of each. */
unsigned calltap_counters_count(void);
const char *calltap_counter_name(unsigned index);

/* Whether short work may go unread, as thinning.h says: nobody has asked for the counters. */
bool calltap_counters_may_thin(void);
void calltap_counters_read_every_one(void);

void calltap_counters_read(struct counter_readings *readings);

/* The perf events of one thread, each opened when it is first read. Zeroed, none is open. */
struct thread_counters {
    struct perf_handle {
        /* For each kind of core. The first is 0 when it has none, and negative if it can't have. */
        int fds[MAX_CORE_KINDS];
        uint32_t ids[MAX_CORE_KINDS];
    } events[MAX_COUNTERS];
};

/* As calltap_counters_read, for the calling thread alone. Closing leaves `own` zeroed. */
void calltap_counters_read_thread(struct thread_counters *own, struct counter_readings *readings);
void calltap_counters_close_thread(struct thread_counters *own);

/* Each difference, scaled where it was multiplexed, plus 1; or 0 where it is unknown. */
void calltap_counters_between(const struct counter_readings *before,
                              const struct counter_readings *after, uint64_t *values);

#pragma GCC visibility pop

#endif
