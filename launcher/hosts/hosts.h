/* Recording on other hosts, as the rest of the launcher sees it. */
#ifndef CALLTAP_HOSTS_HOSTS_H
#define CALLTAP_HOSTS_HOSTS_H

#include "launcher/cli/options.h"
#include "launcher/record/supervisor.h"
#include "launcher/runs/runs.h"

/* ---- fetch.c ---- */

/*
 * Brings back what the run has left on other hosts: those that ssh was followed to, those of
 * --hosts, and the nodes of the Slurm allocation. Says what went wrong, and then returns -1.
 */
int hosts_fetch(const struct arguments *arguments, const char *run);

/* The same for those that ssh was followed to, with no message. It returns what visit_all does. */
int hosts_fetch_followed(const char *run);

/* Makes the hosts that were followed record when this one does. 0, or -1 after a message. */
int hosts_share_window(const char *run);

/* ---- follow.c ---- */

/* Where the program is ssh itself, no agent sees it start, so this puts the stand-in before it. */
void hosts_follow_program(struct arguments *arguments, struct supervision *supervision);

/* ---- job.c ---- */

/* Lets go of the run, and says whether this launcher is the one that reports on it. */
bool job_leave(const struct arguments *arguments, const char *run, const struct run_hold *hold);

/* ---- The parts of `calltap remote`. Each returns an exit status. ---- */

/* follow.c: stands in for a traced program's ssh. */
int remote_follow(char **words);

/* serve.c: answers a link. */
int remote_serve(void);

#endif
