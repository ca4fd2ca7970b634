/* The steps of filling the database that belong to no topic. */
#ifndef CALLTAP_REPORT_DATABASE_BUILDING_H
#define CALLTAP_REPORT_DATABASE_BUILDING_H

#include "report/database/topic.h"

/* ---- process_rows.c ---- */

/* Fills processes, threads, counters and pending. */
void add_process_rows(struct report *report);

/* ---- thread_time.c ---- */

/* What a thread does while it is in the function: an API, `locks` or `idle`. NULL for own code. */
const char *activity_of(const struct function *function);

/* The state of the listener, which must hear the run before thread_times_fill. */
struct thread_times *thread_times_begin(struct report *report);
extern const struct listener thread_times_listener;

/* Fills thread_time and process_time, once `sites` and `call_parts` are. It frees the state. */
void thread_times_fill(struct thread_times *times);

/* ---- routines.c ---- */

/* Fills thread_routines, once the samples are summed. */
void add_thread_routines(struct report *report);

/* ---- notes.c ---- */

/* Fills `notes`, with all that a reader should know the tables lack. */
void add_notes(struct report *report);

/* Adds what the process lost, and why, to `text`. Returns how many records. */
int64_t describe_losses(const struct process *process, struct text *text);

#endif
