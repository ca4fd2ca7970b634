/* The ways into the agent, which the CL_AGENT libraries also offer. */
#ifndef CALLTAP_AGENTS_OPENCL_ENTRIES_H
#define CALLTAP_AGENTS_OPENCL_ENTRIES_H

#include "preload/wrapper.h"

#include <stdbool.h>
#include <stddef.h>

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

/* The dispatch table's functions, the extensions that have a row, and then any other. */
enum opencl_index {
#define FUNCTION(result, name, ...) INDEX_##name,
#include "agents/opencl/functions.def"
    OPENCL_FUNCTION_COUNT,
    OPENCL_LAST_FUNCTION = OPENCL_FUNCTION_COUNT - 1,
#include "agents/opencl/extensions.def"
#undef FUNCTION
    INDEX_UNLISTED
};

/* Where a call to an exported function goes. */
word opencl_exported(enum opencl_index index, const word *arguments, struct origin origin);
word opencl_set_argument(WORDS(4, word), struct origin origin);

/* The exported wrapper of a function. */
void *opencl_wrapper(enum opencl_index index);

/* A loader's layer. */
EXPORT cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *size_ret);
EXPORT cl_int clInitLayer(cl_uint count, void *const *below, cl_uint *count_ret, void ***table_ret);

/* What AMD's runtime gives to an agent. */
struct amd_runtime {
    void *unused[7];
    cl_int (*get_table)(struct amd_runtime *runtime, void **table, size_t size);
    cl_int (*set_table)(struct amd_runtime *runtime, void *const *table, size_t size);
};

/* The agent, as a library that loads it late sees it. */
struct opencl_entries {
    __typeof__(opencl_exported) *exported;
    __typeof__(opencl_set_argument) *set_argument;
    __typeof__(clInitLayer) *init_layer;
    cl_int (*join_amd)(struct amd_runtime *runtime);
    /* What dlsym should give for a symbol that it found at `address`. */
    void *(*wrap_symbol)(const char *name, void *address);
    void (*want_registers)(void);
    void (*before_drivers)(void); /* start their threads */
    const char *run;
};

/*
 * `on_first_call` runs in each process that makes a call, a forked child too. An agent that has
 * been loaded late looks for the real functions after the library that holds `anchor`. For any
 * other, that is NULL.
 */
EXPORT void calltap_opencl_entries(void (*on_first_call)(void), const void *anchor,
                                   struct opencl_entries *entries);

#endif
