/* Recording an MPI call. */
#include "agents/mpi/mpi.h"

#define ERROR_OTHER 16

struct mpi_function {
    struct function plain, profiling;
    struct mpi_places at;
    bool ready;
};

struct agent mpi_agent = {
    .name = "mpi",
    .category = CATEGORY_MPI,
    .opaque = true,
    .symbol_patterns = "MPI_*,PMPI_*",
};

static struct mpi_function functions[MPI_FUNCTION_COUNT];

static const uint8_t kinds[] = {
#define FUNCTION(kind, name, ...) kind,
#include "agents/mpi/functions.def"
#undef FUNCTION
};

/* A switch, since a table of pointers would be relocated in every process that starts. */
static const char *prototype_of(enum mpi_index index)
{
    switch (index) {
#define FUNCTION(kind, name, ...) \
    case INDEX_##name: \
        return "enum mpi_error MPI_" #name "(" #__VA_ARGS__ ")";
#include "agents/mpi/functions.def"
#undef FUNCTION
    default:
        return "";
    }
}

static void *real_of(enum mpi_index index, bool profiling)
{
    struct function *function = profiling ? &functions[index].profiling : &functions[index].plain;
    void *real = function_real(function);
    return LIKELY(real) ? real
                        : calltap_resolve(function, &mpi_agent, prototype_of(index),
                                          profiling ? "P" : "", false);
}

int mpi_own(enum mpi_index index, const word arguments[6])
{
    void *real = real_of(index, true);
    return real ? (int)invoke(real, arguments, 6) : ERROR_OTHER;
}

static int8_t place(const char *prototype, const char *patterns)
{
    return (int8_t)calltap_parameter(prototype, patterns);
}

static struct mpi_buffer buffer_places(const char *text, const char *data, const char *count,
                                       const char *counts, const char *type, const char *types)
{
    struct mpi_buffer buffer = {place(text, data), place(text, counts), place(text, types), false,
                                false};
    buffer.counts_vary = buffer.count >= 0;
    buffer.types_vary = buffer.type >= 0;
    if (!buffer.counts_vary)
        buffer.count = place(text, count);
    if (!buffer.types_vary)
        buffer.type = place(text, type);
    return buffer;
}

static void prepare(enum mpi_index index)
{
    struct mpi_function *function = &functions[index];
    const char *text = prototype_of(index);
    bool makes_comm = strstr(text, "out handle mpi_comm") != NULL;
    struct span name = {strstr(text, "MPI_"), strcspn(strstr(text, "MPI_"), "(")};
    function->at = (struct mpi_places){
        .name = name,
        .pattern = collective_pattern((struct span){name.data + 4, name.size - 4}),
        .root = place(text, "root"),
        .partitions = place(text, "partitions"),
        .send = buffer_places(text, "sendbuf", "count,sendcount,incount", "sendcounts",
                              "datatype,sendtype", "sendtypes"),
        .receive = buffer_places(text, "recvbuf", "recvcount", "recvcounts", "datatype,recvtype",
                                 "recvtypes"),
        .dest = place(text, "dest"),
        .source = place(text, "source"),
        .tag = place(text, "tag,sendtag"),
        .comm = place(text, "comm,comm_old"),
        .request = (int8_t)(strstr(text, "out handle request") ? place(text, "request") : -1),
        .requests = (int8_t)(strstr(text, "ptr request") || strstr(text, "ptr array_of_requests")
                                 ? place(text, "request,array_of_requests")
                                 : -1),
        .new_comm = (int8_t)(makes_comm ? place(text, "new*comm,comm_cart,comm_*graph") : -1),
        .found = place(text, "flag,outcount"),
        .large_count = span_matches_any(name, "*_c,MPI_Psend_init"),
    };
    /* Of an unknown library, no more of a handle is read than is sure to be there. */
    function->plain.narrow_handles = function->profiling.narrow_handles =
        mpi_abi()->narrow || !mpi_abi()->known;
    __atomic_store_n(&function->ready, true, __ATOMIC_RELEASE);
}

/* A program that probes for MPI with a weak symbol finds ours. It has not been initialised. */
static word answer_without_library(enum mpi_index index, const word *arguments)
{
    if (index != INDEX_Initialized && index != INDEX_Finalized)
        return ERROR_OTHER;
    *(int *)arguments[0] = 0;
    return 0;
}

static void after_success(const struct mpi_call *call, word freed)
{
    const struct mpi_places *at = call->at;
    struct own_work work = own_work_begin(false);
    if (call->kind == INIT)
        world_start();
    else if (call->kind == FREE_COMM)
        communicator_forget(freed);
    if (at->new_comm >= 0)
        communicator_made(mpi_handle_at(call->arguments[at->new_comm], 0),
                          at->comm < 0 ? 0 : mpi_handle(call->arguments[at->comm]),
                          at->request < 0);
    if (at->pattern && call_is_counted(&call->call))
        collective_record(call);
    messages_after(call);
    own_work_end(work);
}

static void name_constants(const struct call *call, int result)
{
    static uint32_t defined_in_epoch;
    if (call->mode != CALL_RECORDED)
        return;
    if (defined_in_epoch != calltap_recorder.epoch) {
        defined_in_epoch = calltap_recorder.epoch;
        mpi_define_constants();
    }
    if (result)
        mpi_name_error(result);
}

word mpi_call(enum mpi_index index, bool profiling, const word *arguments, struct origin origin)
{
    struct mpi_function *entry = &functions[index];
    struct function *function = profiling ? &entry->profiling : &entry->plain;
    void *real = real_of(index, profiling);
    if (!LIKELY(real))
        return answer_without_library(index, arguments);
    if (!LIKELY(__atomic_load_n(&entry->ready, __ATOMIC_ACQUIRE)))
        prepare(index);

    uint64_t values[RECORD_MAX_VALUES];
    struct mpi_call call;
    call.kind = kinds[index];
    call.at = &entry->at;
    call.arguments = arguments;
    calltap_enter(&call.call, function, origin, arguments, values);
    bool decoded = !call.call.inner && mpi_abi()->known;
    word freed =
        decoded && call.kind == FREE_COMM && arguments[0] ? mpi_handle_at(arguments[0], 0) : 0;
    if (decoded && call.call.mode == CALL_RECORDED && call.kind != PLAIN && call.kind != POLL)
        messages_before(&call);

    word returned = invoke(real, arguments, function->count);
    int result = (int)returned;
    uint32_t flags = result ? RECORD_FAILED : 0;
    if (call.kind == POLL && !result && *(const int *)arguments[entry->at.found] == 0)
        flags = RECORD_POLLS;
    call.call.kept =
        call.kind == SEND || call.kind == RECEIVE || call.kind == START || entry->at.pattern;
    calltap_leave(&call.call, arguments, values, (uint64_t)(int64_t)result, flags);
    name_constants(&call.call, result);
    if (decoded && !flags)
        after_success(&call, freed);
    return returned;
}

__attribute__((constructor)) static void load(void)
{
    calltap_register(&mpi_agent);
}
