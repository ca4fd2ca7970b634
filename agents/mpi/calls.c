/* Recording an MPI call. */
#include "agents/mpi/polls.h"
#include "preload/hiding.h"
#include "preload/managed.h"

/* With no `mpi` in --trace, messages and requests are not followed either. */
static bool is_left_out AT_START;
static bool obeys_pcontrol AT_START;

RUNS_AT_START static void start(const struct settings *settings)
{
    is_left_out = !agent_is_chosen(&mpi_agent, settings);
    obeys_pcontrol = settings->mpi_pcontrol && !is_left_out;
    polls_hide_nothing = settings->nested;
}

struct agent mpi_agent = {
    .name = "mpi",
    .category = CATEGORY_MPI,
    .chosen_by = AGENT_BIT(mpi),
    .opaque = true,
    .symbol_patterns = "MPI_*,PMPI_*",
    .start = start,
};

/* A program that probes for MPI with a weak symbol finds ours. It has not been initialised. */
static word answer_without_library(enum mpi_index index, const word *arguments)
{
    if (index != INDEX_Initialized && index != INDEX_Finalized)
        return ERROR_OTHER;
    *(int *)arguments[0] = 0;
    return 0;
}

static word invoke_real(const struct mpi_parameters *at, void *real, const word *arguments,
                        unsigned count)
{
    return at->kind == GIVES_DOUBLE ? invoke_for_double(real) : invoke(real, arguments, count);
}

static bool passes_messages(const struct mpi_parameters *at)
{
    return at->kind == SEND || at->kind == RECEIVE || at->kind == START || at->kind == WAIT ||
           at->kind == COLLECTIVE;
}

/* ---- Before the real call ---- */

/* The communicator, window or file that the call works on, or 0. */
static word object_of(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    const word *arguments = call->arguments;
    if (at->kind == FREE_COMM || at->kind == FREE_WINDOW)
        return arguments[0] ? mpi_handle_at(arguments[0], 0) : 0;
    if (at->kind == CLOSE_FILE)
        return arguments[0] ? *(const word *)arguments[0] : 0;
    if (at->comm >= 0 || at->window >= 0)
        return mpi_handle(arguments[at->comm >= 0 ? at->comm : at->window]);
    return at->file >= 0 ? arguments[at->file] : 0;
}

static void find_object(struct mpi_call *call)
{
    call->handle = object_of(call);
    call->communicator = call->handle ? communicator_find(call->handle) : NULL;
}

static void before(struct mpi_call *call)
{
    find_object(call);
    completions_save(call);
    if (call->call.mode == CALL_RECORDED && call->at->kind != POLL)
        messages_announce(call);
}

/* ---- After it ---- */

static void follow_objects(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    const word *arguments = call->arguments;
    if (at->kind == FREE_COMM || at->kind == FREE_WINDOW || at->kind == CLOSE_FILE) {
        communicator_forget(call->handle, call->communicator);
    } else if (at->kind == NEW_WINDOW) {
        communicator_add(mpi_handle_at(arguments[at->window], 0), call->handle, call->communicator);
    } else if (at->kind == OPEN_FILE) {
        struct communicator *file =
            communicator_add(*(const word *)arguments[at->file], call->handle, call->communicator);
        if (file)
            file->path = calltap_text((const char *)arguments[1]);
    } else if (at->new_comm >= 0) {
        /* A duplicate that is still being made cannot be asked, and has its parent's members. */
        word made = mpi_handle_at(arguments[at->new_comm], 0);
        communicator_add(made, at->request < 0 ? made : call->handle, call->communicator);
    }
}

/* A message that was too long has still been received, and other requests may have completed. */
static bool took_effect(const struct mpi_call *call)
{
    if (LIKELY(!call->result))
        return true;
    int error_class = call->at->status < 0 ? 0 : mpi_error_class(call->result);
    return error_class == mpi_abi.truncated || error_class == mpi_abi.in_status;
}

static void after(struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    if (!took_effect(call))
        return;
    /* The library has just accepted it, so it can be asked about one whose making was not seen. */
    if (!call->communicator &&
        (at->kind == SEND || at->kind == RECEIVE || at->kind == COLLECTIVE || at->source >= 0))
        call->communicator = communicator_add(call->handle, call->handle, NULL);
    if (at->kind == INIT)
        rank_begin(call);
    else if (at->kind == PUT || at->kind == GET)
        access_record_window(call);
    else if (at->kind == READ_FILE || at->kind == WRITE_FILE)
        access_record_file(call);
    if (at->requests >= 0)
        completions_record(call);
    else
        messages_record(call);
    follow_objects(call);
}

static void name_constants(const struct mpi_call *call, bool failed)
{
    static uint32_t defined_in_epoch;
    if (call->call.mode != CALL_RECORDED)
        return;
    if (defined_in_epoch != calltap_recorder.epoch) {
        defined_in_epoch = calltap_recorder.epoch;
        calltap_section(mpi_define_constants, NULL);
    }
    if (failed && call->at->kind >= PLAIN)
        mpi_name_error(call->result);
}

static uint64_t result_of(enum mpi_kind kind, word returned)
{
    if (kind == GIVES_LONG || kind == GIVES_HANDLE)
        return returned;
    return kind == GIVES_DOUBLE ? 0 : (uint64_t)(int64_t)(int)returned;
}

void mpi_leave(struct mpi_call *call, uint64_t *values, word returned, bool decoded)
{
    const struct mpi_parameters *at = call->at;
    bool failed = (int)returned && (at->kind >= PLAIN || at->kind == TOOL);
    bool fruitless = at->kind == POLL && !failed && *(const int *)call->arguments[at->found] == 0;
    call->result = (int)returned;
    polling_time_next();
    call->call.kept = passes_messages(at);
    if (fruitless)
        polls_before_leave(&call->call);
    calltap_leave(&call->call, call->arguments, values, result_of(at->kind, returned),
                  (failed ? RECORD_FAILED : 0) | (fruitless ? RECORD_POLLS : 0));
    if (fruitless)
        polls_after_leave(&call->call);
    name_constants(call, failed);
    if (!decoded)
        return;
    struct own_work work = own_work_begin(false);
    if (!fruitless)
        after(call);
    own_work_end(work);
    completions_release(call);
}

word mpi_record_poll(struct mpi_call *call, struct function *function, struct origin origin,
                     word returned, uint64_t start)
{
    uint64_t values[RECORD_MAX_VALUES];
    word given[6];
    memcpy(given, call->arguments, sizeof given);
    if (call->saved.has_statuses)
        given[call->at->status] = mpi_abi.ignored_status;
    calltap_enter(&call->call, function, origin, given, values);
    call_backdate(&call->call, start);
    find_object(call);
    mpi_leave(call, values, returned, true);
    return returned;
}

/* The standard gives other levels other meanings. */
__attribute__((noinline)) static void obey_pcontrol(int level)
{
    static struct function fact;
    if (level != 0 && level != 1)
        return;
    if (!__atomic_load_n(&fact.prototype, __ATOMIC_ACQUIRE)) {
        fact.fact = true;
        calltap_describe(&fact, &mpi_agent, CONTROLLED_PROTOTYPE);
    }
    calltap_fact(&fact, NULL, (uint64_t[]){(uint64_t)level});
    calltap_set_paused(level == 0);
}

word mpi_trace(struct mpi_function *entry, struct function *function, word *arguments,
               struct origin origin)
{
    uint64_t values[RECORD_MAX_VALUES], cpu_ns = 0, preempted_ns = 0;
    struct mpi_call call;
    call.function = entry;
    call.at = &entry->at;
    call.arguments = arguments;
    void *real = function->real;
    if (entry->at.kind == FINALIZE) {
        rank_times(&cpu_ns, &preempted_ns);
        rank_before_finish(&call);
    }
    /* A Fortran binding has replaced them already, but the record is to show the program's. */
    if (entry->at.callbacks)
        callbacks_restore(&entry->at, arguments);
    calltap_enter(&call.call, function, origin, arguments, values);
    if (entry->at.callbacks && !call.call.inner)
        callbacks_replace(&entry->at, arguments, real);
    bool decoded = entry->at.matters && !call.call.inner && !is_left_out;
    if (decoded)
        before(&call);

    /* While nothing is recorded there is no frame to tell the library's own calls by. */
    bool hides = decoded && call.call.mode == CALL_IGNORED;
    uintptr_t outer = hides ? hide_inner_calls(origin) : 0;
    /* A thread that the library starts, as in MPI_Init, would be hidden with it. */
    uintptr_t outer_driver =
        hiding_begin(call.call.origin,
                     decoded && call.call.mode == CALL_RECORDED && passes_messages(&entry->at));
    word returned = invoke_real(&entry->at, real, arguments, function->count);
    hiding_end(outer_driver);
    if (hides)
        calltap_thread.own_work = outer;

    if (entry->at.kind == FINALIZE)
        mpi_is_active = rank_is_open();
    mpi_leave(&call, values, returned, decoded);
    if (decoded && entry->at.kind == FINALIZE && !mpi_is_active)
        rank_finish(&call, cpu_ns, preempted_ns);
    if (obeys_pcontrol && entry == &mpi_functions[INDEX_Pcontrol] && !call.call.inner)
        obey_pcontrol((int)arguments[0]);
    return returned;
}

/* Of the C calls that a Fortran binding makes, one is what the program asked for. */
static word trace_for_fortran(struct fortran_call *fortran, enum mpi_index index,
                              struct function *function, word *arguments)
{
    struct mpi_function *entry = &mpi_functions[index];
    struct span asked = mpi_name(fortran->index), name = entry->at.name;
    bool is_large = name.size == asked.size + 2 && entry->at.large_count;
    if (!entry->at.matters && index != fortran->index &&
        !(is_large && memcmp(name.data, asked.data, asked.size) == 0))
        return invoke_real(&entry->at, function->real, arguments, function->count);
    fortran->recorded = true;
    mpi_fortran_call = NULL;
    calltap_thread.own_work = fortran->outer_work;
    word returned = entry->tracer(entry, function, arguments, fortran->origin);
    calltap_thread.own_work = fortran->origin.stack;
    mpi_fortran_call = fortran;
    return returned;
}

__attribute__((noinline)) static word call_unusually(enum mpi_index index, bool profiling,
                                                     word *arguments, struct origin origin)
{
    struct mpi_function *entry = &mpi_functions[index];
    struct function *function = profiling ? &entry->profiling : &entry->plain;
    if (!LIKELY(function_real(function)) && !mpi_real(index, profiling))
        return answer_without_library(index, arguments);
    if (!LIKELY(__atomic_load_n(&entry->tracer, __ATOMIC_ACQUIRE)))
        mpi_prepare(index);
    if (fortran_call_around(origin.stack))
        return trace_for_fortran(mpi_fortran_call, index, function, arguments);
    return entry->tracer(entry, function, arguments, origin);
}

word mpi_call(enum mpi_index index, bool profiling, word *arguments, struct origin origin)
{
    struct mpi_function *entry = &mpi_functions[index];
    struct function *function = profiling ? &entry->profiling : &entry->plain;
    mpi_tracer *tracer = __atomic_load_n(&entry->tracer, __ATOMIC_ACQUIRE);
    origin = managed_origin(&mpi_agent, origin);
    return LIKELY(tracer) && LIKELY(function_real(function)) && LIKELY(!mpi_fortran_call)
               ? tracer(entry, function, arguments, origin)
               : call_unusually(index, profiling, arguments, origin);
}

__attribute__((constructor)) static void load(void)
{
    calltap_register(&mpi_agent);
}
