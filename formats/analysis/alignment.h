/* Correcting the hosts' clocks, so that no message arrives before it was sent. */
#ifndef CALLTAP_ANALYSIS_ALIGNMENT_H
#define CALLTAP_ANALYSIS_ALIGNMENT_H

#include "formats/trace/run.h"

/* Follows run_open, and may number the processes anew. A run with one clock is left as it is. */
void run_align(struct run *run);

#endif
