/* MPI scenarios: a little of everything, an abort and deadlocks. */
#include "mpi_check.h"

static int out[64], in[64];

static void ring(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int count = 0; count < 10; count++) {
        DO(MPI_Irecv, in, 64, MPI_INT, MPI_ANY_SOURCE, count, WORLD, &requests[0]);
        DO(MPI_Isend, out, count, MPI_INT, next, count, WORLD, &requests[1]);
        DO(MPI_Waitall, 2, requests, statuses);
        sent(next, 4L * count);
    }
    DO(MPI_Sendrecv, out, 3, MPI_DOUBLE, previous, 20, in, 3, MPI_DOUBLE, next, 20, WORLD,
       MPI_STATUS_IGNORE);
    sent(previous, 24);
    DO(MPI_Send, out, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD);
}

static void persistent_and_derived(void)
{
    MPI_Datatype strided;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    DO(MPI_Type_vector, 3, 2, 5, MPI_INT, &strided);
    DO(MPI_Type_commit, &strided);
    DO(MPI_Send_init, out, 2, strided, next, 30, WORLD, &requests[0]);
    DO(MPI_Recv_init, in, 12, MPI_INT, previous, 30, WORLD, &requests[1]);
    for (int i = 0; i < 4; i++) {
        DO(MPI_Startall, 2, requests);
        DO(MPI_Waitall, 2, requests, statuses);
        sent(next, 48);
    }
    DO(MPI_Request_free, &requests[0]);
    DO(MPI_Request_free, &requests[1]);
    DO(MPI_Type_free, &strided);
}

/* The second communicator may get the first one's handle, and has its ranks the other way round. */
static void communicators(void)
{
    MPI_Comm split, bridge;
    for (int reversed = 0; reversed < 2; reversed++) {
        int own = reversed ? size - 1 - rank : rank;
        DO(MPI_Comm_split, WORLD, 0, own, &split);
        DO(MPI_Sendrecv_replace, out, 1, MPI_CHAR, (own + 1) % size, 40, (own + size - 1) % size,
           40, split, MPI_STATUS_IGNORE);
        sent(reversed ? previous : next, 1);
        DO(MPI_Barrier, split);
        DO(MPI_Comm_free, &split);
    }
    DO(MPI_Comm_split, WORLD, rank == 0, rank, &split);
    DO(MPI_Intercomm_create, split, 0, WORLD, rank == 0, 41, &bridge);
    if (rank == 0) {
        DO(MPI_Ssend, out, 7, MPI_BYTE, size - 2, 42, bridge);
        sent(size - 1, 7);
    } else if (rank == size - 1) {
        DO(MPI_Recv, in, 7, MPI_BYTE, 0, 42, bridge, MPI_STATUS_IGNORE);
    }
    DO(MPI_Barrier, bridge);
}

static void collectives(void)
{
    int counts[] = {1, 2, 3}, offsets[] = {0, 1, 3};
    MPI_Request request;
    DO(MPI_Bcast, out, 5, MPI_INT, 1, WORLD);
    DO(MPI_Allreduce, MPI_IN_PLACE, out, 2, MPI_INT, MPI_SUM, WORLD);
    DO(MPI_Allgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, offsets, MPI_INT, WORLD);
    DO(MPI_Gatherv, out, counts[rank % 3], MPI_INT, in, rank ? NULL : counts, rank ? NULL : offsets,
       rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    DO(MPI_Ialltoall, out, 2, MPI_INT, in, 2, MPI_INT, WORLD, &request);
    DO(MPI_Wait, &request, MPI_STATUS_IGNORE);
}

static void polls(void)
{
    int found;
    for (int i = 0; i < 50000; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &found, MPI_STATUS_IGNORE);
    did("MPI_Iprobe", 50000);
}

/* On three ranks. */
static void everything(char **arguments)
{
    (void)arguments;
    ring();
    persistent_and_derived();
    communicators();
    collectives();
    polls();
    DO(MPI_Comm_set_errhandler, WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 1, MPI_INT, size + 5, 0, WORLD) != MPI_SUCCESS);
    did("MPI_Send", 1);
}

static void aborts(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 100; i++)
        MPI_Sendrecv(out, 1, MPI_INT, next, 0, in, 1, MPI_INT, previous, 0, WORLD,
                     MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_Abort(WORLD, 6);
    pause();
}

static void hangs(char **arguments)
{
    MPI_Request request;
    if (strcmp(arguments[0], "send") == 0) {
        MPI_Ssend(out, 1, MPI_INT, next, 0, WORLD);
    } else if (rank == 0) {
        MPI_Recv(in, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE); /* rank 0 blocks here */
    } else if (strcmp(arguments[0], "barrier") == 0) {
        MPI_Barrier(WORLD);
    } else {
        MPI_Irecv(in, 1, MPI_INT, next, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    CHECK(MPI_Init(&argc, &argv) == MPI_SUCCESS);
    return run_on_ranks(
        "MPI_Init",
        (struct scenario[]){SCENARIO(everything), SCENARIO(aborts), SCENARIO(hangs), {0}}, argv);
}
