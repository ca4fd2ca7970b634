/* The tables that need no events: what processes and threads were, and how they were left. */
#include "report/calls/calls.h"
#include "report/database/building.h"

struct rows {
    struct report *report;
    struct database *database;
    sqlite3_stmt *processes, *threads, *counters;
};

static char *status_text(const struct process *process)
{
    static const char *const names[] = {[STATUS_UNKNOWN] = "unknown",
                                        [STATUS_RUNNING] = "running",
                                        [STATUS_EXIT] = "exit",
                                        [STATUS_SIGNAL] = "signal",
                                        [STATUS_EXEC] = "exec"};
    return process->status == STATUS_EXIT || process->status == STATUS_SIGNAL
               ? format("%s %d", names[process->status], process->code)
               : format("%s", names[process->status]);
}

static void add_process(struct rows *rows, const struct process *process)
{
    char *status OWNED = status_text(process);
    struct text note = {0};
    text_add_span(&note, (struct span){process->note.data, process->note.size});
    EACH (reason, process->unseen) {
        text_separate(&note, "; ");
        text_add(&note, *reason);
    }
    int64_t lost = describe_losses(process, &note);
    INSERT(rows->database, rows->processes, PROCESS_CELLS(process), integer_cell(process->job),
           integer_cell(process->ppid), text_cell(process->program), text_cell(process->command),
           integer_cell(process->start_ns), integer_cell(process->end_ns), text_cell(status),
           integer_cell(process->untraced ? UNKNOWN : lost), text_cell(text_string(&note)));
    text_free(&note);
}

/* The kernel's count goes on across exec. */
static int64_t main_thread_cpu(const struct process *process, int64_t since_pid_started)
{
    int64_t earlier = process->replaced ? process->replaced->main_thread_cpu_ns : 0;
    return since_pid_started == UNKNOWN || earlier == UNKNOWN || earlier > since_pid_started
               ? UNKNOWN
               : since_pid_started - earlier;
}

static void add_thread(struct rows *rows, const struct process *process,
                       const struct thread *thread)
{
    const struct selection *selection = &rows->report->translation.selection;
    bool is_main = thread->tid == (int64_t)process->pid;
    int64_t start_ns = is_main ? process->start_ns : timebase_ns(&process->timebase, thread->start);
    int64_t end_ns = thread->end ? timebase_ns(&process->timebase, thread->end) : process->end_ns;
    if (start_ns < selection->until_ns && (end_ns == UNKNOWN || end_ns >= selection->from_ns))
        INSERT(rows->database, rows->threads, PROCESS_CELLS(process), integer_cell(thread->tid),
               text_cell(thread->name), integer_cell(start_ns), integer_cell(end_ns),
               integer_cell(is_main ? main_thread_cpu(process, thread->cpu_ns) : thread->cpu_ns));
}

static void add_threads(struct rows *rows, const struct process *process)
{
    if (!map_get(&process->threads_by_tid, process->pid))
        add_thread(rows, process,
                   &(struct thread){.tid = (int64_t)process->pid,
                                    .cpu_ns = process->main_thread_cpu_ns,
                                    .name = process->main_thread_name});
    EACH (thread, process->thread_list)
        add_thread(rows, process, *thread);
}

static void add_counters(struct rows *rows, const struct process *process)
{
    EACH (counter, process->counters)
        INSERT(rows->database, rows->counters, PROCESS_CELLS(process), text_cell(counter->event),
               integer_cell(counter->value),
               counter->value == UNKNOWN ? text_cell(NULL) : real_cell(counter->running_percent));
}

void add_process_rows(struct report *report)
{
    struct database *database = &report->database;
    struct rows rows = {report, database, database_inserter(database, "processes"),
                        database_inserter(database, "threads"),
                        database_inserter(database, "counters")};
    EACH_SELECTED (process, report) {
        add_process(&rows, *process);
        add_threads(&rows, *process);
        if (report->translation.selection.categories & CATEGORY_CPU)
            add_counters(&rows, *process);
    }
    database_run(database, "CREATE UNIQUE INDEX processes_by_number ON processes (process)");
    add_hangs(report);
    sqlite3_finalize(rows.processes);
    sqlite3_finalize(rows.threads);
    sqlite3_finalize(rows.counters);
}
