/* For programs that take turns, so that each meets the machine in the same mood as the others. */
#ifndef CALLTAP_TESTS_BENCH_TURNS_H
#define CALLTAP_TESTS_BENCH_TURNS_H

#include <stdio.h>
#include <time.h>

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* For each byte of input, does `count` pieces of work and prints the nanoseconds of one. */
static inline void take_turns(void (*work)(long count), long count)
{
    while (getchar() != EOF) {
        double start = now_ns();
        work(count);
        printf("%.3f\n", (now_ns() - start) / (double)count);
        fflush(stdout);
    }
}

#endif
