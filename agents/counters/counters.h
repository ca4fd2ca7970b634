/* The process's counters, for the agents that read them around their own work. */
#ifndef CALLTAP_AGENTS_COUNTERS_H
#define CALLTAP_AGENTS_COUNTERS_H

#include "common/events.h"

struct counter_readings {
    struct counter_reading {
        uint64_t value, enabled_ns, running_ns;
        bool known;
    } counters[MAX_COUNTERS];
};

#pragma GCC visibility push(default)

/* Readies the counters for short intervals. Threads that start afterwards are counted too. */
void calltap_counters_prepare(void);

/* How many can be read, and the name of each. */
unsigned calltap_counters_count(void);
const char *calltap_counter_name(unsigned index);

void calltap_counters_read(struct counter_readings *readings);

/* Each difference, scaled where it was multiplexed, plus 1; or 0 where it is unknown. */
void calltap_counters_between(const struct counter_readings *before,
                              const struct counter_readings *after, uint64_t *values);

#pragma GCC visibility pop

#endif
