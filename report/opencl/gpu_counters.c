/* The rows of gpu_counters, and what they lack. */
#include "analysis/device/gpu_counters.h"
#include "report/opencl/opencl.h"

#define NOTABLY_FOREIGN 0.05 /* of a GPU's activity */

struct rows {
    struct database *database;
    const struct sample_file *file;
    sqlite3_stmt *commands, *inserter;
};

void gpu_counters_begin(struct opencl *opencl)
{
    if (opencl->report->run.gpu_files.count == 0 ||
        !(opencl->report->translation.selection.categories & CATEGORY_GPU_PROFILE))
        return;
    database_run(opencl->database, "CREATE TEMP TABLE gpu_commands (uuid TEXT, start_ns INTEGER,"
                                   " duration_ns INTEGER, dispatch INTEGER, shape INTEGER)");
    opencl->gpu_commands = database_inserter(opencl->database, "gpu_commands");
}

void gpu_counters_add_command(const struct opencl_process *process, const struct command *command,
                              int64_t dispatch)
{
    if (!process->opencl->gpu_commands || !command->device->uuid || !command_is_timed(command))
        return;
    const int64_t start_ns =
        process_monotonic_ns(process->analysis.process, command_start_ns(command));
    if (start_ns > 0)
        INSERT(process->database, process->opencl->gpu_commands, text_cell(command->device->uuid),
               integer_cell(start_ns), integer_cell(command->end - command->start),
               integer_cell(dispatch), integer_cell(command->shape ? command->shape->number : 0));
}

static bool next_command(void *context, struct gpu_command *command)
{
    struct rows *rows = context;
    if (!rows->commands)
        rows->commands = database_prepare(rows->database,
                                          "SELECT start_ns, duration_ns, dispatch, shape"
                                          " FROM gpu_commands WHERE uuid = %Q ORDER BY 1",
                                          rows->file->gpu.uuid);
    sqlite3_stmt *row = rows->commands;
    if (!database_next(rows->database, row)) {
        rows->commands = NULL;
        return false;
    }
    *command = (struct gpu_command){row_integer(row, 0), row_integer(row, 0) + row_integer(row, 1),
                                    row_integer(row, 2), row_integer(row, 3)};
    return true;
}

/* To a tenth. The two clocks, and the division of samples, can take a share a little past all. */
static struct cell percent_cell(double part, double whole)
{
    return whole > 0 ? real_cell(part < whole ? (double)(int)(1000 * part / whole + 0.5) / 10 : 100)
                     : text_cell(NULL);
}

static struct cell bytes_cell(double bytes)
{
    return integer_cell(bytes < MAX_TIME_NS ? (int64_t)(bytes + 0.5) : UNKNOWN);
}

static void add_row(void *context, const struct launch_counts *counts)
{
    struct rows *rows = context;
    const double *values = counts->values;
    const double duration_ns = (double)(counts->command.end_ns - counts->command.start_ns);
    INSERT(rows->database, rows->inserter, percent_cell(values[GPU_ACTIVE_NS], duration_ns),
           bytes_cell(values[GPU_READ_BYTES]), bytes_cell(values[GPU_WRITTEN_BYTES]),
           percent_cell(values[GPU_READ_BYTES] + values[GPU_WRITTEN_BYTES],
                        (double)rows->file->gpu.peak_bytes_per_second * duration_ns / 1e9),
           percent_cell((double)counts->shared_ns, duration_ns), integer_cell(counts->command.id));
}

/* Calls that were not recorded or are not selected would pass for another program's work. */
static bool has_every_command(const struct report *report)
{
    const struct selection *selection = &report->translation.selection;
    EACH (process, report->run.processes)
        if (!selection_has_process(selection, *process))
            return false;
    return selection_has_all_time(selection) && !report->run.was_paused;
}

static void add_gpu(struct opencl *opencl, const struct sample_file *file)
{
    struct database *database = opencl->database;
    struct report *report = opencl->report;
    if (database_integer(database, "SELECT EXISTS (SELECT * FROM gpu_commands WHERE uuid = %Q)",
                         file->gpu.uuid) != 1)
        return;
    struct rows rows = {database, file,
                        .inserter = database_prepare(
                            database, "INSERT INTO gpu_counters SELECT process, host, pid, rank,"
                                      " device, kernel, site, start_ns, duration_ns, ?, ?, ?, ?, ?"
                                      " FROM dispatches WHERE rowid = ?")};
    struct gpu_counting counting = {&rows, next_command, .counted = add_row};
    gpu_count_launches(&counting, file);
    sqlite3_finalize(rows.inserter);
    if (counting.unreadable_chunks > 0)
        run_add_damage(&report->run, "%s: %zu chunks are unreadable", file->path,
                       counting.unreadable_chunks);
    if (counting.foreign_active_ns > NOTABLY_FOREIGN * counting.active_ns &&
        has_every_command(report))
        note_add(report, "note", 0,
                 "%.0f%% of the activity of %s came between the recorded commands, so the "
                 "launches' counters may have other work in them too",
                 100 * counting.foreign_active_ns / counting.active_ns, file->gpu.name);
}

void gpu_counters_fill(struct opencl *opencl)
{
    struct database *database = opencl->database;
    if (!opencl->gpu_commands)
        return;
    sqlite3_finalize(opencl->gpu_commands);
    bool has_samples = false;
    EACH (file, opencl->report->run.gpu_files) {
        has_samples |= (*file)->chunks.count > 0;
        add_gpu(opencl, *file);
    }
    const int64_t lacking = database_integer(
        database, "SELECT (SELECT count(*) FROM gpu_commands WHERE dispatch) - count(*)"
                  " FROM gpu_counters");
    if (has_samples && lacking > 0)
        note_add(opencl->report, "unmeasured", 0,
                 "the GPU's counters of %s launches (its samples have gaps there: they were read "
                 "too slowly, or are past --max-size)",
                 brief_count(lacking).text);
    database_run(database, "DROP TABLE gpu_commands");
}
