/* What the files of the topic of files, the heap and the scheduler share. */
#ifndef CALLTAP_REPORT_OS_OS_H
#define CALLTAP_REPORT_OS_OS_H

#include "report/database/topic.h"

/* ---- rows.c ---- */

void add_os_rows(void *report);

/* ---- findings.c ---- */

void add_os_findings(void *report);

/* ---- summary.c ---- */

extern const struct summary_part os_summary[];
extern const struct picture os_pictures[];

#endif
