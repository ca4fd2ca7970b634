/* Following processes and their mappings through the kernel's records, to locate each sample. */
#ifndef CALLTAP_SAMPLER_TRACKER_H
#define CALLTAP_SAMPLER_TRACKER_H

#include "launcher/sampler/rings.h"

struct tracker;

struct tracker *tracker_new(struct writer *writer, bool with_stacks);

/* Takes in a process that was running before its events were opened. */
void tracker_adopt(struct tracker *tracker, pid_t pid);

/* For rings_drain. */
void tracker_visit(void *tracker, const struct perf_record *record);

/* Puts in the run what readers need to name the samples, and frees the tracker. */
void tracker_finish(struct tracker *tracker);

#endif
