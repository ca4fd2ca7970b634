/*
 * Finding the row of `processes` that each sampled process is. The kernel dates a fork or an exec
 * itself, and the journal has it a moment later from the runtime, or earlier from the parent.
 */
#include "formats/trace/loading.h"
#include "formats/trace/samples.h"

#define SLACK_NS 1000000000
#define ATTACHED_NOTE "attached with --pid, so it is sampled and its calls are not traced"
#define UNSEEN_NOTE "not traced: no agent started in it"

typedef VECTOR(struct process *) row_list;

struct matching {
    struct run *run;
    const struct sample_file *file;
    struct map rows;    /* a row_list of this host for each pid and namespace */
    row_list contained; /* those in other namespaces than the launcher's */
    struct map claimed;
};

static row_list *rows_of(struct matching *matching, uint64_t pid, uint64_t pid_namespace)
{
    uint64_t key = pid_namespace << 32 ^ pid;
    if (!map_get(&matching->rows, key))
        map_set(&matching->rows, key, allocate(sizeof(row_list)));
    return map_get(&matching->rows, key);
}

static void rows_free(void *rows)
{
    free(((row_list *)rows)->items);
    free(rows);
}

static bool fits(const struct matching *matching, const struct sampled_process *process,
                 const struct process *row)
{
    uint64_t birth_ns = row->birth.realtime_ns, start_ns = process->start.realtime_ns;
    uint64_t end_ns = process->end.realtime_ns ? process->end.realtime_ns : UINT64_MAX;
    if (process->origin == ORIGIN_FOUND)
        return birth_ns <= start_ns + SLACK_NS &&
               (!row->death.realtime_ns || row->death.realtime_ns >= start_ns ||
                (row->status != STATUS_EXEC && row->death.realtime_ns + SLACK_NS >= start_ns));
    if (map_get(&matching->claimed, (uintptr_t)row))
        return false;
    if (row->untraced)
        return process->origin == ORIGIN_EXEC && birth_ns + SLACK_NS >= start_ns &&
               birth_ns <= start_ns + SLACK_NS &&
               (!row->death.realtime_ns || row->death.realtime_ns >= start_ns);
    return birth_ns >= start_ns && birth_ns <= end_ns;
}

/* A traced row fits by its own word, and so comes before an untraced one. */
static struct process *choose(const struct matching *matching,
                              const struct sampled_process *process, const row_list *rows,
                              bool by_name)
{
    struct process *found = NULL;
    EACH (row, *rows)
        if (fits(matching, process, *row) &&
            (!by_name || span_is(span_of((*row)->program), process->program)) &&
            (!found || (found->untraced && !(*row)->untraced && process->origin != ORIGIN_FOUND)))
            found = *row;
    return found;
}

static struct process *find_row(struct matching *matching, const struct sampled_process *process)
{
    const row_list *rows = rows_of(matching, process->pid, matching->file->pid_namespace);
    struct process *row = choose(matching, process, rows, false);
    if (row)
        return row;
    /* One in a container that had ended by the time it was looked at is known by its name alone. */
    return process->inner_namespace
               ? choose(matching, process,
                        rows_of(matching, process->inner_pid, process->inner_namespace), false)
               : choose(matching, process, &matching->contained, true);
}

static struct process *add_row(struct matching *matching, const struct sampled_process *process)
{
    const struct sample_file *file = matching->file;
    struct process *row = run_add_process(
        matching->run, file->host,
        &(struct journal_subject){process->pid, file->pid_namespace, process->start});
    row->ppid = process->ppid ? (int64_t)(process->ppid & INT64_MAX) : UNKNOWN;
    row->program = process->program;
    row->command = process->command;
    row->death = process->end;
    row->status = process->ended_by_exec ? STATUS_EXEC : STATUS_UNKNOWN;
    row->untraced = true;
    text_add(&row->note, file->attached ? ATTACHED_NOTE : UNSEEN_NOTE);
    *PUSH(*rows_of(matching, row->pid, row->pid_namespace)) = row;
    return row;
}

static bool has_untraced_row(struct matching *matching, uint64_t pid)
{
    const row_list *rows = rows_of(matching, pid, matching->file->pid_namespace);
    EACH (row, *rows)
        if ((*row)->untraced && !span_is(span_of((*row)->program), "calltap"))
            return true;
    return false;
}

/*
 * The journals know all that a traced process starts, but for calltap's own helpers. So samples
 * that nobody asked for add rows only for what a program with no agent has started.
 */
static bool deserves_row(struct matching *matching, const struct sampled_process *process)
{
    return !matching->file->by_default || has_untraced_row(matching, process->pid) ||
           has_untraced_row(matching, process->ppid);
}

void samples_find_rows(struct run *run, struct sample_file *file)
{
    struct matching matching = {.run = run, .file = file};
    EACH (item, run->processes) {
        struct process *row = *item;
        if (row->cancelled || !span_is(span_of(row->host), file->host))
            continue;
        *PUSH(*rows_of(&matching, row->pid, row->pid_namespace)) = row;
        if (row->pid_namespace != file->pid_namespace)
            *PUSH(matching.contained) = row;
    }
    EACH (item, file->process_list) {
        struct sampled_process *process = *item;
        process->row = find_row(&matching, process);
        if (process->row && process->origin != ORIGIN_FOUND)
            map_set(&matching.claimed, (uintptr_t)process->row, process);
        /* Between vfork and exec, it runs the parent's program on the parent's behalf. */
        if (!process->row && process->ended_by_exec && process->parent)
            process->row = process->parent->row;
        if (!process->row && deserves_row(&matching, process))
            process->row = add_row(&matching, process);
    }
    map_clear(&matching.rows, rows_free);
    map_clear(&matching.claimed, NULL);
    free(matching.contained.items);
}

static int compare_starts(const void *left, const void *right)
{
    const struct thread *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->tid, b->tid);
}

/* The row's start has been put on the run's timeline, whatever its host's clock said. */
int64_t sampled_time_ns(const struct sampled_process *process, uint64_t monotonic_ns)
{
    const struct timebase wall = {process->row->birth.realtime_ns, process->row->start_ns, 1};
    return timebase_ns(&wall,
                       process->start.realtime_ns + monotonic_ns - process->start.monotonic_ns);
}

static uint64_t raw_time(const struct sampled_process *process, uint64_t monotonic_ns)
{
    const struct timebase *own = &process->row->timebase;
    const struct timebase inverse = {(uint64_t)own->origin_ns, .scale = 1 / own->scale};
    return own->origin +
           (uint64_t)timebase_ns(&inverse, (uint64_t)sampled_time_ns(process, monotonic_ns));
}

/* Those that no agent told of. In a container, the agents know threads by other ids. */
static void add_threads(struct sampled_process *process)
{
    struct process *row = process->row;
    uint32_t number = 0;
    if (!row || row->pid != process->pid || (row->untraced && row->thread_list.count > 0))
        return;
    if (row->untraced || !(row->timebase.scale > 0))
        row->timebase = (struct timebase){0, row->start_ns, 1};
    SORT(process->threads, compare_starts);
    EACH (thread, process->threads) {
        /* A tid may come again, but one that an agent knows is not listed twice. */
        if (!row->untraced && (thread->tid == (int64_t)row->pid ||
                               map_get(&row->threads_by_tid, (uint64_t)thread->tid)))
            continue;
        do
            thread->number = ++number;
        while (process_thread(row, number));
        thread->start = raw_time(process, thread->start);
        thread->end = thread->end ? raw_time(process, thread->end) : 0;
        *PUSH(row->thread_list) = thread;
        map_set(&row->threads, thread->number, thread);
        map_set(&row->threads_by_tid, (uint64_t)thread->tid, thread);
    }
}

void samples_extend_run(struct run *run)
{
    EACH (file, run->sample_files) {
        run->running |= (*file)->has_writer;
        EACH (item, (*file)->process_list) {
            struct process *row = (*item)->row;
            add_threads(*item);
            if (!row || !row->untraced || row->death.realtime_ns || !(*file)->last_seen_ns)
                continue;
            const struct timebase wall = {row->birth.realtime_ns, row->start_ns, 1};
            int64_t seen_ns = timebase_ns(&wall, (*file)->last_seen_ns);
            row->last_known_ns = seen_ns > row->last_known_ns ? seen_ns : row->last_known_ns;
            run->end_ns = seen_ns > run->end_ns ? seen_ns : run->end_ns;
        }
    }
}
