/* Rank 0 sleeps before each step, and once more at the end, while rank 1 waits. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words)
{
    int rank, steps = count > 1 ? (int)strtol(words[1], NULL, 10) : 1;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step <= steps; step++) {
        if (rank == 0)
            usleep(200000);
        if (step < steps)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
