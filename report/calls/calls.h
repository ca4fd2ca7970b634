/* What the files of the topic of calls share. */
#ifndef CALLTAP_REPORT_CALLS_CALLS_H
#define CALLTAP_REPORT_CALLS_CALLS_H

#include "report/database/topic.h"

/* ---- hangs.c ---- */

/* Fills `pending`, and adds the findings on deadlocks. */
void add_hangs(struct report *report);

/* ---- summary.c ---- */

extern const struct summary_part calls_summary[];
extern const struct picture calls_pictures[];

#endif
