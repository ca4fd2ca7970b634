/* What the machine as a whole tells of itself, in /proc and /sys. */
#ifndef CALLTAP_LAUNCHER_COMMANDS_TIMECHART_GAUGES_H
#define CALLTAP_LAUNCHER_COMMANDS_TIMECHART_GAUGES_H

#include "support/text.h"

enum gauge_kind {
    GAUGE_CPU,
    GAUGE_MEMORY,
    GAUGE_FREQUENCY,   /* the mean of its files */
    GAUGE_TEMPERATURE, /* the highest */
    GAUGE_POWER,
    GAUGE_ENERGY, /* power, from a counter that wraps around */
};

/* A column of the chart. */
struct gauge {
    char *name;
    double value; /* NaN when it is not known */

    enum gauge_kind kind; /* the rest is gauges.c's own */
    char *source;         /* a line's first word in /proc, or a pattern of files */
    const char *unused;   /* what GAUGE_MEMORY takes off that */
    unsigned states;      /* those that GAUGE_CPU counts */
    double last, last_total, range;
};

struct gauges {
    VECTOR(struct gauge) list;
    struct text missing; /* what this machine lacks or forbids */
    uint64_t read_ns;
};

/* Finds those that the machine has, and starts their first interval. */
void gauges_find(struct gauges *gauges, bool per_cpu);

/* Sets each value, for the time since the last call. */
void gauges_read(struct gauges *gauges);

void gauges_free(struct gauges *gauges);

#endif
