#include "support/parallel.h"

#include "support/messages.h"

#include <pthread.h>

struct shared {
    size_t count, next;
    void (*work)(void *context, size_t index);
    void *context;
};

static void *take_work(void *argument)
{
    struct shared *shared = argument;
    for (size_t index;
         (index = __atomic_fetch_add(&shared->next, 1, __ATOMIC_RELAXED)) < shared->count;) {
        shared->work(shared->context, index);
        progress_update(index, shared->count);
    }
    return NULL;
}

void in_parallel(unsigned jobs, size_t count, void (*work)(void *context, size_t index),
                 void *context)
{
    struct shared shared = {count, 0, work, context};
    VECTOR(pthread_t) helpers = {0};
    pthread_t helper;
    while (helpers.count + 1 < jobs && helpers.count + 1 < count &&
           pthread_create(&helper, NULL, take_work, &shared) == 0)
        *PUSH(helpers) = helper;
    take_work(&shared);
    EACH (thread, helpers)
        pthread_join(*thread, NULL);
    free(helpers.items);
}
