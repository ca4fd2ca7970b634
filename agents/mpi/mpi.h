/* What the files of the MPI agent share. It includes no MPI header: abi.c knows the libraries. */
#ifndef CALLTAP_AGENTS_MPI_H
#define CALLTAP_AGENTS_MPI_H

#include "preload/agent.h"

#define NO_RANK (-1)
#define UNKNOWN_BYTES UINT64_MAX

enum mpi_index {
#define FUNCTION(kind, name, ...) INDEX_##name,
#include "agents/mpi/functions.def"
#undef FUNCTION
    MPI_FUNCTION_COUNT
};

enum mpi_kind {
    PLAIN,
    INIT,
    FINALIZE,
    SEND,      /* sends one message, and perhaps receives one */
    SEND_INIT, /* makes a request that sends a message each time it is started */
    RECEIVE,
    START,
    WAIT,
    POLL,
    COLLECTIVE, /* blocking */
    FREE_COMM,
};

/* How a collective moves data. Without a root, every rank is both root and leaf. */
enum mpi_pattern {
    NO_PATTERN,
    BARRIER,
    BROADCAST,
    REDUCE,
    GATHER,
    SCATTER,
    ALL_TO_ALL,
    REDUCE_SCATTER,
    NEIGHBORS,
};

struct mpi_buffer {
    int8_t data, count, type;
    bool counts_vary, types_vary;
};

/* The places of the parameters that matter here, or -1. */
struct mpi_places {
    struct mpi_buffer send, receive;
    int8_t partitions, dest, source, root, tag, comm, request, requests, new_comm, found;
    bool large_count;
    enum mpi_pattern pattern;
    struct span name;
};

struct mpi_call {
    struct call call;
    enum mpi_kind kind;
    const struct mpi_places *at;
    const word *arguments;
};

extern struct agent mpi_agent;

/* ---- calls.c ---- */

/* `profiling` tells PMPI_ from MPI_. */
word mpi_call(enum mpi_index index, bool profiling, const word *arguments, struct origin origin);

/* Calls the library for the agent's own ends, inside own_work_begin and own_work_end. */
int mpi_own(enum mpi_index index, const word arguments[6]);
#define OWN(name, ...) mpi_own(INDEX_##name, (const word[6]){__VA_ARGS__})

/* ---- abi.c ---- */

struct mpi_abi {
    bool known;
    bool narrow; /* handles are ints, not pointers */
    word world, null_comm, null_request, in_place;
    int any_source, proc_null, root;
};

/* Found out at the first call. */
const struct mpi_abi *mpi_abi(void);
void mpi_define_constants(void);
void mpi_name_error(int error);

/* A handle, without the garbage that a register may hold above it. */
word mpi_handle(word argument);
word mpi_handle_at(word array, int index);

/* The size of `count` items of a type, or UNKNOWN_BYTES. */
uint64_t mpi_bytes(uint64_t count, word type);

/* ---- communicators.c ---- */

struct communicator_view {
    uint32_t id; /* 0 for a communicator that is not known */
    bool inter;
    int rank, size;
    int peers; /* the size of the remote group, or of the only one */
};

void world_start(void);
int world_rank(void);

/* One that is not `usable` yet is a duplicate, and has its parent's members. */
void communicator_made(word handle, word parent, bool usable);

/* For a communicator that the library has just accepted, in case its making was not seen. */
void communicator_learn(word handle);
void communicator_forget(word handle);
struct communicator_view communicator_view(word handle);

/* The world rank of a peer. NO_RANK where that is not known without asking the library. */
int communicator_world_rank(word handle, int rank);
bool communicator_has_everyone(word handle);

/* ---- collectives.c ---- */

/* Of the function with that name, less its MPI_. */
enum mpi_pattern collective_pattern(struct span name);
void collective_record(const struct mpi_call *call);

/* ---- messages.c ---- */

/* Says whom a call that may block is waiting for. */
void messages_before(const struct mpi_call *call);

/* After a call that succeeded: records its messages, and notes its request. */
void messages_after(const struct mpi_call *call);

#endif
