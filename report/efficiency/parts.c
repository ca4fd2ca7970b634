/* How each rank and each OpenMP program used its time, by interval and by trace point. */
#include "report/efficiency/efficiency.h"

#include "analysis/efficiency/usage.h"
#include "report/openmp/openmp.h"
#include "support/messages.h"
#include "support/parallel.h"

#define PROCESSES_AT_ONCE 256

/* `ahead_ns` is what an ideal network would save. It comes later, in rows of its own. */
static const char schema[] =
    "CREATE TABLE time_parts (process INTEGER, interval INTEGER, region TEXT, wall_ns INTEGER,"
    " mpi_ns INTEGER, main_mpi_ns INTEGER, useful_ns INTEGER, imbalance_ns INTEGER,"
    " overhead_ns INTEGER, ahead_ns INTEGER);"
    "CREATE TABLE time_processes (process INTEGER PRIMARY KEY, main_tid INTEGER, threads INTEGER,"
    " cpus INTEGER, first_cpu INTEGER, is_whole INTEGER, hands_out_work INTEGER, is_replayed "
    "INTEGER)";

/* A task farm's master is mostly idle, and answers whoever asks. It takes others that are not. */
static const char find_masters[] =
    "UPDATE time_processes SET hands_out_work = 0 WHERE hands_out_work AND process NOT IN"
    " (SELECT process FROM ranks WHERE mpi_ns > 0.75 * wall_ns);"
    "UPDATE time_processes SET hands_out_work = 0 WHERE process IN (SELECT process FROM ranks"
    " WHERE job IN (SELECT job FROM ranks JOIN time_processes USING (process) GROUP BY 1"
    "  HAVING 2 * sum(hands_out_work) > count(*)));"
    "UPDATE ranks SET role = iif(process IN (SELECT process FROM time_processes WHERE"
    " hands_out_work), 'master', 'worker') WHERE job IN (SELECT job FROM ranks"
    " JOIN time_processes USING (process) WHERE hands_out_work)";

typedef VECTOR(struct usage) usage_list;

static bool has_every_record(const struct report *report, const struct process *process)
{
    const struct selection *selection = &report->translation.selection;
    const uint32_t needed = process->rank == UNKNOWN       ? CATEGORY_THREADS
                            : process_has_regions(process) ? CATEGORY_THREADS | CATEGORY_MPI
                                                           : CATEGORY_MPI;
    return (selection->categories & needed) == needed && process_saw_every_call(process, needed) &&
           !filter_restricts(selection->filter, FILTER_CALLS) &&
           !process->omitted[OMITTED_UNCOUNTED] && !process->omitted[OMITTED_MAX_SIZE] &&
           !process->omitted[OMITTED_WRITE];
}

/* The pauses that a program asks for are in its trace, and those of `calltap pause` are not. */
static struct usage usage_of(struct report *report, const struct process *process)
{
    const struct selection *selection = &report->translation.selection;
    struct window recorded;
    struct usage usage = {process, selection, process_window(&report->run, selection, process),
                          report->translation.interval_ns, .main_tid = (int64_t)process->pid};
    usage.starts_paused =
        report->run.was_paused && report->run.control.until_ns == CONTROL_NOT_STARTED;
    usage.follows_pauses =
        !run_recorded_window(&report->run, process->host, &recorded) || usage.starts_paused;
    usage.awaits_fork =
        !usage.follows_pauses && process->rank == UNKNOWN && recorded.from_ns > process->start_ns;
    if (usage.starts_paused)
        usage.window = window_narrowed((struct window){process->start_ns, process->last_known_ns},
                                       selection->from_ns, selection->until_ns);
    if (process->rank != UNKNOWN)
        EACH_ROW (row, &report->database,
                  "SELECT from_ns, until_ns, main_tid, tid FROM rank_spans"
                  " LEFT JOIN parked_threads USING (process) WHERE process = %u",
                  process->number) {
            usage.window = window_narrowed(usage.window, row_integer(row, 0), row_integer(row, 1));
            usage.main_tid = row_integer(row, 2);
            if (row_integer(row, 3) != UNKNOWN)
                map_set(&usage.parked, (uint64_t)row_integer(row, 3), report);
        }
    if (usage.window.from_ns > usage.window.until_ns)
        usage.window.from_ns = usage.window.until_ns;
    return usage;
}

static void analyse(void *usages, size_t worker, size_t index)
{
    (void)worker;
    usage_analyse(&((usage_list *)usages)->items[index]);
}

/* `ranks` has the time inside the calls. The time between polls, and pauses, are known only here.
 */
static void correct_rank(struct report *report, const struct usage *usage,
                         const struct usage_times *all)
{
    const long long between_ns = all->between_polls_ns;
    if (usage->has_pauses)
        database_run(&report->database,
                     "UPDATE ranks SET (wall_ns, mpi_ns, compute_ns, wait_ns) = (SELECT wall, mpi,"
                     " wall - mpi, min(ranks.wait_ns, mpi) FROM (SELECT %lld AS wall, %lld AS mpi))"
                     " WHERE process = %u",
                     (long long)all->wall_ns, (long long)all->main_mpi_ns, usage->process->number);
    else if (between_ns > 0)
        database_run(&report->database,
                     "UPDATE ranks SET (mpi_ns, compute_ns, wait_ns) = (SELECT mpi, wall_ns - mpi,"
                     " min(mpi, (SELECT all_wait_ns FROM rank_spans WHERE process = ranks.process))"
                     " FROM (SELECT min(mpi_ns + %lld, wall_ns) AS mpi)) WHERE process = %u",
                     between_ns, usage->process->number);
}

static int first_cpu(const cpu_set_t *cpus)
{
    int cpu = 0;
    while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, cpus))
        cpu++;
    return cpu;
}

static void add_rows(struct report *report, const struct usage *usage)
{
    struct database *database = &report->database;
    const struct process *process = usage->process;
    const bool is_whole =
        has_every_record(report, process) && (!usage->follows_pauses || usage->has_pauses);
    struct usage_times all = {0};
    sqlite3_stmt *parts = database_inserter(database, "time_parts");
    EACH (entry, usage->times) {
        const struct usage_times *times = entry->value;
        struct usage_key key;
        memcpy(&key, entry->key.data, sizeof key);
        all.wall_ns += key.region ? 0 : times->wall_ns;
        all.main_mpi_ns += key.region ? 0 : times->main_mpi_ns;
        all.between_polls_ns += key.region ? 0 : times->between_polls_ns;
        INSERT(database, parts, integer_cell(process->number), integer_cell(key.interval),
               text_cell(key.region), integer_cell(times->wall_ns), integer_cell(times->mpi_ns),
               integer_cell(times->main_mpi_ns), integer_cell(times->useful_ns),
               integer_cell(times->imbalance_ns), integer_cell(times->overhead_ns),
               integer_cell(0));
    }
    sqlite3_finalize(parts);
    database_run(database,
                 "INSERT INTO time_processes VALUES (%u, %lld, %lld, nullif(%d, 0), %d, %d, %d, 0)",
                 process->number, (long long)usage->main_tid, (long long)usage->threads,
                 CPU_COUNT(&usage->cpus), first_cpu(&usage->cpus), is_whole,
                 2 * usage->wildcards > usage->receives && 2 * usage->sends > usage->receives);
    if (is_whole && process->rank != UNKNOWN)
        correct_rank(report, usage, &all);
    if (report->translation.selection.categories & CATEGORY_THREADS) {
        openmp_add_rows(report, process, &usage->teams);
        EACH (wait, usage->waits)
            database_run(database,
                         "INSERT INTO thread_time VALUES (%u, %lld, 'locks', %Q, 0, %lld)",
                         process->number, (long long)wait->tid, wait->function->name,
                         (long long)wait->time_ns);
    }
}

static void finish_batch(struct report *report, usage_list *usages)
{
    in_parallel(report->translation.jobs, usages->count, analyse, usages);
    EACH (usage, *usages) {
        add_rows(report, usage);
        usage_free(usage);
    }
    usages->count = 0;
}

void time_parts_fill(struct report *report)
{
    const uint32_t categories = report->translation.selection.categories;
    usage_list usages = {0};
    database_run(&report->database, "%s", schema);
    progress_step("following ranks and teams");
    EACH_SELECTED (process, report) {
        if ((categories & CATEGORY_MPI && (*process)->rank != UNKNOWN) ||
            (categories & CATEGORY_THREADS && process_has_regions(*process)))
            *PUSH(usages) = usage_of(report, *process);
        if (usages.count == PROCESSES_AT_ONCE)
            finish_batch(report, &usages);
    }
    finish_batch(report, &usages);
    free(usages.items);
    database_run(&report->database, "%s", find_masters);
}
