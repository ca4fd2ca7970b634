/*
 * mutex CALLS [THREADS]: each thread calls that often on its own mutex. Prints ns a call. Without
 * THREADS, one thread does so in each turn.
 */
#include "turns.h"

#include <pthread.h>
#include <stdlib.h>

#define MAX_THREADS 64

static long calls;

static void lock_often(long count)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (long i = 0; i < count; i += 2) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static void *work(void *result)
{
    double start = now_ns();
    lock_often(calls);
    *(double *)result = (now_ns() - start) / (double)calls;
    return NULL;
}

static void *work_in_turns(void *unused)
{
    take_turns(lock_often, calls);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    double results[MAX_THREADS], sum = 0;
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : argc == 2;
    if (count < 1 || count > MAX_THREADS)
        return EXIT_FAILURE;
    calls = strtol(argv[1], NULL, 10);
    if (argc == 2)
        return pthread_create(threads, NULL, work_in_turns, NULL) || pthread_join(*threads, NULL);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, &results[i]);
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += results[i];
    }
    printf("%.3f\n", sum / (double)count);
    return EXIT_SUCCESS;
}
