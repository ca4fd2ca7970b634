/* Two ranks move 2 MiB with MPI_Alltoall, and 4 bytes in a message. */
#include <mpi.h>

#define BLOCK (1 << 19)

int main(int argc, char **argv)
{
    static char in[2 * BLOCK], out[2 * BLOCK];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Alltoall(out, BLOCK, MPI_CHAR, in, BLOCK, MPI_CHAR, MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Send(out, 4, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(in, 4, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
