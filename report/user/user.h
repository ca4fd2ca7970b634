/* What the files of the topic of trace points share. */
#ifndef CALLTAP_REPORT_USER_USER_H
#define CALLTAP_REPORT_USER_USER_H

#include "report/database/topic.h"

/* ---- rows.c ---- */

void *regions_begin(struct report *report);
void regions_fill(void *report);

/* ---- repeats.c ---- */

/* It lasts as long as the report, and gives SQL is_only_part(process, name). That may err to false.
 */
struct repeats *repeats_new(struct report *report);
void repeats_add(struct repeats *repeats, int64_t process, const char *name);

/* ---- findings.c ---- */

void regions_add_findings(void *report);

/* ---- summary.c and tracks.c ---- */

extern const struct summary_part user_summary[];
extern const struct picture user_pictures[];
extern const struct topic_tracks user_tracks;

#endif
