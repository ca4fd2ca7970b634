/* How long a thread really waited in OpenMP's calls, which run tasks meanwhile. */
#ifndef CALLTAP_ANALYSIS_EFFICIENCY_WAITS_H
#define CALLTAP_ANALYSIS_EFFICIENCY_WAITS_H

#include "analysis/efficiency/stretches.h"

/* A barrier's whole time is among those of the locks, so it has only its tasks' time, negated. */
struct wait_time {
    int64_t tid;
    const struct function *function;
    int64_t time_ns;
};

typedef VECTOR(struct wait_time) wait_list;

/* Zeroed but for `tid`, it is at the thread's start. */
struct thread_waits {
    int64_t tid;
    size_t depth;             /* of the tasks that it runs inside waits */
    VECTOR(int64_t) tasks_ns; /* in the open wait at each depth */
    wait_list sums;
};

/* At the end of each of its stretches of OpenMP. A wait counts where its start is selected. */
void waits_take(struct thread_waits *waits, const struct selection *selection,
                const struct stretch *stretch);

/* Adds its sums to `all`, and frees its memory. */
void waits_end(struct thread_waits *waits, wait_list *all);

#endif
