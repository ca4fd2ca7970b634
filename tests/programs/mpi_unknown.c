/* With -DLIBRARY, an MPI of no known interface, whose handles are small numbers. Else its user. */
#include "check.h"

int MPI_Init(int *argc, char ***argv);
int MPI_Irecv(void *buffer, int count, long type, int source, int tag, long comm, short *request);
int MPI_Wait(short *request, char *status);
double MPI_Wtime(void);
int MPI_Finalize(void);

#ifdef LIBRARY

int MPI_Init(int *argc, char ***argv)
{
    return !argc || !argv;
}

int MPI_Irecv(void *buffer, int count, long type, int source, int tag, long comm, short *request)
{
    *(long *)buffer = count + type + source + tag + comm;
    *request = 7;
    return 0;
}

int MPI_Wait(short *request, char *status)
{
    return *request != 7 || status;
}

double MPI_Wtime(void)
{
    return 2.5;
}

int MPI_Finalize(void)
{
    return 0;
}

/* The agent must ask this library nothing that takes a handle. */
int PMPI_Comm_rank(void)
{
    abort();
}

int PMPI_Type_size_x(void)
{
    abort();
}

#else

int main(int argc, char **argv)
{
    long sum = 0;
    short request;
    CHECK(!MPI_Init(&argc, &argv) && !MPI_Irecv(&sum, 1, 2, 3, 4, 5, &request) && sum == 15);
    CHECK(!MPI_Wait(&request, NULL) && MPI_Wtime() == 2.5 && !MPI_Finalize());
    return 0;
}

#endif
