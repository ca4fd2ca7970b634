/* Every way to send, receive and complete a message, on two ranks. */
#include "mpi_check.h"

#define MANY 20
#define BLOCK 65536
#define STREAM 6000
#define THREADS 3
#define ROUNDS 150

static char out[MANY], in[MANY][MANY];

enum form { WAIT, WAIT_ANY, WAIT_SOME, WAIT_ALL, TEST, TEST_ANY, TEST_SOME, TEST_ALL, FORMS };

/* Returns how many requests it completed. */
static int complete_some(enum form form, int count, int done, MPI_Request *requests,
                         MPI_Status *statuses)
{
    MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses;
    int found = 1, indices[2 * MANY];
    if (form == WAIT)
        DO(MPI_Wait, &requests[done], status);
    else if (form == WAIT_ANY)
        DO(MPI_Waitany, count, requests, indices, status);
    else if (form == WAIT_SOME)
        DO(MPI_Waitsome, count, requests, &found, indices, statuses);
    else if (form == WAIT_ALL)
        DO(MPI_Waitall, count, requests, statuses);
    else if (form == TEST)
        DO(MPI_Test, &requests[done], &found, status);
    else if (form == TEST_ANY)
        DO(MPI_Testany, count, requests, indices, &found, status);
    else if (form == TEST_SOME)
        DO(MPI_Testsome, count, requests, &found, indices, statuses);
    else
        DO(MPI_Testall, count, requests, &found, statuses);
    if (!found)
        usleep(500);
    return form == WAIT_ALL || form == TEST_ALL ? found * count : found;
}

static void exchange(enum form form, int count, MPI_Status *statuses)
{
    MPI_Request requests[2 * MANY];
    for (int i = 0; i < count; i++)
        DO(MPI_Irecv, in[i], MANY, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
    for (int i = 0; i < count; i++) {
        DO(MPI_Isend, out, i, MPI_CHAR, next, i % 3, WORLD, &requests[count + i]);
        sent(next, i);
    }
    for (int done = 0; done < 2 * count;)
        done += complete_some(form, 2 * count, done, requests, statuses);
}

static void completions(void)
{
    MPI_Status statuses[2 * MANY];
    for (enum form form = 0; form < FORMS; form++) {
        exchange(form, 2, MPI_STATUSES_IGNORE);
        exchange(form, MANY, MPI_STATUSES_IGNORE);
        exchange(form, MANY, statuses);
        for (int i = 0; i < MANY && (form == WAIT_ALL || form == TEST_ALL); i++)
            CHECK(statuses[i].MPI_SOURCE == previous && statuses[i].MPI_TAG == i % 3);
    }
}

static void modes(void)
{
    static char buffer[4096];
    MPI_Request requests[12];
    DO(MPI_Buffer_attach, buffer, sizeof buffer);
    for (int i = 0; i < 8; i++)
        DO(MPI_Irecv, in[i], MANY, MPI_CHAR, previous, 5, WORLD, &requests[i]);
    DO(MPI_Barrier, WORLD);
    DO(MPI_Send, out, 1, MPI_CHAR, next, 5, WORLD);
    DO(MPI_Bsend, out, 2, MPI_CHAR, next, 5, WORLD);
    DO(MPI_Ssend, out, 3, MPI_CHAR, next, 5, WORLD);
    DO(MPI_Rsend, out, 4, MPI_CHAR, next, 5, WORLD);
    DO(MPI_Ibsend, out, 5, MPI_CHAR, next, 5, WORLD, &requests[8]);
    DO(MPI_Issend, out, 6, MPI_CHAR, next, 5, WORLD, &requests[9]);
    DO(MPI_Irsend, out, 7, MPI_CHAR, next, 5, WORLD, &requests[10]);
    DO(MPI_Isend, out, 8, MPI_CHAR, next, 5, WORLD, &requests[11]);
    DO(MPI_Request_free, &requests[11]);
    DO(MPI_Waitall, 12, requests, MPI_STATUSES_IGNORE);
    for (int bytes = 1; bytes <= 8; bytes++)
        sent(next, bytes);
}

static void probes(void)
{
    MPI_Message message;
    MPI_Request request;
    int found = 0;
    for (int tag = 1; tag <= 3; tag++) {
        DO(MPI_Bsend, out, tag, MPI_CHAR, next, tag, WORLD);
        sent(next, tag);
    }
    DO(MPI_Probe, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
    DO(MPI_Recv, in, MANY, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    DO(MPI_Mprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    DO(MPI_Mrecv, in, MANY, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    for (; !found; usleep(500))
        DO(MPI_Improbe, MPI_ANY_SOURCE, 3, WORLD, &found, &message, MPI_STATUS_IGNORE);
    DO(MPI_Imrecv, in, MANY, MPI_CHAR, &message, &request);
    DO(MPI_Wait, &request, MPI_STATUS_IGNORE);
}

static void nobody(void)
{
    MPI_Message message;
    MPI_Request requests[3];
    DO(MPI_Recv, in, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    DO(MPI_Mprobe, MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    DO(MPI_Mrecv, in, 1, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    DO(MPI_Isend, out, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    DO(MPI_Irecv, in, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    DO(MPI_Send_init, out, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD, &requests[2]);
    DO(MPI_Start, &requests[2]);
    DO(MPI_Waitall, 3, requests, MPI_STATUSES_IGNORE);
    DO(MPI_Request_free, &requests[2]);
    DO(MPI_Sendrecv, out, 9, MPI_CHAR, rank ? MPI_PROC_NULL : 1, 0, in, 9, MPI_CHAR,
       rank ? 0 : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        sent(1, 9);
}

/* The message goes to the receive after those that were cancelled, and is too long for it. */
static void cancelled_and_truncated(void)
{
    MPI_Request request;
    for (int wild = 0; wild < 2; wild++) {
        DO(MPI_Irecv, in, 1, MPI_CHAR, wild ? MPI_ANY_SOURCE : previous, 7, WORLD, &request);
        DO(MPI_Cancel, &request);
        DO(MPI_Wait, &request, MPI_STATUS_IGNORE);
    }
    DO(MPI_Barrier, WORLD);
    DO(MPI_Comm_set_errhandler, WORLD, MPI_ERRORS_RETURN);
    DO(MPI_Bsend, out, 11, MPI_CHAR, next, 7, WORLD);
    sent(next, 11);
    CHECK(MPI_Recv(in, 1, MPI_CHAR, previous, 7, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    did("MPI_Recv", 1);
}

/* The communicator and the type are gone by the time that the wildcard is known. */
static void freed_early(void)
{
    MPI_Comm reversed;
    MPI_Datatype pair;
    MPI_Request requests[2];
    DO(MPI_Comm_split, WORLD, 0, -rank, &reversed);
    DO(MPI_Type_contiguous, 2, MPI_SHORT, &pair);
    DO(MPI_Type_commit, &pair);
    DO(MPI_Irecv, in, 3, pair, MPI_ANY_SOURCE, 0, reversed, &requests[0]);
    DO(MPI_Isend, out, 3, pair, rank, 0, reversed, &requests[1]);
    DO(MPI_Type_free, &pair);
    DO(MPI_Comm_free, &reversed);
    DO(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
    sent(next, 12);
    DO(MPI_Sendrecv, out, 1, MPI_CHAR, 0, 0, in, 1, MPI_CHAR, 0, 0, MPI_COMM_SELF,
       MPI_STATUS_IGNORE);
    sent(rank, 1);
}

/* Enough to fill the thread's buffer many times, in sizes that keep changing. */
static void stream(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < STREAM; i++) {
        MPI_Status status;
        if (rank == 0)
            MPI_Send(out, i % MANY, MPI_CHAR, 1, i % 300, WORLD);
        else
            MPI_Recv(in, MANY, MPI_CHAR, i % 2 ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                     i % 3 ? &status : MPI_STATUS_IGNORE);
        if (rank == 0)
            sent(1, i % MANY);
    }
    did(rank == 0 ? "MPI_Send" : "MPI_Recv", STREAM);
}

static void forms(char **arguments)
{
    (void)arguments;
    completions();
    modes();
    probes();
    nobody();
    freed_early();
    cancelled_and_truncated();
}

/* Every block of the type is the same memory. */
static void huge(char **arguments)
{
    static char blocks[4][BLOCK];
    MPI_Datatype gibibyte;
    (void)arguments;
    DO(MPI_Type_vector, (1 << 14) + 1, BLOCK, 0, MPI_CHAR, &gibibyte);
    DO(MPI_Type_commit, &gibibyte);
    DO(MPI_Sendrecv, blocks[0], 2, gibibyte, 0, 0, blocks[2], 2, gibibyte, MPI_ANY_SOURCE, 0, WORLD,
       MPI_STATUS_IGNORE);
    sent(0, (2L << 30) + 2L * BLOCK);
}

/* What one thread completes, another is given at once as a new request. */
static void *test_some(void *argument)
{
    char mine[MANY];
    int tag = (int)(long)argument, found, indices[2];
    long polls = 0;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[2];
        MPI_Irecv(mine, MANY, MPI_CHAR, MPI_ANY_SOURCE, tag, WORLD, &requests[0]);
        MPI_Isend(out, tag + 1, MPI_CHAR, next, tag, WORLD, &requests[1]);
        for (int done = 0; done < 2; done += found, polls++) {
            MPI_Testsome(2, requests, &found, indices, MPI_STATUSES_IGNORE);
            if (!found)
                usleep(50);
        }
        sent(next, tag + 1);
    }
    did("MPI_Irecv", ROUNDS);
    did("MPI_Isend", ROUNDS);
    did("MPI_Testsome", polls);
    return NULL;
}

static void threads(char **arguments)
{
    pthread_t started[THREADS];
    (void)arguments;
    for (long i = 0; i < THREADS; i++)
        started[i] = start_thread(test_some, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
}

static void version_4(char **arguments)
{
    (void)arguments;
#if MPI_VERSION >= 4
    MPI_Request requests[2];
    int sum = 1;
    DO(MPI_Irecv_c, in, MANY, MPI_CHAR, MPI_ANY_SOURCE, 0, WORLD, &requests[0]);
    DO(MPI_Send_c, out, 5, MPI_CHAR, next, 0, WORLD);
    DO(MPI_Isendrecv, out, 6, MPI_CHAR, next, 1, in[1], 6, MPI_CHAR, previous, 1, WORLD,
       &requests[1]);
    DO(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
    sent(next, 5);
    sent(next, 6);
    DO(MPI_Psend_init, out, 4, 3, MPI_CHAR, next, 2, WORLD, MPI_INFO_NULL, &requests[0]);
    DO(MPI_Precv_init, in, 4, 3, MPI_CHAR, previous, 2, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2; round++) {
        DO(MPI_Startall, 2, requests);
        DO(MPI_Pready_range, 0, 3, requests[0]);
        DO(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
        sent(next, 12);
    }
    DO(MPI_Request_free, &requests[0]);
    DO(MPI_Request_free, &requests[1]);
    DO(MPI_Allreduce_init, MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
    for (int round = 0; round < 3; round++) {
        DO(MPI_Start, requests);
        DO(MPI_Wait, requests, MPI_STATUS_IGNORE);
    }
    DO(MPI_Request_free, requests);
    DO(MPI_Alltoallv_c, out, (MPI_Count[]){2, 2}, (MPI_Aint[]){0, 2}, MPI_SHORT, in,
       (MPI_Count[]){2, 2}, (MPI_Aint[]){0, 2}, MPI_SHORT, WORLD);
#endif
}

static void mistakes(char **arguments)
{
    MPI_Request request;
    (void)arguments;
    if (rank == 0) {
        DO(MPI_Send, out, 1, MPI_CHAR, 1, 77, WORLD);           /* never received */
        DO(MPI_Isend, out, 2, MPI_CHAR, 1, 0, WORLD, &request); /* never completed */
    } else {
        DO(MPI_Recv, in, 2, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    DO(MPI_Barrier, WORLD);
}

int main(int argc, char **argv)
{
    int wanted = argv[1] && !strcmp(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int given;
    CHECK(MPI_Init_thread(&argc, &argv, wanted, &given) == MPI_SUCCESS && given >= wanted);
    run_on_ranks("MPI_Init_thread",
                 (struct scenario[]){SCENARIO(forms),
                                     SCENARIO(stream),
                                     SCENARIO(huge),
                                     SCENARIO(threads),
                                     SCENARIO(version_4),
                                     SCENARIO(mistakes),
                                     {0}},
                 argv);
    /* A tool that called MPI now would be aborted. */
    DO(MPI_Finalized, &given);
    return 0;
}
