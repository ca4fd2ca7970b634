/*
 * Planted delays. Each rank prints "came SCENE RANK NS" just before the call that counts, and
 * "left SCENE RANK NS" after the last call of the scene.
 */
#include "../../include/calltap.h"
#include "mpi_check.h"
#include "timing.h"

#define DELAY_US 200000

static int value;
static char log_text[1024]; /* printed at the end, since a write may cost the rank its core */
static const char *scene_now;

static void note_time(const char *verb)
{
    if (scene_now)
        sprintf(strchr(log_text, '\0'), "%s %s %d %ld\n", verb, scene_now, rank,
                now_ns(CLOCK_MONOTONIC));
}

static void leave(void)
{
    note_time("left");
    scene_now = NULL;
}

static void come(const char *scene, int late)
{
    leave();
    MPI_Barrier(WORLD);
    if (rank == late)
        usleep(DELAY_US);
    scene_now = scene;
    note_time("came");
}

/* On two ranks. */
static void delays(char **arguments)
{
    MPI_Request request;
    (void)arguments;
    come("receive", 1);
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); /* in receive */
    else
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD); /* late for receive */

    come("send", 0);
    if (rank == 1)
        MPI_Ssend(&value, 1, MPI_INT, 0, 0, WORLD); /* in send */
    else
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* late for send */

    come("sum", 1);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD); /* in sum, late for sum */

    if (rank == 1)
        MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, &request);
    come("wait", 0);
    if (rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* in wait */
    else
        MPI_Send(&value, 1, MPI_INT, 1, 1, WORLD); /* late for wait */

    /* The root of a broadcast needs nobody, and a small send is buffered: neither waits. */
    come("nothing", 1);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 2, WORLD);
    else
        MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 polls from two sites in turn, until rank 1 sends. */
static void polls(char **arguments)
{
    MPI_Request request;
    long count = 0;
    int found = 0;
    (void)arguments;
    come("polls", 1);
    if (rank == 1) {
        DO(MPI_Send, &value, 1, MPI_INT, 0, 0, WORLD);
        leave();
        return;
    }
    DO(MPI_Irecv, &value, 1, MPI_INT, 1, 0, WORLD, &request);
    for (; !found; count++) {
        MPI_Iprobe(1, 99, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    }
    did("MPI_Iprobe", count);
    did("MPI_Test", count);
}

/* Each rank waits for the next, and only the last is slow. */
static void chain(char **arguments)
{
    (void)arguments;
    come("chain", size - 1);
    if (rank == size - 1)
        usleep(DELAY_US);
    else
        MPI_Recv(&value, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank > 0)
        MPI_Send(&value, 1, MPI_INT, previous, 0, WORLD);
}

/* Rank 0 does not record its first three sends. Only its last is late. */
static void pauses(char **arguments)
{
    (void)arguments;
    if (rank == 0)
        calltap_pause();
    for (int i = 0; i < 5; i++) {
        if (i == 3)
            calltap_resume();
        if (i == 4)
            come("pauses", 0);
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
        else
            MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    CHECK(MPI_Init(&argc, &argv) == MPI_SUCCESS);
    run_on_ranks("MPI_Init",
                 (struct scenario[]){
                     SCENARIO(delays), SCENARIO(polls), SCENARIO(chain), SCENARIO(pauses), {0}},
                 argv);
    leave();
    return fputs(log_text, stdout) < 0;
}
