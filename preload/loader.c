/* Programs that look functions up with dlsym, and libraries that are unloaded. */
#include "preload/runtime.h"

#include <dlfcn.h>
#include <errno.h>

/* The wrapper of that name, where an agent wants dlsym to know of it. */
static void *find_wrapper(const void *handle, const char *name, const struct agent **owner)
{
    struct module module;
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next) {
        *owner = agent;
        if (span_matches_any(span_of(name), agent->symbol_patterns) &&
            module_find((uintptr_t)agent, &module))
            /* An OpenCL loader asks the agent's own library for its layer. */
            return module.map == handle ? NULL : module_symbol(module.map, name, false);
    }
    return NULL;
}

/* True, with the answer in `result`, where dlsym's own would be wrong. */
__attribute__((noinline)) static bool answer(void *handle, const char *name, void **result)
{
    const struct agent *agent;
    for (agent = runtime.agents; agent; agent = agent->next)
        if (agent->answer_dlsym && agent->answer_dlsym(handle, name, result))
            return true;
    void *wrapper = find_wrapper(handle, name, &agent);
    if (!wrapper)
        return false;
    void *real = calltap_find_next(agent, name, false);
    if (handle == RTLD_NEXT && real)
        return false;
    *result = NEXT(dlsym)(handle, name);
    if (*result == wrapper && !real)
        /* Looking beyond ourselves fails, and leaves the dlerror of a missing library. */
        *result = NEXT(dlsym)(RTLD_NEXT, name);
    else if (*result && *result == real)
        *result = wrapper;
    return true;
}

/* dlsym depends on its return address, so it is reached by a tail call: see the Makefile. */
EXPORT void *dlsym(void *restrict handle, const char *restrict name)
{
    {
        void *result;
        if (answer(handle, name, &result))
            return result;
    }
    return NEXT(dlsym)(handle, name);
}

EXPORT int dlclose(void *handle)
{
    int result = NEXT(dlclose)(handle);
    functions_after_unload();
    if (process.module_count > 0 && calltap_thread.guard != GUARD_RUNTIME)
        sites_after_unload();
    return result;
}
