/* A user's own preloaded tool. It finds the real functions with RTLD_NEXT. */
#include "check.h"

#include <dlfcn.h>

int MPI_Barrier(long communicator), PMPI_Barrier(long communicator) __attribute__((weak));

static long locks;

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    locks++;
    return ((int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, "pthread_mutex_lock"))(mutex);
}

int MPI_Barrier(long communicator)
{
    puts("the other tool saw a barrier");
    return PMPI_Barrier(communicator);
}

__attribute__((destructor)) static void report(void)
{
    if (strcmp(program_invocation_short_name, "work") == 0)
        printf("the other tool saw %ld locks\n", locks);
}
