/*
 * Heat spreads along a ring of ranks. The last has more cells, and keeps the others waiting. With
 * --fixed, the ranks share the same cells evenly.
 */
#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEPS 200
#define CELLS 100000

static void relax(double *cells, int count)
{
    for (int i = 1; i <= count; i++)
        cells[i] = (cells[i - 1] + cells[i] + cells[i + 1]) / 3;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    int count = rank == size - 1 ? 3 * CELLS : CELLS;
    if (argc > 1 && strcmp(argv[1], "--fixed") == 0)
        count = (size + 2) * CELLS / size;
    double *cells = malloc(((size_t)count + 2) * sizeof *cells), hottest = 0;
    if (!cells)
        return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    for (int i = 0; i < count + 2; i++)
        cells[i] = rank + 1;

    for (int step = 0; step < STEPS; step++) {
        MPI_Sendrecv(&cells[count], 1, MPI_DOUBLE, right, 0, &cells[0], 1, MPI_DOUBLE, left, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&cells[1], 1, MPI_DOUBLE, left, 1, &cells[count + 1], 1, MPI_DOUBLE, right, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        relax(cells, count);
        MPI_Allreduce(&cells[1], &hottest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("after %d steps on %d ranks, the hottest edge is %.2f\n", STEPS, size, hottest);
    free(cells);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
