/* Rank 0 waits for rank 1, which waits for its kernel. */
#include "device.h"

#include <mpi.h>

COMPUTES(advect)

static int rank;

static void remote_kernel(void)
{
    if (rank == 1)
        open_device();
    REPEAT (step, 10) {
        cl_uint value = 0;
        if (rank == 1) {
            launch(STENCIL, slow(45));
            value = read_state(0);
        }
        MPI_Bcast(&value, 1, MPI_UNSIGNED, 1, MPI_COMM_WORLD);
        if (rank == 0)
            advect(4);
    }
    if (rank == 1)
        close_device();
}

int main(int argc, char **argv)
{
    CHECK(MPI_Init(&argc, &argv) == MPI_SUCCESS);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    run_case((struct corpus_case[]){CASE(remote_kernel), {0}}, argv);
    return MPI_Finalize();
}
