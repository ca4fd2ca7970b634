/*
 * libCLProfileAgent.so and libCLOccupancyAgent.so only say which file is wanted. The rest is in
 * libcalltap-codexl.so, which does nothing until the process turns to OpenCL.
 */
#ifndef CALLTAP_AGENTS_CODEXL_H
#define CALLTAP_AGENTS_CODEXL_H

#include "agents/opencl/entries.h"
#include "common/cl_agent.h"

/* ---- loader.c ---- */

/* Takes CODEXL_PROFILE or CODEXL_OCCUPANCY, as a constant of the caller's own. */
EXPORT void calltap_codexl_want(const char *suffix);

/* Loads the runtime and the OpenCL agent, unless the process has them. */
EXPORT void calltap_codexl_wake(void);

/* ---- spawn.c ---- */

/* Runs a command, and waits for it unless it is `detached`. A detached one has no stderr. */
void spawn_unseen(char *const *words, char *const *variables, bool detached);

/* ---- tickets.c ---- */

/* Makes the directory of tickets, and returns where a run of the process's own would go. */
const char *tickets_open(void);
void tickets_want(const char *suffix);

/* Has the calling process's files written when it ends, by the `calltap` at that path. */
void ticket_create(const char *calltap, const char *run);

#endif
