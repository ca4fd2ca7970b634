/*
 * Who is in each communicator, as ranks of MPI_COMM_WORLD. Asking sends no message. Members agree
 * on its identity without one too: that is a hash of its parent, its members, and how many such
 * were made before.
 */
#include "agents/mpi/mpi.h"
#include "common/hash.h"
#include "common/job.h"
#include "common/map.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD_ID 1

struct communicator mpi_world;

static struct map communicators;
static struct map times_made; /* for each parent and set of members */
static int lock;
static uint32_t last_id = WORLD_ID;

void world_start(void)
{
    char job[JOB_NAME_SIZE];
    struct communicator world = {.id = WORLD_ID, .holders = 1};
    word group = 0;
    if (!rank_world_group(&group))
        return;
    bool known =
        !OWN(Group_rank, group, (word)&world.rank) && !OWN(Group_size, group, (word)&world.size);
    OWN(Group_free, (word)&group);
    if (!known)
        return;
    world.peers = world.size;
    mpi_world = world;
    /* A process that was started alone is a job of its own. */
    if (world.size == 1)
        snprintf(job, sizeof job, "alone %d %llu", getpid(),
                 (unsigned long long)clock_ns(CLOCK_REALTIME));
    else if (!job_name(environ, job))
        snprintf(job, sizeof job, "unnamed %d", world.size);
    calltap_define_rank((unsigned)world.rank, (unsigned)world.size, job);
    calltap_define_communicator(WORLD_ID, 0, (unsigned)world.size);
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
        rank_world_group(&world_group) &&
        !OWN(Group_translate_ranks, group, (word)size, (word)ranks, world_group, (word)world_ranks);
    if (group)
        OWN(Group_free, (word)&group);
    if (world_group)
        OWN(Group_free, (word)&world_group);
    free(ranks);
    return done;
}

/* Its `identity` is a hash of its members, the same on both sides of an inter-communicator. */
static struct communicator *describe(word handle)
{
    struct communicator found = {.holders = 1};
    int inter;
    if (OWN(Comm_test_inter, handle, (word)&inter) || OWN(Comm_rank, handle, (word)&found.rank) ||
        OWN(Comm_size, handle, (word)&found.size) ||
        (inter && OWN(Comm_remote_size, handle, (word)&found.peers)))
        return NULL;
    found.inter = inter;
    found.peers = inter ? found.peers : found.size;
    size_t room = (size_t)(found.size > found.peers ? found.size : found.peers) * sizeof(int);
    struct communicator *communicator = malloc(sizeof *communicator + room);
    if (!communicator) {
        mpi_out_of_memory();
        return NULL;
    }
    int *world_ranks = (int *)(communicator + 1);
    for (int remote = 0; remote <= found.inter; remote++) {
        int size = remote ? found.peers : found.size;
        if (!translate(handle, remote, size, world_ranks)) {
            free(communicator);
            return NULL;
        }
        found.identity += hash_bytes(world_ranks, (size_t)size * sizeof(int));
    }
    found.world_ranks = world_ranks;
    *communicator = found;
    return communicator;
}

/*
 * All its members make a communicator from the same parent, and in the same order as others of the
 * same members. So they agree on its identity without a word to each other.
 */
struct communicator *communicator_add(word handle, word members, const struct communicator *parent)
{
    struct communicator *made =
        mpi_world.id && members && members != mpi_abi.null_comm ? describe(members) : NULL;
    if (!made)
        return NULL;
    uint64_t origin[] = {made->identity, parent ? parent->identity : 0, 0};
    uint64_t key = hash_bytes(origin, sizeof origin);
    calltap_lock(&lock);
    origin[2] = (uintptr_t)map_get(&times_made, key) + 1;
    map_put(&times_made, key, (void *)origin[2]);
    made->identity = hash_bytes(origin, sizeof origin) | 1;
    made->id = ++last_id;
    /* One that is replaced is being freed on another thread, which releases it. */
    bool kept = map_put(&communicators, handle, made);
    calltap_unlock(&lock);
    if (!kept) {
        free(made);
        mpi_out_of_memory();
        return NULL;
    }
    calltap_define_communicator(made->id, made->identity,
                                (unsigned)(made->size + (made->inter ? made->peers : 0)));
    return made;
}

struct communicator *communicator_look_up(word handle)
{
    calltap_lock(&lock);
    struct communicator *communicator = map_get(&communicators, handle);
    calltap_unlock(&lock);
    return communicator;
}

void communicator_hold(struct communicator *communicator)
{
    if (communicator && communicator != &mpi_world)
        __atomic_fetch_add(&communicator->holders, 1, __ATOMIC_RELAXED);
}

void communicator_release(struct communicator *communicator)
{
    if (communicator && communicator != &mpi_world &&
        __atomic_sub_fetch(&communicator->holders, 1, __ATOMIC_ACQ_REL) == 0)
        free(communicator);
}

void communicator_forget(word handle, struct communicator *communicator)
{
    calltap_lock(&lock);
    if (map_get(&communicators, handle) == communicator)
        map_take(&communicators, handle);
    calltap_unlock(&lock);
    communicator_release(communicator);
}
