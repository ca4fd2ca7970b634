/* Several runs of one program, compared with the one that had the fewest threads. */
#ifndef CALLTAP_REPORT_EFFICIENCY_SCALING_H
#define CALLTAP_REPORT_EFFICIENCY_SCALING_H

#include "report/efficiency/efficiency.h"

/* The largest job of a run. */
struct scaled_run {
    const char *name;
    int64_t ranks, threads, wall_ns, useful_ns; /* `ranks` is UNKNOWN without MPI */
    double speedup;
    /* These are percentages, and NAN where they are unknown. The last are those of `metrics`. */
    double global, computation, percents[METRIC_COUNT];
};

typedef VECTOR(struct scaled_run) scaling_list;

/* With `is_weak`, the problem grew with the threads. 0, or -1 after a message. */
int scaling_find(struct report *reports, size_t count, bool is_weak, scaling_list *runs);

/* A column for each run, for people; or a row for each run and metric. */
void scaling_describe(const scaling_list *runs, struct text *text);
void scaling_pour(const scaling_list *runs, struct sink *sink);

#endif
