/* Libraries that are linked into a program, where no agent comes between them and their callers. */
#ifndef CALLTAP_REPORT_DATABASE_LINKED_IN_H
#define CALLTAP_REPORT_DATABASE_LINKED_IN_H

#include "formats/trace/run.h"
#include "support/dictionary.h"

/*
 * Why calls of these categories are unseen in the process, or NULL. It needs the program's symbols.
 * `examined` remembers the files that have been read; clear it with `free`.
 */
const char *linked_in_library(const struct process *process, uint32_t categories,
                              struct dictionary *examined);

#endif
