/* Reading each process's counters from outside, for --interval. */
#ifndef CALLTAP_SAMPLER_READINGS_H
#define CALLTAP_SAMPLER_READINGS_H

#include "launcher/sampler/plan.h"
#include "launcher/sampler/writer.h"

struct readings;

/* Of `root` and its descendants. */
struct readings *readings_new(const struct plan *plan, pid_t root, struct writer *writer);

/* Looks for new processes, and reads all. Without `counts`, that only starts the next interval. */
void readings_take(struct readings *readings, bool counts);

void readings_free(struct readings *readings);

#endif
