/*
 * Four threads with known efficiencies: 60 ms of serial code, then 20, 40, 60 and 80 ms in a
 * region. Work is sleep. It prints when each region and each thread's part began and ended.
 */
#include "timing.h"

#include <omp.h>

int main(void)
{
    /* LLVM's runtime starts at its first call, which would count as a part of the first region. */
    CHECK(omp_get_max_threads() > 0);
    for (int step = 0; step < 4; step++) {
        long starts[4], ends[4];
        usleep(60000);
        const long forked = now_ns(CLOCK_MONOTONIC);
#pragma omp parallel for num_threads(4) schedule(runtime)
        for (int i = 0; i < 4; i++) {
            starts[i] = now_ns(CLOCK_MONOTONIC);
            usleep(20000 * ((unsigned)i + 1));
            ends[i] = now_ns(CLOCK_MONOTONIC);
        }
        printf("%ld %ld", forked, now_ns(CLOCK_MONOTONIC));
        for (int i = 0; i < 4; i++)
            printf(" %ld %ld", starts[i], ends[i]);
        printf("\n");
    }
    return 0;
}
