/* What the files of the MPI agent share. It includes no MPI header: abi.c knows the libraries. */
#ifndef CALLTAP_AGENTS_MPI_H
#define CALLTAP_AGENTS_MPI_H

#include "formats/trace/mpi_facts.h"
#include "preload/agent.h"

#define NO_RANK (-1)
#define ANY_TAG (-1)
#define UNKNOWN_BYTES UINT64_MAX

enum mpi_index {
#define FUNCTION(kind, name, ...) INDEX_##name,
#include "agents/mpi/functions.def"
#undef FUNCTION
    MPI_FUNCTION_COUNT
};

/* A function's parameters tell the rest: whether it makes a request or a communicator, say. */
enum mpi_kind {
    TOOL, /* of MPI_T, which has its own errors */
    GIVES_INT,
    GIVES_LONG,
    GIVES_HANDLE,
    GIVES_DOUBLE,
    PLAIN, /* it and all below return an error of MPI's */
    INIT,
    FINALIZE,
    SEND,    /* and perhaps receives too */
    RECEIVE, /* or probes */
    START,
    WAIT,
    POLL,
    CANCEL,
    FREE_REQUEST,
    COLLECTIVE,
    FREE_COMM,
    NEW_WINDOW,
    PUT, /* and perhaps gets a result */
    GET,
    FREE_WINDOW,
    OPEN_FILE,
    READ_FILE,
    WRITE_FILE,
    CLOSE_FILE,
};

/* How a collective moves data. Without a root, every rank is both root and leaf. */
enum mpi_pattern {
    NO_PATTERN,
    MANAGEMENT, /* all members call it, to make, fence or free an object */
    BARRIER,
    BROADCAST,
    REDUCE,
    SCAN,
    EXCLUSIVE_SCAN,
    GATHER,
    SCATTER,
    ALL_TO_ALL,
    REDUCE_SCATTER,
    NEIGHBOR_GATHER,
    NEIGHBOR_TO_ALL,
};

struct mpi_buffer {
    int8_t data, count, type;
    bool counts_vary, types_vary;
};

/* What a prototype says. Positions of parameters are -1 where there is none. */
struct mpi_parameters {
    struct mpi_buffer send, receive;
    int8_t partitions, dest, source, root, send_tag, receive_tag, target, op;
    int8_t comm, window, file, new_comm, request, requests, status;
    int8_t found, index, indices;
    int8_t callback, callbacks; /* the first, and how many there are in a row */
    bool large_count, persistent, many_statuses;
    bool only_probes; /* it leaves the message for a receive */
    bool matters;     /* there is more to record than the call */
    enum mpi_kind kind;
    enum mpi_pattern pattern;
    struct span name;
};

struct mpi_function;

/* Makes a call, and records it. `function` is one of the entry's two. */
typedef word mpi_tracer(struct mpi_function *entry, struct function *function, word *arguments,
                        struct origin origin);

struct mpi_function {
    mpi_tracer *tracer; /* set last: NULL until mpi_prepare */
    struct function plain, profiling;
    struct mpi_parameters at;
    uint64_t name_blob; /* below the epoch that it is of */
};

/* Room for this many requests is on the stack. */
#define FEW_REQUESTS 8
#define MAX_STATUS_SIZE 32

/* What a call would destroy, or not tell. */
struct mpi_saved {
    const void *handles; /* the requests as they were, or NULL */
    int count;
    uint64_t serial; /* of the last request made by then */
    void *allocated;
    bool has_statuses; /* ours stand for MPI_STATUS_IGNORE */
    word room[FEW_REQUESTS * (1 + MAX_STATUS_SIZE / sizeof(word))];
};

struct mpi_call {
    struct call call;
    struct mpi_function *function;
    const struct mpi_parameters *at;
    word *arguments;
    word handle;                       /* of the communicator, window or file that it works on */
    struct communicator *communicator; /* the same, or NULL */
    int result;
    struct mpi_saved saved;
};

extern struct agent mpi_agent;

/* Hides what the library calls, where no frame does. Returns what own_work is to be set back to. */
static inline uintptr_t hide_inner_calls(struct origin origin)
{
    uintptr_t outer = calltap_thread.own_work;
    calltap_thread.own_work = origin.stack;
    return outer;
}

static inline uint64_t count_of(const struct mpi_call *call, int position)
{
    return call->at->large_count ? call->arguments[position] : (uint32_t)call->arguments[position];
}

/* ---- functions.c ---- */

extern struct mpi_function mpi_functions[MPI_FUNCTION_COUNT];

/* `profiling` tells PMPI_ from MPI_. NULL where no library has the function. */
void *mpi_real(enum mpi_index index, bool profiling);

/* Fills in its parameters and its tracer. */
void mpi_prepare(enum mpi_index index);
struct span mpi_name(enum mpi_index index);

/* Calls the library for the agent's own ends, inside own_work_begin and own_work_end. */
int mpi_own(enum mpi_index index, const word arguments[6]);
#define OWN(name, ...) mpi_own(INDEX_##name, (const word[6]){__VA_ARGS__})

#define ERROR_OTHER 16

/* For a request or a communicator that could not be kept, whose facts are then missing. */
void mpi_out_of_memory(void);

/* ---- calls.c ---- */

/* A double comes back as its bits. */
word mpi_call(enum mpi_index index, bool profiling, word *arguments, struct origin origin);

/* For any function. */
mpi_tracer mpi_trace;

/* Its second half. A call that is not `decoded` is recorded with no more than its arguments. */
void mpi_leave(struct mpi_call *call, uint64_t *values, word returned, bool decoded);

/* Records a poll that has been made with no frame, after completions_save. */
word mpi_record_poll(struct mpi_call *call, struct function *function, struct origin origin,
                     word returned, uint64_t start);

/* For a call that is entered only after it was made. */
static inline void call_backdate(struct call *call, uint64_t start)
{
    if (call->mode == CALL_RECORDED && call->depth < LIVE_FRAMES)
        call->start = call->slot->live.frames[call->depth].start = start;
}

static inline double double_of(word bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline word invoke_for_double(void *real)
{
    word bits;
    memcpy(&bits, &(double){((double (*)(void))real)()}, sizeof bits);
    return bits;
}

/* ---- direct.c ---- */

/* Whether the one of these two that suits its kind can trace the function. */
bool direct_will_do(const struct mpi_parameters *at);
mpi_tracer direct_send, direct_receive;

/* ---- polls.c ---- */

/* With --nested, each poll needs a frame of its own. */
extern bool polls_hide_nothing;

/* For a function of the kind POLL. */
mpi_tracer mpi_poll;

/* Around calltap_leave, for a poll that was fruitless. */
void polls_before_leave(const struct call *call);
void polls_after_leave(const struct call *call);

/* ---- fortran.c ---- */

/* A call of the Fortran bindings that is under way, and may make C calls. */
struct fortran_call {
    enum mpi_index index;
    struct origin origin;
    uintptr_t outer_work; /* the thread's own_work before it */
    bool recorded;
};

extern __thread struct fortran_call *mpi_fortran_call;

/* The one that a call at `stack` is made inside, or NULL. A longjmp may have left it. */
static inline struct fortran_call *fortran_call_around(uintptr_t stack)
{
    if ((uintptr_t)mpi_fortran_call < stack)
        mpi_fortran_call = NULL;
    return mpi_fortran_call;
}

/* ---- callbacks.c ---- */

/* Put stand-ins for the program's functions among the arguments, and take them out again. */
void callbacks_replace(const struct mpi_parameters *at, word *arguments, const void *library);
void callbacks_restore(const struct mpi_parameters *at, word *arguments);

/* ---- abi.c ---- */

struct mpi_abi {
    bool known;
    bool narrow;   /* handles are ints, not pointers */
    bool standard; /* MPI 5's */
    word world, null_comm, null_request, no_op, in_place, ignored_status;
    int any_source, any_tag, proc_null, root, cartesian, graph;
    int truncated, in_status, still_pending; /* classes of errors */
};

/* Valid once mpi_detect has run. */
extern struct mpi_abi mpi_abi;
void mpi_detect(void);

void mpi_define_constants(void *unused); /* as a section */
void mpi_name_error(int error);
int mpi_error_class(int error);

/* A handle, without the garbage that a register may hold above it. */
static inline word mpi_handle(word argument)
{
    return mpi_abi.narrow ? (uint32_t)argument : argument;
}

static inline int mpi_tag(word argument)
{
    return (int)argument == mpi_abi.any_tag ? ANY_TAG : (int)argument;
}

static inline word mpi_handle_at(word array, int index)
{
    return mpi_abi.narrow ? ((const uint32_t *)array)[index] : ((const word *)array)[index];
}

/* The size of `count` items of a type, or UNKNOWN_BYTES. */
uint64_t mpi_bytes(uint64_t count, word type);

struct mpi_status {
    int source, tag, error;
    bool cancelled;
    uint64_t bytes;
};

struct open_mpi_status {
    int source, tag, error, cancelled;
    size_t bytes;
};

struct mpich_status {
    uint32_t low, high_and_cancelled; /* its bytes */
    int source, tag, error;
};

struct standard_status {
    int source, tag, error;
    int private[5]; /* only the library can tell what they say */
};

struct mpi_status standard_status_at(word array, int index);

static inline struct mpi_status mpi_status_at(word array, int index)
{
    if (!LIKELY(!mpi_abi.standard))
        return standard_status_at(array, index);
    if (!mpi_abi.narrow) {
        const struct open_mpi_status *status = (const struct open_mpi_status *)array + index;
        return (struct mpi_status){status->source, status->tag, status->error, status->cancelled,
                                   status->bytes};
    }
    const struct mpich_status *status = (const struct mpich_status *)array + index;
    return (struct mpi_status){status->source, status->tag, status->error,
                               status->high_and_cancelled & 1,
                               (uint64_t)(status->high_and_cancelled >> 1) << 32 | status->low};
}

/* ---- facts.c ---- */

/* The fields that messages' facts share. */
struct envelope {
    uint32_t communicator;
    int peer, tag; /* NO_RANK and ANY_TAG where not known */
    uint64_t bytes;
};

#define ENVELOPE_FIELDS(envelope) \
    (envelope)->communicator, (uint64_t)((envelope)->peer + 1), (uint32_t)(envelope)->tag, \
        (envelope)->bytes + 1

extern struct function mpi_facts[MPI_FACT_KINDS];
extern unsigned facts_unseen; /* channels whose counts must be recorded before the next message */

/* The blob of a function's name. */
uint32_t fact_name(struct mpi_function *function);

/* For a call that has no times of its own, it happens now. */
void fact_record(enum mpi_fact_kind kind, const struct call *call, const uint64_t *values);
#define RECORD_FACT(kind, of, ...) \
    fact_record(kind, &(of)->call, (const uint64_t[]){fact_name((of)->function), __VA_ARGS__})

void fact_of_message(enum mpi_fact_kind kind, const struct mpi_call *call,
                     const struct envelope *envelope, uint32_t request);

/* Counts a message whose call is not recorded, so that those after it still pair up. */
void fact_of_unseen(const struct mpi_call *call, const struct envelope *envelope, bool sent);

/* Records those counts. */
void facts_catch_up(const struct mpi_call *call);

/* ---- ranks.c ---- */

/* Whether MPI may be called for the agent's own ends. */
extern bool mpi_is_active;

/* For MPI_Init and MPI_Session_init, and for their ends. A rank lasts while any of them does. */
void rank_begin(const struct mpi_call *call);
void rank_before_finish(const struct mpi_call *call);
bool rank_is_open(void);
void rank_finish(const struct mpi_call *call, uint64_t cpu_ns, uint64_t preempted_ns);

/* A new group of all ranks, which the caller frees. False where MPI has not been started. */
bool rank_world_group(word *group);

/* So far: the process's CPU time, and the time⁺ that this thread has waited for a core. */
void rank_times(uint64_t *cpu_ns, uint64_t *preempted_ns);

/* ---- communicators.c ---- */

/* Windows and files have members and collective calls too, and so are kept as communicators. */
struct communicator {
    uint32_t id, holders;
    uint32_t path; /* a file's, as a blob */
    bool inter;
    int rank, size;
    int peers; /* the size of the remote group, or of the only one */
    uint64_t identity, collectives;
    const int *world_ranks; /* of the peers; NULL for the world itself */
};

extern struct communicator mpi_world;

void world_start(void);

/* Its members are those of the communicator `members`. NULL where it cannot be described. */
struct communicator *communicator_add(word handle, word members, const struct communicator *parent);

/* NULL for one that is not known. Finding it asks nothing of the library. */
struct communicator *communicator_look_up(word handle);

static inline struct communicator *communicator_find(word handle)
{
    return handle == mpi_abi.world && mpi_world.id ? &mpi_world : communicator_look_up(handle);
}

/* Holding keeps it past its handle's end. Both take NULL. */
void communicator_hold(struct communicator *communicator);
void communicator_release(struct communicator *communicator);

/* Unless the handle has come to stand for another meanwhile. */
void communicator_forget(word handle, struct communicator *communicator);

/* The world rank of a peer, or NO_RANK. A spawned process is in no rank of this world. */
static inline int communicator_world_rank(const struct communicator *communicator, int rank)
{
    if (!communicator || rank < 0 || rank >= communicator->peers)
        return NO_RANK;
    rank = communicator->world_ranks ? communicator->world_ranks[rank] : rank;
    return rank < 0 ? NO_RANK : rank;
}

/* ---- collectives.c ---- */

/* This rank's part in a collective. */
struct share {
    struct mpi_function *function;
    uint32_t communicator;
    int root;
    enum mpi_need need;
    uint64_t sent, received;
    uint64_t sequence; /* from 1; 0 when the communicator is not known */
};

/* Of the function with that name, less its MPI_. */
enum mpi_pattern collective_pattern(struct span name);

/* Takes the communicator's next number in the order of its collectives. */
struct share collective_share(const struct mpi_call *call);
void collective_record(const struct mpi_call *call, const struct share *share, uint32_t request);

/* ---- requests.c ---- */

/* What a call does at once, or its request each time it is started. */
struct operation {
    bool sends, receives, shares;
    bool heavy; /* it may have much data to move */
    struct envelope send, receive;
    struct share share;
};

struct request {
    struct request *next; /* an older one with the same handle, or the next that is free */
    word handle, variable;
    uint64_t serial, last_used;
    uint32_t number; /* in facts; the one after it stands for a persistent request's whole life */
    bool persistent, active, cancelling, recorded, life_recorded;
    struct communicator *communicator; /* held, for a receive from any source */
    struct operation operation;
};

extern uint64_t requests_made;
extern uint32_t requests_heavy; /* that are active */

void request_set_active(struct request *request, bool active);

/* For the request that the call has made. NULL when memory runs out. */
struct request *request_add(const struct mpi_call *call, const struct operation *operation);

/*
 * The one that had this handle when `serial` requests had been made, or NULL. One that is `ending`
 * is not found again, and goes to request_free.
 */
struct request *request_take(word handle, word variable, uint64_t serial, bool ending);
void request_free(struct request *request);
void request_rename(struct request *request, word handle);

struct awaited {
    enum wait_kind kind;
    int peer;
};

struct awaited request_awaits(word handle);

/* ---- messages.c ---- */

/* Says whom a call that may block is waiting for. */
void messages_announce(const struct mpi_call *call);

/* After a call that sends, receives, probes, is collective or makes a request. */
void messages_record(const struct mpi_call *call);
void messages_start(const struct mpi_call *call, struct request *request);

/* What a receive took, by its status where it was open to any source or tag. */
static inline struct envelope messages_arrival(struct envelope wanted,
                                               const struct communicator *communicator,
                                               const struct mpi_status *status)
{
    if (wanted.peer == NO_RANK)
        wanted.peer = communicator_world_rank(communicator, status->source);
    if (wanted.tag == ANY_TAG)
        wanted.tag = status->tag;
    wanted.bytes = status->bytes;
    return wanted;
}

/* ---- completions.c ---- */

void completions_save_many(struct mpi_call *call, int count);

/* Keeps a call's requests, and gives it statuses of ours where the program ignores them. */
static inline void completions_save(struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    struct mpi_saved *saved = &call->saved;
    word *arguments = call->arguments;
    int count = at->requests < 0 || !arguments[at->requests] ? 0
                : at->send.count < 0                         ? 1
                                                             : (int)arguments[at->send.count];
    saved->serial = __atomic_load_n(&requests_made, __ATOMIC_RELAXED);
    saved->has_statuses = at->status >= 0 && arguments[at->status] == mpi_abi.ignored_status;
    if (count > 1) {
        completions_save_many(call, count);
        return;
    }
    saved->allocated = NULL;
    saved->handles = saved->room;
    saved->count = count == 1;
    if (count == 1)
        saved->room[0] = mpi_handle_at(arguments[at->requests], 0);
    /* Not every library fills in all of a status. */
    if (saved->has_statuses)
        arguments[at->status] = (word)memset(saved->room + 1, 0, MAX_STATUS_SIZE);
}

void completions_free(void *allocated);

static inline void completions_release(const struct mpi_call *call)
{
    if (call->saved.allocated)
        completions_free(call->saved.allocated);
}

/* After a call that starts, completes, cancels or frees requests. */
void completions_record(const struct mpi_call *call);

/* ---- accesses.c ---- */

void access_record_window(const struct mpi_call *call);
void access_record_file(const struct mpi_call *call);

#endif
