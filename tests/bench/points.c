/* points COUNT: begins and ends that many regions. Prints ns a region. */
#include "../../include/calltap.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 1;
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (long i = 0; i < count; i++) {
        calltap_begin("turn");
        __asm__ __volatile__("" ::: "memory");
        calltap_end();
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%.3f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
               (double)count);
    return EXIT_SUCCESS;
}
