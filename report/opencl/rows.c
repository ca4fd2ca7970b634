/* The rows of one process's commands, builds and devices. */
#include "report/opencl/opencl.h"

struct rows {
    struct opencl_process *process;
    sqlite3_stmt *spool, *dispatches, *transfers, *builds, *mark_overlap;
    const struct function *counted; /* whose counters have the `columns` */
    size_t columns[RECORD_MAX_VALUES];
};

static void spool_command(void *context, const struct command *command)
{
    struct rows *rows = context;
    INSERT(
        rows->process->database, rows->spool, integer_cell(!command_is_timed(command)),
        integer_cell(command_start_ns(command)),
        (struct cell){.type = CELL_BYTES, .text = {(const char *)command, command_size(command)}});
}

static void add_build(void *context, const struct build *build)
{
    struct rows *rows = context;
    const struct device_analysis *analysis = &rows->process->analysis;
    if (analysis->selection->categories & CATEGORY_GPU_TRACE)
        INSERT(rows->process->database, rows->builds, PROCESS_CELLS(analysis->process),
               integer_cell(build->tid), text_cell(build->device->name), text_cell(build->function),
               text_cell(build->options), integer_cell(build->start_ns),
               integer_cell(build->duration_ns),
               text_cell(build->status == BUILD_SUCCESS       ? "CL_BUILD_SUCCESS"
                         : build->status == BUILD_ERROR       ? "CL_BUILD_ERROR"
                         : build->status == BUILD_IN_PROGRESS ? "CL_BUILD_IN_PROGRESS"
                                                              : NULL),
               text_cell(build->call_site->site), text_cell(build->log));
}

/* queued_ns, submit_ns, start_ns, duration_ns and status. */
static struct cell *add_times(struct cell *cell, const struct command *command)
{
    bool timed = command_is_timed(command);
    *cell++ = integer_cell(command->queued ? command_time_ns(command, command->queued)
                                           : command->call_ns);
    *cell++ = integer_cell(command_time_ns(command, command->submit));
    *cell++ = integer_cell(timed ? command_time_ns(command, command->start) : UNKNOWN);
    *cell++ = integer_cell(timed ? command->end - command->start : UNKNOWN);
    *cell++ = text_cell(command->status);
    return cell;
}

static void add_counters(struct rows *rows, const struct command *command, struct cell *cells)
{
    const struct prototype *prototype = &command->counted->prototype;
    for (unsigned i = 1; rows->counted != command->counted && i < prototype->count; i++)
        rows->columns[i] = counter_column(rows->process->opencl, prototype->parameters[i].name);
    rows->counted = command->counted;
    for (unsigned i = 1; i < prototype->count; i++)
        cells[rows->columns[i]] = integer_cell(
            counter_within(command->counters[i], prototype->parameters[i].name, command->sample,
                           command_is_timed(command) ? command->end - command->start : UNKNOWN));
}

static void add_dispatch(struct rows *rows, const struct command *command, int64_t overlapped)
{
    const struct opencl *opencl = rows->process->opencl;
    const struct device *device = command->device;
    struct shape *shape = command->shape;
    if (!shape->number)
        shape->number = ++rows->process->opencl->shape_count;

    struct cell cells[32 + MAX_COUNTER_COLUMNS] = {PROCESS_CELLS(rows->process->analysis.process),
                                                   integer_cell(command->tid),
                                                   text_cell(device->name),
                                                   integer_cell(command->queue),
                                                   text_cell(shape->kernel),
                                                   text_cell(shape->global_size),
                                                   text_cell(shape->local_size)};
    struct cell *cell = add_times(cells + 10, command);
    *cell++ = integer_cell(overlapped);
    *cell++ = text_cell(command->call_site->site);
    *cell++ = integer_cell(command->call_index);
    *cell++ = integer_cell(shape->number);
    *cell++ = text_cell(!opencl->counters.count || !device->type ? NULL
                        : strcmp(device->type, "CPU") == 0       ? "device"
                                                                 : "host");
    enum reading_kind reading = command_reading(command);
    *cell++ = integer_cell(opencl->counters.count ? reading != READ_EXACTLY : UNKNOWN);
    *cell++ = integer_cell(reading == READ_AS_SAMPLE ? command->sample.weight : UNKNOWN);
    if (command->counted)
        add_counters(rows, command, cell);
    database_insert(opencl->database, rows->dispatches, cells,
                    (size_t)(cell - cells) + opencl->counters.count);
}

static void add_transfer(struct rows *rows, const struct command *command)
{
    struct cell cells[16] = {PROCESS_CELLS(rows->process->analysis.process),
                             integer_cell(command->tid),
                             text_cell(command->device->name),
                             integer_cell(command->queue),
                             text_cell(command->function),
                             text_cell(command->direction),
                             integer_cell(command->bytes)};
    *add_times(cells + 10, command) = text_cell(command->call_site->site);
    database_insert(rows->process->database, rows->transfers, cells, LENGTH(cells));
}

/* Of a device none of whose commands has times, nothing is known of what it did when. */
static struct cell timed_cell(const struct device *device, int64_t time_ns)
{
    return integer_cell(device->commands && device->first_ns == UNKNOWN ? UNKNOWN : time_ns);
}

static void add_devices(struct opencl_process *process)
{
    struct database *database = process->database;
    const struct process *traced = process->analysis.process;
    sqlite3_stmt *devices = database_inserter(database, "devices");
    sqlite3_stmt *device_time = database_inserter(database, "device_time");
    EACH (item, process->analysis.devices) {
        const struct device *device = *item;
        int64_t busy_ns = device->busy.total_ns;
        INSERT(
            database, devices, PROCESS_CELLS(traced), text_cell(device->name),
            text_cell(device->type), integer_cell(device->units),
            integer_cell(device->builds.total_ns), timed_cell(device, device->kernels.total_ns),
            timed_cell(device, device->transfers.total_ns),
            timed_cell(device, process->wall_ns > busy_ns ? process->wall_ns - busy_ns : 0),
            timed_cell(device, process->analysis.has_all_commands ? device->starved_ns : UNKNOWN));
        if (device->commands)
            INSERT(database, device_time, integer_cell(traced->number), text_cell(device->name),
                   text_cell(device->type), timed_cell(device, device->kernels.total_ns),
                   timed_cell(device, device->transfers.total_ns), timed_cell(device, busy_ns),
                   text_cell(device->idle_gpu));
    }
    sqlite3_finalize(devices);
    sqlite3_finalize(device_time);
}

/* A dispatch's id is its rowid. */
static int64_t add_command(void *context, const struct command *command, int64_t overlapped)
{
    struct rows *rows = context;
    int64_t rowid = 0;
    if (command->shape) {
        add_dispatch(rows, command, overlapped);
        rowid = sqlite3_last_insert_rowid(rows->process->database->connection);
    } else if (rows->process->analysis.selection->categories & CATEGORY_GPU_TRACE) {
        add_transfer(rows, command);
    }
    gpu_counters_add_command(rows->process, command, rowid);
    return rowid;
}

static void mark_overlap(void *context, int64_t rowid)
{
    struct rows *rows = context;
    INSERT(rows->process->database, rows->mark_overlap, integer_cell(rowid));
}

/* SQLite sorts the commands, on disk where they are many. */
static void add_commands(struct opencl_process *process)
{
    struct database *database = process->database;
    database_run(database, "CREATE TEMP TABLE spool (untimed, start_ns INTEGER, command BLOB)");
    struct rows rows = {process,
                        database_inserter(database, "spool"),
                        database_inserter(database, "dispatches"),
                        database_inserter(database, "transfers"),
                        database_inserter(database, "builds"),
                        .mark_overlap = database_prepare(
                            database, "UPDATE dispatches SET overlapped = 1 WHERE rowid = ?")};
    process->analysis.listener =
        (struct device_listener){&rows, spool_command, add_build, add_command, mark_overlap};
    device_read(&process->analysis, &process->opencl->report->run);
    /* A command that never started comes last: by its enqueue, it would pass those ahead of it. */
    EACH_ROW (row, database, "SELECT command FROM spool ORDER BY untimed, start_ns") {
        struct command command;
        const void *bytes = sqlite3_column_blob(row, 0);
        memcpy(&command, bytes, (size_t)sqlite3_column_bytes(row, 0));
        device_sweep(&process->analysis, &command);
    }
    process->analysis.listener = (struct device_listener){0};
    sqlite3_finalize(rows.spool);
    sqlite3_finalize(rows.dispatches);
    sqlite3_finalize(rows.transfers);
    sqlite3_finalize(rows.builds);
    sqlite3_finalize(rows.mark_overlap);
    database_run(database, "DROP TABLE spool");
}

void opencl_add_process(struct opencl *opencl, const struct process *traced)
{
    struct report *report = opencl->report;
    struct database *database = opencl->database;
    if (!process_uses_opencl(traced))
        return;
    struct opencl_process process = {
        opencl,
        database,
        {traced, &report->translation.selection, .symbols = report->symbols},
        database_integer(database, "SELECT wall_ns FROM process_time WHERE process = %u",
                         traced->number)};
    add_commands(&process);
    if (process.analysis.wants_occupancy)
        database_run(database, "INSERT INTO occupancy_wanted VALUES (%u)", traced->number);
    add_devices(&process);
    add_occupancy_rows(&process);
    if (process.analysis.selection->categories & CATEGORY_GPU_TRACE)
        add_opencl_findings(&process);
    device_free(&process.analysis);
}
