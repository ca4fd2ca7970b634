/* exchange ROUNDS PAUSE_US [LATE_RANK DELAY_US]: a token goes round the ranks, and then all meet.
 */
#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Over TCP, MPICH 4.0 can wait for ever in MPI_Finalize for the request that UCX's own returns. */
void *ucp_disconnect_nb(void *endpoint)
{
    (void)endpoint;
    return NULL;
}

static long number(char **arguments, int count, int position)
{
    return position < count ? strtol(arguments[position], NULL, 10) : -1;
}

int main(int argc, char **argv)
{
    int rank, size, token = 0, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int round = 0; round < number(argv, argc, 1); round++) {
        if (rank == 0)
            MPI_Send(&token, 1, MPI_INT, next, round, MPI_COMM_WORLD);
        MPI_Recv(&token, 1, MPI_INT, previous, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        token++;
        if (rank != 0)
            MPI_Send(&token, 1, MPI_INT, next, round, MPI_COMM_WORLD);
        usleep((useconds_t)number(argv, argc, 2));
    }
    if (rank == number(argv, argc, 3))
        usleep((useconds_t)number(argv, argc, 4));
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("token %d, sum %d\n", token, sum);
    return MPI_Finalize();
}
