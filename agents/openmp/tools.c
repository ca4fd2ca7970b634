/*
 * Becoming the OMPT tool of LLVM's or Intel's runtime. A runtime takes only one, so the agent finds
 * the tool that it would have taken, and stands between the two.
 */
#include "agents/openmp/ompt.h"
#include "agents/openmp/openmp.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct ompt_tool *tool_starter(unsigned version, const char *runtime);

EXPORT tool_starter ompt_start_tool;

ompt_callback *users_callbacks[OMPT_EVENTS];
struct ompt_tool *users_tool;
bool openmp_is_tool;

static ompt_lookup *runtime_lookup;
static int (*runtime_set)(int event, ompt_callback *callback);

/* ---- What the user's tool sees ---- */

static int set_users_callback(int event, ompt_callback *callback)
{
    if (event >= 0 && event < OMPT_EVENTS)
        users_callbacks[event] = callback;
    return runtime_set(event, own_callback(event) ? own_callback(event) : callback);
}

static int get_users_callback(int event, ompt_callback **callback)
{
    int (*runtime_get)(int, ompt_callback **) = runtime_lookup("ompt_get_callback");
    if (!own_callback(event))
        return runtime_get(event, callback);
    if (!users_callbacks[event] || !runtime_get(event, callback))
        return 0;
    *callback = users_callbacks[event];
    return 1;
}

static void *look_up_for_user(const char *name)
{
    return strcmp(name, "ompt_set_callback") == 0   ? (void *)set_users_callback
           : strcmp(name, "ompt_get_callback") == 0 ? (void *)get_users_callback
                                                    : runtime_lookup(name);
}

static void drop_users_tool(void)
{
    users_tool = NULL;
    for (int event = 0; event < OMPT_EVENTS; event++)
        if (users_callbacks[event])
            set_users_callback(event, NULL);
}

/* ---- What the runtime sees ---- */

static int initialize(ompt_lookup *lookup, int initial_device, word *data)
{
    (void)data;
    openmp_is_tool = true;
    runtime_lookup = lookup;
    runtime_set = lookup("ompt_set_callback");
    for (int event = 0; event < OMPT_EVENTS; event++)
        if (own_callback(event) && runtime_set(event, own_callback(event)) < OMPT_SET_SOMETIMES)
            NOTE_ONCE("its OpenMP runtime does not tell of all regions, tasks and waits");
    if (users_tool && !users_tool->initialize(look_up_for_user, initial_device, &users_tool->data))
        drop_users_tool();
    return 1;
}

static void finalize(word *data)
{
    (void)data;
    if (users_tool && users_tool->finalize)
        users_tool->finalize(&users_tool->data);
}

static struct ompt_tool *start_library(const char *path, unsigned version, const char *runtime)
{
    void *library = dlopen(path, RTLD_LAZY);
    tool_starter *start = library ? dlsym(library, "ompt_start_tool") : NULL;
    struct ompt_tool *tool = start && start != ompt_start_tool ? start(version, runtime) : NULL;
    if (library && !tool)
        dlclose(library);
    return tool;
}

/* As the runtime would go on. */
static struct ompt_tool *start_listed_tool(unsigned version, const char *runtime)
{
    struct ompt_tool *tool = NULL;
    struct span paths = span_of(environment_get(environ, "OMP_TOOL_LIBRARIES")), path;
    while (!tool && span_next(&paths, ":", &path)) {
        char *file = strndup(path.data, path.size);
        tool = file ? start_library(file, version, runtime) : NULL;
        free(file);
    }
    return tool;
}

struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime)
{
    static struct ompt_tool own;
    tool_starter *next = calltap_find_next(&own, "ompt_start_tool", false);
    struct ompt_tool *tool = next ? next(version, runtime) : NULL;
    if (!openmp_is_chosen())
        return tool;
    /* Only the runtime knows where to find the tool that explains it to ThreadSanitizer. */
    if (!tool && calltap_find_next(NULL, "__tsan_init", false)) {
        NOTE_ONCE("its OpenMP regions are not seen, since ThreadSanitizer needs OMPT");
        return NULL;
    }
    users_tool = tool ? tool : start_listed_tool(version, runtime);
    own.initialize = initialize;
    own.finalize = finalize;
    return &own;
}
