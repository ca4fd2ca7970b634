/* Calls every function that the pthread agent wraps. */
#include "check.h"

#include <semaphore.h>
#include <threads.h>

#define DO(expected, function, ...) (CHECK(function(__VA_ARGS__) == (expected)), did(#function, 1))
#define DO_VOID(function, ...) (function(__VA_ARGS__), did(#function, 1))

static const struct timespec past = {1, 0}, future = {4000000000, 0};
static pthread_mutex_t mutex;
static pthread_cond_t condition;
static mtx_t c11_mutex;
static cnd_t c11_condition;

static void nothing(void)
{
}

static void *leave(void *result)
{
    did("pthread_exit", 1);
    pthread_exit(result);
}

static void *sleep_forever(void *unused)
{
    pause();
    return unused;
}

static void *wake(void *unused)
{
    DO(0, pthread_mutex_lock, &mutex);
    DO(0, pthread_cond_signal, &condition);
    DO(0, pthread_mutex_unlock, &mutex);
    return unused;
}

static int c11_wake(void *unused)
{
    DO(thrd_success, mtx_lock, &c11_mutex);
    DO(thrd_success, cnd_signal, &c11_condition);
    DO(thrd_success, mtx_unlock, &c11_mutex);
    did("thrd_exit", 1);
    thrd_exit(unused ? 0 : -7);
}

static int c11_return(void *unused)
{
    return unused ? 0 : -3;
}

static void threads(void)
{
    pthread_t thread;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void *result;
    DO(0, pthread_once, &once, nothing);
    DO(0, pthread_create, &thread, NULL, leave, &thread);
    DO(0, pthread_timedjoin_np, thread, &result, &future);
    CHECK(result == &thread);
    DO(0, pthread_create, &thread, NULL, sleep_forever, NULL);
    DO(0, pthread_setname_np, thread, "sleeper");
    DO(EBUSY, pthread_tryjoin_np, thread, NULL);
    DO(ETIMEDOUT, pthread_clockjoin_np, thread, NULL, CLOCK_MONOTONIC, &past);
    DO(0, pthread_cancel, thread);
    DO(0, pthread_join, thread, NULL);
    DO(0, pthread_create, &thread, NULL, sleep_forever, NULL);
    DO(0, pthread_detach, thread);
}

static void mutexes(void)
{
    pthread_t thread;
    DO(0, pthread_mutex_init, &mutex, NULL);
    DO(0, pthread_cond_init, &condition, NULL);
    DO(0, pthread_mutex_lock, &mutex);
    DO(EBUSY, pthread_mutex_trylock, &mutex);
    DO(ETIMEDOUT, pthread_mutex_timedlock, &mutex, &past);
    DO(ETIMEDOUT, pthread_mutex_clocklock, &mutex, CLOCK_MONOTONIC, &past);
    DO(EINVAL, pthread_mutex_consistent, &mutex);
    DO(ETIMEDOUT, pthread_cond_timedwait, &condition, &mutex, &past);
    DO(ETIMEDOUT, pthread_cond_clockwait, &condition, &mutex, CLOCK_MONOTONIC, &past);
    DO(0, pthread_create, &thread, NULL, wake, NULL);
    DO(0, pthread_cond_wait, &condition, &mutex);
    DO(0, pthread_mutex_unlock, &mutex);
    DO(0, pthread_join, thread, NULL);
    DO(0, pthread_cond_broadcast, &condition);
    DO(0, pthread_cond_destroy, &condition);
    DO(0, pthread_mutex_destroy, &mutex);
}

static void other_locks(void)
{
    pthread_rwlock_t lock;
    pthread_spinlock_t spin;
    pthread_barrier_t barrier;
    DO(0, pthread_rwlock_init, &lock, NULL);
    DO(0, pthread_rwlock_rdlock, &lock);
    DO(0, pthread_rwlock_tryrdlock, &lock);
    DO(0, pthread_rwlock_timedrdlock, &lock, &past);
    DO(0, pthread_rwlock_clockrdlock, &lock, CLOCK_MONOTONIC, &past);
    DO(EBUSY, pthread_rwlock_trywrlock, &lock);
    DO(ETIMEDOUT, pthread_rwlock_timedwrlock, &lock, &past);
    DO(ETIMEDOUT, pthread_rwlock_clockwrlock, &lock, CLOCK_MONOTONIC, &past);
    for (int i = 0; i < 4; i++)
        DO(0, pthread_rwlock_unlock, &lock);
    DO(0, pthread_rwlock_wrlock, &lock);
    DO(0, pthread_rwlock_unlock, &lock);
    DO(0, pthread_rwlock_destroy, &lock);
    DO(0, pthread_spin_init, &spin, 0);
    DO(0, pthread_spin_lock, &spin);
    DO(EBUSY, pthread_spin_trylock, &spin);
    DO(0, pthread_spin_unlock, &spin);
    DO(0, pthread_spin_destroy, &spin);
    DO(0, pthread_barrier_init, &barrier, NULL, 1);
    DO(PTHREAD_BARRIER_SERIAL_THREAD, pthread_barrier_wait, &barrier);
    DO(0, pthread_barrier_destroy, &barrier);
}

static void semaphores(void)
{
    sem_t semaphore;
    DO(0, sem_init, &semaphore, 0, 0);
    DO(0, sem_post, &semaphore);
    DO(0, sem_wait, &semaphore);
    for (int i = 0; i < 3; i++)
        DO(-1, sem_trywait, &semaphore);
    DO(-1, sem_timedwait, &semaphore, &past);
    DO(-1, sem_clockwait, &semaphore, CLOCK_MONOTONIC, &past);
    DO(0, sem_destroy, &semaphore);
}

static void c11(void)
{
    once_flag once = ONCE_FLAG_INIT;
    thrd_t thread;
    int result;
    DO_VOID(call_once, &once, nothing);
    DO(thrd_success, mtx_init, &c11_mutex, mtx_timed);
    DO(thrd_success, cnd_init, &c11_condition);
    DO(thrd_success, mtx_lock, &c11_mutex);
    DO(thrd_busy, mtx_trylock, &c11_mutex);
    DO(thrd_timedout, mtx_timedlock, &c11_mutex, &past);
    DO(thrd_timedout, cnd_timedwait, &c11_condition, &c11_mutex, &past);
    DO(thrd_success, thrd_create, &thread, c11_wake, NULL);
    DO(thrd_success, cnd_wait, &c11_condition, &c11_mutex);
    DO(thrd_success, mtx_unlock, &c11_mutex);
    DO(thrd_success, thrd_join, thread, &result);
    CHECK(result == -7);
    DO(thrd_success, thrd_create, &thread, c11_return, NULL);
    DO(thrd_success, thrd_join, thread, &result);
    CHECK(result == -3);
    DO(thrd_success, thrd_create, &thread, c11_return, NULL);
    DO(thrd_success, thrd_detach, thread);
    DO(thrd_success, cnd_broadcast, &c11_condition);
    DO_VOID(cnd_destroy, &c11_condition);
    DO_VOID(mtx_destroy, &c11_mutex);
}

int main(void)
{
    threads();
    mutexes();
    other_locks();
    semaphores();
    c11();
    return 0;
}
