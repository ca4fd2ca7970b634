/*
 * A library for loads.c. Its lock is called LOCK, and `work` takes it in a function called TAKER.
 * With OWN_UNLOCK it has a pthread_mutex_unlock of its own, and with LOCK_ONLY nothing but the
 * lock.
 */
#include "check.h"

#include <dlfcn.h>
#include <sched.h>

#ifndef LOCK
#define LOCK plugin_lock
#endif
#ifndef TAKER
#define TAKER take_lock
#endif
#define BLOCKS 40

pthread_mutex_t LOCK = PTHREAD_MUTEX_INITIALIZER;

#ifndef LOCK_ONLY

#ifdef OWN_UNLOCK
int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    puts("the library's own unlock");
    *mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return 0;
}
#endif

/* It is static, so only the file has its name: the loaded image does not. */
__attribute__((noinline)) static void TAKER(void)
{
    pthread_mutex_lock(&LOCK); /* the library's site */
    pthread_mutex_unlock(&LOCK);
}

#ifdef CONSTRUCTOR
__attribute__((constructor)) static void start(void)
{
    lock_and_say(2);
}
#endif

void work(void)
{
    TAKER();
}

/* libc allocates, and the library frees. */
void copy_texts(void)
{
    static char text[20000], *copies[BLOCKS];
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < BLOCKS; i++)
        copies[i] = strdup(text);
    for (int i = 0; i < BLOCKS; i++)
        free(copies[i]);
}

void use_condition(void)
{
    static int (*volatile signal_condition)(pthread_cond_t *) = pthread_cond_signal;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    CHECK(pthread_cond_broadcast(&condition) == 0 && signal_condition(&condition) == 0);
    did("pthread_cond_broadcast", 1);
    did("pthread_cond_signal", 1);
}

void look_up_lock(void)
{
    int (*lock)(pthread_mutex_t *) = dlsym(RTLD_DEFAULT, "pthread_mutex_lock");
    CHECK(lock(&LOCK) == 0 && dlsym(RTLD_DEFAULT, "work") == (void *)work);
    CHECK(!dlsym(RTLD_DEFAULT, "MPI_Init"));
}

#endif
