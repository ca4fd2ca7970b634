#include "launcher/record/cl_agents.h"

#include "support/messages.h"

#include <dlfcn.h>
#include <unistd.h>

#define PROFILE_AGENT "libCLProfileAgent.so"
#define OCCUPANCY_AGENT "libCLOccupancyAgent.so"

/* Only the loader knows where it looks for a bare name. This asks it, and loads nothing. */
static bool is_found(const char *name)
{
    if (strchr(name, '/'))
        return access(name, R_OK) == 0;
    if (strcmp(name, PROFILE_AGENT) == 0 || strcmp(name, OCCUPANCY_AGENT) == 0)
        return true;
    dlerror();
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) || !dlerror();
}

int cl_agents_check(void)
{
    struct span list = span_of(getenv("CL_AGENT")), item;
    int missing = 0;
    while (span_next(&list, ",", &item)) {
        char *name OWNED = must(strndup(item.data, item.size));
        if (is_found(name))
            continue;
        struct suggestion suggestion = {.typed = span_base_name(item)};
        suggestion_consider(&suggestion, PROFILE_AGENT);
        suggestion_consider(&suggestion, OCCUPANCY_AGENT);
        say("warning: CL_AGENT names %s, which is not found (%s)", name,
            suggestion_text(&suggestion, "", "write it as " PROFILE_AGENT "," OCCUPANCY_AGENT));
        missing++;
    }
    return missing;
}
