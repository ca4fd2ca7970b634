/* What the files of the topic of trace points share. */
#ifndef CALLTAP_REPORT_USER_USER_H
#define CALLTAP_REPORT_USER_USER_H

#include "report/database/topic.h"

/* ---- rows.c ---- */

void *regions_begin(struct report *report);
void regions_fill(void *report);

/* ---- repeats.c ---- */

/* Zeroed, it has no parts. */
struct repeats {
    VECTOR(uint32_t) hashes;
};

/* For each row of region_parts, in order. */
void repeats_add(struct repeats *repeats, int64_t process, const char *name);

/* Empties it, and gives SQL is_only_part(rowid), which may be false for a few that are. */
void repeats_finish(struct repeats *repeats, struct database *database);

/* ---- findings.c ---- */

void regions_add_findings(void *report);

/* ---- summary.c and tracks.c ---- */

extern const struct summary_part user_summary[];
extern const struct picture user_pictures[];
extern const struct topic_tracks user_tracks;

#endif
