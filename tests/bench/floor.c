/* The least that timing a call can cost: wrappers that read the runtime's clock twice. */
#include "common/clock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

static int (*real_lock)(pthread_mutex_t *), (*real_unlock)(pthread_mutex_t *);
static bool uses_tsc;
static __thread volatile uint64_t total __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void load(void)
{
    real_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    real_unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    uses_tsc = clock_choose() == TRACE_CLOCK_TSC;
}

static inline uint64_t now(void)
{
    return uses_tsc ? clock_ticks() : clock_ns(CLOCK_MONOTONIC_RAW);
}

static inline int timed(int (*real)(pthread_mutex_t *), pthread_mutex_t *mutex)
{
    uint64_t start = now();
    int result = real(mutex);
    total += now() - start;
    return result;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return timed(real_lock, mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    return timed(real_unlock, mutex);
}

int clSetKernelArg(void *kernel, unsigned index, size_t size, const void *value);
int clSetKernelArg(void *kernel, unsigned index, size_t size, const void *value)
{
    static __typeof__(clSetKernelArg) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "clSetKernelArg");
    uint64_t start = now();
    int result = real(kernel, index, size, value);
    total += now() - start;
    return result;
}
