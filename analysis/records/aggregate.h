/*
 * Summing a run's calls, on several threads. The sums come out in parts that merge, so
 * memory does not grow with the run: one key may come more than once.
 */
#ifndef CALLTAP_ANALYSIS_RECORDS_AGGREGATE_H
#define CALLTAP_ANALYSIS_RECORDS_AGGREGATE_H

#include "analysis/records/facts.h"
#include "analysis/records/selection.h"

/* Calls of one thread, from one site, that started in one interval. */
struct call_part {
    const struct process *process;
    int64_t tid;
    uint32_t site;
    int64_t interval, count, errors;
    int64_t total_ns, min_ns, max_ns; /* UNKNOWN when none of the calls has a duration */
    int64_t inner_ns;                 /* of the total, in calls that a library made */
    int64_t records;                  /* their rows in `events` */
    struct bytes histogram;
};

/*
 * Gets the facts of its kinds from every chunk that has something of the selection: one at a time,
 * and in any order. A fact reaches every listener that has its kind.
 */
struct listener {
    const struct fact_kind *kinds;
    void (*take)(void *state, const struct fact *fact);
};

struct listening {
    const struct listener *listener;
    void *state;
};

/* The callbacks come from any thread, one at a time. */
struct aggregation {
    const struct selection *selection;
    int64_t interval_ns; /* 0 for the whole run */
    unsigned jobs;
    void *context;
    void (*calls)(void *context, const struct call_part *part); /* optional */
    VECTOR(struct listening) listeners;
};

static inline int64_t interval_at(int64_t interval_ns, int64_t time_ns)
{
    return interval_ns && time_ns > 0 ? time_ns / interval_ns : 0;
}

/* Chunks that cannot be read are added to the run's damage. */
void aggregate(struct run *run, const struct aggregation *aggregation);

#endif
