/*
 * Which threads of a process have run since it was last looked at. That takes one short read for
 * each, so the files that cost more are read only for those.
 */
#ifndef CALLTAP_SAMPLER_ACTIVITY_H
#define CALLTAP_SAMPLER_ACTIVITY_H

#include "launcher/sampler/procfs.h"

struct active_thread {
    pid_t tid;
    bool is_new, has_run;
    uint64_t switches; /* for the caller to keep */

    int fd; /* of its schedstat */
    uint64_t mark;
};

/* Zeroed, it knows of no thread. */
struct activity {
    VECTOR(struct active_thread) threads;
    uint64_t cpu_ns;
};

/* `thread_count` is from /proc/PID/stat. */
void activity_update(struct activity *activity, pid_t pid, size_t thread_count);

void activity_free(struct activity *activity);

/* The CPU time of a process, or 0 once it has gone. */
uint64_t activity_cpu_ns(pid_t pid);

#endif
