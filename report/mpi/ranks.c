/* The `ranks` table, and the ranks that a run lacks. */
#include "analysis/records/window.h"
#include "report/calls/apis.h"
#include "report/mpi/parts.h"

#define MISSING_RUNS_NAMED 16

/*
 * A thread is parked if it mostly waits to receive, while another one of its rank communicates. The
 * first thread is more often the one that counts, and must do next to nothing else.
 */
static const char parked_threads[] =
    "CREATE TABLE parked_threads AS WITH listeners AS (SELECT process, tid FROM thread_time"
    "  JOIN process_time USING (process) JOIN processes USING (process) WHERE activity = 'mpi'"
    "  AND tid NOT NULL AND matches_any(function, 'MPI_Recv*,MPI_*probe,MPI_Probe,MPI_Wait*,"
    "MPI_Test*') GROUP BY 1, 2 HAVING total(time_ns) > iif(tid = pid, 0.9, 0.5) * (wall_ns -"
    "  (SELECT total(time_ns) FROM setup_time WHERE process = thread_time.process)))"
    " SELECT * FROM listeners WHERE process IN (SELECT process FROM traffic_parts WHERE"
    "  process IN (SELECT process FROM listeners) AND (process, tid) NOT IN listeners)";

/*
 * A rank's time is that of the thread which spent most in MPI, and is not parked. Calls that were
 * only tallied have no thread, and count for that one.
 */
static const char times[] =
    "WITH threads AS (SELECT process, tid, total(time_ns) AS time_ns FROM thread_time"
    "  WHERE activity = 'mpi' AND NOT matches_any(function, %Q)"
    "  GROUP BY 1, 2),"
    " driver AS (SELECT process, tid, max(time_ns) AS driver_ns FROM threads WHERE tid IS NOT NULL"
    "  AND (process, tid) NOT IN parked_threads GROUP BY 1),"
    " tallied AS (SELECT process, time_ns AS tallied_ns FROM threads WHERE tid IS NULL),"
    " waiting AS (SELECT process, tid, total(wait_ns) AS wait_ns FROM traffic_parts"
    "  WHERE cause IS NOT NULL GROUP BY 1, 2),"
    " finish AS (SELECT process, max(time_ns) AS time_ns, cpu_ns, preempted_ns FROM rank_parts"
    "  WHERE finished GROUP BY 1)"
    " SELECT process, start.time_ns, finish.time_ns,"
    "  coalesce(driver_ns, 0) + coalesce(tallied_ns, 0), coalesce(wait_ns, 0),"
    "  finish.cpu_ns - start.cpu_ns, finish.preempted_ns - start.preempted_ns, cpus, driver.tid"
    " FROM rank_parts start LEFT JOIN finish USING (process) LEFT JOIN driver USING (process)"
    " LEFT JOIN tallied USING (process) LEFT JOIN waiting USING (process, tid)"
    " WHERE NOT finished ORDER BY process";

/* A wait counts for the interval in which it began. */
char *ranks_by_interval(const char *group_by)
{
    (void)group_by;
    return format(
        "SELECT process, host, pid, rank, job, interval, cpus, role, t.wall_ns, main_mpi_ns AS "
        "mpi_ns,"
        " iif(compute_ns IS NULL, NULL, t.wall_ns - main_mpi_ns) AS compute_ns,"
        " min(coalesce(w.wait_ns, 0), main_mpi_ns) AS wait_ns, NULL AS cpu_ns, NULL AS preempted_ns"
        " FROM (SELECT process, interval, sum(wall_ns) AS wall_ns, sum(main_mpi_ns) AS main_mpi_ns"
        "  FROM time_parts WHERE region IS NULL GROUP BY 1, 2 HAVING sum(wall_ns) > 0) t"
        " JOIN ranks USING (process) LEFT JOIN (SELECT process, interval, sum(wait_ns) AS wait_ns"
        "  FROM traffic_parts JOIN time_processes USING (process) WHERE cause NOT NULL AND"
        "  tid = main_tid GROUP BY 1, 2) w USING (process, interval)");
}

static int64_t at_most(int64_t value, int64_t limit)
{
    return value < limit ? value : limit;
}

static void add_rank(struct report *report, sqlite3_stmt *ranks, sqlite3_stmt *row)
{
    const struct selection *selection = &report->translation.selection;
    const struct process *process = report->run.processes.items[row_integer(row, 0) - 1];
    int64_t finished_ns = row_integer(row, 2);
    int64_t wall_ns =
        window_overlap(process_window(&report->run, selection, process), row_integer(row, 1),
                       finished_ns == UNKNOWN ? INT64_MAX : finished_ns);
    struct window recorded;
    int64_t mpi_ns = at_most(row_integer(row, 3), wall_ns);
    /* Time in calls that were left out would pass for computing. */
    bool whole = run_recorded_window(&report->run, process->host, &recorded) &&
                 !process->omitted[OMITTED_UNCOUNTED] &&
                 process_saw_every_call(process, CATEGORY_MPI) &&
                 !filter_restricts(selection->filter, FILTER_CALLS);
    /* These are the kernel's counts from MPI_Init to MPI_Finalize, whatever was recorded. */
    bool all_time = selection_has_all_time(selection) && recorded.from_ns == INT64_MIN &&
                    recorded.until_ns == INT64_MAX;
    INSERT(&report->database, ranks, PROCESS_CELLS(process), integer_cell(process->job),
           integer_cell(wall_ns), integer_cell(whole ? wall_ns - mpi_ns : UNKNOWN),
           integer_cell(mpi_ns), integer_cell(at_most(row_integer(row, 4), mpi_ns)),
           integer_cell(all_time ? row_integer(row, 5) : UNKNOWN), text_cell(row_text(row, 7)),
           integer_cell(all_time ? row_integer(row, 6) : UNKNOWN), integer_cell(UNKNOWN));
    database_run(
        &report->database, "INSERT OR IGNORE INTO rank_spans VALUES (%u, %lld, %lld, %lld, %lld)",
        process->number, (long long)row_integer(row, 1),
        (long long)(finished_ns == UNKNOWN ? INT64_MAX : finished_ns),
        (long long)(row_integer(row, 8) == UNKNOWN ? (int64_t)process->pid : row_integer(row, 8)),
        (long long)row_integer(row, 4));
}

void ranks_fill(struct report *report)
{
    struct database *database = &report->database;
    database_run(database,
                 "CREATE TEMP TABLE unordered AS SELECT * FROM ranks;"
                 "CREATE TEMP TABLE rank_spans (process INTEGER PRIMARY KEY, from_ns, until_ns,"
                 " main_tid, all_wait_ns); CREATE TEMP TABLE setup_time (process INTEGER PRIMARY "
                 "KEY, time_ns);"
                 "INSERT INTO setup_time SELECT process, total(time_ns) FROM thread_time"
                 " WHERE activity = 'mpi' AND matches_any(function, %Q) GROUP BY 1; %s",
                 api_named("mpi")->setup, parked_threads);
    sqlite3_stmt *ranks = database_inserter(database, "unordered");
    EACH_ROW (row, database, times, api_named("mpi")->setup)
        if ((uint64_t)row_integer(row, 0) - 1 < report->run.processes.count)
            add_rank(report, ranks, row);
    sqlite3_finalize(ranks);
    database_run(database, "INSERT INTO ranks SELECT * FROM unordered ORDER BY job, rank, process;"
                           "DROP TABLE unordered; DROP TABLE setup_time;"
                           "CREATE INDEX ranks_by_process ON ranks (process)");
}

void rank_list_add(struct rank_list *list, int64_t first, int64_t last)
{
    struct rank_run *latest = list->runs.count ? &list->runs.items[list->runs.count - 1] : NULL;
    if (last < first)
        return;
    list->count += last - first + 1;
    if (latest && latest->last + 1 == first)
        latest->last = last;
    else
        *PUSH(list->runs) = (struct rank_run){first, last};
}

char *rank_list_take(struct rank_list *list, size_t most)
{
    struct text text = {0};
    int64_t left = list->count;
    text_add(&text, left == 1 ? "rank " : "ranks ");
    for (size_t i = 0; i < list->runs.count && i < most; i++) {
        struct rank_run run = list->runs.items[i];
        text_printf(&text, "%s%lld",
                    i == 0                      ? ""
                    : i + 1 == list->runs.count ? " and "
                                                : ", ",
                    (long long)run.first);
        if (run.last > run.first)
            text_printf(&text, "-%lld", (long long)run.last);
        left -= run.last - run.first + 1;
    }
    if (left > 0)
        text_printf(&text, " and %s more", brief_count(left).text);
    free(list->runs.items);
    *list = (struct rank_list){0};
    return text_take(&text);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return a->job != b->job ? COMPARE(a->job, b->job) : COMPARE(a->rank, b->rank);
}

static void note_missing(struct report *report, const struct process *last, bool names_job,
                         struct rank_list *missing)
{
    bool one = missing->count == 1;
    if (missing->count == 0)
        return;
    char *names OWNED = rank_list_take(missing, MISSING_RUNS_NAMED);
    char *job OWNED = names_job ? format(" in job %lld", (long long)last->job) : format("%s", "");
    note_add(report, "lost", GAP_CALLS | GAP_EVENTS | GAP_FACTS,
             "%s of %lld%s %s missing (not traced, ended before MPI_Init returned, or %s files are "
             "on another host)",
             names, (long long)last->world_size, job, one ? "is" : "are", one ? "its" : "their");
}

void ranks_note_missing(struct report *report)
{
    VECTOR(const struct process *) ranks = {0};
    struct rank_list missing = {0};
    int64_t expected = 0;
    EACH (process, report->run.processes)
        if ((*process)->rank >= 0)
            *PUSH(ranks) = *process;
    SORT(ranks, compare_ranks);
    for (size_t i = 0; i < ranks.count; i++) {
        const struct process *process = ranks.items[i];
        rank_list_add(&missing, expected, process->rank - 1);
        expected = process->rank + 1;
        if (i + 1 < ranks.count && ranks.items[i + 1]->job == process->job)
            continue;
        rank_list_add(&missing, expected, process->world_size - 1);
        note_missing(report, process, ranks.items[0]->job != ranks.items[ranks.count - 1]->job,
                     &missing);
        expected = 0;
    }
    free(ranks.items);
}
