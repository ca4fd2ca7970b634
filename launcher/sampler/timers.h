/* The launcher's side of agents/timer: samples that need no perf events. */
#ifndef CALLTAP_SAMPLER_TIMERS_H
#define CALLTAP_SAMPLER_TIMERS_H

#include "launcher/record/recording.h"
#include "launcher/sampler/tracker.h"

struct timers;

/*
 * Where the plan asks for a clock's samples and perf events are not to be had, this changes it to
 * timers, and adds their agent to the recording. Samples by default never get them.
 */
void timers_prepare(struct plan *plan, struct recording *recording, struct arguments *arguments);

/* Tells the writer of the plan's events. */
void timers_start(struct timers *timers, struct writer *writer, bool enabled);

void timers_enable(struct timers *timers, bool enabled);

/* How soon the samples must be taken in; `promptly` for a tracker that reads processes. */
uint64_t timers_longest_sleep_ns(const struct timers *timers, uint64_t longest_ns, bool promptly);

/* Gives the tracker, in order, all that has been handed over. */
void timers_drain(struct timers *timers, struct tracker *tracker);

/* Any process that runs on then stops its timers. */
void timers_close(struct timers *timers);

#endif
