/*
 * The library that calltap.icd names. A loader opens it as a driver, and finds no platform in it.
 * By then it has added the agents of CL_AGENT to the layers, which the loader reads next.
 */
#include "common/cl_agent.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void load(void)
{
    char *agent = cl_agents_load(), *joined;
    const char *layers = getenv("OPENCL_LAYERS");
    layers = layers ? layers : "";
    if (agent && !strstr(layers, agent) &&
        asprintf(&joined, "%s%s%s", layers, *layers ? ":" : "", agent) > 0) {
        setenv("OPENCL_LAYERS", joined, 1);
        free(joined);
    }
    free(agent);
}
