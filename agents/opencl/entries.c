/* The ways into the agent: exported symbols, which dlsym also gives out, and a loader layer. */
#include "agents/opencl/opencl.h"

#define LAYER_API_VERSION 0x4240
#define LAYER_NAME 0x4241
#define LAYER_VERSION_100 100

#define FUNCTION(result, name, ...) \
    WRAPPER(wrap_##name, #name, COUNT_OF(__VA_ARGS__)) \
    { \
        ARGUMENTS(COUNT_OF(__VA_ARGS__)); \
        return opencl_exported(INDEX_##name, arguments, ORIGIN); \
    } \
    static word layer_##name(WORDS(COUNT_OF(__VA_ARGS__), word)) \
    { \
        ARGUMENTS(COUNT_OF(__VA_ARGS__)); \
        return opencl_layered(INDEX_##name, arguments, ORIGIN); \
    }
#include "agents/opencl/functions.def"
#undef FUNCTION

/* Switches, since a table of pointers would be relocated in every process that starts. */
void *opencl_wrapper(enum opencl_index index)
{
    switch (index) {
#define FUNCTION(result, name, ...) \
    case INDEX_##name: \
        return wrap_##name;
#include "agents/opencl/functions.def"
#undef FUNCTION
    default:
        return NULL;
    }
}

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

EXPORT cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *size_ret);
EXPORT cl_int clInitLayer(cl_uint count, void *const *below, cl_uint *count_ret, void ***table_ret);

cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *size_ret)
{
    const cl_uint version = LAYER_VERSION_100;
    struct bytes answer = {(const uint8_t *)&version, sizeof version};
    if (name == LAYER_NAME)
        answer = (struct bytes){(const uint8_t *)"calltap", sizeof "calltap"};
    else if (name != LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    if (value && size < answer.size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, answer.data, answer.size);
    if (size_ret)
        *size_ret = answer.size;
    return CL_SUCCESS;
}

/* Runs again whenever the loader is loaded anew. */
cl_int clInitLayer(cl_uint count, void *const *below, cl_uint *count_ret, void ***table_ret)
{
    static void *table[OPENCL_FUNCTION_COUNT];
    if (!below || !count_ret || !table_ret)
        return CL_INVALID_VALUE;
    count = count < OPENCL_FUNCTION_COUNT ? count : OPENCL_FUNCTION_COUNT;
    for (cl_uint index = 0; index < count; index++) {
        opencl_set_below_layer(index, below[index]);
        table[index] = below[index] ? layer_entry(index) : NULL;
    }
    *count_ret = count;
    *table_ret = table;
    return CL_SUCCESS;
}
