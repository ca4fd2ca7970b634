/* Every way into the OpenCL agent, each of which first loads it. */
#include "agents/codexl/codexl.h"
#include "common/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct opencl_entries agent;
static char directory[PATH_MAX];
static bool wants_profile, wants_occupancy;

/*
 * The search for the real OpenCL starts after the library that holds this address: the first that
 * wanted a file. It cannot be this library, which the loader moves to the end of its list when the
 * second is loaded.
 */
static const void *anchor = &agent;

/* Of glibc on this processor. Every later one still has it. */
#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

static __typeof__(dlsym) *next_dlsym(void)
{
    static __typeof__(dlsym) *next;
    if (!next)
        next = dlvsym(RTLD_NEXT, "dlsym", FIRST_VERSION);
    return next;
}

static void request_wanted_files(void)
{
    if (agent.exported && wants_profile)
        tickets_want(CODEXL_PROFILE);
    if (agent.exported && wants_occupancy) {
        tickets_want(CODEXL_OCCUPANCY);
        agent.want_registers();
    }
}

void calltap_codexl_want(const char *suffix)
{
    anchor = anchor == &agent ? suffix : anchor;
    *(strcmp(suffix, CODEXL_PROFILE) == 0 ? &wants_profile : &wants_occupancy) = true;
    request_wanted_files();
}

static void *open_beside(const char *name, int flags)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
}

/*
 * The runtime reads the environment as it loads. Other threads may be reading it too, so it gets a
 * copy, which is never freed.
 */
static void *open_agent(const char *run)
{
    char **given = environ, *output;
    size_t count = 0;
    while (given && given[count])
        count++;
    char **extended = calloc(count + 2, sizeof *extended);
    if (!extended || asprintf(&output, SETTING_PREFIX "OUTPUT=%s", run) < 0) {
        free(extended);
        return NULL;
    }
    extended[0] = output;
    for (size_t i = 0; i < count; i++)
        extended[i + 1] = given[i];
    if (span_of(environment_get(given, SETTING_PREFIX "OUTPUT")).size == 0)
        environ = extended;
    void *library = open_beside("libcalltap-opencl.so", 0);
    if (environ == extended)
        environ = given;
    return library;
}

static void on_first_call(void)
{
    char calltap[PATH_MAX + 32];
    snprintf(calltap, sizeof calltap, "%s/../../bin/calltap", directory);
    ticket_create(calltap, agent.run);
}

static void load_agent(void)
{
    Dl_info own;
    const char *run;
    if (!dladdr(&agent, &own) || !realpath(own.dli_fname, directory) || !(run = tickets_open()))
        return;
    *strrchr(directory, '/') = '\0';
    __typeof__(calltap_opencl_entries) *entries =
        next_dlsym()(RTLD_DEFAULT, "calltap_opencl_entries");
    bool late = !entries;
    void *library = late ? open_beside("libcalltap.so", RTLD_NOLOAD) : NULL;
    if (late && (library || (library = open_agent(run))))
        entries = next_dlsym()(library, "calltap_opencl_entries");
    dlerror();
    if (!entries)
        return;
    entries(on_first_call, late ? anchor : NULL, &agent);
    request_wanted_files();
    on_first_call();
}

static bool wake(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, load_agent);
    errno = saved_errno;
    return agent.exported != NULL;
}

void calltap_codexl_wake(void)
{
    if (wake())
        agent.before_drivers();
}

static const char *name_of(enum opencl_index index)
{
    Dl_info symbol;
    return dladdr(opencl_wrapper(index), &symbol) ? symbol.dli_sname : "";
}

/* Without its agent, the program goes on unprofiled. */
word opencl_exported(enum opencl_index index, const word *arguments, struct origin origin)
{
    static const uint8_t counts[] = {
#define FUNCTION(result, name, ...) COUNT_OF(__VA_ARGS__),
#include "agents/opencl/functions.def"
#undef FUNCTION
    };
    if (wake())
        return agent.exported(index, arguments, origin);
    void *real = next_dlsym()(RTLD_NEXT, name_of(index));
    return real ? invoke(real, arguments, counts[index]) : (word)CL_INVALID_PLATFORM;
}

word opencl_set_argument(WORDS(4, word), struct origin origin)
{
    ARGUMENTS(4);
    return wake() ? agent.set_argument(WORDS(4, ), origin)
                  : opencl_exported(INDEX_clSetKernelArg, arguments, origin);
}

cl_int clInitLayer(cl_uint count, void *const *below, cl_uint *count_ret, void ***table_ret)
{
    return wake() ? agent.init_layer(count, below, count_ret, table_ret) : CL_OUT_OF_RESOURCES;
}

EXPORT cl_int clAgent_OnLoad(struct amd_runtime *runtime);
EXPORT cl_int vdiAgent_OnLoad(struct amd_runtime *runtime) __attribute__((alias("clAgent_OnLoad")));

cl_int clAgent_OnLoad(struct amd_runtime *runtime)
{
    return wake() ? agent.join_amd(runtime) : CL_OUT_OF_RESOURCES;
}

__attribute__((noinline)) static void *find_in_library(void *handle, const char *name)
{
    void *address = next_dlsym()(handle, name);
    return address && wake() ? agent.wrap_symbol(name, address) : address;
}

/* dlsym depends on its return address, so it is reached by a tail call: see codexl.mk. */
EXPORT void *dlsym(void *restrict handle, const char *restrict name)
{
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT && name[0] == 'c' && name[1] == 'l' &&
        name[2] >= 'A' && name[2] <= 'Z')
        return find_in_library(handle, name);
    return next_dlsym()(handle, name);
}
