/* The steps of filling the database that belong to no topic. */
#ifndef CALLTAP_REPORT_DATABASE_BUILDING_H
#define CALLTAP_REPORT_DATABASE_BUILDING_H

#include "report/database/topic.h"

/* ---- process_rows.c ---- */

/* Fills processes, threads, counters and pending. */
void add_process_rows(struct report *report);

/* ---- notes.c ---- */

/* Fills `notes`, with all that a reader should know the tables lack. */
void add_notes(struct report *report);

/* Adds what the process lost, and why, to `text`. Returns how many records. */
int64_t describe_losses(const struct process *process, struct text *text);

#endif
