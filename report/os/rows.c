/* The rows of files, allocations and scheduling. */
#include "analysis/os/os.h"
#include "analysis/records/values.h"

#include "report/os/os.h"
#include "support/messages.h"
#include "support/parallel.h"

static const char schema[] =
    "CREATE TABLE io_parts (process INTEGER, tid INTEGER, site_id INTEGER, path TEXT,"
    " reads INTEGER, read_bytes INTEGER, writes INTEGER, write_bytes INTEGER, total_ns INTEGER,"
    " opens INTEGER, errors INTEGER);"
    "CREATE TABLE memory_parts (process INTEGER, site TEXT, site_id INTEGER, allocations INTEGER,"
    " bytes INTEGER, peak_bytes INTEGER, leaked_bytes INTEGER, leaked_blocks INTEGER,"
    " at_peak_bytes INTEGER)";

static struct cell sum_cell(uint64_t sum)
{
    return integer_cell((int64_t)sum);
}

static void add_files(struct database *database, const struct os_analysis *analysis)
{
    sqlite3_stmt *parts = database_inserter(database, "io_parts");
    EACH (entry, analysis->files) {
        const struct file_sums *sums = entry->value;
        INSERT(database, parts, integer_cell(analysis->process->number), integer_cell(sums->tid),
               integer_cell(sums->site), text_cell(blob_text(analysis->process, sums->name)),
               sum_cell(sums->reads), sum_cell(sums->read_bytes), sum_cell(sums->writes),
               sum_cell(sums->write_bytes), sum_cell(sums->total_ns), sum_cell(sums->opens),
               sum_cell(sums->errors));
    }
    sqlite3_finalize(parts);
}

static void add_allocations(struct database *database, const struct os_analysis *analysis)
{
    const struct process *process = analysis->process;
    bool whole = process_has_every_call(process) && !process->omitted[OMITTED_FACT] &&
                 process_saw_every_call(process, CATEGORY_OS);
    bool leaks_known = whole && !analysis->lapsed;
    sqlite3_stmt *parts = database_inserter(database, "memory_parts");
    EACH (entry, analysis->allocations) {
        const struct allocation_sums *sums = entry->value;
        const struct heap_group *group = &sums->group;
        if (group->allocations > 0)
            INSERT(database, parts, integer_cell(process->number),
                   text_cell(symbols_site(analysis->symbols, sums->site)),
                   count_cell((uint64_t)(sums->site - process->sites.items), sums->of_stack),
                   sum_cell(group->allocations), sum_cell(group->bytes),
                   count_cell(group->peak, whole), count_cell(group->in_use, leaks_known),
                   count_cell(group->blocks_in_use, leaks_known),
                   count_cell(group->at_heap_peak, whole));
    }
    sqlite3_finalize(parts);
}

static void add_schedule(struct database *database, const struct os_analysis *analysis)
{
    const struct process *process = analysis->process;
    sqlite3_stmt *rows = database_inserter(database, "schedule");
    EACH (counted, analysis->threads) {
        const struct thread *thread = map_get(&process->threads_by_tid, (uint64_t)counted->tid);
        INSERT(database, rows, PROCESS_CELLS(process), integer_cell(counted->tid),
               text_cell(thread ? thread->name : NULL), integer_cell(counted->running_ns),
               integer_cell(counted->preempted_ns), integer_cell(counted->blocked_ns),
               integer_cell(counted->switches), integer_cell(counted->migrations));
    }
    sqlite3_finalize(rows);
}

static void read_process(void *analyses, size_t worker, size_t index)
{
    (void)worker;
    os_read((struct os_analysis *)analyses + index);
}

void add_os_rows(void *state)
{
    struct report *report = state;
    struct database *database = &report->database;
    database_run(database, "%s", schema);
    if (!(report->translation.selection.categories & CATEGORY_OS))
        return;

    /* An analysis must not move once it is prepared. */
    struct os_analysis *analyses OWNED = allocate(report->run.processes.count * sizeof *analyses);
    size_t count = 0;
    EACH_SELECTED (process, report) {
        analyses[count] = (struct os_analysis){*process, &report->translation.selection,
                                               .symbols = report->symbols};
        count += os_prepare(&analyses[count]);
    }
    progress_step("following files and memory");
    in_parallel(report->translation.jobs, count, read_process, analyses);
    for (struct os_analysis *analysis = analyses; analysis < analyses + count; analysis++) {
        add_files(database, analysis);
        add_allocations(database, analysis);
        add_schedule(database, analysis);
        os_free(analysis);
    }
}
