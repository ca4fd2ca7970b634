/* --pid: watching a process that calltap did not start. */
#ifndef CALLTAP_SAMPLER_ATTACH_H
#define CALLTAP_SAMPLER_ATTACH_H

#include "launcher/record/supervisor.h"
#include "launcher/sampler/sampler.h"

#include <signal.h>

/* Those by which a user ends the watching of something that calltap did not start. */
sigset_t ending_signals(void);

/* The words of its command line, which the arguments' pool keeps. NULL after a message. */
char **attach_command(struct arguments *arguments, pid_t pid);

/*
 * As supervise, but the process is left alone: it waits for its end, the deadline, or Ctrl-C. The
 * status stays STILL_RUNNING, since only a parent learns it. `started` is to set `*sampler`.
 */
int attach(struct supervision *supervision, pid_t pid, struct sampler *const *sampler);

#endif
