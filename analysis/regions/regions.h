/* The trace points of calltap.h: regions with their nesting, and values. */
#ifndef CALLTAP_ANALYSIS_REGIONS_REGIONS_H
#define CALLTAP_ANALYSIS_REGIONS_REGIONS_H

#include "analysis/records/selection.h"

#define MAX_REGION_COUNTERS 32

/* The names of counters. Processes may each have others. */
typedef VECTOR(struct span) counter_list;

/* Adds those that the process's regions have, and the list lacks. False if it is too full for some.
 */
bool region_counters_add(counter_list *counters, const struct process *process);

/* The regions of one thread, name, parent, site and interval. One key may come more than once. */
struct region_part {
    const struct process *process;
    uint32_t thread;
    int64_t site, interval;
    const char *name, *parent;
    int64_t count, unfinished, total_ns, self_ns;
    int64_t min_ns, max_ns;  /* UNKNOWN where none has ended */
    struct bytes histogram;  /* of those that ended */
    const int64_t *counters; /* in the order of the list */
    /* All its regions had one kind of reading, and these are as in struct counted_work. */
    int64_t estimated, sample_weight;
};

/* A region whose end is not in the trace. */
struct unfinished_region {
    const struct process *process;
    uint32_t thread, site, name_blob, depth;
    int64_t start_ns, duration_ns;
};

/* What its functions get lasts for the call only. */
struct region_listener {
    void *context;
    void (*part)(void *context, const struct region_part *part);
    void (*unfinished)(void *context, const struct unfinished_region *region);
    void (*value)(void *context, const struct process *process, int64_t tid, const char *name,
                  int64_t time_ns, double value);
    /* The calls of calltap_end at one site that found no region open. */
    void (*unmatched)(void *context, const struct process *process, uint32_t site, int64_t count);
};

struct region_analysis {
    const struct selection *selection;
    int64_t interval_ns;
    counter_list counters;
    struct region_listener listener;
};

void regions_analyse(const struct region_analysis *analysis, const struct process *process);

#endif
