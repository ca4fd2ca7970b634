#include "support/parallel.h"

#include "common/clock.h"
#include "support/messages.h"

#include <errno.h>

#define LOOK_EVERY_NS 100000000

struct shared {
    size_t count, next, workers;
    void (*work)(void *context, size_t worker, size_t index);
    void *context;
    bool is_quiet;
};

static void *take_work(void *argument)
{
    struct shared *shared = argument;
    size_t worker = __atomic_fetch_add(&shared->workers, 1, __ATOMIC_RELAXED);
    for (size_t index;
         (index = __atomic_fetch_add(&shared->next, 1, __ATOMIC_RELAXED)) < shared->count;) {
        shared->work(shared->context, worker, index);
        progress_update(shared->is_quiet ? 0 : index, shared->is_quiet ? 0 : shared->count);
    }
    return NULL;
}

static void share_out(unsigned jobs, struct shared *shared)
{
    VECTOR(pthread_t) threads = {0};
    pthread_t started;
    while (threads.count + 1 < parallel_workers(jobs, shared->count) &&
           pthread_create(&started, NULL, take_work, shared) == 0)
        *PUSH(threads) = started;
    take_work(shared);
    EACH (thread, threads)
        pthread_join(*thread, NULL);
    free(threads.items);
}

void in_parallel(unsigned jobs, size_t count,
                 void (*work)(void *context, size_t worker, size_t index), void *context)
{
    share_out(jobs, &(struct shared){count, .work = work, .context = context});
}

void in_parallel_quietly(unsigned jobs, size_t count,
                         void (*work)(void *context, size_t worker, size_t index), void *context)
{
    share_out(jobs, &(struct shared){count, .work = work, .context = context, .is_quiet = true});
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    task->work(task->context);
    return NULL;
}

void task_start(struct task *task)
{
    task->has_thread = pthread_create(&task->thread, NULL, run_task, task) == 0;
    if (!task->has_thread)
        run_task(task);
}

void task_wait(struct task *task)
{
    while (task->has_thread) {
        const uint64_t until_ns = clock_ns(CLOCK_REALTIME) + LOOK_EVERY_NS,
                       done = __atomic_load_n(&task->done, __ATOMIC_RELAXED);
        const struct timespec until = {(time_t)(until_ns / 1000000000), until_ns % 1000000000};
        progress_update(done < task->total ? done : task->total, task->total);
        task->has_thread = pthread_timedjoin_np(task->thread, NULL, &until) == ETIMEDOUT;
    }
}
