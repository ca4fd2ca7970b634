/*
 * Device commands. Their enqueues, ends and counters come apart and in any order, so they wait in
 * temporary tables, and are then joined, moved to the host's clock, and swept for overlaps.
 */
#include "formats/tables/opencl/commands.h"

#include "formats/analysis/values.h"
#include "formats/support/messages.h"

#define COMMAND_BITS 40
#define MAX_COUNTER_COLUMNS 64

enum { FACT_ENQUEUED = 1, FACT_COMPLETED, FACT_COUNTED };
enum { COMMAND_NUMBER }; /* first in each; FACT_COUNTED then has a field for each counter */
enum {
    ENQUEUED_FUNCTION = 1,
    ENQUEUED_DEVICE,
    ENQUEUED_TYPE,
    ENQUEUED_QUEUE,
    ENQUEUED_KERNEL,
    ENQUEUED_GLOBAL,
    ENQUEUED_LOCAL
};
enum { COMPLETED_STATUS = 1, COMPLETED_QUEUED, COMPLETED_SUBMIT, COMPLETED_START, COMPLETED_END };

const struct fact_kind command_facts[] = {
    [FACT_ENQUEUED] = {"opencl",
                       "enqueued",
                       {"command", "function", "device", "type", "queue", "kernel", "global",
                        "local"}},
    [FACT_COMPLETED] = {"opencl",
                        "completed",
                        {"command", "status", "queued", "submit", "start", "end"}},
    [FACT_COUNTED] = {"opencl", "counted", {"command"}},
    {0},
};

static const char schema[] =
    "CREATE TEMP TABLE enqueued (id INTEGER PRIMARY KEY, process, tid, site_id, call_ns, device,"
    " device_type, queue, kernel, global_size, local_size);"
    "CREATE TEMP TABLE completed (id INTEGER PRIMARY KEY, status, queued, submit, start, finish);"
    "CREATE TABLE device_time (process INTEGER, device TEXT, type TEXT, kernel_ns INTEGER,"
    " transfer_ns INTEGER, busy_ns INTEGER);";

/*
 * A device stamps `queued` during the enqueue call, so each command bounds the offset between the
 * clocks. The tightest lower bound of each second is taken, which follows drift.
 */
static const char offsets[] =
    "CREATE TEMP TABLE offsets (process, device, second, shift, PRIMARY KEY (process, device, "
    "second));"
    "INSERT INTO offsets SELECT process, device, call_ns / 1000000000, max(call_ns - queued)"
    " FROM enqueued JOIN completed USING (id) WHERE queued > 0 GROUP BY 1, 2, 3;";

static const char joined[] =
    "SELECT e.process, tid, e.device, queue, kernel, global_size, local_size,"
    " coalesce(nullif(queued, 0) + shift, call_ns), nullif(submit, 0) + shift, start + shift,"
    " iif(finish >= start AND start > 0, finish - start, NULL), coalesce(status, 'unfinished'), "
    "site,"
    " start, device_type, counted.* FROM enqueued e LEFT JOIN completed USING (id)"
    " LEFT JOIN counted USING (id) LEFT JOIN sites USING (process, site_id)"
    " LEFT JOIN offsets o ON (o.process, o.device, second) = (e.process, e.device, call_ns / "
    "1000000000)"
    " ORDER BY e.process, coalesce(start + shift, call_ns), e.id";

enum {
    AT_PROCESS,
    AT_TID,
    AT_DEVICE,
    AT_QUEUE,
    AT_KERNEL,
    AT_GLOBAL,
    AT_LOCAL,
    AT_QUEUED,
    AT_SUBMIT,
    AT_START,
    AT_DURATION,
    AT_STATUS,
    AT_SITE,
    AT_DEVICE_START,
    AT_DEVICE_TYPE,
    AT_COUNTED_ID,
    AT_COUNTERS,
};

/* The time that at least one of some intervals covers, given in the order of their starts. */
struct cover {
    int64_t end_ns, total_ns;
};

struct device {
    char *name, *type;
    struct cover kernels, transfers, busy;
    /* Of the command that ends last so far: its end by the device's clock, and its row. */
    int64_t device_end, last_row;
};

struct commands {
    struct answer *answer;
    struct database *database;
    sqlite3_stmt *enqueued, *completed, *counted, *dispatches, *device_time;
    VECTOR(char *) counters;
    struct text texts[3];
    int64_t process;
    VECTOR(struct device) devices; /* of that process */
};

static size_t counter_place(const struct commands *commands, struct span name)
{
    size_t place = 0;
    while (place < commands->counters.count &&
           !span_is_keyword(name, commands->counters.items[place]))
        place++;
    return place;
}

static bool is_column_name(struct span name)
{
    EACH_TABLE (table)
        for (const struct column *column = table->columns; table->counters && column->name;
             column++)
            if (span_is_keyword(name, column->name))
                return true;
    return false;
}

static void add_counter(struct commands *commands, struct span name)
{
    if (counter_place(commands, name) < commands->counters.count || is_column_name(name) ||
        commands->counters.count == MAX_COUNTER_COLUMNS)
        return;
    char *kept = *PUSH(commands->counters) = must(strndup(name.data, name.size));
    database_run(commands->database,
                 "INSERT INTO dispatch_counters VALUES (%Q); ALTER TABLE counted ADD c%d", kept,
                 (int)commands->counters.count);
}

/* A counter that was asked for by name has its column, even when it could not be read. */
static void find_counters(struct commands *commands)
{
    const struct answer *answer = commands->answer;
    EACH_SELECTED (process, answer)
        EACH (function, (*process)->functions)
            if (*function && fact_layout_of(*function, command_facts).kind == FACT_COUNTED)
                for (unsigned i = 1; i < (*function)->prototype.count; i++)
                    add_counter(commands, (*function)->prototype.parameters[i].name);
    EACH (missing, answer->run.unmeasured)
        if (missing->requested)
            add_counter(commands, span_of(missing->event));
}

void *commands_begin(struct answer *answer)
{
    struct commands *commands = allocate(sizeof *commands);
    struct database *database = &answer->database;
    *commands = (struct commands){.answer = answer, .database = database};
    database_run(database,
                 "%s CREATE TABLE dispatch_counters (name TEXT);"
                 "CREATE TEMP TABLE counted (id INTEGER PRIMARY KEY)",
                 schema);
    if (answer->translation.selection.categories & CATEGORY_GPU_PROFILE)
        find_counters(commands);
    commands->enqueued = database_inserter(database, "enqueued");
    commands->completed = database_inserter(database, "completed");
    commands->counted = database_inserter(database, "counted");
    return commands;
}

/* The field as `events` would show it. Empty for 0. */
static struct cell shown(const struct fact *fact, int which, struct text *text)
{
    text->size = 0;
    if (fact_field(fact, which))
        text_add_parameter(text, fact->process, fact->event->site->function,
                           (unsigned)fact->layout->places[which], fact_field(fact, which));
    return span_cell((struct span){text->data, text->size});
}

static struct cell device_time(const struct fact *fact, int which)
{
    int64_t time = out_value(fact_field(fact, which));
    return integer_cell(time < 1LL << 62 ? time : UNKNOWN);
}

static void add_counted(struct commands *commands, const struct fact *fact, struct cell id)
{
    const struct prototype *prototype = &fact->event->site->function->prototype;
    struct cell cells[MAX_COUNTER_COLUMNS + 2] = {id};
    for (unsigned i = 1; i < prototype->count; i++)
        cells[1 + counter_place(commands, prototype->parameters[i].name)] =
            integer_cell(out_value(fact->event->values[i]));
    database_insert(commands->database, commands->counted, cells, 1 + commands->counters.count);
}

void commands_add(void *state, const struct fact *fact)
{
    struct commands *commands = state;
    const struct process *process = fact->process;
    const struct fact_layout *layout = fact->layout;
    const struct event *event = fact->event;
    if (!(commands->answer->translation.selection.categories &
          (event->site->function->category | CATEGORY_GPU_PROFILE)))
        return;
    struct cell id =
        integer_cell((int64_t)((uint64_t)process->number << COMMAND_BITS |
                               (fact_field(fact, COMMAND_NUMBER) & ((1ULL << COMMAND_BITS) - 1))));
    if (layout->kind == FACT_ENQUEUED) {
        const char *kernel = blob_text(process, fact_field(fact, ENQUEUED_KERNEL));
        const char *device = blob_text(process, fact_field(fact, ENQUEUED_DEVICE));
        /* Empty text stands for unknown here, since NULL says that it is no kernel. */
        struct cell unnamed = {.type = CELL_TEXT, .text = span_of("")};
        INSERT(commands->database, commands->enqueued, id, integer_cell(process->number),
               integer_cell(fact->tid), integer_cell(event->site_id), integer_cell(event->start_ns),
               device && *device ? text_cell(device) : unnamed,
               shown(fact, ENQUEUED_TYPE, &commands->texts[0]),
               integer_cell(fact_field(fact, ENQUEUED_QUEUE)
                                ? (uint32_t)fact_field(fact, ENQUEUED_QUEUE)
                                : UNKNOWN),
               fact_field(fact, ENQUEUED_KERNEL) && !kernel ? unnamed : text_cell(kernel),
               shown(fact, ENQUEUED_GLOBAL, &commands->texts[1]),
               shown(fact, ENQUEUED_LOCAL, &commands->texts[2]));
    } else if (layout->kind == FACT_COMPLETED) {
        INSERT(commands->database, commands->completed, id,
               fact_field(fact, COMPLETED_STATUS)
                   ? shown(fact, COMPLETED_STATUS, &commands->texts[0])
                   : text_cell("CL_COMPLETE"),
               device_time(fact, COMPLETED_QUEUED), device_time(fact, COMPLETED_SUBMIT),
               device_time(fact, COMPLETED_START), device_time(fact, COMPLETED_END));
    } else if (layout->kind == FACT_COUNTED) {
        add_counted(commands, fact, id);
    }
}

static void end_process(struct commands *commands)
{
    EACH (device, commands->devices) {
        INSERT(commands->database, commands->device_time, integer_cell(commands->process),
               text_cell(device->name), text_cell(device->type),
               integer_cell(device->kernels.total_ns), integer_cell(device->transfers.total_ns),
               integer_cell(device->busy.total_ns));
        free(device->name);
        free(device->type);
    }
    commands->devices.count = 0;
}

static struct device *device_of(struct commands *commands, sqlite3_stmt *row)
{
    if (row_integer(row, AT_PROCESS) != commands->process)
        end_process(commands);
    commands->process = row_integer(row, AT_PROCESS);
    EACH (device, commands->devices)
        if (strcmp(device->name, row_text(row, AT_DEVICE)) == 0)
            return device;
    const char *type = row_text(row, AT_DEVICE_TYPE);
    struct device *device = PUSH(commands->devices);
    *device = (struct device){format("%s", row_text(row, AT_DEVICE)),
                              type ? format("%s", type) : NULL, .kernels = {INT64_MIN, 0},
                              .transfers = {INT64_MIN, 0}, .busy = {INT64_MIN, 0}};
    return device;
}

static void cover(struct cover *cover, int64_t start_ns, int64_t end_ns, bool counts)
{
    if (end_ns <= cover->end_ns)
        return;
    if (counts)
        cover->total_ns += end_ns - (start_ns > cover->end_ns ? start_ns : cover->end_ns);
    cover->end_ns = end_ns;
}

/* Marks the kernels that still run at this command's start, and returns whether anything does. */
static bool overlaps(struct commands *commands, const struct device *own, sqlite3_stmt *row)
{
    bool any = false;
    EACH (device, commands->devices) {
        /* One device's own clock is exact. Between devices, there is only the host's. */
        if (device == own ? device->device_end <= row_integer(row, AT_DEVICE_START)
                          : device->busy.end_ns <= row_integer(row, AT_START))
            continue;
        any = true;
        if (device->last_row)
            database_run(commands->database,
                         "UPDATE dispatches SET overlapped = 1 WHERE rowid = %lld",
                         (long long)device->last_row);
        device->last_row = 0;
    }
    return any;
}

static void add_dispatch(struct commands *commands, sqlite3_stmt *row, int64_t overlapped)
{
    const struct process *process = commands->answer->run.processes.items[commands->process - 1];
    struct cell cells[32 + MAX_COUNTER_COLUMNS] = {PROCESS_CELLS(process)};
    size_t count = 4;
    for (int at = AT_TID; at < sqlite3_column_count(row); at++) {
        if (at == AT_SITE)
            cells[count++] = integer_cell(overlapped);
        if (at <= AT_SITE || at >= AT_COUNTERS)
            cells[count++] = sqlite3_column_type(row, at) == SQLITE_TEXT
                                 ? text_cell(row_text(row, at))
                                 : integer_cell(row_integer(row, at));
    }
    database_insert(commands->database, commands->dispatches, cells, count);
}

static void sweep(struct commands *commands, sqlite3_stmt *row)
{
    struct device *device = device_of(commands, row);
    int64_t start_ns = row_integer(row, AT_START), duration_ns = row_integer(row, AT_DURATION),
            end_ns;
    bool timed = start_ns != UNKNOWN && duration_ns != UNKNOWN &&
                 duration_ns < (int64_t)MAX_TIME_NS && llabs(start_ns) < (int64_t)MAX_TIME_NS;
    bool is_kernel = sqlite3_column_type(row, AT_KERNEL) != SQLITE_NULL;
    bool selected = selection_has_time(&commands->answer->translation.selection,
                                       timed ? start_ns : row_integer(row, AT_QUEUED));
    int64_t overlapped = timed ? overlaps(commands, device, row) : UNKNOWN;
    if (is_kernel && selected)
        add_dispatch(commands, row, overlapped);
    if (!timed)
        return;
    end_ns = start_ns + duration_ns;
    cover(is_kernel ? &device->kernels : &device->transfers, start_ns, end_ns, selected);
    cover(&device->busy, start_ns, end_ns, selected);
    if (row_integer(row, AT_DEVICE_START) + duration_ns > device->device_end) {
        device->device_end = row_integer(row, AT_DEVICE_START) + duration_ns;
        device->last_row = is_kernel && selected && !overlapped
                               ? sqlite3_last_insert_rowid(commands->database->connection)
                               : 0;
    }
}

void commands_finish(void *state)
{
    struct commands *commands = state;
    struct database *database = commands->database;
    commands->dispatches = database_inserter(database, "dispatches");
    commands->device_time = database_inserter(database, "device_time");
    progress_step("joining device commands");
    database_run(database, "%s", offsets);
    EACH_ROW (row, database, "%s", joined)
        sweep(commands, row);
    end_process(commands);
    sqlite3_stmt *statements[] = {commands->enqueued, commands->completed, commands->counted,
                                  commands->dispatches, commands->device_time};
    for (size_t i = 0; i < LENGTH(statements); i++)
        sqlite3_finalize(statements[i]);
    for (size_t i = 0; i < LENGTH(commands->texts); i++)
        text_free(&commands->texts[i]);
    EACH (name, commands->counters)
        free(*name);
    free(commands->counters.items);
    free(commands->devices.items);
    free(commands);
}
