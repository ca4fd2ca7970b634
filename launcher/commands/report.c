/* calltap report */
#include "formats/output/file.h"
#include "formats/output/stream.h"
#include "formats/trace/deletion.h"
#include "launcher/commands/pep.h"
#include "launcher/commands/query.h"
#include "launcher/runs/delete.h"
#include "launcher/runs/reading.h"
#include "launcher/runs/runs.h"

#include <unistd.h>

#define DEFAULT_TEXT_LIMIT 100

enum { AS_TEXT, AS_CSV, AS_JSON, AS_XLSX };
static const char *const formats[] = {"text", "csv", "json", "xlsx", NULL};

struct request {
    struct arguments *arguments;
    VECTOR(const struct table *) tables;
    struct query query;
    int format;
    struct csv_style style;
    const char *path; /* or NULL for stdout */
    struct output output;
    struct report *reports;
    size_t count;
};

static int choose_tables(struct request *request)
{
    const char *const *values = request->arguments->values;
    char *names OWNED = format("%s,%s,%s,%s", values[OPTION_TABLE] ? values[OPTION_TABLE] : "",
                               values[OPTION_FUNCTION_PROFILE] ? "calls" : "",
                               values[OPTION_MESSAGE_PROFILE] ? "messages" : "",
                               values[OPTION_COLLECTIVE_PROFILE] ? "collectives" : "");
    struct span list = span_of(names), item;
    while (span_next(&list, ",", &item)) {
        char *name OWNED = must(strndup(item.data, item.size));
        const struct table *table = table_named(name);
        bool repeated = false;
        if (!table)
            return -1;
        EACH (earlier, request->tables)
            repeated |= *earlier == table;
        if (!repeated)
            *PUSH(request->tables) = table;
    }
    return 0;
}

static int choose_format(struct request *request)
{
    const char *const *values = request->arguments->values;
    const char *suffix = request->path ? strrchr(request->path, '.') : NULL;
    if (values[OPTION_FORMAT])
        return request->format = keyword_index("format", span_of(values[OPTION_FORMAT]), formats);
    bool styled = values[OPTION_SEPARATOR] || values[OPTION_DECIMAL_COMMA] || values[OPTION_BOM];
    request->format = styled ? AS_CSV : AS_TEXT;
    for (int i = 0; suffix && formats[i]; i++)
        if (span_is_keyword(span_of(suffix + 1), formats[i]))
            request->format = i;
    return 0;
}

static int read_request(struct request *request)
{
    const char *const *values = request->arguments->values;
    struct query *query = &request->query;
    *query = (struct query){.sql = values[OPTION_SQL],
                            .group_by = values[OPTION_GROUP_BY],
                            .sort = values[OPTION_SORT]};
    request->path = values[OPTION_FILE_OUTPUT] ? values[OPTION_FILE_OUTPUT] : values[OPTION_DUMP];
    if (span_is(span_of(request->path), "-"))
        request->path = NULL;
    if (choose_tables(request) || choose_format(request) < 0 ||
        csv_style_read(request->arguments, &request->style) ||
        option_number(request->arguments, OPTION_CACHE, 0, &(int64_t){0}))
        return -1;
    query->limit = request->format == AS_TEXT && !request->path ? DEFAULT_TEXT_LIMIT : 0;
    if (option_number(request->arguments, OPTION_LIMIT, 0, &query->limit))
        return -1;
    if (query->limit == INT64_MAX)
        query->limit = 0;
    size_t asked = request->tables.count + !!query->sql;
    if (query->sql && (request->tables.count > 0 || query->group_by))
        return fail("--sql chooses and groups the rows itself (drop --table and --group-by)");
    if (asked != 1 && (request->format == AS_CSV || request->format == AS_JSON))
        return fail(
            "%s holds one table (choose it with --table, or write them all with -o FILE.xlsx)",
            request->format == AS_CSV ? "CSV" : "JSON");
    if (asked == 0 && (query->group_by || query->sort))
        return fail("--group-by and --sort need a table (choose one with --table)");
    if (request->format == AS_XLSX && !request->path)
        return fail("a workbook needs a file (name one with -o FILE.xlsx)");
    return 0;
}

static int add_summaries(struct request *request, struct text *text)
{
    for (size_t i = 0; i < request->count; i++) {
        text_separate(text, "\n");
        report_summary(&request->reports[i], text);
        if (report_check(&request->reports[i]))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static void pour_lines(struct text *text, struct sink *sink)
{
    static const char *const name = "summary";
    sink->begin_table(sink, name, &name, 1);
    for (const char *line = text_string(text), *end; (end = strchr(line, '\n')); line = end + 1) {
        struct cell cell = span_cell((struct span){line, (size_t)(end - line)});
        sink->row(sink, &cell);
    }
    sink->end_table(sink);
}

static void choose_tables_with_rows(struct request *request)
{
    int64_t events = 0;
    for (size_t i = 0; i < request->count; i++)
        if (!run_was_deleted(request->reports[i].directory))
            events += report_count_events(&request->reports[i]);
    if (events > SPREADSHEET_ROWS)
        say("`events` is left out, as its %s rows are more than a sheet holds (ask for it with "
            "--table events)",
            brief_count(events).text);
    EACH_TABLE (table) {
        bool has_rows = table->streamed && events > 0 && events <= SPREADSHEET_ROWS;
        for (size_t i = 0; i < request->count && !table->streamed; i++)
            has_rows |= table_has_rows(table, &request->reports[i].database);
        if (has_rows)
            *PUSH(request->tables) = table;
    }
}

static int pour(struct request *request, const struct table *table, struct sink *sink)
{
    request->query.table = table;
    enum query_result result = query_pour(&request->query, request->reports, request->count, sink);
    if (result == QUERY_CUT_SHORT && !request->arguments->values[OPTION_LIMIT])
        say("only the first %d rows are shown (--limit 0 shows all)", DEFAULT_TEXT_LIMIT);
    return result == QUERY_WRONG    ? EXIT_USAGE
           : result == QUERY_FAILED ? EXIT_FAILURE
                                    : EXIT_SUCCESS;
}

static struct sink *open_sink(const struct request *request)
{
    switch (request->format) {
    case AS_CSV:
        return csv_sink(request->output.fd, &request->style);
    case AS_JSON:
        return json_sink(request->output.fd);
    case AS_XLSX:
        return xlsx_sink(request->output.fd);
    default:
        return text_sink(request->output.fd, true);
    }
}

/* With a `summary`, that and every table that has rows. Returns an exit status. */
static int write_tables(struct request *request, struct text *summary)
{
    struct sink *sink = open_sink(request);
    int status = EXIT_SUCCESS;
    if (!sink)
        return EXIT_FAILURE;
    if (summary) {
        pour_lines(summary, sink);
        choose_tables_with_rows(request);
    }
    if (request->path || !isatty(STDOUT_FILENO))
        progress_begin("writing");
    if (request->query.sql)
        status = pour(request, NULL, sink);
    for (size_t i = 0; i < request->tables.count && !status; i++)
        status = pour(request, request->tables.items[i], sink);
    request->output.error = sink->finish(sink);
    progress_end();
    return status;
}

static int write_report(struct request *request)
{
    struct text summary = {0};
    bool whole = request->tables.count == 0 && !request->query.sql;
    if (output_open(&request->output, request->path))
        return EXIT_FAILURE;
    int status = whole ? add_summaries(request, &summary) : EXIT_SUCCESS;
    if (!status && whole && request->format == AS_TEXT)
        text_add_span(&request->output.buffer, (struct span){summary.data, summary.size});
    else if (!status)
        status = write_tables(request, whole ? &summary : NULL);
    text_free(&summary);
    return output_close(&request->output, !status) ? EXIT_FAILURE : status;
}

static int open_reports(struct request *request, const struct translation *translation)
{
    name_list runs = {0};
    if (runs_find(request->arguments, &runs))
        return EXIT_FAILURE;
    request->reports = allocate(runs.count * sizeof *request->reports);
    EACH (run, runs) {
        struct translation own = *translation;
        if (translation_choose_host(request->arguments, *run, false, &own))
            return EXIT_USAGE;
        if (report_open(&request->reports[request->count++], *run, &own))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static int run_report(struct arguments *arguments)
{
    struct request request = {.arguments = arguments};
    struct translation translation = {0};
    int status = read_request(&request) || translation_read(arguments, &translation)
                     ? EXIT_USAGE
                     : open_reports(&request, &translation);
    bool asked_table = request.tables.count > 0 || request.query.sql, damaged = false;
    bool only_cache =
        !asked_table && (arguments->values[OPTION_WRITE_CACHE] || arguments->values[OPTION_CACHE]);
    bool only_pep = !asked_table && !request.path && arguments->values[OPTION_PEP];
    for (size_t i = 0; i < request.count && !status && arguments->values[OPTION_PEP]; i++)
        status = pep_write(&request.reports[i]) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (!status && !only_cache && !only_pep)
        status = write_report(&request);
    unsigned gaps = request.query.sql ? ~0U : 0;
    EACH (table, request.tables)
        gaps |= (*table)->gaps;
    for (size_t i = 0; i < request.count; i++)
        damaged |= !status && say_gaps(&request.reports[i], gaps);
    if (damaged && arguments->values[OPTION_STRICT])
        status = EXIT_FAILURE;
    if (!status && arguments->values[OPTION_DELETE])
        status = delete_raw_data(request.reports, request.count, &request.output);
    for (size_t i = 0; i < request.count; i++)
        report_close(&request.reports[i]);
    filter_free(translation.selection.filter);
    free(request.reports);
    free(request.tables.items);
    return status;
}

const struct command report_command = {
    "report",
    "[RUN...]",
    "Print the summary or a table. It works while the program runs, too\n"
    "The summary is about the MPI ranks, or else the processes that use OpenCL, or else those "
    "of the busiest program. In the last case it leaves out processes with under half the usual "
    "work or life. It leaves out rows under 1%, and shows fewer rows if it would pass 48 lines.\n"
    "The main thread is the one with the most time in MPI or OpenCL, unless it only waits in a "
    "receive, and otherwise the first thread. A thread goes by the name that the program gave "
    "it, or else by its start routine, which for a `std::thread` needs samples. Its time is "
    "divided into these parts:\n"
    "- `in MPI` and `in OpenCL` are their calls. `MPI_Init` and `MPI_Finalize` are `MPI start "
    "and end`.\n"
    "- `locks, barriers` and `in locks` are lock and barrier calls that had to wait, and "
    "OpenMP's joins and task waits.\n"
    "- `idle` is waiting on a condition, a semaphore, a thread's end or the next parallel "
    "region. It never ranks as a cost.\n"
    "- `blocked` is a long sleep, read, `fsync`, wait for a child or the like.\n"
    "- `own code` is all the rest, including any wait for a CPU. After `calltap pause` it is "
    "`own code or paused`, since a run does not keep the times of pauses.\n"
    "`NOT RETURNED` shows a process that is stuck. Threads that only wait for work are counted "
    "as parked, and are listed in `pending`.\n"
    "The cost of tracing is an estimate for the busiest thread. It is the thread's calls times "
    "the cost of one, which each process measures as it starts, plus that process's measured "
    "flushes and bookkeeping. It leaves out sampling and the loading of the agents.",
    "    calltap report run\n"
    "    calltap report run -t calls --group-by site --sort total_ns --limit 10\n"
    "    calltap report run --sql 'SELECT kernel, max(duration_ns) FROM dispatches GROUP BY 1'\n"
    "    calltap report before after -o both.xlsx\n",
    READ_OPTIONS | REPORT_OPTIONS | CSV_OPTIONS,
    run_report,
};
