/*
 * Functions that a program asks a platform for. Each platform has its own, so each address gets a
 * wrapper of its own, which libffi builds.
 */
#include "agents/opencl/opencl.h"
#include "common/ffi.h"
#include "preload/unseen.h"

#include <stdio.h>
#include <stdlib.h>

#define REGISTER_ARGUMENTS 6

struct extension {
    struct extension *next;
    struct opencl_function *function;
    void *real, *wrapper;
    ffi_cif shape;
    ffi_type *types[MAX_ARGUMENTS];
    char name[];
};

static struct extension *extensions;
static int lock;

/* libffi leaves the arguments that came on the stack where they were, above the return address. */
static struct origin origin_of(void *const *arguments)
{
    const uintptr_t *stack = arguments[REGISTER_ARGUMENTS];
    return (struct origin){stack[-1], (uintptr_t)stack};
}

static void on_call(ffi_cif *shape, void *result, void **arguments, void *data)
{
    const struct extension *extension = data;
    word given[MAX_ARGUMENTS];
    for (unsigned i = 0; i < MAX_ARGUMENTS; i++)
        given[i] = i < shape->nargs ? *(word *)arguments[i] : 0;
    *(word *)result =
        opencl_trace(extension->function, extension->real, true, given, origin_of(arguments));
}

/* A function with no row is recorded by name and time. Its words are passed on unread. */
static struct opencl_function *function_named(const char *name)
{
    enum opencl_index index = opencl_index_of(name);
    if (index != INDEX_UNLISTED)
        return opencl_function(index);
    for (const struct extension *other = extensions; other; other = other->next)
        if (strcmp(other->name, name) == 0)
            return other->function;
    struct opencl_function *function = calloc(1, sizeof *function);
    char *prototype;
    if (!function || asprintf(&prototype, "void %s(void)", name) < 0) {
        free(function);
        return NULL;
    }
    opencl_describe(function, index, prototype);
    return function;
}

static void *find_or_build(const struct libffi *libffi, const char *name, void *address)
{
    struct extension *extension = extensions;
    for (; extension; extension = extension->next)
        if (extension->real == address && strcmp(extension->name, name) == 0)
            return extension->wrapper;
    if (!(extension = calloc(1, sizeof *extension + strlen(name) + 1)))
        return NULL;
    stpcpy(extension->name, name);
    extension->real = address;
    for (unsigned i = 0; i < MAX_ARGUMENTS; i++)
        extension->types[i] = libffi->word_type;
    if (!(extension->function = function_named(name)) ||
        libffi->prep_cif(&extension->shape, FFI_DEFAULT_ABI, MAX_ARGUMENTS, libffi->word_type,
                         extension->types) != FFI_OK ||
        !(extension->wrapper = libffi_closure(libffi, &extension->shape, on_call, extension))) {
        free(extension);
        return NULL;
    }
    extension->next = extensions;
    extensions = extension;
    return extension->wrapper;
}

void *extension_wrap(const char *name, void *address)
{
    static uint32_t last_process;
    /* A loader asks for these two, of a library that is to serve as its driver or layer. */
    if (!name || span_matches_any(span_of(name), "clIcd*,*Layer*"))
        return address;
    enum opencl_index index = opencl_index_of(name);
    if (index < OPENCL_FUNCTION_COUNT &&
        (address == opencl_real(index) || address == opencl_wrapper(index)))
        return opencl_wrapper(index);
    struct own_work work = own_work_begin(true);
    const struct libffi *libffi = libffi_load();
    struct cancellation cancellation = calltap_hold_cancellation();
    calltap_lock(&lock);
    void *wrapper = libffi ? find_or_build(libffi, name, address) : NULL;
    calltap_unlock(&lock);
    calltap_allow_cancellation(cancellation);
    if (!wrapper && address && calltap_is_first(&last_process))
        calltap_unseen(CATEGORY_GPU_TRACE,
                       "calls to OpenCL extensions were not recorded: that takes libffi.so.8");
    own_work_end(work);
    return wrapper ? wrapper : address;
}
