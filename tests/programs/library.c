/* A library that calls from its constructor and destructor. NAME tells one build from another. */
#include "check.h"

#include <dlfcn.h>

#ifndef NAME
#define NAME plain_work
#endif

void work(void), NAME(void);

__attribute__((constructor)) static void early(void)
{
    lock_and_say(2);
}

__attribute__((destructor)) static void late(void)
{
    lock_and_say(3);
}

__attribute__((noinline)) void NAME(void)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_rdlock(&lock);
    did("pthread_rwlock_rdlock", 1);
}

void work(void)
{
    NAME();
#ifdef NEIGHBOUR
    /* Found only by this library's own RUNPATH. */
    CHECK(dlopen(NEIGHBOUR, RTLD_NOW));
#endif
}
