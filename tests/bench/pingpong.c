/*
 * Two ranks pass 8 bytes back and forth, in batches that go in turn through any tracer and straight
 * to Open MPI. Both so meet the same placement and load. Prints the nanoseconds of one way without
 * the tracer, and what that adds, as medians of the batches.
 */
#include <mpi.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCH 2000

struct way {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *receive;
};

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double one_way_ns(struct way way, int rank)
{
    double ball = 0, start = now_ns();
    for (int trip = 0; trip < BATCH; trip++) {
        if (rank == 0)
            way.send(&ball, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        way.receive(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            way.send(&ball, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    return (now_ns() - start) / (2 * BATCH);
}

/* A tracer may wrap dlsym too. */
static struct way straight_way(void)
{
    __typeof__(dlsym) *find = dlsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym");
    void *library = dlopen("libmpi.so", RTLD_LAZY);
    return (struct way){find(library, "PMPI_Send"), find(library, "PMPI_Recv")};
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

int main(int argc, char **argv)
{
    int rank;
    size_t batches = strtoul(argv[1], NULL, 10) / BATCH;
    double *bare = calloc(2 * batches, sizeof *bare), *added = bare + batches;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    struct way straight = straight_way(), traced = {MPI_Send, MPI_Recv};
    for (size_t batch = 0; batch < batches; batch++) {
        bare[batch] = one_way_ns(straight, rank);
        added[batch] = one_way_ns(traced, rank) - bare[batch];
    }
    if (rank == 0)
        printf("one way %.1f added %.1f\n", median(bare, batches), median(added, batches));
    free(bare);
    return MPI_Finalize();
}
