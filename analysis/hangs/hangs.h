/* Calls that have not returned: what each waits for, and the cycles among them. */
#ifndef CALLTAP_ANALYSIS_HANGS_HANGS_H
#define CALLTAP_ANALYSIS_HANGS_HANGS_H

#include "formats/trace/run.h"

#define MAX_MEMBERS_NAMED 8

enum awaited {
    AWAITS_UNKNOWN,
    AWAITS_LOCK,
    AWAITS_THREAD,
    AWAITS_RANK,
    AWAITS_SEND,
    AWAITS_RECEIVE
};

struct blocked_call {
    const struct process *process;
    const struct pending_call *call;
    int64_t tid, start_ns;
    bool is_of_rank;
    enum awaited awaits;
    int64_t object;                     /* a lock's address, a tid or a rank */
    int64_t holders[MAX_MEMBERS_NAMED]; /* the tids of the first threads that hold the lock */
    size_t holder_count;
};

struct deadlock {
    const struct blocked_call
        *members[MAX_MEMBERS_NAMED]; /* the first of them, in the cycle's order */
    size_t count;
    int64_t cost_ns; /* for how long all its members were seen blocked */
};

struct hangs {
    VECTOR(struct blocked_call) blocked;
    VECTOR(struct deadlock) deadlocks;
};

struct hangs hangs_find(const struct run *run);
void hangs_free(struct hangs *hangs);

#endif
