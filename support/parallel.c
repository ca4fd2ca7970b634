#include "support/parallel.h"

#include "support/messages.h"

#include <pthread.h>

struct shared {
    size_t count, next, workers;
    void (*work)(void *context, size_t worker, size_t index);
    void *context;
};

static void *take_work(void *argument)
{
    struct shared *shared = argument;
    size_t worker = __atomic_fetch_add(&shared->workers, 1, __ATOMIC_RELAXED);
    for (size_t index;
         (index = __atomic_fetch_add(&shared->next, 1, __ATOMIC_RELAXED)) < shared->count;) {
        shared->work(shared->context, worker, index);
        progress_update(index, shared->count);
    }
    return NULL;
}

void in_parallel(unsigned jobs, size_t count,
                 void (*work)(void *context, size_t worker, size_t index), void *context)
{
    struct shared shared = {count, .work = work, .context = context};
    VECTOR(pthread_t) threads = {0};
    pthread_t started;
    while (threads.count + 1 < parallel_workers(jobs, count) &&
           pthread_create(&started, NULL, take_work, &shared) == 0)
        *PUSH(threads) = started;
    take_work(&shared);
    EACH (thread, threads)
        pthread_join(*thread, NULL);
    free(threads.items);
}
