/*
 * Folding a run's chunks into sums, on several threads. The sums come out in parts that merge, so
 * memory does not grow with the run: one key may come more than once.
 */
#ifndef CALLTAP_ANALYSIS_AGGREGATE_H
#define CALLTAP_ANALYSIS_AGGREGATE_H

#include "formats/analysis/traffic.h"

/* Calls of one thread, from one site, that started in one interval. */
struct call_part {
    uint32_t site;
    int64_t interval, count, errors;
    int64_t total_ns, min_ns, max_ns; /* UNKNOWN when none of the calls has a duration */
    int64_t inner_ns;                 /* of the total, in calls that a library made */
    int64_t records;                  /* their rows in `events` */
    struct bytes histogram;
};

struct thread_place {
    const struct process *process;
    int64_t tid;
};

/* The callbacks come from any thread, one at a time. */
struct aggregation {
    const struct selection *selection;
    int64_t interval_ns; /* 0 for the whole run */
    unsigned jobs;
    void *context;
    void (*calls)(void *context, const struct thread_place *place, const struct call_part *part);
    void (*traffic)(void *context, const struct thread_place *place,
                    const struct traffic_part *part);
    void (*command)(void *context, const struct thread_place *place,
                    const struct fact_layout *layout, const struct event *event);
};

/* Chunks that cannot be read are added to the run's damage. */
void aggregate(struct run *run, const struct aggregation *aggregation);

#endif
