/* Moving the hosts' clocks so that no message arrives before it was sent. */
#ifndef CALLTAP_ANALYSIS_CLOCKS_ALIGNMENT_H
#define CALLTAP_ANALYSIS_CLOCKS_ALIGNMENT_H

#include "formats/trace/run.h"

/* It has no pointers, so it can be stored for a run whose files have not changed. */
struct host_correction {
    uint64_t host_key; /* of one of the hosts on that clock */
    struct correction correction;
    double early_ns; /* how long before it was sent a message may still seem to arrive */
};

typedef VECTOR(struct host_correction) host_corrections;

/* One pass over all messages, and none unless ranks are on two clocks. The caller frees the items.
 */
host_corrections run_fit_clocks(struct run *run);

/* For a run that has just been opened. It numbers the processes again. */
void run_correct_clocks(struct run *run, const struct host_correction *fitted, size_t count);

#endif
