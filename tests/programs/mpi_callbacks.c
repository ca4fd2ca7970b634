/* A callback of each kind that MPI has. callbacks_host.c sets them off. */
#include "mpi_check.h"

void helper_locks(void);
void give(MPI_Comm *comm, MPI_Op *op, MPI_Request requests[2]);

static MPI_Request pending;

static void calls_out(void)
{
    DO(MPI_Comm_rank, WORLD, &rank);
    helper_locks();
}

static int copies(MPI_Comm comm, int key, void *state, void *in, void *out, int *keeps)
{
    (void)comm, (void)key, (void)state;
    calls_out();
    *(void **)out = in;
    *keeps = 1;
    return MPI_SUCCESS;
}

/* Its last call is a jump, and so returns straight into MPI. */
static int deletes(MPI_Comm comm, int key, void *value, void *state) // deletes is here
{
    static int version[2];
    (void)comm, (void)key, (void)value, (void)state;
    did("MPI_Get_version", 1);
    return MPI_Get_version(&version[0], &version[1]);
}

static int says_goodbye(MPI_Comm comm, int key, void *value, void *state)
{
    int items[25] = {0};
    (void)comm, (void)key, (void)value, (void)state;
    calls_out();
    if (rank == 0) {
        DO(MPI_Send, items, 25, MPI_INT, 1, 7, WORLD);
        DO(MPI_Send, items, 1, MPI_INT, 1, 9, WORLD);
        sent(1, 100);
        sent(1, 4);
    } else {
        DO(MPI_Recv, items, 25, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE);
        DO(MPI_Recv, items, 2, MPI_INT, 0, 8, WORLD, MPI_STATUS_IGNORE);
        DO(MPI_Wait, &pending, MPI_STATUS_IGNORE);
    }
    DO(MPI_Barrier, WORLD);
    return MPI_SUCCESS;
}

static void adds(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    calls_out();
    *(int *)out += *(int *)in;
}

static void handles(MPI_Comm *comm, int *error, ...)
{
    (void)comm;
    CHECK(*error == MPI_ERR_OTHER);
    calls_out();
}

static int tells(void *state, MPI_Status *status)
{
    (void)state;
    DO(MPI_Status_set_cancelled, status, 0);
    helper_locks();
    return MPI_SUCCESS;
}

static int frees(void *state)
{
    (void)state;
    calls_out();
    return MPI_SUCCESS;
}

static int cancels(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

void give(MPI_Comm *comm, MPI_Op *op, MPI_Request requests[2])
{
    static int box[2];
    int key;
    MPI_Errhandler handler;
    DO(MPI_Comm_rank, WORLD, &rank);
    DO(MPI_Comm_dup, WORLD, comm);
    DO(MPI_Comm_create_keyval, copies, deletes, &key, NULL);
    DO(MPI_Comm_set_attr, *comm, key, NULL);
    DO(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, says_goodbye, &key, NULL);
    DO(MPI_Comm_set_attr, MPI_COMM_SELF, key, NULL);
    DO(MPI_Op_create, adds, 1, op);
    DO(MPI_Comm_create_errhandler, handles, &handler);
    DO(MPI_Comm_set_errhandler, *comm, handler);
    DO(MPI_Errhandler_free, &handler);
    for (int i = 0; i < 2; i++)
        DO(MPI_Grequest_start, tells, frees, cancels, NULL, &requests[i]);
    if (rank == 0) {
        DO(MPI_Send, box, 2, MPI_INT, 1, 8, WORLD);
        sent(1, 8);
    } else {
        DO(MPI_Irecv, box, 1, MPI_INT, 0, 9, WORLD, &pending);
    }
}
