/* The agent's start, in a process that was given it or in one where CL_AGENT loads it late. */
#include "agents/opencl/opencl.h"
#include "common/cl_agent.h"

#include <stdlib.h>

__thread struct opencl_thread opencl_thread;
struct opencl_settings opencl_settings AT_START;

static void (*first_call_hook)(void);
static const void *late_anchor;
static bool has_exported;
static uint64_t starts;
static uint32_t begun_in_epoch;

RUNS_AT_START static void start(const struct settings *settings)
{
    opencl_settings.run = settings->output;
    opencl_settings.nested = settings->nested;
    opencl_settings.serialize = settings->serialize;
    opencl_settings.occupancy |= settings->occupancy;
}

/* Counters that are opened now follow every thread, whichever of them starts the device's. */
static void before_threads(void)
{
    if (opencl_real(INDEX_clGetPlatformIDs))
        calltap_counters_prepare();
}

struct agent opencl_agent = {
    .start = start,
    .before_threads = before_threads,
    .name = "opencl",
    .category = CATEGORY_GPU_TRACE,
    .chosen_by = AGENT_BIT(opencl),
    .opaque = true,
    .symbol_patterns = "cl*",
};

const void *opencl_anchor(void)
{
    return late_anchor ? late_anchor : &opencl_agent;
}

uint64_t opencl_starts(void)
{
    return __atomic_load_n(&starts, __ATOMIC_RELAXED);
}

bool opencl_has_exported(void)
{
    return has_exported;
}

/* A loader that has several platforms to sort starts their devices before it loads a layer. */
static bool devices_have_started(void)
{
    cl_uint platforms = 0;
    struct own_work work = own_work_begin(false);
    OWN(clGetPlatformIDs)(0, NULL, &platforms);
    own_work_end(work);
    return platforms > 1 && !is_single_threaded();
}

void opencl_before_start(bool through_loader)
{
    bool first = __atomic_fetch_add(&starts, 1, __ATOMIC_RELAXED) == 0;
    if (through_loader) {
        has_exported = true;
        layer_leave_amd();
    } else if (first && devices_have_started()) {
        calltap_counters_missed_threads();
    }
    calltap_counters_prepare();
}

/* Advice must not take an unrecorded release for a leak, nor an unrecorded command for idleness. */
static void note_missed(bool command)
{
    static struct function fact;
    static uint32_t noted_in_epoch[2];
    if (begun_in_epoch && begun_in_epoch == calltap_recorder.epoch && !calltap_thread.own_work &&
        __atomic_exchange_n(&noted_in_epoch[command], begun_in_epoch, __ATOMIC_RELAXED) !=
            begun_in_epoch)
        opencl_fact(&fact, OPENCL_PROTOTYPE(MISSED, missed), NULL, (uint64_t[]){command});
}

void opencl_after_call(const struct opencl_call *call)
{
    if (call->call.mode != CALL_RECORDED &&
        (call->function->releases || call->function->event_at >= 0))
        note_missed(call->function->event_at >= 0);
    if (call->call.mode != CALL_RECORDED || LIKELY(begun_in_epoch == calltap_recorder.epoch) ||
        __atomic_exchange_n(&begun_in_epoch, calltap_recorder.epoch, __ATOMIC_RELAXED) ==
            calltap_recorder.epoch)
        return;
    struct own_work work = own_work_begin(true);
    opencl_define_constants();
    free(cl_agents_load());
    if (first_call_hook)
        first_call_hook();
    own_work_end(work);
}

static void *wrap_symbol(const char *name, void *address)
{
    enum opencl_index index = opencl_index_of(name);
    return index < OPENCL_FUNCTION_COUNT && address == opencl_real(index) ? opencl_wrapper(index)
                                                                          : address;
}

static void want_registers(void)
{
    opencl_settings.occupancy = true;
}

void calltap_opencl_entries(void (*on_first_call)(void), const void *anchor,
                            struct opencl_entries *entries)
{
    first_call_hook = on_first_call;
    late_anchor = anchor;
    calltap_counters_read_every_one();
    *entries = (struct opencl_entries){
        .exported = opencl_exported,
        .set_argument = opencl_set_argument,
        .init_layer = clInitLayer,
        .join_amd = layer_join_amd,
        .wrap_symbol = wrap_symbol,
        .want_registers = want_registers,
        .before_drivers = calltap_counters_prepare,
        .run = opencl_settings.run,
    };
}

__attribute__((constructor)) static void load(void)
{
    calltap_register(&opencl_agent);
}
