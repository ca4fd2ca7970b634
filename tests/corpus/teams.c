/* OpenMP's patterns of waiting. Those on four threads sleep for their work, and so need no CPUs. */
#include "corpus.h"

#include <omp.h>

COMPUTES(refine)
COMPUTES(smooth)
COMPUTES(assemble)
COMPUTES(factorise)
COMPUTES(tally)
SLEEPS(fetch_tile)

/* A static schedule gives all the long iterations to the first thread. */
static void static_schedule(void)
{
    omp_set_schedule(fixed ? omp_sched_dynamic : omp_sched_static, 0);
    REPEAT (step, 4) {
#pragma omp parallel for num_threads(4) schedule(runtime)
        for (int i = 0; i < 16; i++)
            fetch_tile(i < 4 ? 25 : 1);
    }
}

static void uneven_loop_in_region(void)
{
#pragma omp parallel num_threads(2)
    REPEAT (step, 8) {
#pragma omp for schedule(static)
        for (int i = 0; i < 2; i++)
            refine(fixed ? 25 : i == 1 ? 45 : 5);
    }
}

static void threads_slow_by_turns(void)
{
    REPEAT (step, 8) {
#pragma omp parallel num_threads(2)
        refine(fixed ? 25 : omp_get_thread_num() == step % 2 ? 45 : 5);
    }
}

static void long_task(void)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    REPEAT (step, 6) {
        for (int i = 0; i < 12; i++) {
#pragma omp task
            factorise(fixed ? 5.5 : i == 0 ? 55 : 1);
        }
#pragma omp taskwait
    }
}

static void serial_between_regions(void)
{
    REPEAT (step, 8) {
        if (fixed) {
#pragma omp parallel num_threads(2)
            assemble(20);
        } else {
            assemble(40);
        }
#pragma omp parallel num_threads(2)
        smooth(10);
    }
}

static void tiny_regions(void)
{
    static double cells[64];
    REPEAT (step, 15000) {
        if (fixed) {
            for (int i = 0; i < 64; i++)
                cells[i] += i;
            continue;
        }
#pragma omp parallel for num_threads(2)
        for (int i = 0; i < 64; i++)
            cells[i] += i;
    }
    CHECK(cells[1] > 0);
}

/* Threads that queue for a critical section reach the barrier one by one, with equal work. */
static void work_in_critical(void)
{
#pragma omp parallel num_threads(2)
    REPEAT (step, 8) {
#pragma omp critical
        tally(slow(25));
#pragma omp barrier
    }
}

static void even_regions(void)
{
    REPEAT (step, 10) {
#pragma omp parallel num_threads(2)
        smooth(30);
    }
}

static void even_tasks(void)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    REPEAT (task, 150) {
#pragma omp task
        factorise(4);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_case((struct corpus_case[]){CASE(static_schedule),
                                           CASE(uneven_loop_in_region),
                                           CASE(threads_slow_by_turns),
                                           CASE(long_task),
                                           CASE(serial_between_regions),
                                           CASE(tiny_regions),
                                           CASE(work_in_critical),
                                           CASE(even_regions),
                                           CASE(even_tasks),
                                           {0}},
                    argv);
}
