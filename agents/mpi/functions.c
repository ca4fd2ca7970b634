/* The table of functions: their prototypes, the real ones, and where each has its parameters. */
#include "agents/mpi/mpi.h"

struct mpi_function mpi_functions[MPI_FUNCTION_COUNT];

static const uint8_t kinds[] = {
#define FUNCTION(kind, name, ...) kind,
#include "agents/mpi/functions.def"
#undef FUNCTION
};

#define ROW_PROTOTYPE(kind, rest) \
    ((kind) >= PLAIN          ? "enum mpi_error " rest \
     : (kind) == GIVES_LONG   ? "long " rest \
     : (kind) == GIVES_HANDLE ? "ptr " rest \
     : (kind) == GIVES_DOUBLE ? "void " rest \
                              : "int " rest)

/* A switch, since a table of pointers would be relocated in every process that starts. */
static const char *prototype_of(enum mpi_index index)
{
    switch (index) {
#define FUNCTION(kind, name, ...) \
    case INDEX_##name: \
        return ROW_PROTOTYPE(kind, "MPI_" #name "(" #__VA_ARGS__ ")");
#include "agents/mpi/functions.def"
#undef FUNCTION
    default:
        return "";
    }
}

void *mpi_real(enum mpi_index index, bool profiling)
{
    struct mpi_function *entry = &mpi_functions[index];
    struct function *function = profiling ? &entry->profiling : &entry->plain;
    void *real = function_real(function);
    return LIKELY(real) ? real
                        : calltap_resolve(function, &mpi_agent, prototype_of(index),
                                          profiling ? "P" : "", false);
}

int mpi_own(enum mpi_index index, const word arguments[6])
{
    void *real = mpi_real(index, true);
    return real ? (int)invoke(real, arguments, 6) : ERROR_OTHER;
}

void mpi_out_of_memory(void)
{
    NOTE_ONCE("could not follow all of its MPI requests and communicators, for want of memory");
    calltap_count_dropped(OMITTED_FACT);
}

struct span mpi_name(enum mpi_index index)
{
    const char *name = strstr(prototype_of(index), "MPI_");
    return (struct span){name, strcspn(name, "(")};
}

static int8_t position(const char *prototype, const char *patterns)
{
    return (int8_t)calltap_parameter(prototype, patterns);
}

static int8_t position_if(bool condition, const char *prototype, const char *patterns)
{
    return (int8_t)(condition ? position(prototype, patterns) : -1);
}

static struct mpi_buffer buffer_parameters(const char *text, const char *data, const char *count,
                                           const char *counts, const char *type, const char *types)
{
    struct mpi_buffer buffer = {position(text, data), position(text, counts), position(text, types),
                                false, false};
    buffer.counts_vary = buffer.count >= 0;
    buffer.types_vary = buffer.type >= 0;
    if (!buffer.counts_vary)
        buffer.count = position(text, count);
    if (!buffer.types_vary)
        buffer.type = position(text, type);
    return buffer;
}

static int8_t count_callbacks(const char *prototype)
{
    int8_t count = strstr(prototype, "cb_function") != NULL;
    for (const char *at = prototype; (at = strstr(at, "_fn")); at++)
        count++;
    return count;
}

static struct mpi_parameters parameters_of(enum mpi_index index)
{
    const char *text = prototype_of(index);
    struct span name = mpi_name(index);
    enum mpi_kind kind = kinds[index];
    bool reads_status = kind == SEND || kind == RECEIVE || kind == WAIT || kind == READ_FILE ||
                        (kind == POLL && index != INDEX_Request_get_status);
    return (struct mpi_parameters){
        .name = name,
        .kind = kind,
        .pattern = collective_pattern((struct span){name.data + 4, name.size - 4}),
        .send =
            buffer_parameters(text, "sendbuf,origin_addr", "count,sendcount,incount,origin_count",
                              "sendcounts", "datatype,sendtype,origin_datatype", "sendtypes"),
        .receive =
            buffer_parameters(text, "recvbuf,result_addr", "recvcount,result_count", "recvcounts",
                              "datatype,recvtype,result_datatype", "recvtypes"),
        .partitions = position(text, "partitions"),
        .dest = position(text, "dest"),
        .source = position(text, "source"),
        .root = position(text, "root"),
        .send_tag = position(text, "tag,sendtag"),
        .receive_tag = position(text, "tag,recvtag"),
        .target = position(text, "target_rank"),
        .op = position(text, "op"),
        .comm = position(text, "comm,comm_old,intercomm"),
        .window = position(text, "win"),
        .file = position(text, "fh"),
        .new_comm = position_if(strstr(text, "out handle mpi_comm"), text,
                                "new*comm,comm_cart,comm_*graph"),
        .request = position_if(strstr(text, "out handle request"), text, "request"),
        .requests =
            position_if(strstr(text, "ptr request") || strstr(text, "ptr array_of_requests"), text,
                        "request,array_of_requests"),
        .status = position_if(reads_status, text, "status,array_of_statuses"),
        .found = position(text, "flag,outcount"),
        .index = position(text, "index"),
        .indices = position(text, "array_of_indices"),
        .callback = position(text, "*_fn,*cb_function"),
        .callbacks = count_callbacks(text),
        .large_count = span_matches_any(name, "*_c,MPI_Psend_init,MPI_Precv_init"),
        .persistent = span_matches_any(name, "*_init,*_init_c"),
        .many_statuses = position(text, "array_of_statuses") >= 0,
        .only_probes = index == INDEX_Probe || index == INDEX_Iprobe,
    };
}

static void prepare(void *context)
{
    struct mpi_function *function = context;
    struct mpi_parameters at = parameters_of((enum mpi_index)(function - mpi_functions));
    at.matters =
        mpi_abi.known && (at.kind >= INIT || at.pattern || at.new_comm >= 0 || at.request >= 0);
    function->at = at;
    /* Of an unknown library, no more of a handle is read than is sure to be there. */
    function->plain.narrow_handles = function->profiling.narrow_handles =
        mpi_abi.narrow || !mpi_abi.known;
    mpi_tracer *tracer = at.kind == POLL        ? mpi_poll
                         : !direct_will_do(&at) ? mpi_trace
                         : at.kind == SEND      ? direct_send
                                                : direct_receive;
    __atomic_store_n(&function->tracer, tracer, __ATOMIC_RELEASE);
}

void mpi_prepare(enum mpi_index index)
{
    mpi_detect();
    calltap_section(prepare, &mpi_functions[index]);
}
