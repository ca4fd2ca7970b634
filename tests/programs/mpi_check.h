/* What the MPI test programs share. Each prints "sent FROM TO BYTES" for every message. */
#ifndef CALLTAP_TESTS_MPI_CHECK_H
#define CALLTAP_TESTS_MPI_CHECK_H

#include "check.h"

#include <mpi.h>

#define DO(function, ...) (CHECK(function(__VA_ARGS__) == MPI_SUCCESS), did(#function, 1))
#define WORLD MPI_COMM_WORLD

static int rank, size, next, previous;

static inline void sent(int to, long bytes)
{
    printf("sent %d %d %ld\n", rank, to, bytes);
}

/* After MPI_Init, which it tells of too. It ends with MPI_Finalize. */
static inline int run_on_ranks(const char *init, const struct scenario *scenarios, char **argv)
{
    static char buffer[BUFSIZ];
    /* A launcher may cut and join the ranks' lines where there are many. */
    if (getenv("SAY_TO"))
        CHECK(freopen(getenv("SAY_TO"), "a", stdout));
    setvbuf(stdout, buffer, _IOLBF, BUFSIZ);
    did(init, 1);
    DO(MPI_Comm_rank, WORLD, &rank);
    DO(MPI_Comm_size, WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    run_scenario(scenarios, argv);
    CHECK(MPI_Finalize() == MPI_SUCCESS);
    did("MPI_Finalize", 1);
    return 0;
}

#endif
