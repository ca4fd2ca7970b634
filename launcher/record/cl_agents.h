/* Checking CL_AGENT, which the code that reads it in the program cannot complain about. */
#ifndef CALLTAP_LAUNCHER_RECORD_CL_AGENTS_H
#define CALLTAP_LAUNCHER_RECORD_CL_AGENTS_H

/* Warns of each library in it that cannot be found. Returns how many those are. */
int cl_agents_check(void);

#endif
