/* regions KIND prints the nanoseconds that an empty region, barrier or task takes on two threads.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#define BATCHES 15
#define IN_BATCH 10000

#define KEEP() __asm__ volatile("" ::: "memory")

static void run_regions(void)
{
    for (int i = 0; i < IN_BATCH; i++) {
#pragma omp parallel num_threads(2)
        KEEP();
    }
}

static void run_barriers(void)
{
#pragma omp parallel num_threads(2)
    for (int i = 0; i < IN_BATCH; i++) {
#pragma omp barrier
    }
}

static void run_tasks(void)
{
#pragma omp parallel num_threads(2)
    for (int i = 0; i < IN_BATCH; i++) {
#pragma omp task
        KEEP();
#pragma omp taskwait
    }
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "region";
    void (*run)(void) = strcmp(kind, "barrier") == 0 ? run_barriers
                        : strcmp(kind, "task") == 0  ? run_tasks
                                                     : run_regions;
    double least_ns = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();
        run();
        double took_ns = now_ns() - start_ns;
        least_ns = batch == 0 || took_ns < least_ns ? took_ns : least_ns;
    }
    printf("%f\n", least_ns / IN_BATCH);
    return 0;
}
