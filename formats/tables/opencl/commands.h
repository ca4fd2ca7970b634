/* Device commands, from their facts to their tables. */
#ifndef CALLTAP_TABLES_OPENCL_COMMANDS_H
#define CALLTAP_TABLES_OPENCL_COMMANDS_H

#include "formats/tables/topic.h"

extern const struct fact_kind command_facts[];

/* Also fills dispatch_counters, which the tables with counters need first. */
void *commands_begin(struct answer *answer);
void commands_add(void *state, const struct fact *fact);

/* Fills dispatches and device_time, and frees the state. */
void commands_finish(void *state);

#endif
