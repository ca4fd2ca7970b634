/* The `events` table, streamed from the chunks. */
#include "analysis/records/cursor.h"
#include "analysis/records/values.h"
#include "report/database/building.h"

enum {
    AT_HOST = 1,
    AT_TID = 4,
    AT_API,
    AT_FUNCTION,
    AT_START,
    AT_DURATION,
    AT_RESULT,
    AT_ARGUMENTS,
    AT_SITE,
    AT_COUNT,
    AT_STACK,
    COLUMNS
};

/* The row of a site's last call. Most of it is the next call's too. */
struct site_row {
    struct cell cells[COLUMNS];
    uint64_t result, values[RECORD_MAX_VALUES];
    struct text result_text, arguments_text;
};

struct streamer {
    struct report *report;
    struct sink *sink;

    const struct process *process;
    struct site_row **sites; /* each made at its first call */
    int64_t tid;
};

static struct cell checked_cell(struct span text)
{
    struct cell cell = span_cell(text);
    cell.plain = text_is_plain(text);
    return cell;
}

static void set_result(struct site_row *row, const struct process *process,
                       const struct event *event)
{
    row->result = event->result;
    row->result_text.size = 0;
    text_add_result(&row->result_text, process, event->site->function, event->result);
    row->cells[AT_RESULT] =
        checked_cell((struct span){row->result_text.data, row->result_text.size});
}

static void set_arguments(struct site_row *row, const struct process *process,
                          const struct event *event)
{
    memcpy(row->values, event->values, sizeof row->values);
    row->arguments_text.size = 0;
    text_add_arguments(&row->arguments_text, process, event->site->function, event->values, true);
    row->cells[AT_ARGUMENTS] =
        checked_cell((struct span){row->arguments_text.data, row->arguments_text.size});
}

static struct site_row *new_row(const struct streamer *streamer, const struct event *event)
{
    const struct process *process = streamer->process;
    struct site_row *row = allocate(sizeof *row);
    *row = (struct site_row){.cells = {PROCESS_CELLS(process)}};
    row->cells[AT_HOST] = checked_cell(span_of(process->host));
    row->cells[AT_API] = checked_cell(span_of(event->site->function->api));
    row->cells[AT_FUNCTION] = checked_cell(span_of(event->site->function->name));
    row->cells[AT_SITE] =
        checked_cell(span_of(symbols_site(streamer->report->symbols, event->site)));
    row->cells[AT_STACK] = count_cell(event->site_id, event->site->stack);
    set_result(row, process, event);
    set_arguments(row, process, event);
    return row;
}

static void free_row(struct site_row *row)
{
    if (row) {
        text_free(&row->result_text);
        text_free(&row->arguments_text);
    }
    free(row);
}

/* Field by field: copying a whole cell just after building it stalls the processor. */
static void set_integer(struct cell *cell, int64_t value)
{
    cell->type = value == UNKNOWN ? CELL_EMPTY : CELL_INTEGER;
    cell->integer = value;
}

static void add_row(struct streamer *streamer, const struct event *event)
{
    const struct process *process = streamer->process;
    struct site_row *row = streamer->sites[event->site_id];
    bool polls = event->flags & RECORD_POLLS, unwound = event->flags & RECORD_UNWOUND;
    uint64_t changed = 0;
    if (!row)
        row = streamer->sites[event->site_id] = new_row(streamer, event);
    if (row->result != event->result)
        set_result(row, process, event);
    for (unsigned i = 0; i < event->site->function->prototype.count; i++)
        changed |= row->values[i] ^ event->values[i];
    if (changed)
        set_arguments(row, process, event);
    int64_t duration_ns =
        polls ? timebase_duration(&process->timebase, event->polls.total) : event->duration_ns;
    set_integer(&row->cells[AT_TID], streamer->tid);
    set_integer(&row->cells[AT_START], event->start_ns);
    set_integer(&row->cells[AT_DURATION], unwound ? UNKNOWN : duration_ns);
    set_integer(&row->cells[AT_COUNT], polls ? event->polls.count : 1);
    row->cells[AT_RESULT].type = unwound || row->result_text.size == 0 ? CELL_EMPTY : CELL_TEXT;
    streamer->sink->row(streamer->sink, row->cells);
}

static inline bool add_if_selected(void *context, const struct event *event)
{
    struct streamer *streamer = context;
    if (selection_has_call(&streamer->report->translation.selection, streamer->process, event))
        add_row(streamer, event);
    return streamer->sink->full;
}

/* The database's notes already tell of the chunks that cannot be read. */
static void stream_process(struct report *report, struct sink *sink, struct scan *scan,
                           const struct process *process)
{
    struct site_row **sites OWNED = allocate(process->sites.count * sizeof *sites);
    EACH_THREAD_RANGE (chunks, process) {
        struct thread_cursor cursor = cursor_begin(scan, process, chunks);
        if (!sink->full)
            cursor_visit(&cursor, true, add_if_selected,
                         &(struct streamer){report, sink, process, sites, cursor.tid});
    }
    for (size_t i = 0; i < process->sites.count; i++)
        free_row(sites[i]);
}

int report_events(struct report *report, struct sink *sink)
{
    if (report_open_run(report))
        return -1;
    const struct table *table = table_named("events");
    const char *names[COLUMNS];
    struct scan scan = scan_begin(&report->translation.selection);
    for (size_t i = 0; i < COLUMNS; i++)
        names[i] = table->columns[i].name;
    EACH_SELECTED (process, report)
        scan.chunks += (*process)->chunks.count;
    sink->begin_table(sink, table->name, names, COLUMNS);
    EACH_SELECTED (process, report)
        stream_process(report, sink, &scan, *process);
    sink->end_table(sink);
    scan_end(&scan);
    return 0;
}

int64_t report_count_events(struct report *report)
{
    int64_t rows = database_integer(&report->database, "SELECT sum(records) FROM call_parts");
    return rows > 0 ? rows : 0;
}
