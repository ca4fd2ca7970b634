#include "analysis/records/window.h"

#include "analysis/records/cursor.h"

bool run_recorded_window(const struct run *run, const char *host, struct window *window)
{
    const struct control *control = &run->control;
    *window = (struct window){INT64_MIN, INT64_MAX};
    if (!run->was_paused)
        return true;
    /* A pause sets the start to never, and a resume sets it to 0. */
    if (control->from_ns == CONTROL_NEVER || (control->from_ns == 0 && control->was_restricted))
        return false;
    if (control->from_ns)
        window->from_ns = run_time_ns(run, host_realtime_ns(run, host, control->from_ns));
    if (control->until_ns != CONTROL_NEVER)
        window->until_ns = run_time_ns(run, host_realtime_ns(run, host, control->until_ns));
    return true;
}

static bool is_mpi_call(void *context, const struct event *event)
{
    (void)context;
    return !event->site->function->fact && event->site->function->category & CATEGORY_MPI;
}

/* INT64_MAX if it has none. */
static int64_t first_mpi_call_ns(const struct process *process)
{
    struct scan scan = scan_of_categories(CATEGORY_MPI);
    int64_t first_ns = INT64_MAX;
    EACH_THREAD_RANGE (chunks, process) {
        struct thread_cursor cursor = cursor_begin(&scan, process, chunks);
        if (cursor_visit(&cursor, false, is_mpi_call, NULL) && cursor.event.start_ns < first_ns)
            first_ns = cursor.event.start_ns;
    }
    scan_end(&scan);
    return first_ns;
}

struct window window_narrowed(struct window window, int64_t from_ns, int64_t until_ns)
{
    return (struct window){window.from_ns > from_ns ? window.from_ns : from_ns,
                           window.until_ns < until_ns ? window.until_ns : until_ns};
}

struct window process_window(const struct run *run, const struct selection *selection,
                             const struct process *process)
{
    struct window window;
    run_recorded_window(run, process->host, &window);
    if (process->rank != UNKNOWN && window.from_ns > process->start_ns)
        window = window_narrowed(window, first_mpi_call_ns(process), INT64_MAX);
    window = window_narrowed(window, selection->from_ns, selection->until_ns);
    window = window_narrowed(window, process->start_ns, process->last_known_ns);
    window.from_ns = window.from_ns < window.until_ns ? window.from_ns : window.until_ns;
    return window;
}

struct cutting {
    const struct selection *selection;
    struct selection at_any_time;
    struct window window;
    void (*visit)(void *context, const struct cut_call *call);
    void *context;
};

static void consider(const struct cutting *cutting, const struct thread_cursor *cursor)
{
    const struct event *event = &cursor->event;
    if (event->flags & RECORD_UNWOUND ||
        !selection_has_call(&cutting->at_any_time, cursor->process, event))
        return;
    struct cut_call call = {
        cursor->process,
        cursor->tid,
        event,
        selection_has_time(cutting->selection, event->start_ns),
        event->duration_ns,
        window_overlap(cutting->window, event->start_ns, event->start_ns + event->duration_ns),
    };
    if (event->flags & RECORD_POLLS) {
        call.total_ns = timebase_duration(&cursor->process->timebase, event->polls.total);
        call.inside_ns = call.inside_ns > 0
                             ? (int64_t)((double)call.total_ns * (double)call.inside_ns /
                                         (double)event->duration_ns)
                             : 0;
    }
    if (call.selected || call.inside_ns > 0)
        cutting->visit(cutting->context, &call);
}

/* It reads only the chunks between the selection's edge and the window's, and those across it. */
static void visit_edge(const struct cutting *cutting, const struct process *process, bool is_start)
{
    const struct window window = cutting->window;
    struct selection edge = *cutting->selection;
    if (is_start)
        edge.until_ns = window.from_ns;
    else
        edge.from_ns = window.until_ns;
    struct scan scan = scan_begin(&edge);
    EACH_THREAD_RANGE (chunks, process) {
        struct thread_cursor cursor = cursor_begin(&scan, process, chunks);
        while (cursor_next(&cursor, false)) {
            const struct event *event = &cursor.event;
            bool starts_before = event->start_ns < window.from_ns;
            if (is_start ? starts_before
                         : !starts_before && event->start_ns + event->duration_ns > window.until_ns)
                consider(cutting, &cursor);
        }
    }
    scan_end(&scan);
}

void cut_calls_visit(const struct selection *selection, const struct process *process,
                     struct window window, void (*visit)(void *context, const struct cut_call *),
                     void *context)
{
    struct cutting cutting = {selection, *selection, window, visit, context};
    cutting.at_any_time.from_ns = INT64_MIN;
    cutting.at_any_time.until_ns = INT64_MAX;
    if (window.from_ns > process->start_ns)
        visit_edge(&cutting, process, true);
    if (window.until_ns < process->last_known_ns)
        visit_edge(&cutting, process, false);
}
