/* The stacks of traced calls, as text. */
#ifndef CALLTAP_REPORT_CALLS_CALL_STACKS_H
#define CALLTAP_REPORT_CALLS_CALL_STACKS_H

#include "report/database/topic.h"

/* Sites joined by `;`, outermost first. NULL for a site with no stack; else the caller frees it. */
char *call_stack_text(struct symbols *symbols, const struct site *site);

/* Fills `call_stacks` from `call_parts`. The text is long, so other tables refer to it there. */
void add_call_stacks(struct report *report);

/*
 * Gives a site at which threads waited its row in wait_sites, unless it has one. That has its name
 * with the caller of a wrapper, and its stack.
 */
void wait_site_add(struct report *report, const struct process *process, uint32_t site_id);

/* Joins that row as `w`, to a source that has `process` and `site_id`. */
#define WITH_WAIT_SITE " LEFT JOIN wait_sites w USING (process, site_id)"

#endif
