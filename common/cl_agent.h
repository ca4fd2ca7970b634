/* CL_AGENT, the list of libraries that CodeXL's users name their profilers in. */
#ifndef CALLTAP_COMMON_CL_AGENT_H
#define CALLTAP_COMMON_CL_AGENT_H

/* The suffixes of their files, and how the name of a directory of tickets starts. */
#define CODEXL_PROFILE "csv"
#define CODEXL_OCCUPANCY "occupancy"
#define CODEXL_TICKETS "calltap-agent-"

/* Loads and starts those that are calltap's. Returns the path of one, to be freed, or NULL. */
char *cl_agents_load(void);

#endif
