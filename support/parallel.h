/* Independent pieces of work, on several threads. */
#ifndef CALLTAP_SUPPORT_PARALLEL_H
#define CALLTAP_SUPPORT_PARALLEL_H

#include <stddef.h>

/* How many threads in_parallel uses at most. */
static inline size_t parallel_workers(unsigned jobs, size_t count)
{
    return jobs <= 1 || count <= 1 ? 1 : jobs < count ? jobs : count;
}

/*
 * Calls `work` for each index under `count`, and shows the progress. `worker` numbers the calling
 * thread, from 0.
 */
void in_parallel(unsigned jobs, size_t count,
                 void (*work)(void *context, size_t worker, size_t index), void *context);

#endif
