/*
 * Sharing a translation. Each translator of a job sums the calls and messages of some processes
 * into a database of its own, a share. Whoever next builds the run's database takes the sums from
 * those, and works out the rest.
 */
#ifndef CALLTAP_REPORT_DATABASE_SHARES_H
#define CALLTAP_REPORT_DATABASE_SHARES_H

#include "report/database/translation.h"

/* The caller frees it. `number` counts from 0. */
char *share_path(const char *directory, long number, long count);

/* Those that the run has, fit or not. They last as long as the report. */
path_list shares_find(struct report *report);
void shares_remove(struct report *report);

/* Leaves the others' processes out of the selection, and lists the rest in the database. */
void share_take_processes(struct report *report, long number, long count);

/* The selection, less the processes of report->shares. It drops a share that repeats some. */
struct selection shares_remainder(struct report *report);

/* Adds their rows to the table of that name. */
void shares_copy(struct report *report, const char *table);

#endif
