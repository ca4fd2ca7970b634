/* Reading a sampled process's memory while it runs on, through a cache of pages. */
#ifndef CALLTAP_SAMPLER_REMOTE_MEMORY_H
#define CALLTAP_SAMPLER_REMOTE_MEMORY_H

#include "languages/frames.h"

#include <sys/types.h>

struct remote_memory {
    struct memory memory;
    pid_t pid;
    uint64_t now_ns, oldest_ns;
    bool is_forbidden; /* for `pid` */
    struct cached_page *pages;
};

/* Turns to a process. Its pages are read again unless they were within the last `age_ns`. */
struct memory *remote_memory_of(struct remote_memory *remote, pid_t pid, uint64_t age_ns);

void remote_memory_free(struct remote_memory *remote);

#endif
