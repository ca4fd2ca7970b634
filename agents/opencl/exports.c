/* The exported symbols, which dlsym also gives out. The CL_AGENT libraries have them too. */
#include "agents/opencl/entries.h"

#include <string.h>

#define LAYER_API_VERSION 0x4240
#define LAYER_NAME 0x4241
#define LAYER_VERSION_100 100

#define FUNCTION(result, name, ...) \
    WRAPPER(wrap_##name, #name, COUNT_OF(__VA_ARGS__)) \
    { \
        ARGUMENTS(COUNT_OF(__VA_ARGS__)); \
        if (INDEX_##name == INDEX_clSetKernelArg) \
            return opencl_set_argument(arguments[0], arguments[1], arguments[2], arguments[3], \
                                       ORIGIN); \
        return opencl_exported(INDEX_##name, arguments, ORIGIN); \
    }
#include "agents/opencl/functions.def"
#undef FUNCTION

/* A switch, since a table of pointers would be relocated in every process that starts. */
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

cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *size_ret)
{
    const cl_uint version = LAYER_VERSION_100;
    const void *answer = name == LAYER_NAME ? "calltap" : (const void *)&version;
    size_t answer_size = name == LAYER_NAME ? sizeof "calltap" : sizeof version;
    if ((name != LAYER_NAME && name != LAYER_API_VERSION) || (value && size < answer_size))
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, answer, answer_size);
    if (size_ret)
        *size_ret = answer_size;
    return CL_SUCCESS;
}
