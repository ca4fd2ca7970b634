/* The stacks of traced calls, as text. */
#ifndef CALLTAP_REPORT_CALLS_CALL_STACKS_H
#define CALLTAP_REPORT_CALLS_CALL_STACKS_H

#include "report/database/topic.h"

/* Sites joined by `;`, outermost first. NULL for a site with no stack; else the caller frees it. */
char *call_stack_text(struct symbols *symbols, const struct site *site);

/* Fills `call_stacks` from `call_parts`. The text is long, so other tables refer to it there. */
void add_call_stacks(struct report *report);

#endif
