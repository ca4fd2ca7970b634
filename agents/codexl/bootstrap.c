/*
 * The library that calltap.icd names. A loader opens it as a driver, and finds no platform in it.
 * By then it has added the agents of CL_AGENT to the layers, which the loader reads next.
 */
#include "agents/codexl/codexl.h"
#include "common/span.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool names_only_ours(void)
{
    struct span list = span_of(secure_getenv("CL_AGENT")), item;
    char path[PATH_MAX];
    while (span_next(&list, ",", &item)) {
        snprintf(path, sizeof path, "%.*s", (int)item.size, item.data);
        if (!span_matches_any(span_base_name(item),
                              "libCLProfileAgent.so,libCLOccupancyAgent.so") ||
            (strchr(path, '/') && access(path, R_OK) != 0))
            return false;
    }
    return true;
}

/* Nothing in the program may print, so `calltap` tells a misspelt name from another tool's agent.
 */
static void check_names(void)
{
    Dl_info own;
    char library[PATH_MAX], calltap[PATH_MAX + 32], *variables[3] = {0};
    if (names_only_ours() || !dladdr((void *)check_names, &own) ||
        !realpath(own.dli_fname, library))
        return;
    *strrchr(library, '/') = '\0';
    snprintf(calltap, sizeof calltap, "%s/../../bin/calltap", library);
    size_t count = 0;
    for (char **variable = environ; *variable && count < 2; variable++)
        if (span_matches_any(span_of(*variable), "CL_AGENT=*,LD_LIBRARY_PATH=*"))
            variables[count++] = *variable;
    spawn_unseen((char *[]){calltap, "codexl", "--check-agents", NULL}, variables, false);
}

__attribute__((constructor)) static void load(void)
{
    int saved_errno = errno;
    check_names();
    char *agent = cl_agents_load(), *joined;
    const char *layers = getenv("OPENCL_LAYERS");
    layers = layers ? layers : "";
    if (agent && !strstr(layers, agent) &&
        asprintf(&joined, "%s%s%s", layers, *layers ? ":" : "", agent) > 0) {
        setenv("OPENCL_LAYERS", joined, 1);
        free(joined);
    }
    free(agent);
    errno = saved_errno;
}
