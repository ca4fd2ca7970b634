/* The recording settings, read from their CALLTAP_ variables by the launcher and the runtime. */
#ifndef CALLTAP_COMMON_SETTINGS_H
#define CALLTAP_COMMON_SETTINGS_H

#include "common/span.h"
#include "formats/trace/format.h"

#include <stdint.h>

#define SETTING_PREFIX "CALLTAP_"
#define DEFAULT_MAX_SIZE (4ULL << 30)
#define DEFAULT_RUNS_DIRECTORY "calltap-runs"

/*
 * The agents that --trace chooses among: the name there and in libcalltap-NAME.so, and the
 * categories of its records. Agents may share a category. They are loaded in this order, so
 * OpenMP's locks, which two of them wrap, reach the one that knows of its regions.
 */
#define AGENTS(AGENT) \
    AGENT(opencl, CATEGORY_GPU_TRACE | CATEGORY_GPU_PROFILE) \
    AGENT(mpi, CATEGORY_MPI) \
    AGENT(openmp, CATEGORY_THREADS) \
    AGENT(pthread, CATEGORY_THREADS) \
    AGENT(user, CATEGORY_USER) \
    AGENT(wait, CATEGORY_THREADS) \
    AGENT(os, CATEGORY_OS)

#define AGENT_INDEX(name, categories) AGENT_INDEX_##name,
enum { AGENTS(AGENT_INDEX) AGENT_COUNT };

/* A set of agents has a bit for each, in the order of that list. The bits are in no file. */
#define AGENT_BIT(name) (1U << AGENT_INDEX_##name)

/* Those of libcalltap.so. */
#define DEFAULT_AGENTS (((1U << AGENT_COUNT) - 1) & ~AGENT_BIT(os))

/* Text points into the environment that was read; NULL when not set. */
struct settings {
    const char *output, *runid, *buffer_directory;
    const char *include, *exclude;
    const char *count, *count_codes;
    uint32_t agents; /* the set that --trace chose */
    bool nested, stacks, native_sites, start_paused, monotonic_clock;
    bool serialize, occupancy, mpi_pcontrol;
    uint64_t threshold_ns, max_size, start_delay_ns, duration_ns;
};

/* The value of `name`, or NULL. Not getenv: bash defines its own. */
const char *environment_get(char *const *environment, const char *name);

/* Bad values keep their defaults. Returns the name of the last bad variable, or NULL. */
const char *settings_read(char *const *environment, struct settings *settings);

/* The set of agents of a --trace list. False, with the item in `unknown`, for a wrong name. */
bool settings_parse_agents(const char *text, uint32_t *agents, struct span *unknown);

/* All that the chosen agents record. It does not tell which agents those are. */
uint32_t settings_categories(const struct settings *settings);

#endif
