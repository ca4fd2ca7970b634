/* The stacks of traced calls, as text. */
#ifndef CALLTAP_TABLES_CALL_STACKS_H
#define CALLTAP_TABLES_CALL_STACKS_H

#include "formats/symbols/symbols.h"

/* Sites joined by `;`, outermost first. NULL for a site with no stack; else the caller frees it. */
char *call_stack_text(struct symbols *symbols, const struct site *site);

#endif
