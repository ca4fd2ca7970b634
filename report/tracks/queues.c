/* The tracks of device queues. */
#include "report/tracks/visiting.h"

void commands_gather(struct database *database)
{
    if (database_integer(database, "SELECT count(*) FROM pragma_table_info('track_commands')"))
        return;
    database_run(
        database,
        "CREATE TEMP TABLE track_commands (process INTEGER, api, name, enqueued_by, tid INTEGER,"
        " queue, bytes, device, site, kernel, global_size, local_size, direction,"
        " queued_ns, submit_ns, start_ns, duration_ns)");
    EACH_TOPIC (topic)
        if (topic->tracks && topic->tracks->commands)
            database_run(database, "INSERT INTO track_commands %s", topic->tracks->commands);
    database_run(
        database,
        "CREATE INDEX temp.commands_by_thread ON track_commands (process, tid, queued_ns)");
}

/* The row is of `SELECT rowid, *`. */
struct device_command command_of_row(sqlite3_stmt *row)
{
    return (struct device_command){
        .id = row_integer(row, 0),
        .api = row_text(row, 2),
        .name = row_text(row, 3),
        .enqueued_by = row_text(row, 4),
        .tid = row_integer(row, 5),
        .queue = row_integer(row, 6),
        .bytes = row_integer(row, 7),
        .device = row_text(row, 8),
        .site = row_text(row, 9),
        .kernel = row_text(row, 10),
        .global_size = row_text(row, 11),
        .local_size = row_text(row, 12),
        .direction = row_text(row, 13),
        .queued_ns = row_integer(row, 14),
        .submit_ns = row_integer(row, 15),
        .start_ns = row_integer(row, 16),
        .duration_ns = row_integer(row, 17),
    };
}

struct lane {
    struct track track;
    int64_t end_ns;
};

struct queue {
    struct visit *visit;
    const struct process *process;
    char *device;
    int64_t number;
    VECTOR(struct lane) lanes;
};

static void end_queue(struct queue *queue)
{
    EACH (lane, queue->lanes) {
        VISIT(queue->visit, end_track, &lane->track);
        free((char *)lane->track.name);
    }
    queue->lanes.count = 0;
    free(queue->device);
}

static struct lane *free_lane(struct queue *queue, int64_t start_ns)
{
    struct text name = {0};
    EACH (lane, queue->lanes)
        if (lane->end_ns <= start_ns)
            return lane;
    text_add(&name, "queue");
    if (queue->number != UNKNOWN)
        text_printf(&name, " %lld", (long long)queue->number);
    if (queue->lanes.count > 0)
        text_printf(&name, ", lane %zu", queue->lanes.count + 1);
    text_printf(&name, " (%s)", queue->device);
    struct lane *lane = PUSH(queue->lanes);
    lane->track = (struct track){TRACK_QUEUE,
                                 .process = queue->process,
                                 .name = text_take(&name),
                                 .tid = UNKNOWN,
                                 .device = queue->device,
                                 .queue = queue->number,
                                 .lane = (unsigned)queue->lanes.count - 1};
    visit_begin_track(queue->visit, &lane->track);
    return lane;
}

static void add_command(struct queue *queue, const struct device_command *command)
{
    const char *device = command->device ? command->device : "device";
    if (!queue->device || command->queue != queue->number || strcmp(device, queue->device) != 0) {
        end_queue(queue);
        queue->device = format("%s", device);
        queue->number = command->queue;
    }
    struct lane *lane = free_lane(queue, command->start_ns);
    lane->end_ns = command->start_ns + command->duration_ns;
    struct slice slice = {command->name,      command->kernel ? "kernel" : "transfer",
                          command->start_ns,  lane->end_ns,
                          .command = command, .api = api_named(command->api)};
    VISIT(queue->visit, enter, &lane->track, &slice);
    VISIT(queue->visit, leave, &lane->track, lane->end_ns);
}

void visit_queues(struct visit *visit, const struct process *process)
{
    struct queue queue = {visit, .process = process};
    EACH_ROW (row, &visit->report->database,
              "SELECT rowid, * FROM track_commands WHERE process = %u AND duration_ns BETWEEN 0 AND"
              " %!.0f AND abs(start_ns) < %!.0f ORDER BY device, queue, start_ns",
              process->number, MAX_TIME_NS, MAX_TIME_NS) {
        struct device_command command = command_of_row(row);
        add_command(&queue, &command);
    }
    end_queue(&queue);
    free(queue.lanes.items);
}
