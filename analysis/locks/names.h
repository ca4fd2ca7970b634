/* What to call a lock. */
#ifndef CALLTAP_ANALYSIS_LOCKS_NAMES_H
#define CALLTAP_ANALYSIS_LOCKS_NAMES_H

#include "analysis/symbols/symbols.h"

/*
 * Adds its name in the source, for a lock in `module`, which may be NULL.
 * False, with nothing added, when it has none.
 */
bool text_add_lock_name(struct text *text, struct symbols *symbols, const struct module *module,
                        uint64_t address);

/* Its name, or else its address. */
void text_add_lock(struct text *text, struct symbols *symbols, const struct module *module,
                   uint64_t address);

#endif
