/*
 * The bytes of a collective call, as this rank's buffers give and take them. Only the arguments
 * that MPI calls significant here are looked at: the others may be anything.
 */
#include "agents/mpi/mpi.h"

struct collective {
    const struct mpi_call *call;
    const struct communicator_view *group;
    bool is_root, is_leaf; /* a leaf exchanges data with the root */
    uint64_t sent, received;
};

static uint64_t count_at(const struct mpi_call *call, int place, int index)
{
    word argument = call->arguments[place];
    if (call->at->large_count)
        return index < 0 ? argument : ((const uint64_t *)argument)[index];
    return index < 0 ? (uint32_t)argument : ((const uint32_t *)argument)[index];
}

/* The bytes for `peer`, or with -1 for each of the `peers`. */
static uint64_t bytes_of(const struct mpi_call *call, const struct mpi_buffer *buffer, int peer,
                         int peers)
{
    if (!buffer->counts_vary)
        return mpi_bytes(count_at(call, buffer->count, -1) * (uint64_t)(peer < 0 ? peers : 1),
                         mpi_handle(call->arguments[buffer->type]));
    uint64_t total = 0;
    for (int index = peer < 0 ? 0 : peer; index < (peer < 0 ? peers : peer + 1); index++) {
        word type = buffer->types_vary ? mpi_handle_at(call->arguments[buffer->type], index)
                                       : mpi_handle(call->arguments[buffer->type]);
        uint64_t bytes = mpi_bytes(count_at(call, buffer->count, index), type);
        if (bytes == UNKNOWN_BYTES)
            return UNKNOWN_BYTES;
        total += bytes;
    }
    return total;
}

static bool is_in_place(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
    return buffer->data >= 0 && call->arguments[buffer->data] == mpi_abi()->in_place;
}

/* What this rank has in `own`. In place, that is its share of `whole`. */
static uint64_t own_share(const struct collective *collective, const struct mpi_buffer *own,
                          const struct mpi_buffer *whole)
{
    return bytes_of(collective->call, is_in_place(collective->call, own) ? whole : own,
                    collective->group->rank, 0);
}

static void measure(struct collective *collective, enum mpi_pattern pattern)
{
    const struct mpi_call *call = collective->call;
    const struct mpi_buffer *send = &call->at->send, *receive = &call->at->receive;
    int peers = collective->group->peers, own = collective->group->rank;
    switch (pattern) {
    case BROADCAST:
        collective->sent = collective->is_root ? bytes_of(call, send, own, 0) : 0;
        collective->received =
            collective->is_leaf && !collective->is_root ? bytes_of(call, send, own, 0) : 0;
        break;
    case REDUCE:
        collective->sent = collective->is_leaf ? bytes_of(call, send, own, 0) : 0;
        collective->received = collective->is_root ? bytes_of(call, send, own, 0) : 0;
        break;
    case GATHER:
        collective->sent = collective->is_leaf ? own_share(collective, send, receive) : 0;
        collective->received = collective->is_root ? bytes_of(call, receive, -1, peers) : 0;
        break;
    case SCATTER:
        collective->sent = collective->is_root ? bytes_of(call, send, -1, peers) : 0;
        collective->received = collective->is_leaf ? own_share(collective, receive, send) : 0;
        break;
    case ALL_TO_ALL:
        collective->received = bytes_of(call, receive, -1, peers);
        collective->sent =
            is_in_place(call, send) ? collective->received : bytes_of(call, send, -1, peers);
        break;
    case REDUCE_SCATTER:
        collective->sent = bytes_of(call, receive, -1, collective->group->size);
        collective->received = bytes_of(call, receive, own, 0);
        break;
    case NEIGHBORS:
        collective->sent = collective->received = UNKNOWN_BYTES;
        break;
    default:
        break;
    }
}

enum mpi_pattern collective_pattern(struct span name)
{
    static const struct {
        char names[56];
        enum mpi_pattern pattern;
    } patterns[] = {
        {"*_init,*_init_c,Reduce_local*,Type_*,Op_*", NO_PATTERN},
        {"*Neighbor_all*", NEIGHBORS},
        {"*Barrier", BARRIER},
        {"*Bcast*", BROADCAST},
        {"*Reduce_scatter*", REDUCE_SCATTER},
        {"*Reduce*,*Scan*", REDUCE},
        {"*Gather*", GATHER},
        {"*Scatter*", SCATTER},
        {"*Alltoall*", ALL_TO_ALL},
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (span_matches_any(name, patterns[i].names))
            return patterns[i].pattern;
    return NO_PATTERN;
}

void collective_record(const struct mpi_call *call)
{
    static struct function fact = {.fact = true};
    const struct mpi_places *at = call->at;
    word handle = mpi_handle(call->arguments[at->comm]);
    communicator_learn(handle);
    struct communicator_view group = communicator_view(handle);
    struct collective collective = {call, &group, true, true, 0, 0};
    int root = at->root < 0 ? NO_RANK : (int)call->arguments[at->root];
    if (at->root >= 0) {
        collective.is_root = root == (group.inter ? mpi_abi()->root : group.rank);
        collective.is_leaf = root >= 0;
    }
    if (group.id)
        measure(&collective, at->pattern);
    else
        collective.sent = collective.received = UNKNOWN_BYTES;

    if (!LIKELY(__atomic_load_n(&fact.prototype, __ATOMIC_ACQUIRE)))
        calltap_describe(&fact, &mpi_agent,
                         "void collective(text function, uint communicator, out int root, "
                         "out size sent, out size received)");
    int world_root =
        at->root >= 0 && collective.is_root ? world_rank() : communicator_world_rank(handle, root);
    calltap_fact(&fact, &call->call,
                 (const uint64_t[]){calltap_blob(at->name.data, at->name.size), group.id,
                                    (uint64_t)(world_root + 1), collective.sent + 1,
                                    collective.received + 1});
}
