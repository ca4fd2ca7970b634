/* Filling lock_parts, of which `locks` is the sum, and the findings on locks. */
#ifndef CALLTAP_REPORT_THREADS_LOCKS_H
#define CALLTAP_REPORT_THREADS_LOCKS_H

#include "analysis/locks/locks.h"
#include "report/database/topic.h"

/* ---- parts.c ---- */

extern const struct fact_kind lock_facts[];

void *locks_begin(struct report *report);
void locks_take(void *state, const struct fact *fact);
void locks_fill(void *state);
void locks_finish(void *state);

/* ---- handoffs.c ---- */

/* Of a process, by the facts that it has. */
enum handoff_reach { NO_HANDOFFS, OWN_HANDOFFS, SHARED_HANDOFFS };

struct lock_rows {
    struct report *report;
    sqlite3_stmt *parts, *thread_time;
};

/* `reaches` is by the process's number. */
void add_handoffs(const struct lock_rows *rows, const enum handoff_reach *reaches);

/* ---- findings.c ---- */

void add_lock_contention(struct report *report);
void add_inversion(struct report *report, const struct process *process,
                   const struct inversion *inversion);

/* ---- runtimes.c ---- */

/* Says which programs have locks that pass pthread by. */
void note_unseen_locks(struct report *report);

/* ---- summary.c ---- */

extern const struct summary_part threads_summary[];
extern const struct picture threads_pictures[];

#endif
