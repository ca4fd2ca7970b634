/* Filling `regions` and `series` from the trace points. */
#ifndef CALLTAP_REPORT_USER_REGIONS_H
#define CALLTAP_REPORT_USER_REGIONS_H

#include "report/database/topic.h"

/* The steps of the topic. */
void *regions_begin(struct report *report);
void regions_fill(void *report);
void regions_add_findings(void *report);

#endif
