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

struct report {
    struct arguments *arguments;
    VECTOR(const struct table *) tables;
    struct query query;
    int format;
    struct csv_style style;
    const char *path; /* or NULL for stdout */
    struct output output;
    struct answer *answers;
    size_t count;
};

static int choose_tables(struct report *report)
{
    const char *const *values = report->arguments->values;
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
        EACH (earlier, report->tables)
            repeated |= *earlier == table;
        if (!repeated)
            *PUSH(report->tables) = table;
    }
    return 0;
}

static int choose_format(struct report *report)
{
    const char *const *values = report->arguments->values;
    const char *suffix = report->path ? strrchr(report->path, '.') : NULL;
    if (values[OPTION_FORMAT])
        return report->format = keyword_place("format", span_of(values[OPTION_FORMAT]), formats);
    bool styled = values[OPTION_SEPARATOR] || values[OPTION_DECIMAL_COMMA] || values[OPTION_BOM];
    report->format = styled ? AS_CSV : AS_TEXT;
    for (int i = 0; suffix && formats[i]; i++)
        if (span_is_keyword(span_of(suffix + 1), formats[i]))
            report->format = i;
    return 0;
}

static int read_request(struct report *report)
{
    const char *const *values = report->arguments->values;
    struct query *query = &report->query;
    *query = (struct query){.sql = values[OPTION_SQL],
                            .group_by = values[OPTION_GROUP_BY],
                            .sort = values[OPTION_SORT]};
    report->path = values[OPTION_FILE_OUTPUT] ? values[OPTION_FILE_OUTPUT] : values[OPTION_DUMP];
    if (span_is(span_of(report->path), "-"))
        report->path = NULL;
    if (choose_tables(report) || choose_format(report) < 0 ||
        csv_style_read(report->arguments, &report->style) ||
        option_number(report->arguments, OPTION_CACHE, 0, &(int64_t){0}))
        return -1;
    query->limit = report->format == AS_TEXT && !report->path ? DEFAULT_TEXT_LIMIT : 0;
    if (option_number(report->arguments, OPTION_LIMIT, 0, &query->limit))
        return -1;
    if (query->limit == INT64_MAX)
        query->limit = 0;
    size_t asked = report->tables.count + !!query->sql;
    if (query->sql && (report->tables.count > 0 || query->group_by))
        return fail("--sql chooses and groups the rows itself (drop --table and --group-by)");
    if (asked != 1 && (report->format == AS_CSV || report->format == AS_JSON))
        return fail(
            "%s holds one table (choose it with --table, or write them all with -o FILE.xlsx)",
            report->format == AS_CSV ? "CSV" : "JSON");
    if (asked == 0 && (query->group_by || query->sort))
        return fail("--group-by and --sort need a table (choose one with --table)");
    if (report->format == AS_XLSX && !report->path)
        return fail("a workbook needs a file (name one with -o FILE.xlsx)");
    return 0;
}

static int add_summaries(struct report *report, struct text *text)
{
    for (size_t i = 0; i < report->count; i++) {
        text_separate(text, "\n");
        answer_summary(&report->answers[i], text);
        if (answer_check(&report->answers[i]))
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

static void choose_tables_with_rows(struct report *report)
{
    int64_t events = 0;
    for (size_t i = 0; i < report->count; i++)
        if (!run_was_deleted(report->answers[i].directory))
            events += answer_count_events(&report->answers[i]);
    if (events > SPREADSHEET_ROWS)
        say("`events` is left out, as its %s rows are more than a sheet holds (ask for it with "
            "--table events)",
            brief_count(events).text);
    EACH_TABLE (table) {
        bool has_rows = table->streamed && events > 0 && events <= SPREADSHEET_ROWS;
        for (size_t i = 0; i < report->count && !table->streamed; i++)
            has_rows |= table_has_rows(table, &report->answers[i].database);
        if (has_rows)
            *PUSH(report->tables) = table;
    }
}

static int pour(struct report *report, const struct table *table, struct sink *sink)
{
    report->query.table = table;
    enum query_result result = query_pour(&report->query, report->answers, report->count, sink);
    if (result == QUERY_CUT_SHORT && !report->arguments->values[OPTION_LIMIT])
        say("only the first %d rows are shown (--limit 0 shows all)", DEFAULT_TEXT_LIMIT);
    return result == QUERY_WRONG    ? EXIT_USAGE
           : result == QUERY_FAILED ? EXIT_FAILURE
                                    : EXIT_SUCCESS;
}

static struct sink *open_sink(const struct report *report)
{
    switch (report->format) {
    case AS_CSV:
        return csv_sink(report->output.fd, &report->style);
    case AS_JSON:
        return json_sink(report->output.fd);
    case AS_XLSX:
        return xlsx_sink(report->output.temporary ? report->output.temporary : report->path);
    default:
        return text_sink(report->output.fd);
    }
}

static int write_report(struct report *report)
{
    struct text summary = {0};
    bool whole = report->tables.count == 0 && !report->query.sql;
    if (output_open(&report->output, report->path))
        return EXIT_FAILURE;
    int status = whole ? add_summaries(report, &summary) : EXIT_SUCCESS, error = 0;
    if (whole && report->format == AS_TEXT) {
        error =
            status ? 0 : write_all(report->output.fd, (struct span){summary.data, summary.size});
    } else {
        struct sink *sink = open_sink(report);
        if (whole) {
            pour_lines(&summary, sink);
            choose_tables_with_rows(report);
        }
        if (report->path || !isatty(STDOUT_FILENO))
            progress_begin("writing");
        if (report->query.sql)
            status = pour(report, NULL, sink);
        for (size_t i = 0; i < report->tables.count && !status; i++)
            status = pour(report, report->tables.items[i], sink);
        error = sink->finish(sink);
        progress_end();
    }
    text_free(&summary);
    report->output.error = error;
    return output_close(&report->output, !status) ? EXIT_FAILURE : status;
}

static int open_answers(struct report *report, const struct translation *translation)
{
    name_list runs = {0};
    if (runs_find(report->arguments, &runs))
        return EXIT_FAILURE;
    report->answers = allocate(runs.count * sizeof *report->answers);
    EACH (run, runs) {
        struct translation own = *translation;
        if (translation_choose_host(report->arguments, *run, false, &own))
            return EXIT_USAGE;
        if (answer_open(&report->answers[report->count++], *run, &own))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static int run_report(struct arguments *arguments)
{
    struct report report = {.arguments = arguments};
    struct translation translation = {0};
    int status = read_request(&report) || translation_read(arguments, &translation)
                     ? EXIT_USAGE
                     : open_answers(&report, &translation);
    bool asked_table = report.tables.count > 0 || report.query.sql, damaged = false;
    bool only_cache =
        !asked_table && (arguments->values[OPTION_WRITE_CACHE] || arguments->values[OPTION_CACHE]);
    bool only_pep = !asked_table && !report.path && arguments->values[OPTION_PEP];
    for (size_t i = 0; i < report.count && !status && arguments->values[OPTION_PEP]; i++)
        status = pep_write(&report.answers[i]) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (!status && !only_cache && !only_pep)
        status = write_report(&report);
    unsigned gaps = report.query.sql ? ~0U : 0;
    EACH (table, report.tables)
        gaps |= (*table)->gaps;
    for (size_t i = 0; i < report.count; i++)
        damaged |= !status && say_gaps(&report.answers[i], gaps);
    if (damaged && arguments->values[OPTION_STRICT])
        status = EXIT_FAILURE;
    if (!status && arguments->values[OPTION_DELETE])
        status = delete_raw_data(report.answers, report.count, &report.output);
    for (size_t i = 0; i < report.count; i++)
        answer_close(&report.answers[i]);
    filter_free(translation.selection.filter);
    free(report.answers);
    free(report.tables.items);
    return status;
}

const struct command report_command = {
    "report",
    "[RUN...]",
    "Print the summary or a table. It works while the program runs, too",
    "    calltap report run\n"
    "    calltap report run -t calls --group-by site --sort total_ns --limit 10\n"
    "    calltap report run --sql 'SELECT kernel, max(duration_ns) FROM dispatches GROUP BY 1'\n"
    "    calltap report before after -o both.xlsx\n",
    READING | REPORTING | STYLING,
    run_report,
};
