/* Independent pieces of work, on several threads. */
#ifndef CALLTAP_SUPPORT_PARALLEL_H
#define CALLTAP_SUPPORT_PARALLEL_H

#include <stddef.h>

/* Calls `work` for each index under `count`, on at most `jobs` threads, and shows the progress. */
void in_parallel(unsigned jobs, size_t count, void (*work)(void *context, size_t index),
                 void *context);

#endif
