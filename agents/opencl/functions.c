/* What the rows of functions.def and extensions.def say, and where the real functions are. */
#include "agents/opencl/opencl.h"

#include <dlfcn.h>

#define HEAD_STATUS "enum cl_error "
#define HEAD_OBJECT "ptr "
#define HEAD_VOID "void "

struct opencl_function opencl_functions[INDEX_UNLISTED];

static const uint8_t results[] = {
#define FUNCTION(result, name, ...) result,
#include "agents/opencl/functions.def"

#include "agents/opencl/extensions.def"
#undef FUNCTION
    VOID};

/* Switches, since a table of pointers would be relocated in every process that starts. */
static const char *prototype_of(enum opencl_index index)
{
    switch (index) {
#define FUNCTION(result, name, ...) \
    case INDEX_##name: \
        return HEAD_##result #name "(" #__VA_ARGS__ ")";
#include "agents/opencl/extensions.def"
#include "agents/opencl/functions.def"
#undef FUNCTION
    default:
        return "";
    }
}

const char *opencl_name(enum opencl_index index)
{
    switch (index) {
#define FUNCTION(result, name, ...) \
    case INDEX_##name: \
        return #name;
#include "agents/opencl/extensions.def"
#include "agents/opencl/functions.def"
#undef FUNCTION
    default:
        return "";
    }
}

enum opencl_index opencl_index_of(const char *name)
{
    enum opencl_index index = 0;
    while (index < INDEX_UNLISTED && strcmp(name, opencl_name(index)) != 0)
        index++;
    return index;
}

void opencl_describe(struct opencl_function *function, enum opencl_index index,
                     const char *prototype)
{
    struct span name = span_of(opencl_name(index));
    bool timed = span_matches_any(name, "clEnqueue*") &&
                 !span_matches_any(name, "*Marker*,*Barrier*,*WaitForEvents");
    calltap_describe(&function->function, &opencl_agent, prototype);
    function->index = index;
    function->releases = span_matches_any(name, "clRelease*,*Free*");
    function->result = results[index];
    function->error_at = (int8_t)calltap_parameter(prototype, "errcode_ret");
    function->event_at = (int8_t)(timed ? calltap_parameter(prototype, "event") : -1);
    function->blocking_at = (int8_t)calltap_parameter(prototype, "blocking_*");
    function->size_at = (int8_t)calltap_parameter(prototype, "size");
    function->region_at = (int8_t)calltap_parameter(prototype, "region");
    function->image_at = (int8_t)calltap_parameter(prototype, "image,src_image,dst_image");
    function->callback_at = (int8_t)calltap_parameter(prototype, "pfn_*,user_func");
    if (function->error_at >= 0)
        function->function.error_outs = (uint16_t)(1U << function->error_at);
    __atomic_store_n(&function->ready, true, __ATOMIC_RELEASE);
}

static void prepare(void *context)
{
    enum opencl_index index = *(const enum opencl_index *)context;
    opencl_describe(&opencl_functions[index], index, prototype_of(index));
}

struct opencl_function *opencl_prepare(enum opencl_index index)
{
    calltap_section(prepare, &index);
    return &opencl_functions[index];
}

void *opencl_real(enum opencl_index index)
{
    struct function *function = &opencl_functions[index].function;
    void *real = function_real(function);
    if (LIKELY(real))
        return real;
    if (opencl_anchor() == &opencl_agent)
        return calltap_resolve(function, &opencl_agent, prototype_of(index), "", false);
    /* An agent that was loaded late does not see dlclose, so the library is made to stay. */
    Dl_info library;
    real = calltap_find_next(opencl_anchor(), opencl_name(index), false);
    if (real && dladdr(real, &library) && dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD))
        __atomic_store_n(&function->real, real, __ATOMIC_RELEASE);
    return real;
}

static void keep_library(void *unused)
{
    (void)unused;
    Dl_info library;
    if (dladdr(opencl_real(INDEX_clGetEventInfo), &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void opencl_keep_library(void)
{
    static bool kept;
    if (!__atomic_exchange_n(&kept, true, __ATOMIC_RELAXED))
        calltap_section(keep_library, NULL);
}

static cl_int unsupported(void)
{
    return CL_INVALID_OPERATION;
}

void *opencl_find_own(enum opencl_index index)
{
    void *next = opencl_real(index);
    return next ? next : (void *)unsupported;
}

void opencl_fact(struct function *fact, const char *prototype, const struct call *call,
                 const uint64_t *values)
{
    if (!LIKELY(__atomic_load_n(&fact->prototype, __ATOMIC_ACQUIRE))) {
        fact->fact = true;
        calltap_describe(fact, &opencl_agent, prototype);
    }
    calltap_fact(fact, call, values);
}
