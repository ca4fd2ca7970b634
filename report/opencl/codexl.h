/* One process's dispatches, in the layouts of CodeXL's counter and occupancy files. */
#ifndef CALLTAP_REPORT_OPENCL_CODEXL_H
#define CALLTAP_REPORT_OPENCL_CODEXL_H

#include "formats/output/file.h"
#include "report/database/translation.h"

/* Gives the open run a temporary database of that process alone. Returns its dispatches' count. */
int64_t codexl_load(struct report *report, const struct process *process);

void codexl_write_profile(struct report *report, const struct process *process,
                          struct output *output);
void codexl_write_occupancy(struct report *report, const struct process *process,
                            struct output *output);

#endif
