/* Chrome's Trace Event Format: JSON with one event to a line, and times in microseconds. */
#include "formats/output/json.h"
#include "formats/output/stream.h"
#include "report/export/export.h"
#include "report/tracks/tracks.h"

struct chrome {
    struct report *report;
    struct output *output;
    struct text *text;
    struct details details;
    struct map pids, tids;
    sqlite3_stmt *arrivals;
    int64_t pid;
    bool has_events;
};

static void add_integer(struct chrome *chrome, const char *key, int64_t value)
{
    text_add(chrome->text, key);
    text_add_number(chrome->text, &(struct cell){CELL_INTEGER, .integer = value}, '.');
}

static void add_time(struct chrome *chrome, const char *key, int64_t time_ns)
{
    int64_t size = llabs(time_ns);
    text_add(chrome->text, key);
    add_integer(chrome, time_ns < 0 ? "-" : "", size / 1000);
    add_integer(chrome, "", 1000 + size % 1000);
    chrome->text->data[chrome->text->size - 4] = '.';
}

static void begin_event(struct chrome *chrome, const char *phase, const char *category,
                        const char *name, const struct track *track, int64_t time_ns)
{
    output_drain(chrome->output);
    text_add(chrome->text, chrome->has_events ? "},\n{\"ph\":\"" : "\n{\"ph\":\"");
    chrome->has_events = true;
    text_add(chrome->text, phase);
    text_add(chrome->text, "\",\"cat\":");
    text_add_json_string(chrome->text, category);
    text_add(chrome->text, ",\"name\":");
    text_add_json_string(chrome->text, name);
    add_integer(chrome, ",\"pid\":", chrome->pid);
    add_integer(chrome, ",\"tid\":", track ? (intptr_t)track->state : 0);
    add_time(chrome, ",\"ts\":", time_ns);
}

static void add_arguments(struct chrome *chrome, const char *const *names, const struct cell *cells,
                          size_t count)
{
    text_add(chrome->text, ",\"args\":{");
    for (size_t i = 0; i < count; i++) {
        text_add(chrome->text, i ? ",\"" : "\"");
        text_add(chrome->text, names[i]);
        text_add(chrome->text, "\":");
        text_add_json(chrome->text, &cells[i]);
    }
    text_add_char(chrome->text, '}');
}

static void add_details(struct chrome *chrome)
{
    add_arguments(chrome, chrome->details.names, chrome->details.cells, chrome->details.count);
}

static void add_metadata(struct chrome *chrome, const struct track *track, const char *name,
                         const char *key, struct cell value)
{
    begin_event(chrome, "M", "__metadata", name, track, 0);
    add_arguments(chrome, &key, &value, 1);
}

static void begin_process(void *context, const struct process *process)
{
    struct chrome *chrome = context;
    char *title OWNED = process_title(process, true);
    chrome->pid = unique_id(&chrome->pids, (int64_t)process->pid);
    add_metadata(chrome, NULL, "process_name", "name", text_cell(title));
    add_metadata(chrome, NULL, "process_sort_index", "sort_index",
                 integer_cell(process->rank == UNKNOWN ? INT32_MAX : process->rank));
}

static void begin_track(void *context, struct track *track)
{
    struct chrome *chrome = context;
    if (track->kind == TRACK_COUNTER)
        return;
    track->state = (void *)(intptr_t)unique_id(&chrome->tids, track->tid);
    add_metadata(chrome, track, "thread_name", "name", text_cell(track->name));
}

/* Some readers tie a flow only to a slice of the same time and category. */
static void add_flow(struct chrome *chrome, const struct track *track, const char *category,
                     const char *name, int64_t time_ns, int64_t id, bool starts)
{
    begin_event(chrome, starts ? "s" : "f", category, name, track, time_ns);
    add_integer(chrome, starts ? ",\"id\":" : ",\"bp\":\"e\",\"id\":", id);
}

static void enter(void *context, const struct track *track, const struct slice *slice)
{
    struct chrome *chrome = context;
    const char *category = slice->event ? slice->category : slice->command->api;
    begin_event(chrome, "X", category, slice->name, track, slice->start_ns);
    add_time(chrome, ",\"dur\":", slice->end_ns - slice->start_ns);
    details_of_slice(&chrome->details, chrome->report, track, slice);
    add_details(chrome);
    if (slice->command)
        add_flow(chrome, track, category, "enqueue", slice->start_ns, slice->command->id,
                 slice->event != NULL);
}

static void add_endpoint(void *context, const struct track *track, const struct endpoint *endpoint)
{
    struct chrome *chrome = context;
    bool sends = endpoint->kind == ENDPOINT_SEND;
    if (endpoint->kind == ENDPOINT_COLLECTIVE)
        return;
    begin_event(chrome, "X", "message", sends ? "send" : "receive", track, endpoint->time_ns);
    text_add(chrome->text, ",\"dur\":0");
    details_of_endpoint(&chrome->details, endpoint);
    add_details(chrome);
    if (endpoint->id != UNKNOWN && sends)
        add_flow(chrome, track, "message", "message", endpoint->time_ns, endpoint->id, true);
    else if (endpoint->id != UNKNOWN)
        INSERT(&chrome->report->database, chrome->arrivals, integer_cell(chrome->pid),
               integer_cell((intptr_t)track->state), integer_cell(endpoint->time_ns),
               integer_cell(endpoint->id));
}

/* They come last, because DevTools drops a flow whose end is before its start in the file. */
static void add_arrivals(struct chrome *chrome)
{
    EACH_ROW (row, &chrome->report->database, "SELECT * FROM chrome_arrivals") {
        struct track track = {.state = (void *)(intptr_t)row_integer(row, 1)};
        chrome->pid = row_integer(row, 0);
        add_flow(chrome, &track, "message", "message", row_integer(row, 2), row_integer(row, 3),
                 false);
    }
}

static void add_value(void *context, const struct track *track, const struct reading *reading)
{
    struct cell cell = real_cell(reading->value);
    begin_event(context, "C", "counter", track->name, NULL, reading->start_ns);
    add_arguments(context, &(const char *){"value"}, &cell, 1);
}

int export_chrome(struct report *report, struct output *output)
{
    struct chrome chrome = {report, output, .text = &output->buffer};
    text_add(chrome.text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    database_run(&report->database, "CREATE TEMP TABLE chrome_arrivals (pid, tid, time_ns, id)");
    chrome.arrivals = database_inserter(&report->database, "chrome_arrivals");
    database_run(&report->database, "SAVEPOINT arrivals");
    int result = tracks_visit(
        report, &(struct track_visitor){&chrome, &output->error, begin_process, begin_track, enter,
                                        .endpoint = add_endpoint, .value = add_value});
    sqlite3_finalize(chrome.arrivals);
    add_arrivals(&chrome);
    database_run(&report->database, "RELEASE arrivals");
    text_add(chrome.text, chrome.has_events ? "}\n]}\n" : "]}\n");
    details_free(&chrome.details);
    map_clear(&chrome.pids, NULL);
    map_clear(&chrome.tids, NULL);
    return result ? result : report_check(report);
}
