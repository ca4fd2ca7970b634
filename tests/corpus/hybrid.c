/* Ranks with OpenMP threads. Most sleep for their work, and so need no CPUs. */
#include "corpus.h"

#include <mpi.h>
#include <omp.h>

#define THREADS 4

COMPUTES(smooth)
SLEEPS(read_input)
SLEEPS(run_task)

static int rank, value;

static void sum_up(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void serial_on_every_rank(void)
{
    REPEAT (step, 6) {
        read_input(fixed ? 64.0 / THREADS : 64);
#pragma omp parallel num_threads(THREADS)
        run_task(16);
        sum_up();
    }
}

/* Both ranks have the same work, but one has it all in one thread. */
static void slow_thread_of_a_rank(void)
{
    REPEAT (step, 6) {
#pragma omp parallel num_threads(THREADS)
        run_task(rank == 0 || fixed ? 20 : omp_get_thread_num() == 3 ? 80 : 0);
        sum_up();
    }
}

static void slow_rank_of_even_threads(void)
{
    REPEAT (step, 6) {
#pragma omp parallel num_threads(THREADS)
        run_task(fixed ? 50 : rank == 1 ? 80 : 20);
        sum_up();
    }
}

static void even_hybrid(void)
{
#pragma omp parallel num_threads(THREADS)
    REPEAT (step, 6) {
        run_task(60);
#pragma omp barrier
#pragma omp master
        sum_up();
#pragma omp barrier
    }
}

/* The fix is in mpirun's options. */
static void bound_threads(void)
{
    REPEAT (step, 10) {
#pragma omp parallel num_threads(2)
        smooth(25);
    }
}

int main(int argc, char **argv)
{
    int level;
    CHECK(MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level) == MPI_SUCCESS);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    run_case((struct corpus_case[]){CASE(serial_on_every_rank),
                                    CASE(slow_thread_of_a_rank),
                                    CASE(slow_rank_of_even_threads),
                                    CASE(even_hybrid),
                                    CASE(bound_threads),
                                    {0}},
             argv);
    return MPI_Finalize();
}
