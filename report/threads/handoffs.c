/* The rows of lock_parts for Python's and Java's locks, and for futexes. */
#include "analysis/locks/handoffs.h"

#include "formats/trace/wait_facts.h"
#include "report/calls/call_stacks.h"
#include "report/threads/locks.h"

/* Rust's locks and parking_lot's wait in these. Any other wait on a futex is taken for a condition.
 */
#define LOCKING_FUNCTIONS "*lock_contended,*read_contended,*write_contended,*lock*_slow,lock,*_lock"

#define GIL_VARIABLE (-1)

static void add_thread_time(const struct lock_rows *rows, const struct handoff_use *use,
                            const char *activity, int64_t count, int64_t time_ns)
{
    INSERT(&rows->report->database, rows->thread_time, integer_cell(use->process->number),
           integer_cell(process_tid(use->process, use->thread)), text_cell(activity),
           text_cell(handoff_kind_names[use->kind]), integer_cell(count), integer_cell(time_ns));
}

static void add_use(const struct lock_rows *rows, const struct handoff_use *use)
{
    struct report *report = rows->report;
    const struct site *site = &use->process->sites.items[use->site];
    const bool is_gil = use->kind == HANDOFF_PYTHON_GIL;
    const bool is_lock = use->kind != HANDOFF_FUTEX ||
                         symbols_site_has_function(report->symbols, site, LOCKING_FUNCTIONS);
    const struct cell none = {0}, unknown_hold = integer_cell(true);
#define KEY_CELLS \
    integer_cell(use->process->number), integer_cell(process_tid(use->process, use->thread)), \
        integer_cell(use->site), text_cell(symbols_site_module(report->symbols, site)), \
        integer_cell(is_gil ? GIL_VARIABLE : UNKNOWN), text_cell(is_gil ? "GIL" : NULL), \
        text_cell(handoff_kind_names[use->kind]), none, none
    wait_site_add(report, use->process, use->site);
    if (!is_lock) {
        INSERT(&report->database, rows->parts, KEY_CELLS, integer_cell(use->wait_ns), none, none,
               none, none, unknown_hold, none, none, none);
        return;
    }
    INSERT(&report->database, rows->parts, KEY_CELLS, none, integer_cell(use->waits),
           integer_cell(use->wait_ns), integer_cell(use->longest_ns), none, unknown_hold, none,
           none, none);
    EACH (holder, use->holders)
        INSERT(&report->database, rows->parts, KEY_CELLS, none, none, none, none, none,
               unknown_hold,
               text_cell(
                   symbols_wait_site(report->symbols, &holder->process->sites.items[holder->site])),
               integer_cell(process_tid(holder->process, holder->thread)),
               integer_cell((int64_t)holder->time));
#undef KEY_CELLS
    /* The time has been counted once, as that of the call that slept. */
    add_thread_time(rows, use, "locks", use->waits, use->wait_ns);
    add_thread_time(rows, use, use->kind == HANDOFF_FUTEX ? WAIT_API : "idle", 0, -use->wait_ns);
}

static void add_together(const struct lock_rows *rows, const struct process *const *processes,
                         size_t count)
{
    handoff_uses uses = {0};
    if (count > 0)
        handoffs_analyse(processes, count, &rows->report->translation.selection, &uses);
    EACH (use, uses)
        add_use(rows, *use);
    handoff_uses_free(&uses);
}

void add_handoffs(const struct lock_rows *rows, const enum handoff_reach *reaches)
{
    VECTOR(const struct process *) sharing = {0};
    EACH_SELECTED (row, rows->report) {
        const struct process *process = *row;
        if (reaches[process->number] == SHARED_HANDOFFS)
            *PUSH(sharing) = process;
        else if (reaches[process->number] == OWN_HANDOFFS)
            add_together(rows, &process, 1);
    }
    add_together(rows, sharing.items, sharing.count);
    free(sharing.items);
}
