#include "common/cl_agent.h"

#include "common/span.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* A bare name is looked for beside this library, and then wherever the loader looks. */
static void *open_agent(struct span item, char **path)
{
    Dl_info own;
    void *library = NULL;
    if (span_base_name(item).size == item.size && dladdr((void *)open_agent, &own) &&
        asprintf(path, "%.*s%.*s",
                 (int)(span_base_name(span_of(own.dli_fname)).data - own.dli_fname), own.dli_fname,
                 (int)item.size, item.data) > 0 &&
        !(library = dlopen(*path, RTLD_NOW | RTLD_LOCAL)))
        free(*path);
    if (!library && (*path = strndup(item.data, item.size)))
        library = dlopen(*path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        dlerror();
    return library;
}

char *cl_agents_load(void)
{
    struct span list = span_of(secure_getenv("CL_AGENT")), item;
    void (*wake)(void) = NULL;
    char *loaded = NULL;
    while (span_next(&list, ",", &item)) {
        char *path = NULL;
        if (!span_matches_any(span_base_name(item), "libCLProfileAgent.so,libCLOccupancyAgent.so"))
            continue;
        void *library = open_agent(item, &path);
        /* AMD's own libraries have these names too. */
        if (library && !wake && (wake = dlsym(library, "calltap_codexl_wake")))
            loaded = path;
        else
            free(path);
    }
    if (wake)
        wake();
    return loaded;
}
