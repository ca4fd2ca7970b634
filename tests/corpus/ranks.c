/* MPI's patterns of waiting. Those on three ranks sleep for their work, and so need no third CPU.
 */
#include "corpus.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD
#define HALO_SIZE 8192
#define FARM_TASKS 80

COMPUTES(assemble)
COMPUTES(advect)
COMPUTES(chemistry)
COMPUTES(forces)
COMPUTES(sweep)
COMPUTES(summarise)
SLEEPS(read_input)
SLEEPS(forward)
SLEEPS(write_checkpoint)
SLEEPS(run_task)

static int rank, size, value;

static void send_to(int peer)
{
    MPI_Send(&value, 1, MPI_INT, peer, 0, WORLD);
}

static void receive_from(int peer)
{
    MPI_Recv(&value, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void sum_up(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
}

/* ---- Messages ---- */

static void late_sender(void)
{
    REPEAT (step, 10) {
        if (rank == 1) {
            assemble(slow(40));
            send_to(0);
        } else {
            receive_from(1);
            advect(4);
        }
    }
}

/* Only the first rank is slow. The others pass its results on. */
static void chain(void)
{
    REPEAT (step, 10) {
        if (rank > 0) {
            receive_from(rank - 1);
            forward(2);
        } else {
            read_input(slow(40));
        }
        if (rank < size - 1)
            send_to(rank + 1);
    }
}

/* The ranks have the same work, but never at the same time. */
static void wavefront(void)
{
    REPEAT (step, 10) {
        if (rank == 1)
            receive_from(0);
        sweep(slow(30));
        if (rank == 0)
            send_to(1);
        sum_up();
    }
}

static void exchange_halos(void)
{
    static double in[HALO_SIZE], out[HALO_SIZE];
    for (int side = 0; side < 6; side++) {
        MPI_Request request;
        MPI_Irecv(in, HALO_SIZE, MPI_DOUBLE, 1 - rank, 0, WORLD, &request);
        MPI_Send(out, HALO_SIZE, MPI_DOUBLE, 1 - rank, 0, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* Half of the box is nearly empty. The receives are posted as early as they can be. */
static void uneven_halo(void)
{
    REPEAT (step, 10) {
        forces(fixed ? 22 : rank == 0 ? 40 : 4);
        exchange_halos();
    }
}

static void even_halo(void)
{
    REPEAT (step, 8) {
        forces(40);
        exchange_halos();
    }
}

static void poll_for_results(useconds_t nap)
{
    REPEAT (step, 10) {
        MPI_Request request;
        if (rank == 1) {
            assemble(slow(40));
            send_to(0);
            continue;
        }
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
        for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
            if (nap)
                usleep(nap);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void polling(void)
{
    poll_for_results(0);
}

static void polling_with_naps(void)
{
    poll_for_results(100);
}

/* Rank 0 waits for two others, of which only one is slow. */
static void wait_for_all(void)
{
    REPEAT (step, 10) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        int results[2];
        if (rank == 0) {
            for (int i = 0; i < 2; i++)
                MPI_Irecv(&results[i], 1, MPI_INT, i + 1, 0, WORLD, &requests[i]);
            MPI_Waitall(2, requests, statuses);
        } else {
            if (rank == 2)
                read_input(slow(40));
            forward(2);
            send_to(0);
        }
        MPI_Barrier(WORLD);
    }
}

/* ---- Collectives ---- */

static void uneven_sum(void)
{
    REPEAT (step, 10) {
        advect(6);
        chemistry(fixed ? 20 : rank == 1 ? 40 : 0);
        sum_up();
    }
}

/* Over the run each rank has the same work, but within a step one has nearly all. */
static void slow_by_turns(void)
{
    REPEAT (step, 16) {
        chemistry(fixed ? 20 : step % 2 == rank ? 37 : 3);
        sum_up();
    }
}

static void overlapped_sum(void)
{
    REPEAT (step, 10) {
        MPI_Request request;
        chemistry(rank == 1 ? slow(40) : 2);
        MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, &request);
        advect(3);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void checkpoints(void)
{
    REPEAT (step, 10) {
        advect(6);
        if (rank == 0)
            write_checkpoint(slow(40));
        MPI_Barrier(WORLD);
    }
}

/* Rank 0 works on alone, while the other waits in MPI_Finalize. */
static void serial_ending(void)
{
    REPEAT (step, 10) {
        advect(6);
        sum_up();
    }
    if (rank == 0)
        summarise(slow(400) * scale);
}

static void even_sum(void)
{
    REPEAT (step, 8) {
        advect(40);
        sum_up();
    }
}

/* ---- Waits that are meant ---- */

/* Rank 0 only hands out tasks. */
static void farm(void)
{
    for (int given = 0; rank == 0 && given < FARM_TASKS * scale + size - 1; given++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        value = given < FARM_TASKS * scale;
        send_to(status.MPI_SOURCE);
    }
    for (value = rank > 0; rank > 0 && value;) {
        send_to(0);
        receive_from(0);
        if (value)
            run_task(10);
    }
}

static void *listen_or_work(void *listens)
{
    int stop = 1;
    if (listens) {
        MPI_Recv(&stop, 1, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, MPI_STATUS_IGNORE);
        return NULL;
    }
    REPEAT (step, 8) {
        run_task(50);
        sum_up();
    }
    MPI_Send(&stop, 1, MPI_INT, 1 - rank, 9, WORLD);
    return NULL;
}

/* A thread of each rank waits all along for the message to stop. */
static void listener(void)
{
    on_threads(2, listen_or_work);
}

int main(int argc, char **argv)
{
    int level =
        argc > 1 && strcmp(argv[1], "listener") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    CHECK(MPI_Init_thread(&argc, &argv, level, &level) == MPI_SUCCESS);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    run_case((struct corpus_case[]){CASE(late_sender),
                                    CASE(chain),
                                    CASE(wavefront),
                                    CASE(uneven_halo),
                                    CASE(even_halo),
                                    CASE(polling),
                                    CASE(polling_with_naps),
                                    CASE(wait_for_all),
                                    CASE(uneven_sum),
                                    CASE(slow_by_turns),
                                    CASE(overlapped_sum),
                                    CASE(checkpoints),
                                    CASE(serial_ending),
                                    CASE(even_sum),
                                    CASE(farm),
                                    CASE(listener),
                                    {0}},
             argv);
    return MPI_Finalize();
}
