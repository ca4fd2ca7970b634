/* What the files of the OpenMP topic share. */
#ifndef CALLTAP_REPORT_OPENMP_OPENMP_H
#define CALLTAP_REPORT_OPENMP_OPENMP_H

#include "analysis/openmp/teams.h"
#include "report/database/topic.h"

/* ---- rows.c ---- */

void *openmp_begin(struct report *report);

/* Fills parallel_parts, parallel_stages and parallel_sites for one process. */
void openmp_add_rows(struct report *report, const struct process *process,
                     const struct teams *teams);

/* ---- findings.c and crowding.c ---- */

void openmp_add_findings(void *state);
void find_crowded_teams(const struct path_model *model);
extern const struct rule openmp_rules[];

/* ---- summary.c ---- */

extern const struct summary_part openmp_summary[];

#endif
