/* Each device's commands in the order of their starts: their rows, overlaps and busy time. */
#include "report/opencl/opencl.h"

struct sweep {
    struct study *study;
    sqlite3_stmt *dispatches, *transfers, *mark_overlap;
    const struct function *counted; /* whose counters have the `columns` */
    size_t columns[RECORD_MAX_VALUES];
};

/* A small number from the trace, or UNKNOWN. */
static int64_t amount(const struct fact *fact, int field)
{
    int64_t value = out_value(fact_field(fact, field));
    return value <= INT32_MAX ? value : UNKNOWN;
}

void device_describe(struct study *study, const struct fact *fact)
{
    struct device *device = device_named(study, fact_field(fact, DEVICE_NAME));
    uint64_t type = fact_field(fact, DEVICE_TYPE), vendor = fact_field(fact, DEVICE_VENDOR);
    int64_t major = amount(fact, DEVICE_MAJOR);
    device->type = device_type_name(type);
    device->idle_gpu = blob_text(fact->process, fact_field(fact, DEVICE_GPU));
    device->units = amount(fact, DEVICE_UNITS);
    device->local_memory = amount(fact, DEVICE_LOCAL_MEMORY);
    device->has_model = gpu_model_find(&(struct gpu_identity){type, (int64_t)vendor, device->name,
                                                              major, amount(fact, DEVICE_MINOR)},
                                       &device->model);
    if (fact_field(fact, DEVICE_OCCUPANCY))
        database_run(study->database, "INSERT INTO occupancy_wanted VALUES (%u)",
                     study->process->number);
}

static int64_t on_host(const struct command *command, int64_t time)
{
    return time && command->shift != UNKNOWN ? time + command->shift : UNKNOWN;
}

/* queued_ns, submit_ns, start_ns, duration_ns and status. */
static struct cell *add_times(struct cell *cell, const struct command *command)
{
    bool timed = command_is_timed(command);
    *cell++ = integer_cell(command->queued ? on_host(command, command->queued) : command->call_ns);
    *cell++ = integer_cell(on_host(command, command->submit));
    *cell++ = integer_cell(timed ? on_host(command, command->start) : UNKNOWN);
    *cell++ = integer_cell(timed ? command->end - command->start : UNKNOWN);
    *cell++ = text_cell(command->status);
    return cell;
}

static void add_counters(struct sweep *sweep, const struct command *command, struct cell *cells)
{
    const struct prototype *prototype = &command->counted->prototype;
    for (unsigned i = 1; sweep->counted != command->counted && i < prototype->count; i++)
        sweep->columns[i] = counter_column(sweep->study->opencl, prototype->parameters[i].name);
    sweep->counted = command->counted;
    for (unsigned i = 1; i < prototype->count; i++)
        cells[sweep->columns[i]] = integer_cell(command->counters[i]);
}

static void add_dispatch(struct sweep *sweep, const struct command *command, int64_t overlapped)
{
    const struct opencl *opencl = sweep->study->opencl;
    const struct device *device = command->device;
    struct shape *shape = command->shape;
    if (shape->count++ == 0)
        shape->number = ++sweep->study->opencl->shape_count;
    if (command_is_timed(command))
        shape->total_ns = sum_of(shape->total_ns, command->end - command->start);
    struct cell cells[32 + MAX_COUNTER_COLUMNS] = {PROCESS_CELLS(sweep->study->process),
                                                   integer_cell(command->tid),
                                                   text_cell(device->name),
                                                   integer_cell(command->queue),
                                                   text_cell(shape->kernel),
                                                   text_cell(shape->global_size),
                                                   text_cell(shape->local_size)};
    struct cell *cell = add_times(cells + 10, command);
    *cell++ = integer_cell(overlapped);
    *cell++ = text_cell(command->place->site);
    *cell++ = integer_cell(command->call_index);
    *cell++ = integer_cell(shape->number);
    *cell++ = text_cell(!opencl->counters.count || !device->type ? NULL
                        : strcmp(device->type, "CPU") == 0       ? "device"
                                                                 : "host");
    if (command->counted)
        add_counters(sweep, command, cell);
    database_insert(opencl->database, sweep->dispatches, cells,
                    (size_t)(cell - cells) + opencl->counters.count);
}

static void add_transfer(struct sweep *sweep, const struct command *command)
{
    struct cell cells[16] = {PROCESS_CELLS(sweep->study->process), integer_cell(command->tid),
                             text_cell(command->device->name),     integer_cell(command->queue),
                             text_cell(command->function),         text_cell(command->direction),
                             integer_cell(command->bytes)};
    *add_times(cells + 10, command) = text_cell(command->place->site);
    database_insert(sweep->study->database, sweep->transfers, cells, LENGTH(cells));
}

/* Marks the kernels that still run at this command's start, and returns whether anything does. */
static bool overlaps(struct sweep *sweep, const struct command *command)
{
    bool any = false;
    EACH (item, sweep->study->devices) {
        struct device *device = *item;
        /* One device's own clock is exact. Between devices, there is only the host's. */
        if (device == command->device ? device->device_end <= command->start
                                      : device->busy.end_ns <= on_host(command, command->start))
            continue;
        any = true;
        if (device->last_row)
            INSERT(sweep->study->database, sweep->mark_overlap, integer_cell(device->last_row));
        device->last_row = 0;
    }
    return any;
}

static void take(struct sweep *sweep, const struct command *command, bool selected)
{
    struct study *study = sweep->study;
    struct device *device = command->device;
    int64_t overlapped = command_is_timed(command) ? overlaps(sweep, command) : UNKNOWN;
    device->commands++;
    if (selected && command->shape)
        add_dispatch(sweep, command, overlapped);
    else if (selected && (study->selection->categories & CATEGORY_GPU_TRACE))
        add_transfer(sweep, command);
    if (!command_is_timed(command))
        return;
    int64_t start_ns = on_host(command, command->start), end_ns = on_host(command, command->end);
    if (selected)
        habits_charge(study, command);
    if (selected && device->first_ns == UNKNOWN)
        device->first_ns = start_ns;
    cover_add(command->shape ? &device->kernels : &device->transfers, start_ns, end_ns, selected);
    cover_add(&device->busy, start_ns, end_ns, selected);
    if (selected)
        device->in_use_ns = device->busy.end_ns - device->first_ns;
    if (command->end > device->device_end) {
        device->device_end = command->end;
        device->last_row = command->shape && selected && !overlapped
                               ? sqlite3_last_insert_rowid(study->database->connection)
                               : 0;
    }
}

static void add_devices(struct study *study)
{
    struct database *database = study->database;
    const struct process *process = study->process;
    sqlite3_stmt *devices = database_inserter(database, "devices");
    sqlite3_stmt *device_time = database_inserter(database, "device_time");
    EACH (item, study->devices) {
        const struct device *device = *item;
        int64_t busy_ns = device->busy.total_ns;
        INSERT(database, devices, PROCESS_CELLS(process), text_cell(device->name),
               text_cell(device->type), integer_cell(device->units),
               integer_cell(device->builds.total_ns), integer_cell(device->kernels.total_ns),
               integer_cell(device->transfers.total_ns),
               integer_cell(study->wall_ns > busy_ns ? study->wall_ns - busy_ns : 0),
               integer_cell(study->has_all_commands ? device->starved_ns : UNKNOWN));
        if (device->commands)
            INSERT(database, device_time, integer_cell(process->number), text_cell(device->name),
                   text_cell(device->type), integer_cell(device->kernels.total_ns),
                   integer_cell(device->transfers.total_ns), integer_cell(busy_ns),
                   text_cell(device->idle_gpu));
    }
    sqlite3_finalize(devices);
    sqlite3_finalize(device_time);
}

void devices_sweep(struct study *study)
{
    struct database *database = study->database;
    struct sweep sweep = {
        study, database_inserter(database, "dispatches"), database_inserter(database, "transfers"),
        .mark_overlap =
            database_prepare(database, "UPDATE dispatches SET overlapped = 1 WHERE rowid = ?")};
    /* By its enqueue, a command that never started could pass those that it was waiting behind. */
    EACH_ROW (row, database, "SELECT start_ns, command FROM spool ORDER BY untimed, start_ns") {
        struct command command;
        const void *bytes = sqlite3_column_blob(row, 1);
        memcpy(&command, bytes, (size_t)sqlite3_column_bytes(row, 1));
        take(&sweep, &command, selection_has_time(study->selection, row_integer(row, 0)));
    }
    sqlite3_finalize(sweep.dispatches);
    sqlite3_finalize(sweep.transfers);
    sqlite3_finalize(sweep.mark_overlap);
    add_devices(study);
}
