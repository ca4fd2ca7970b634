/*
 * Jobs with known efficiencies. Work is sleep. Each rank measures how long each piece of it took,
 * as `work_RANK`, and its whole time, as `wall_RANK`. It writes those at its end, since a write may
 * take as long as a piece.
 */
#include "timing.h"

#include <calltap.h>
#include <mpi.h>
#include <omp.h>

#define WORLD MPI_COMM_WORLD
#define STEPS 6
#define LARGE_SIZE (16 << 20)

static int rank, size, value;

static struct piece {
    const char *what;
    long took_ns;
} pieces[64];
static _Atomic int piece_count;

static void measure(const char *what, long since_ns)
{
    pieces[piece_count++] = (struct piece){what, now_ns(CLOCK_MONOTONIC) - since_ns};
}

static void write_pieces(void)
{
    for (const struct piece *piece = pieces; piece < pieces + piece_count; piece++) {
        char name[32];
        snprintf(name, sizeof name, "%s_%d", piece->what, rank);
        measured(name, piece->took_ns);
    }
}

static void work(int milliseconds)
{
    long start_ns = now_ns(CLOCK_MONOTONIC);
    usleep((unsigned)milliseconds * 1000);
    measure("work", start_ns);
}

static void sum_up(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
}

static void run_steps(int turns)
{
    for (int step = 0; step < STEPS; step++) {
        work(rank == (turns ? step % size : 0) ? 80 : 20);
        sum_up();
    }
}

static void uneven(char **unused)
{
    (void)unused;
    run_steps(0);
}

static void by_turns(char **unused)
{
    (void)unused;
    run_steps(1);
}

/* The ranks start together, but have no collective between the start of MPI and its end. */
static void one_phase(char **unused)
{
    (void)unused;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    work(rank == 0 ? 400 : 40);
}

static void large_messages(char **unused)
{
    (void)unused;
    static char out[LARGE_SIZE], in[LARGE_SIZE];
    for (int step = 0; step < 40; step++)
        MPI_Sendrecv(out, step % 4 ? LARGE_SIZE : 100, MPI_CHAR, !rank, 0, in, LARGE_SIZE, MPI_CHAR,
                     !rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void phases(char **unused)
{
    (void)unused;
    calltap_begin("uneven");
    run_steps(0);
    calltap_end();
    calltap_begin("by turns");
    run_steps(1);
    calltap_end();
}

/* Only the part between the last two calls is of interest. */
static void controlled(char **unused)
{
    (void)unused;
    MPI_Pcontrol(0);
    usleep(rank == 1 ? 300000 : 0);
    sum_up();
    MPI_Pcontrol(1);
    run_steps(0);
    MPI_Pcontrol(0);
    sum_up();
}

static void naps(char **unused)
{
    (void)unused;
    MPI_Request request;
    int done = 0;
    if (rank == 1) {
        work(400);
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        return;
    }
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        usleep(1000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void farm(char **unused)
{
    (void)unused;
    MPI_Status asker;
    for (int task = 0; rank == 0 && task < 12 + size - 1; task++) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &asker);
        MPI_Send(&(int){task < 12}, 1, MPI_INT, asker.MPI_SOURCE, 0, WORLD);
    }
    while (rank > 0) {
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        if (!value)
            break;
        work(60);
    }
}

static void listener(char **unused)
{
    (void)unused;
    long since_ns = now_ns(CLOCK_MONOTONIC);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        MPI_Recv(&(int){0}, 1, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, MPI_STATUS_IGNORE);
    } else {
        measure("runtime", since_ns);
        for (int step = 0; step < STEPS; step++) {
            work(80);
            sum_up();
        }
        MPI_Send(&value, 1, MPI_INT, (rank + 1) % size, 9, WORLD);
        since_ns = now_ns(CLOCK_MONOTONIC);
    }
    measure("runtime", since_ns);
}

/* Half of the time is serial, and in the other half the primary thread also communicates. */
static void hybrid(char **unused)
{
    (void)unused;
    for (int step = 0; step < STEPS; step++) {
        work(40);
#pragma omp parallel num_threads(2)
        {
            work(rank == 0 ? 60 : 20);
#pragma omp barrier
#pragma omp master
            sum_up();
        }
    }
}

int main(int argc, char **argv)
{
    int level = strcmp(argv[1], "listener") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
    CHECK(MPI_Init_thread(&argc, &argv, level, &level) == MPI_SUCCESS);
    long start_ns = now_ns(CLOCK_MONOTONIC);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    run_scenario((struct scenario[]){SCENARIO(uneven),
                                     SCENARIO(by_turns),
                                     SCENARIO(one_phase),
                                     SCENARIO(large_messages),
                                     SCENARIO(phases),
                                     SCENARIO(controlled),
                                     SCENARIO(naps),
                                     SCENARIO(farm),
                                     SCENARIO(listener),
                                     SCENARIO(hybrid),
                                     {0}},
                 argv);
    measure("wall", start_ns);
    CHECK(MPI_Finalize() == MPI_SUCCESS);
    write_pieces();
    return 0;
}
