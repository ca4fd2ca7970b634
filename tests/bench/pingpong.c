/* Two ranks pass 8 bytes back and forth. Prints the nanoseconds of one way, in the median batch. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCH 2000

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    int rank;
    double ball = 0;
    size_t batches = strtoul(argv[1], NULL, 10) / BATCH;
    double *times = calloc(batches, sizeof *times);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t batch = 0; batch < batches; batch++) {
        double start = now_ns();
        for (int trip = 0; trip < BATCH; trip++) {
            if (rank == 0)
                MPI_Send(&ball, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
            MPI_Recv(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank == 1)
                MPI_Send(&ball, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        }
        times[batch] = (now_ns() - start) / (2 * BATCH);
    }
    qsort(times, batches, sizeof *times, compare);
    if (rank == 0)
        printf("one way %.1f\n", times[batches / 2]);
    free(times);
    return MPI_Finalize();
}
