/* Recorded values as text, by the prototypes and constants that the trace holds. */
#ifndef CALLTAP_ANALYSIS_RECORDS_VALUES_H
#define CALLTAP_ANALYSIS_RECORDS_VALUES_H

#include "formats/trace/run.h"

/* One parameter's value. It adds nothing for one that is unknown. */
void text_add_parameter(struct text *text, const struct process *process,
                        const struct function *function, unsigned index, uint64_t value);

/* "name=value name=value". Before a call has `returned`, its `out` parameters are left out. */
void text_add_arguments(struct text *text, const struct process *process,
                        const struct function *function, const uint64_t *values, bool returned);

void text_add_result(struct text *text, const struct process *process,
                     const struct function *function, uint64_t result);

/* The text of a blob, or NULL. */
const char *blob_text(const struct process *process, uint64_t id);

#endif
