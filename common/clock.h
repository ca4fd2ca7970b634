/* Reading the clocks that a trace refers to. */
#ifndef CALLTAP_COMMON_CLOCK_H
#define CALLTAP_COMMON_CLOCK_H

#include "formats/trace/format.h"

#include <time.h>

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Of a thread of this process. */
static inline clockid_t cpu_clock_of(int tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

static inline uint64_t clock_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc() >> TSC_SHIFT;
#else
    return 0;
#endif
}

struct anchor clock_anchor(void);

/* The TSC where the kernel itself keeps time by it, and else the monotonic clock. */
enum trace_clock clock_choose(void);

#endif
