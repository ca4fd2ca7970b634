/* The recording settings, read from their CALLTAP_ variables by the launcher and the runtime. */
#ifndef CALLTAP_COMMON_SETTINGS_H
#define CALLTAP_COMMON_SETTINGS_H

#include "common/span.h"
#include "formats/trace/format.h"

#include <stdint.h>

#define SETTING_PREFIX "CALLTAP_"
#define DEFAULT_MAX_SIZE (4ULL << 30)
#define DEFAULT_RUNS_DIRECTORY "calltap-runs"

/* The registry of agents: the name for --trace and libcalltap-NAME.so, and the category. */
#define AGENTS(AGENT) \
    AGENT(opencl, CATEGORY_GPU_TRACE | CATEGORY_GPU_PROFILE) \
    AGENT(mpi, CATEGORY_MPI) \
    AGENT(pthread, CATEGORY_THREADS) \
    AGENT(user, CATEGORY_USER) \
    AGENT(os, CATEGORY_OS)

/* The os agent is not in libcalltap.so. */
#define DEFAULT_CATEGORIES (CATEGORY_ALL & ~CATEGORY_OS)

/* Text points into the environment that was read; NULL when not set. */
struct settings {
    const char *output, *runid, *buffer_directory;
    const char *include, *exclude;
    const char *count, *count_codes;
    uint32_t categories;
    bool nested, stacks, start_paused, monotonic_clock;
    bool serialize, occupancy;
    uint64_t threshold_ns, max_size, start_delay_ns, duration_ns;
};

/* The value of `name`, or NULL. Not getenv: bash defines its own. */
const char *environment_get(char *const *environment, const char *name);

/* Bad values keep their defaults. Returns the name of the last bad variable, or NULL. */
const char *settings_read(char *const *environment, struct settings *settings);

/* The categories of a --trace list. False, with the item in `unknown`, for a wrong name. */
bool settings_parse_trace(const char *text, uint32_t *categories, struct span *unknown);

#endif
