/* A run's records, calls and facts alike, one at a time. */
#ifndef CALLTAP_ANALYSIS_RECORDS_WALK_H
#define CALLTAP_ANALYSIS_RECORDS_WALK_H

#include "analysis/records/selection.h"

enum walk_order {
    BY_THREAD, /* each thread's as they were written, and one thread after another */
    BY_END,    /* the same, merged by when they end; it holds a chunk of every thread at once */
};

struct step {
    const struct process *process;
    uint32_t thread; /* its number in the process */
    int64_t tid;
    struct event event;
};

/*
 * It skips the chunks that have nothing of the selection, and those that cannot be read, of which
 * translation tells. The others come whole: choose among their records with selection_has_call.
 */
struct walk *walk_new(const struct selection *selection, enum walk_order order);
void walk_free(struct walk *walk);

/* Before the first step. The first adds the processes that are selected. */
void walk_add_run(struct walk *walk, const struct run *run);
void walk_add_process(struct walk *walk, const struct process *process);

/* Valid until the next. NULL after the last. */
const struct step *walk_next(struct walk *walk);

#endif
