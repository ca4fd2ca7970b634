/*
 * The sampler: a thread of the launcher that samples the process tree and reads its counters.
 *
 * Its perf events are opened before the program's exec, and inherited. With stacks, the kernel
 * copies the registers and the top of the stack at each sample. The sampler unwinds them at once,
 * by .eh_frame or .debug_frame, and by frame pointers where code has neither. Only addresses are
 * stored, and each distinct stack once, so translating unwinds nothing.
 */
#ifndef CALLTAP_SAMPLER_H
#define CALLTAP_SAMPLER_H

#include "common/control.h"
#include "launcher/record/recording.h"
#include "launcher/sampler/plan.h"

struct sampler;

/* Makes samples the default, unless --no-sample or its variable is given. 0, or -1 after a message.
 */
int sampler_by_default(struct arguments *arguments);

/* The same on another host, if the launcher that the variables came from did so. */
void sampler_inherit_default(struct arguments *arguments);

/* As plan_read. Where the plan needs an agent, it adds that to the recording. */
int sampler_prepare(struct plan *plan, struct arguments *arguments, struct recording *recording);

/*
 * `pid` is about to exec the program, or is the plan's own. NULL where the plan asks for nothing.
 * What cannot be had is told of, and the program runs without it.
 */
struct sampler *sampler_start(const struct plan *plan, const char *run,
                              const struct control *control, pid_t pid);

/* Whether it records anything. */
bool sampler_works(const struct sampler *sampler);

/* Completes the run's files, and frees the sampler, which may be NULL. */
void sampler_stop(struct sampler *sampler);

/* For a command that starts no sampler: -1, after a message, if the options ask for one. */
int sampler_refuse(const struct arguments *arguments);

/* Adds what this user can sample here, for `calltap info`. */
void sampler_describe(struct text *text);

#endif
