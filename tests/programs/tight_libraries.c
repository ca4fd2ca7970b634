/* How much stack the calls of MPI or OpenCL take, their first ones too. */
#include "stack_use.h"

#ifdef WITH_MPI
#include <mpi.h>

static void asks(void)
{
    int rank;
    for (int i = 0; i < 20000; i++)
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

static void works(void)
{
    int sent = 0, received, done;
    MPI_Request request;
    for (int i = 0; i < 3000; i++) {
        MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Send(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MEASURE(asks);
    MEASURE(works);
    return MPI_Finalize();
}
#else
#include "opencl.h"

static void asks(void)
{
    for (int i = 0; i < 20000; i++)
        clRetainContext(context);
}

static void works(void)
{
    int item;
    for (int i = 0; i < 1000; i++)
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof item, &item, NO_EVENTS);
}

int main(void)
{
    set_up();
    MEASURE(asks);
    MEASURE(works);
    return 0;
}
#endif
