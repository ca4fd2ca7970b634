/* What the files of the topic of trace points share. */
#ifndef CALLTAP_REPORT_USER_USER_H
#define CALLTAP_REPORT_USER_USER_H

#include "report/database/topic.h"

/* ---- rows.c ---- */

void *regions_begin(struct report *report);
void regions_fill(void *report);

/* ---- findings.c ---- */

void regions_add_findings(void *report);

/* ---- summary.c and tracks.c ---- */

extern const struct summary_part user_summary[];
extern const struct picture user_pictures[];
extern const struct topic_tracks user_tracks;

#endif
