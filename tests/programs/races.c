/* Threads that share data rightly through every kind of lock; with an argument, also wrongly. */
#include "check.h"

#include <calltap.h>
#include <semaphore.h>

#define THREADS 3
#define ROUNDS 300

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static long under_mutex, under_rwlock, under_semaphore, arrived;
static volatile long unguarded;

static void *share(void *wrongly)
{
    for (int round = 0; round < ROUNDS; round++) {
        calltap_begin("round");
        pthread_mutex_lock(&mutex);
        under_mutex++;
        if (round % 50 == 0)
            usleep(100);
        pthread_mutex_unlock(&mutex);
        pthread_rwlock_wrlock(&rwlock);
        under_rwlock++;
        pthread_rwlock_unlock(&rwlock);
        sem_wait(&semaphore);
        under_semaphore++;
        sem_post(&semaphore);
        calltap_end();
    }
    pthread_mutex_lock(&mutex);
    arrived++;
    pthread_cond_broadcast(&changed);
    while (arrived % THREADS)
        pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
    pthread_barrier_wait(&barrier);
    if (wrongly)
        unguarded = 1;
    return NULL;
}

static void lock_both(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_mutex_lock(outer);
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    sem_init(&semaphore, 0, 1);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int generation = 0; generation < 2; generation++) {
        for (int i = 0; i < THREADS; i++)
            threads[i] = start_thread(share, argv[1]);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    lock_both(&mutex, &second);
    if (argc > 1)
        lock_both(&second, &mutex);
    CHECK(under_mutex == under_rwlock && under_rwlock == under_semaphore);
    did("pthread_rwlock_wrlock", under_rwlock);
    return 0;
}
