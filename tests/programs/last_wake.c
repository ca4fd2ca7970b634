/*
 * A worker keeps the main thread waiting, and wakes it with a call that never returns. Both have
 * one CPU and the worker has the lowest priority, so the main thread ends the process first.
 */
#include "timing.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include <linux/futex.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t everybody;
static sem_t posted;
static int is_done;

__attribute__((noinline)) static void fetch(void)
{
    await_other_threads();
    CHECK(usleep(300000) == 0);
    CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
}

static void start_worker(void *(*routine)(void *))
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    start_thread(routine, NULL);
}

static void *wake_futex(void *unused)
{
    fetch();
    __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &is_done, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    return unused;
}

static void futex(char **arguments)
{
    (void)arguments;
    start_worker(wake_futex);
    while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, &is_done, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0);
}

static void *post(void *unused)
{
    fetch();
    sem_post(&posted);
    return unused;
}

static void semaphore(char **arguments)
{
    (void)arguments;
    sem_init(&posted, 0, 0);
    start_worker(post);
    sem_wait(&posted);
}

static void *signal_change(void *unused)
{
    fetch();
    __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
    pthread_cond_signal(&changed);
    return unused;
}

static void condition(char **arguments)
{
    (void)arguments;
    pthread_mutex_lock(&mutex);
    start_worker(signal_change);
    while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE))
        pthread_cond_wait(&changed, &mutex);
}

static void *arrive(void *unused)
{
    fetch();
    pthread_barrier_wait(&everybody);
    return unused;
}

static void barrier(char **arguments)
{
    (void)arguments;
    pthread_barrier_init(&everybody, NULL, 2);
    start_worker(arrive);
    pthread_barrier_wait(&everybody);
}

static void fetch_under_mutex(void)
{
    pthread_mutex_lock(&mutex);
    sem_post(&posted);
    fetch();
}

static void take_mutex_after(void *(*routine)(void *))
{
    sem_init(&posted, 0, 0);
    start_worker(routine);
    sem_wait(&posted);
    pthread_mutex_lock(&mutex);
}

static void *unlock(void *unused)
{
    fetch_under_mutex();
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void lock(char **arguments)
{
    (void)arguments;
    take_mutex_after(unlock);
}

static void *wait_for_more_work(void *unused)
{
    fetch_under_mutex();
    while (!is_done)
        pthread_cond_wait(&changed, &mutex);
    return unused;
}

static void idle_worker(char **arguments)
{
    (void)arguments;
    take_mutex_after(wait_for_more_work);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((const struct scenario[]){SCENARIO(futex),
                                                  SCENARIO(semaphore),
                                                  SCENARIO(condition),
                                                  SCENARIO(barrier),
                                                  SCENARIO(lock),
                                                  SCENARIO(idle_worker),
                                                  {0}},
                        argv);
}
