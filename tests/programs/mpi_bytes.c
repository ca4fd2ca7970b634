/* Collectives, one-sided calls and MPI-IO on three ranks. Each prints what it gave and took. */
#include "mpi_check.h"

#define INT ((long)sizeof(int))
#define NO_TYPE MPI_DATATYPE_NULL

/* For a call that gives and takes so many ints. */
#define MOVE(given, taken, function, ...) \
    (DO(function, __VA_ARGS__), \
     printf("moved %s %d %ld %ld\n", #function, rank, (given)*INT, (taken)*INT))

#define BOTH(given, taken, blocking, starting, ...) \
    (MOVE(given, taken, blocking, __VA_ARGS__), \
     MOVE(given, taken, starting, __VA_ARGS__, &request), \
     DO(MPI_Wait, &request, MPI_STATUS_IGNORE))

static int out[64], in[64];
static const int counts[] = {1, 2, 3}, offsets[] = {0, 8, 16};
static MPI_Request request;

/* What is significant only at the root is invalid elsewhere. */
static void rooted(void)
{
    int root = rank == 1, own = counts[rank];
    MPI_Datatype at_root = root ? MPI_INT : NO_TYPE, at_leaf = root ? NO_TYPE : MPI_INT;
    const int *all = root ? counts : NULL;
    void *given = root ? MPI_IN_PLACE : out, *taken = root ? MPI_IN_PLACE : in;
    BOTH(root * 5, !root * 5, MPI_Bcast, MPI_Ibcast, out, 5, MPI_INT, 1, WORLD);
    BOTH(4, root * 4, MPI_Reduce, MPI_Ireduce, out, in, 4, MPI_INT, MPI_SUM, 1, WORLD);
    BOTH(2, root * 6, MPI_Gather, MPI_Igather, given, 2, at_leaf, in, 2, at_root, 1, WORLD);
    BOTH(own, root * 6, MPI_Gatherv, MPI_Igatherv, given, own, at_leaf, in, all, offsets, at_root,
         1, WORLD);
    BOTH(root * 6, 2, MPI_Scatter, MPI_Iscatter, out, 2, at_root, taken, 2, at_leaf, 1, WORLD);
    BOTH(root * 6, own, MPI_Scatterv, MPI_Iscatterv, out, all, offsets, at_root, taken, own,
         at_leaf, 1, WORLD);
}

static void among_all(void)
{
    int own = counts[rank], owns[] = {own, own, own}, none[] = {0, 0, 0};
    int to[3] = {0}, from[3] = {0};
    MPI_Datatype to_types[] = {NO_TYPE, NO_TYPE, NO_TYPE},
                 from_types[] = {NO_TYPE, NO_TYPE, NO_TYPE};
    BOTH(0, 0, MPI_Barrier, MPI_Ibarrier, WORLD);
    BOTH(3, 3, MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, in, 3, MPI_INT, MPI_SUM, WORLD);
    BOTH(2, 2, MPI_Scan, MPI_Iscan, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(2, rank ? 2 : 0, MPI_Exscan, MPI_Iexscan, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(2, 6, MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 9, NO_TYPE, in, 2, MPI_INT, WORLD);
    BOTH(own, 6, MPI_Allgatherv, MPI_Iallgatherv, out, own, MPI_INT, in, counts, offsets, MPI_INT,
         WORLD);
    BOTH(6, 6, MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 9, NO_TYPE, in, 2, MPI_INT, WORLD);
    BOTH(3 * own, 6, MPI_Alltoallv, MPI_Ialltoallv, out, owns, offsets, MPI_INT, in, counts,
         offsets, MPI_INT, WORLD);
    BOTH(6, own, MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(6, 2, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM,
         WORLD);
#ifdef OPEN_MPI /* which takes no null type, even for an empty block */
    for (int i = 0; i < 3; i++)
        to_types[i] = from_types[i] = MPI_DOUBLE;
#endif
    to[next] = from[previous] = 7;
    to_types[next] = from_types[previous] = MPI_INT;
    BOTH(7, 7, MPI_Alltoallw, MPI_Ialltoallw, out, to, none, to_types, in, from, none, from_types,
         WORLD);
}

static void neighbors(void)
{
    MPI_Comm line, ring;
    int near = rank == 1 ? 2 : 1;
    DO(MPI_Cart_create, WORLD, 1, &size, (int[]){0}, 0, &line);
    BOTH(2, 2 * near, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 2, MPI_INT, in, 2,
         MPI_INT, line);
    BOTH(3 * near, 3 * near, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 3, MPI_INT, in, 3,
         MPI_INT, line);
    DO(MPI_Dist_graph_create_adjacent, WORLD, 1, &previous, counts, 1, &next, counts, MPI_INFO_NULL,
       0, &ring);
    BOTH(counts[rank], counts[previous], MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out,
         &counts[rank], offsets, MPI_INT, in, &counts[previous], offsets, MPI_INT, ring);
}

/* Ranks 0 and 1 face rank 2. Rank 0 is the root, and rank 1 has no part. */
static void between_groups(void)
{
    MPI_Comm group, bridge;
    int root = rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0;
    DO(MPI_Comm_split, WORLD, rank == 2, rank, &group);
    DO(MPI_Intercomm_create, group, 0, WORLD, rank == 2 ? 0 : 2, 0, &bridge);
    MOVE((rank == 0) * 7, (rank == 2) * 7, MPI_Bcast, out, 7, MPI_INT, root, bridge);
    MOVE((rank == 2) * 3, (rank == 0) * 3, MPI_Gather, out, 3, MPI_INT, in, 3, MPI_INT, root,
         bridge);
    MOVE(1, rank == 2 ? 2 : 1, MPI_Allgather, out, 1, MPI_INT, in, 1, MPI_INT, bridge);
}

/* In a window whose ranks are the other way round. The target is always the next in the world. */
static void one_sided(void)
{
    MPI_Comm reversed;
    MPI_Win window;
    int target = size - 1 - next, *memory;
    DO(MPI_Comm_split, WORLD, 0, -rank, &reversed);
    DO(MPI_Win_allocate, sizeof in, INT, MPI_INFO_NULL, reversed, &memory, &window);
    DO(MPI_Win_lock_all, 0, window);
    MOVE(3, 0, MPI_Put, out, 3, MPI_INT, target, 0, 3, MPI_INT, window);
    DO(MPI_Put, out, 3, MPI_INT, MPI_PROC_NULL, 0, 3, MPI_INT, window);
    MOVE(0, 4, MPI_Get, in, 4, MPI_INT, target, 8, 4, MPI_INT, window);
    MOVE(5, 0, MPI_Accumulate, out, 5, MPI_INT, target, 16, 5, MPI_INT, MPI_SUM, window);
    MOVE(0, 2, MPI_Get_accumulate, NULL, 0, MPI_INT, in + 8, 2, MPI_INT, target, 24, 2, MPI_INT,
         MPI_NO_OP, window);
    MOVE(1, 1, MPI_Fetch_and_op, out, in + 16, MPI_INT, target, 32, MPI_SUM, window);
    MOVE(6, 0, MPI_Rput, out, 6, MPI_INT, target, 40, 6, MPI_INT, window, &request);
    DO(MPI_Wait, &request, MPI_STATUS_IGNORE);
    DO(MPI_Win_unlock_all, window);
    DO(MPI_Win_free, &window);
}

static void files(void)
{
    MPI_File file;
    DO(MPI_File_open, WORLD, "numbers", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MOVE(4, 0, MPI_File_write_at_all, file, 4 * INT * rank, out, 4, MPI_INT, MPI_STATUS_IGNORE);
    MOVE(2, 0, MPI_File_iwrite_at, file, 4 * INT * rank, out, 2, MPI_INT, &request);
    DO(MPI_Wait, &request, MPI_STATUS_IGNORE);
    DO(MPI_File_sync, file);
    MOVE(0, 0, MPI_Barrier, WORLD);
    MOVE(0, 12, MPI_File_read_at, file, 0, in, 64, MPI_INT, MPI_STATUS_IGNORE);
    DO(MPI_File_close, &file);
}

static void everything(char **arguments)
{
    (void)arguments;
    rooted();
    among_all();
    neighbors();
    between_groups();
    one_sided();
    files();
}

int main(int argc, char **argv)
{
    CHECK(MPI_Init(&argc, &argv) == MPI_SUCCESS);
    return run_on_ranks("MPI_Init", (struct scenario[]){SCENARIO(everything), {0}}, argv);
}
