/* Fixes that a topic describes activity by activity, for a rule with FIX_EFFECTS. */
#ifndef CALLTAP_REPORT_FINDINGS_EFFECTS_H
#define CALLTAP_REPORT_FINDINGS_EFFECTS_H

#include "analysis/path/path.h"
#include "report/database/translation.h"

/*
 * One line of Python may make many calls. A rule's query for its sites has, as a second column,
 * patterns of those that its fix concerns. This is the query for a finding's own site alone.
 */
#define ONLY_CALLS(patterns) "SELECT site, '" patterns "' FROM f"

/* Says what the fix of the finding that has just been added does to an activity. */
void finding_affects(struct report *report, const struct activity *activity, struct effect effect);

/* Adds to `effect` what the fix of the finding in that row does. */
void effects_apply(const struct report *report, int64_t rowid, const struct activity *activity,
                   struct effect *effect);
void effects_free(struct report *report);

/* Whether it is work that other threads or ranks could take over. */
bool is_shareable(const struct activity *activity);

#endif
