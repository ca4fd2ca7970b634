/* The `events` table, streamed from the chunks. */
#include "formats/analysis/values.h"
#include "formats/support/messages.h"
#include "formats/tables/building.h"

enum {
    AT_TID = 4,
    AT_API,
    AT_FUNCTION,
    AT_START,
    AT_DURATION,
    AT_RESULT,
    AT_ARGUMENTS,
    AT_SITE,
    AT_COUNT,
    COLUMNS
};

/* The cells of a site's last call. Most of them are the next call's too. */
struct site_cells {
    bool ready;
    struct cell api, function, site, result, arguments;
    uint64_t result_value, values[RECORD_MAX_VALUES];
    struct text result_text, arguments_text;
};

struct streamer {
    struct answer *answer;
    struct sink *sink;
    struct chunk_reader *reader;
    const struct process *process;
    struct site_cells *sites;
    struct cell cells[COLUMNS];
};

static struct cell judged(struct cell cell)
{
    cell.plain = cell.type == CELL_TEXT && text_is_plain(cell.text);
    return cell;
}

static const struct site_cells *cells_of(struct streamer *streamer, const struct event *event)
{
    struct site_cells *cells = &streamer->sites[event->site_id];
    const struct function *function = event->site->function;
    size_t size = function->prototype.count * sizeof *event->values;
    if (!cells->ready) {
        cells->api = judged(text_cell(function->api));
        cells->function = judged(text_cell(function->name));
        cells->site = judged(text_cell(symbols_site(streamer->answer->symbols, event->site)));
    }
    if (!cells->ready || cells->result_value != event->result) {
        cells->result_value = event->result;
        cells->result_text.size = 0;
        text_add_result(&cells->result_text, streamer->process, function, event->result);
        cells->result =
            judged(span_cell((struct span){cells->result_text.data, cells->result_text.size}));
    }
    if (!cells->ready || memcmp(cells->values, event->values, size) != 0) {
        memcpy(cells->values, event->values, size);
        cells->arguments_text.size = 0;
        text_add_arguments(&cells->arguments_text, streamer->process, function, event->values,
                           true);
        cells->arguments = judged(
            span_cell((struct span){cells->arguments_text.data, cells->arguments_text.size}));
    }
    cells->ready = true;
    return cells;
}

static void add_row(struct streamer *streamer, const struct event *event)
{
    const struct site_cells *site = cells_of(streamer, event);
    struct cell *cells = streamer->cells;
    bool polls = event->flags & RECORD_POLLS, unwound = event->flags & RECORD_UNWOUND;
    int64_t duration_ns = polls
                              ? timebase_duration(&streamer->process->timebase, event->polls.total)
                              : event->duration_ns;
    cells[AT_API] = site->api;
    cells[AT_FUNCTION] = site->function;
    cells[AT_START] = integer_cell(event->start_ns);
    cells[AT_DURATION] = integer_cell(unwound ? UNKNOWN : duration_ns);
    cells[AT_RESULT] = unwound ? text_cell(NULL) : site->result;
    cells[AT_ARGUMENTS] = site->arguments;
    cells[AT_SITE] = site->site;
    cells[AT_COUNT] = integer_cell(polls ? event->polls.count : 1);
    streamer->sink->row(streamer->sink, cells);
}

static void stream_chunk(struct streamer *streamer, const struct chunk *chunk)
{
    const struct selection *selection = &streamer->answer->translation.selection;
    const struct process *process = streamer->process;
    struct record_history history;
    struct event event = {0};
    /* The database's notes already tell of the chunks that cannot be read. */
    if (chunk_reader_load(streamer->reader, process, chunk) ||
        !selection_has_chunk(selection, process, &streamer->reader->header) ||
        chunk_reader_unpack(streamer->reader))
        return;
    streamer->cells[AT_TID] = integer_cell(process_tid(process, chunk->thread));
    struct decoder decoder = decoder_begin(streamer->reader, &history, process);
    while (!streamer->sink->full && decoder_next(&decoder, &event, true))
        if (selection_has_call(selection, process, &event))
            add_row(streamer, &event);
}

int answer_events(struct answer *answer, struct sink *sink)
{
    if (answer_open_run(answer))
        return -1;
    const struct table *table = table_named("events");
    const char *names[COLUMNS];
    uint64_t done = 0, total = 0;
    for (size_t i = 0; i < COLUMNS; i++)
        names[i] = table->columns[i].name;
    EACH_SELECTED (process, answer)
        total += (*process)->chunks.count;

    struct chunk_reader *reader = chunk_reader_new();
    sink->begin_table(sink, table->name, names, COLUMNS);
    EACH_SELECTED (row, answer) {
        const struct process *process = *row;
        struct site_cells *sites OWNED = allocate(process->sites.count * sizeof *sites);
        struct streamer streamer = {answer, sink, reader, process, sites, {PROCESS_CELLS(process)}};
        streamer.cells[1] = judged(streamer.cells[1]);
        for (size_t i = 0; i < process->chunks.count && !sink->full; i++) {
            stream_chunk(&streamer, &process->chunks.items[i]);
            progress_update(done++, total);
        }
        for (size_t i = 0; i < process->sites.count; i++) {
            text_free(&sites[i].result_text);
            text_free(&sites[i].arguments_text);
        }
    }
    sink->end_table(sink);
    chunk_reader_free(reader);
    return 0;
}

int64_t answer_count_events(struct answer *answer)
{
    int64_t rows = database_integer(&answer->database, "SELECT sum(records) FROM call_parts");
    return rows > 0 ? rows : 0;
}
