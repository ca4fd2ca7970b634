/* Who is in each communicator, as ranks of MPI_COMM_WORLD. Asking sends no message. */
#include "agents/mpi/mpi.h"
#include "common/job.h"
#include "common/map.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD_ID 1

struct communicator {
    struct communicator_view view;
    uint64_t identity;
    int world_ranks[]; /* of the peers */
};

static struct map communicators;
static struct map times_made; /* for each parent and set of members */
static int lock;
static struct communicator_view world;
static uint32_t last_id = WORLD_ID;

void world_start(void)
{
    char job[JOB_NAME_SIZE];
    if (world.id || OWN(Comm_rank, mpi_abi()->world, (word)&world.rank) ||
        OWN(Comm_size, mpi_abi()->world, (word)&world.size))
        return;
    world.peers = world.size;
    world.id = WORLD_ID;
    /* A process that was started alone is a job of its own. */
    if (world.size == 1)
        snprintf(job, sizeof job, "alone %d %llu", getpid(),
                 (unsigned long long)clock_ns(CLOCK_REALTIME));
    else if (!job_name(environ, job))
        snprintf(job, sizeof job, "unnamed %d", world.size);
    calltap_define_rank((unsigned)world.rank, (unsigned)world.size, job);
    calltap_define_communicator(WORLD_ID, 0, (unsigned)world.size);
}

int world_rank(void)
{
    return world.id ? world.rank : NO_RANK;
}

/* Puts the world ranks of a communicator's local or remote group in `world_ranks`. */
static bool translate(word handle, bool remote, int size, int *world_ranks)
{
    word group = 0, world_group = 0;
    int *ranks = malloc((size_t)size * sizeof(int));
    for (int rank = 0; ranks && rank < size; rank++)
        ranks[rank] = rank;
    bool done =
        ranks &&
        !(remote ? OWN(Comm_remote_group, handle, (word)&group)
                 : OWN(Comm_group, handle, (word)&group)) &&
        !OWN(Comm_group, mpi_abi()->world, (word)&world_group) &&
        !OWN(Group_translate_ranks, group, (word)size, (word)ranks, world_group, (word)world_ranks);
    if (group)
        OWN(Group_free, (word)&group);
    if (world_group)
        OWN(Group_free, (word)&world_group);
    free(ranks);
    return done;
}

/* Its `identity` is a hash of its members, which is the same on both sides of an
 * inter-communicator. */
static struct communicator *describe(word handle)
{
    struct communicator_view view = {0};
    int inter;
    if (OWN(Comm_test_inter, handle, (word)&inter) || OWN(Comm_rank, handle, (word)&view.rank) ||
        OWN(Comm_size, handle, (word)&view.size) ||
        (inter && OWN(Comm_remote_size, handle, (word)&view.peers)))
        return NULL;
    view.inter = inter;
    view.peers = inter ? view.peers : view.size;
    size_t room = (size_t)(view.size > view.peers ? view.size : view.peers) * sizeof(int);
    struct communicator *communicator = malloc(sizeof *communicator + room);
    for (int remote = 0; communicator && remote <= view.inter; remote++) {
        int size = remote ? view.peers : view.size;
        if (!translate(handle, remote, size, communicator->world_ranks)) {
            free(communicator);
            return NULL;
        }
        communicator->view = view;
        communicator->identity = (remote ? communicator->identity : 0) +
                                 trace_hash(communicator->world_ranks, (size_t)size * sizeof(int));
    }
    return communicator;
}

/*
 * All its members make a communicator from the same parent, and in the same order as others of the
 * same members. So they agree on its identity without a word to each other.
 */
static void add(word handle, word members_of, word parent_handle)
{
    if (!world.id || handle == mpi_abi()->null_comm)
        return;
    struct communicator *communicator = describe(members_of);
    if (!communicator)
        return;
    calltap_lock(&lock);
    const struct communicator *parent = map_get(&communicators, parent_handle);
    /* The two sides of a new inter-communicator have different parents. */
    uint64_t origin[] = {
        communicator->identity,
        parent && parent->view.inter >= communicator->view.inter ? parent->identity : 0, 0};
    uint64_t key = trace_hash(origin, sizeof origin);
    origin[2] = (uintptr_t)map_get(&times_made, key) + 1;
    map_put(&times_made, key, (void *)origin[2]);
    struct communicator made = {communicator->view, trace_hash(origin, sizeof origin) | 1};
    made.view.id = ++last_id;
    *communicator = made;
    free(map_take(&communicators, handle));
    if (!map_put(&communicators, handle, communicator))
        free(communicator);
    calltap_unlock(&lock);
    calltap_define_communicator(
        made.view.id, made.identity,
        (unsigned)(made.view.size + (made.view.inter ? made.view.peers : 0)));
}

void communicator_made(word handle, word parent, bool usable)
{
    add(handle, usable ? handle : parent, parent);
}

void communicator_learn(word handle)
{
    if (!communicator_view(handle).id)
        add(handle, handle, 0);
}

void communicator_forget(word handle)
{
    calltap_lock(&lock);
    free(map_take(&communicators, handle));
    calltap_unlock(&lock);
}

struct communicator_view communicator_view(word handle)
{
    if (handle == mpi_abi()->world)
        return world;
    calltap_lock(&lock);
    const struct communicator *communicator = map_get(&communicators, handle);
    struct communicator_view view =
        communicator ? communicator->view : (struct communicator_view){0};
    calltap_unlock(&lock);
    return view;
}

int communicator_world_rank(word handle, int rank)
{
    if (rank < 0)
        return NO_RANK;
    if (handle == mpi_abi()->world)
        return rank < world.size ? rank : NO_RANK;
    calltap_lock(&lock);
    const struct communicator *communicator = map_get(&communicators, handle);
    int found =
        communicator && rank < communicator->view.peers ? communicator->world_ranks[rank] : NO_RANK;
    calltap_unlock(&lock);
    /* A spawned process is in no rank of this world. */
    return found < 0 ? NO_RANK : found;
}

bool communicator_has_everyone(word handle)
{
    struct communicator_view view = communicator_view(handle);
    return view.id && !view.inter && view.size == world.size;
}
