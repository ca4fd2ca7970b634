/* Independent pieces of work, on several threads. */
#ifndef CALLTAP_SUPPORT_PARALLEL_H
#define CALLTAP_SUPPORT_PARALLEL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* The same for a small part of a step, whose progress would say nothing. */
void in_parallel_quietly(unsigned jobs, size_t count,
                         void (*work)(void *context, size_t worker, size_t index), void *context);

/* Work that goes on beside the caller's. */
struct task {
    void (*work)(void *context);
    void *context;
    uint64_t total, done; /* its progress */
    pthread_t thread;
    bool has_thread;
};

/* It is done at once where no thread can be started. */
void task_start(struct task *task);

static inline void task_progress(struct task *task, uint64_t done)
{
    __atomic_store_n(&task->done, done, __ATOMIC_RELAXED);
}

/* Shows its progress until it has ended. It may be waited for again. */
void task_wait(struct task *task);

#endif
