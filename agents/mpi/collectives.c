/*
 * The bytes of a collective call, as this rank's buffers give and take them. Only the arguments
 * that MPI calls significant here are looked at: the others may be anything.
 */
#include "agents/mpi/mpi.h"

/* Those with whom a buffer's blocks are exchanged. */
struct peers {
    int first, count;
    uint64_t absent; /* a bit for each of the first that is MPI_PROC_NULL */
};

static uint64_t count_at(const struct mpi_call *call, const struct mpi_buffer *buffer, int index)
{
    word argument = call->arguments[buffer->count];
    if (!buffer->counts_vary)
        return count_of(call, buffer->count);
    return call->at->large_count ? ((const uint64_t *)argument)[index]
                                 : ((const uint32_t *)argument)[index];
}

static uint64_t bytes_of(const struct mpi_call *call, const struct mpi_buffer *buffer,
                         struct peers peers)
{
    word type = call->arguments[buffer->type];
    if (!buffer->counts_vary)
        return mpi_bytes(count_at(call, buffer, 0) *
                             (uint64_t)(peers.count - __builtin_popcountll(peers.absent)),
                         mpi_handle(type));
    uint64_t total = 0;
    for (int index = peers.first; index < peers.first + peers.count; index++) {
        uint64_t part = index < 64 && peers.absent >> index & 1 ? 0 : count_at(call, buffer, index);
        if (buffer->types_vary)
            part = mpi_bytes(part, mpi_handle_at(type, index));
        if (part == UNKNOWN_BYTES)
            return UNKNOWN_BYTES;
        total += part;
    }
    return buffer->types_vary ? total : mpi_bytes(total, mpi_handle(type));
}

static bool is_in_place(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
    return buffer->data >= 0 && call->arguments[buffer->data] == mpi_abi.in_place;
}

/* What this rank has in `own`. In place, that is its block of `whole`. */
static uint64_t own_block(const struct mpi_call *call, const struct mpi_buffer *own,
                          const struct mpi_buffer *whole)
{
    return bytes_of(call, is_in_place(call, own) ? whole : own,
                    (struct peers){call->communicator->rank, 1, 0});
}

static bool find_grid_neighbors(word comm, struct peers *neighbors)
{
    int dimensions, below, above;
    if (OWN(Cartdim_get, comm, (word)&dimensions) || dimensions > 32)
        return false;
    neighbors->count = 2 * dimensions;
    for (int i = 0; i < dimensions; i++) {
        if (OWN(Cart_shift, comm, (word)i, 1, (word)&below, (word)&above))
            return false;
        neighbors->absent |= (uint64_t)((below < 0) | (above < 0) << 1) << 2 * i;
    }
    return true;
}

static bool find_neighbors(const struct mpi_call *call, struct peers *in, struct peers *out)
{
    int topology, weighted;
    if (OWN(Topo_test, call->handle, (word)&topology))
        return false;
    if (topology != mpi_abi.cartesian && topology != mpi_abi.graph)
        return !OWN(Dist_graph_neighbors_count, call->handle, (word)&in->count, (word)&out->count,
                    (word)&weighted);
    bool found = topology == mpi_abi.cartesian
                     ? find_grid_neighbors(call->handle, in)
                     : !OWN(Graph_neighbors_count, call->handle, (word)call->communicator->rank,
                            (word)&in->count);
    *out = *in;
    return found;
}

static void measure_neighbors(const struct mpi_call *call, struct share *share)
{
    struct peers in = {0}, out = {0};
    share->sent = share->received = UNKNOWN_BYTES;
    if (!find_neighbors(call, &in, &out))
        return;
    if (call->at->pattern == NEIGHBOR_GATHER)
        out = (struct peers){0, out.count > __builtin_popcountll(out.absent), 0};
    share->sent = bytes_of(call, &call->at->send, out);
    share->received = bytes_of(call, &call->at->receive, in);
}

/* A leaf exchanges data with the root. */
static void measure(const struct mpi_call *call, struct share *share, bool is_root, bool is_leaf)
{
    const struct mpi_buffer *send = &call->at->send, *receive = &call->at->receive;
    struct peers all = {0, call->communicator->peers, 0};
    switch (call->at->pattern) {
    case BROADCAST:
        share->sent = is_root ? own_block(call, send, send) : 0;
        share->received = is_leaf && !is_root ? own_block(call, send, send) : 0;
        break;
    case REDUCE:
    case SCAN:
        share->sent = is_leaf ? own_block(call, send, send) : 0;
        share->received = is_root ? own_block(call, send, send) : 0;
        break;
    case EXCLUSIVE_SCAN:
        share->sent = own_block(call, send, send);
        share->received = call->communicator->rank > 0 ? share->sent : 0;
        break;
    case GATHER:
        share->sent = is_leaf ? own_block(call, send, receive) : 0;
        share->received = is_root ? bytes_of(call, receive, all) : 0;
        break;
    case SCATTER:
        share->sent = is_root ? bytes_of(call, send, all) : 0;
        share->received = is_leaf ? own_block(call, receive, send) : 0;
        break;
    case ALL_TO_ALL:
        share->received = bytes_of(call, receive, all);
        share->sent = is_in_place(call, send) ? share->received : bytes_of(call, send, all);
        break;
    case REDUCE_SCATTER:
        share->sent = bytes_of(call, receive, (struct peers){0, call->communicator->size, 0});
        share->received = own_block(call, receive, receive);
        break;
    case NEIGHBOR_GATHER:
    case NEIGHBOR_TO_ALL:
        measure_neighbors(call, share);
        break;
    default:
        break;
    }
}

static enum mpi_need need_of(const struct mpi_call *call, bool is_root)
{
    const struct mpi_parameters *at = call->at;
    if (at->pattern == MANAGEMENT)
        return NEEDS_ANYBODY;
    if (call->communicator->inter)
        return NEEDS_OTHER_GROUP;
    if (at->pattern == BROADCAST || at->pattern == SCATTER)
        return is_root ? NEEDS_NOBODY : NEEDS_ROOT;
    /* With counts that vary, a rank may have nothing to get from the one that is late. */
    bool needs_all = is_root && !at->receive.counts_vary && at->pattern != SCAN &&
                     at->pattern != EXCLUSIVE_SCAN && at->pattern < NEIGHBOR_GATHER;
    return needs_all ? NEEDS_ALL : NEEDS_NOBODY;
}

enum mpi_pattern collective_pattern(struct span name)
{
    static const struct {
        char names[72];
        enum mpi_pattern pattern;
    } patterns[] = {
        {"Reduce_local*", NO_PATTERN},
        {"Comm_split*,Comm_dup*,Comm_create,Cart_create,Cart_sub,*Graph_create*", MANAGEMENT},
        {"Win_create,Win_create_c,Win_create_dynamic,Win_allocate*,Win_fence", MANAGEMENT},
        {"Win_free,File_open,File_close,File_*_all,File_*_all_c", MANAGEMENT},
        {"*Neighbor_allgather*", NEIGHBOR_GATHER},
        {"*Neighbor_alltoall*", NEIGHBOR_TO_ALL},
        {"*Barrier*", BARRIER},
        {"*Bcast*", BROADCAST},
        {"*Reduce_scatter*", REDUCE_SCATTER},
        {"*Reduce*", REDUCE},
        {"*Exscan*", EXCLUSIVE_SCAN},
        {"*Scan*", SCAN},
        {"*Gather*", GATHER},
        {"*Scatter*", SCATTER},
        {"*Alltoall*", ALL_TO_ALL},
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (span_matches_any(name, patterns[i].names))
            return patterns[i].pattern;
    return NO_PATTERN;
}

struct share collective_share(const struct mpi_call *call)
{
    struct communicator *group = call->communicator;
    struct share share = {call->function, .root = NO_RANK};
    if (!group) {
        share.sent = share.received = UNKNOWN_BYTES;
        share.need = call->at->pattern == MANAGEMENT ? NEEDS_ANYBODY : NEEDS_NOBODY;
        return share;
    }
    bool is_root = true, is_leaf = true;
    if (call->at->root >= 0) {
        int root = (int)call->arguments[call->at->root];
        is_root = root == (group->inter ? mpi_abi.root : group->rank);
        is_leaf = root >= 0;
        share.root = is_root ? mpi_world.rank : communicator_world_rank(group, root);
    }
    share.communicator = group->id;
    share.sequence = ++group->collectives;
    share.need = need_of(call, is_root);
    measure(call, &share, is_root, is_leaf);
    return share;
}

void collective_record(const struct mpi_call *call, const struct share *share, uint32_t request)
{
    fact_record(FACT_COLLECTIVE, &call->call,
                (const uint64_t[]){fact_name(share->function), share->communicator,
                                   (uint64_t)(share->root + 1), share->sent + 1,
                                   share->received + 1, request, share->need, share->sequence});
}
