/* --call and --config, checked and compiled into what the agents read. */
#ifndef CALLTAP_LAUNCHER_RECORD_TRACING_TRACING_H
#define CALLTAP_LAUNCHER_RECORD_TRACING_TRACING_H

#include "launcher/cli/options.h"

#define LONGEST_SETTINGS_FILE (1 << 20)

/* ---- calls.c ---- */

/* Adds the value of CALLTAP_CALL_CODES, if any, to `codes`. 0, or -1 after a message. */
int calls_compile(const struct arguments *arguments, struct text *codes);

/* ---- config.c ---- */

/* Turns the file of --config or PDT_CONFIG_FILE into --trace and --exclude. 0, or -1 likewise. */
int config_apply(struct arguments *arguments);

/* ---- groups.c ---- */

typedef VECTOR(const char *) function_list;

/* The set of agents that --trace chooses, or the default ones. */
uint32_t traced_agents(const struct arguments *arguments);

/* The functions that an agent records; none for one that was not built. `pool` keeps them. */
function_list agent_functions(const char *agent, struct pool *pool);

struct subgroup {
    const char *agent, *name, *patterns;
};

/* Until one with no name. */
extern const struct subgroup subgroups[];

/* The first of the agent's subgroups that the function matches. */
const struct subgroup *subgroup_of(const char *agent, const char *function);

/* ---- files.c ---- */

/* Adds the contents of a file that a user wrote for `option`. 0, or -1 after a message. */
int settings_file_read(const char *path, const char *option, struct text *contents);

#endif
