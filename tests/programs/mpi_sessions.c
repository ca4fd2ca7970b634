/* A ring of messages, in a program that has two sessions and never calls MPI_Init. */
#include <mpi.h>
#include <stdio.h>

#define ROUNDS 5

static MPI_Comm join(MPI_Session *session, const char *tag)
{
    MPI_Group group;
    MPI_Comm all;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Group_free(&group);
    return all;
}

int main(void)
{
    MPI_Session first, second;
    MPI_Comm unused = join(&first, "first"), all = join(&second, "second"), reversed;
    int rank, size, out[3] = {0}, in[10];
    MPI_Comm_free(&unused);
    MPI_Session_finalize(&first);

    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &size);
    MPI_Comm_split(all, 0, -rank, &reversed);
    MPI_Comm_rank(reversed, &rank);
    for (int round = 0; round < ROUNDS; round++)
        MPI_Sendrecv(out, 3, MPI_INT, (rank + 1) % size, round, in, 10, MPI_INT, MPI_ANY_SOURCE,
                     MPI_ANY_TAG, reversed, MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&all);
    return MPI_Session_finalize(&second);
}
