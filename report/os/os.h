/*
 * The tables of the os agent. Each process's records are walked once, in the order of time, and
 * three parts take those that are theirs. Only the steps run on several threads at once.
 */
#ifndef CALLTAP_REPORT_OS_OS_H
#define CALLTAP_REPORT_OS_OS_H

#include "analysis/records/walk.h"
#include "report/database/topic.h"

struct os_part {
    const char *api;
    const char *schema;
    void *(*begin)(struct report *report, const struct process *process);
    void (*step)(void *state, const struct step *step);
    void (*end)(void *state); /* it adds the rows, and frees the state */
};

extern const struct os_part io_part, memory_part, schedule_part;

/* ---- findings.c ---- */

void add_os_findings(void *report);

#endif
