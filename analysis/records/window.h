/* The stretch of time that a report is about, and the calls that reach over its edges. */
#ifndef CALLTAP_ANALYSIS_RECORDS_WINDOW_H
#define CALLTAP_ANALYSIS_RECORDS_WINDOW_H

#include "analysis/records/selection.h"

struct window {
    int64_t from_ns, until_ns;
};

/*
 * When the run recorded, by --start-delay and --duration; all time without those. False, with all
 * time, after `calltap pause` or `resume`, whose times a run does not keep.
 */
bool run_recorded_window(const struct run *run, const char *host, struct window *window);

/*
 * The part of a process's life that was recorded and is selected. A rank that was already running
 * when recording began may have been in a call that was not seen, so its part starts with its
 * first.
 */
struct window process_window(const struct run *run, const struct selection *selection,
                             const struct process *process);

struct window window_narrowed(struct window window, int64_t from_ns, int64_t until_ns);

/* How much of an interval is inside. */
static inline int64_t window_overlap(struct window window, int64_t from_ns, int64_t until_ns)
{
    from_ns = from_ns > window.from_ns ? from_ns : window.from_ns;
    until_ns = until_ns < window.until_ns ? until_ns : window.until_ns;
    return until_ns > from_ns ? until_ns - from_ns : 0;
}

/* A call that is not wholly inside a window. */
struct cut_call {
    const struct process *process;
    int64_t tid;
    const struct event *event;
    bool selected;               /* the sums of calls have it, and have all of its time */
    int64_t total_ns, inside_ns; /* of a run of polls, only the time in the polls */
};

/* Visits those that the selection has, or would have but for their start. */
void cut_calls_visit(const struct selection *selection, const struct process *process,
                     struct window window, void (*visit)(void *context, const struct cut_call *),
                     void *context);

#endif
