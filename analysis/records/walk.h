/* A process's records in the order of time: the cursors of its threads, merged. */
#ifndef CALLTAP_ANALYSIS_RECORDS_WALK_H
#define CALLTAP_ANALYSIS_RECORDS_WALK_H

#include "analysis/records/cursor.h"

struct walk_thread {
    struct thread_cursor cursor;
    int64_t time; /* of the record at which it has stopped, in any one unit */
    void *state;  /* the walk's user's own; NULL at first */
};

/*
 * Moves a thread to the next record that has to wait for its turn, and sets its time. The records
 * on the way may be dealt with at once. False after the thread's last record.
 */
typedef bool walk_step(void *context, struct walk_thread *thread);

/* It holds one chunk of every thread at once. */
struct walk {
    walk_step *step;
    void *context;
    VECTOR(struct walk_thread *) heap;
    bool begun;
    size_t damaged; /* chunks of the threads that have ended */
};

/* Without a `step`, it stops at every record, calls and facts alike, in the order of their ends. */
struct walk walk_begin(struct scan *scan, const struct process *process, walk_step *step,
                       void *context);

/* Another process's threads join it, before its first step. Their times must be comparable. */
void walk_add(struct walk *walk, struct scan *scan, const struct process *process);
void walk_end(struct walk *walk);

/* The thread whose turn it is, valid until the next. NULL after the last. */
struct walk_thread *walk_next(struct walk *walk);

#endif
