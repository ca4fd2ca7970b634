/* Calls that have not returned: what each waits for, and the cycles among them. */
#ifndef CALLTAP_ANALYSIS_HANGS_HANGS_H
#define CALLTAP_ANALYSIS_HANGS_HANGS_H

#include "analysis/symbols/symbols.h"

struct blocked_call {
    const struct process *process;
    const struct pending_call *call;
    int64_t tid, start_ns;
    const char *waits_for; /* or NULL */
};

struct deadlock {
    const struct process *process; /* of its first member */
    const char *subject, *message;
    int64_t cost_ns; /* for how long all its members were seen blocked */
};

struct hangs {
    VECTOR(struct blocked_call) blocked;
    VECTOR(struct deadlock) deadlocks;
};

/* The texts belong to the run. */
struct hangs hangs_find(struct run *run, struct symbols *symbols);
void hangs_free(struct hangs *hangs);

#endif
