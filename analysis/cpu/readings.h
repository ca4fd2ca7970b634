/* From what the counters of --interval had come to at each reading, to how they changed. */
#ifndef CALLTAP_ANALYSIS_CPU_READINGS_H
#define CALLTAP_ANALYSIS_CPU_READINGS_H

#include "analysis/records/selection.h"

struct counter_change {
    const struct process *process;
    const char *event;
    int64_t end_ns, duration_ns;
    int64_t value;        /* scaled up to the whole interval; UNKNOWN if it never ran */
    double running_share; /* of the interval, from 0 to 1 */
};

/* Calls back with each selected change, in no particular order. */
void readings_analyse(const struct run *run, const struct selection *selection,
                      void (*change)(void *context, const struct counter_change *change),
                      void *context);

#endif
