/* mutex CALLS THREADS: each thread calls that often on its own mutex. Prints ns a call. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_THREADS 64

static long calls;

static void *work(void *result)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < calls; i += 2) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    *(double *)result =
        ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
        (double)calls;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    double results[MAX_THREADS], sum = 0;
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS)
        return EXIT_FAILURE;
    calls = strtol(argv[1], NULL, 10);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, &results[i]);
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += results[i];
    }
    printf("%.3f\n", sum / (double)count);
    return EXIT_SUCCESS;
}
