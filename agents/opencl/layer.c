/* The ways in through a dispatch table: a loader's layer, or an agent of AMD's runtime. */
#include "agents/opencl/opencl.h"

/* AMD's runtime copies as many entries as it is told to, and the oldest has OpenCL 2.0's. */
#define AMD_TABLE_SIZE INDEX_clGetKernelSubGroupInfoKHR

void *opencl_below[OPENCL_FUNCTION_COUNT];

static void *table[OPENCL_FUNCTION_COUNT];
static struct amd_runtime *joined;
static bool is_layer;

/* A call that has been recorded on its way down goes straight on. */
#define FUNCTION(result, name, ...) \
    static word layer_##name(WORDS(COUNT_OF(__VA_ARGS__), word)) \
    { \
        if (opencl_thread.forwarded == INDEX_##name + 1) { \
            opencl_thread.forwarded = 0; \
            return ((__typeof__(&layer_##name))opencl_below[INDEX_##name])( \
                WORDS(COUNT_OF(__VA_ARGS__), )); \
        } \
        ARGUMENTS(COUNT_OF(__VA_ARGS__)); \
        return opencl_layered(INDEX_##name, arguments, ORIGIN); \
    }
#include "agents/opencl/functions.def"
#undef FUNCTION

static void *layer_entry(enum opencl_index index)
{
    switch (index) {
#define FUNCTION(result, name, ...) \
    case INDEX_##name: \
        return layer_##name;
#include "agents/opencl/functions.def"
#undef FUNCTION
    default:
        return NULL;
    }
}

static void fill_table(void *const *below, cl_uint count)
{
    for (cl_uint index = 0; index < count; index++) {
        opencl_below[index] = below[index];
        table[index] = below[index] ? layer_entry(index) : NULL;
    }
}

/* A loader sees every platform, so a way in through it replaces the one through AMD's runtime. */
void layer_leave_amd(void)
{
    struct amd_runtime *runtime = __atomic_exchange_n(&joined, NULL, __ATOMIC_ACQ_REL);
    if (!runtime)
        return;
    runtime->set_table(runtime, opencl_below, AMD_TABLE_SIZE * sizeof(void *));
    memset(opencl_below, 0, sizeof opencl_below);
}

cl_int layer_join_amd(struct amd_runtime *runtime)
{
    void *below[AMD_TABLE_SIZE];
    if (is_layer || joined || opencl_has_exported())
        return CL_SUCCESS;
    cl_int error = runtime->get_table(runtime, below, sizeof below);
    if (error)
        return error;
    fill_table(below, AMD_TABLE_SIZE);
    joined = runtime;
    return runtime->set_table(runtime, table, sizeof below);
}

/* Two libraries may offer this one agent. Under itself, it would pass each call to itself. */
static bool is_installed(void *const *below, cl_uint count)
{
    static uint64_t installed_at;
    bool again = is_layer && installed_at == opencl_starts();
    installed_at = opencl_starts();
    for (cl_uint index = 0; index < count; index++)
        again |= below[index] == layer_entry(index);
    return again;
}

/* Runs again whenever the loader is loaded anew. */
cl_int clInitLayer(cl_uint count, void *const *below, cl_uint *count_ret, void ***table_ret)
{
    count = count < OPENCL_FUNCTION_COUNT ? count : OPENCL_FUNCTION_COUNT;
    if (!below || !count_ret || !table_ret || is_installed(below, count))
        return CL_INVALID_VALUE;
    layer_leave_amd();
    fill_table(below, count);
    is_layer = true;
    *count_ret = count;
    *table_ret = table;
    return CL_SUCCESS;
}
