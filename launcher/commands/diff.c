/* calltap diff */
#include "report/diff/diff.h"
#include "common/units.h"
#include "formats/output/file.h"
#include "launcher/runs/reports.h"
#include "report/database/tables.h"

#include <math.h>

#define EXIT_REGRESSION 3
#define DEFAULT_TEXT_LIMIT 20

enum { AS_TEXT, AS_CSV, AS_JSON };
static const char *const formats[] = {"text", "csv", "json", NULL};

struct request {
    struct arguments *arguments;
    struct diff diff;
    int format;
    int64_t limit;
    struct csv_style style;
};

static bool parse_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return end != text && (!*end || strcmp(end, "%") == 0) && isfinite(*percent) && *percent >= 0;
}

static int read_limits(struct request *request)
{
    const char *above = request->arguments->values[OPTION_FAIL_ABOVE];
    const char *least = request->arguments->values[OPTION_MIN_CHANGE];
    struct diff *diff = &request->diff;
    diff->fail_above = INFINITY;
    if (above && !parse_percent(above, &diff->fail_above))
        return fail(
            "--fail-above takes a percentage from 0 up, and not '%s' (write it as 10 or 2.5%%)",
            above);
    if (!least) {
        diff->min_change_ns = DEFAULT_MIN_CHANGE_NS;
        diff->min_change_percent = DEFAULT_MIN_CHANGE_PERCENT;
    } else if (strchr(least, '%') ? !parse_percent(least, &diff->min_change_percent)
                                  : !parse_duration(least, (uint64_t *)&diff->min_change_ns)) {
        return fail("--min-change takes a duration or a share of the base's time, and not '%s' "
                    "(write it as 5ms or 2%%)",
                    least);
    }
    return 0;
}

static int read_tables(struct request *request)
{
    struct span list = span_of(request->arguments->values[OPTION_DIFF_TABLE]), name;
    request->diff.tables = list.size ? 0 : ~0U;
    while (span_next(&list, ",", &name)) {
        int index = keyword_index("table to compare", name, diff_tables);
        if (index < 0)
            return -1;
        request->diff.tables |= 1U << index;
    }
    request->diff.include = request->arguments->values[OPTION_DIFF_INCLUDE];
    return 0;
}

static int read_format(struct request *request)
{
    const char *const *values = request->arguments->values;
    request->format = format_index(request->arguments, values[OPTION_DIFF_FORMAT],
                                   values[OPTION_DIFF_OUTPUT], formats);
    request->limit = request->format == AS_TEXT ? DEFAULT_TEXT_LIMIT : 0;
    return request->format < 0 || csv_style_read(request->arguments, &request->style) ||
           option_number(request->arguments, OPTION_DIFF_LIMIT, 0, &request->limit);
}

/* Makes the operands the base's runs and then the new ones. Options name base runs. */
static int sort_sides(struct request *request)
{
    struct arguments *arguments = request->arguments;
    const char *against = arguments->values[OPTION_AGAINST];
    size_t named = !!arguments->values[OPTION_INPUT] + !!arguments->values[OPTION_RUNID];
    size_t before = against ? arguments->operands_before[OPTION_AGAINST] : 0;
    size_t base = against ? named + before : 1;
    VECTOR(char *) runs = {0};
    if (against ? base == 0 : named + arguments->operand_count != 2)
        return fail("diff needs runs on two sides (write `calltap diff BASE NEW`, or `calltap diff "
                    "BASE... --against NEW...`)");
    for (size_t i = 0; i < before; i++)
        *PUSH(runs) = arguments->operands[i];
    struct span list = span_of(against), name;
    while (span_next(&list, against && run_exists(against) ? "" : ",", &name))
        *PUSH(runs) = pool_adopt(&arguments->pool, strndup(name.data, name.size));
    for (size_t i = before; i < arguments->operand_count; i++)
        *PUSH(runs) = arguments->operands[i];
    request->diff.runs[SIDE_BASE] = base;
    request->diff.runs[SIDE_NEW] = named + runs.count - base;
    arguments->operand_count = runs.count;
    *PUSH(runs) = NULL;
    arguments->operands = pool_adopt(&arguments->pool, runs.items);
    return request->diff.runs[SIDE_NEW] ? 0 : fail("--against names no run (write --against NEW)");
}

/* A run that lacks calls would pass for a fast one. */
static int check_run(struct report *report, const char *base_status, bool guards)
{
    struct database *database = &report->database;
    char *damage OWNED = database_text(database, "SELECT text FROM notes WHERE kind = 'damage'");
    char *loss OWNED = database_text(
        database, "SELECT text FROM notes WHERE kind IN ('lost', 'unseen') AND gaps & %d",
        GAP_CALLS | GAP_FACTS);
    char *status OWNED = database_text(database, "SELECT value FROM meta WHERE key = 'status'");
    if (damage || (guards && loss))
        return fail("%s is %s, so it cannot be compared: %s (record it again)", report->directory,
                    damage ? "damaged" : "not whole", damage ? damage : loss);
    if (!status || !base_status)
        return report_check(report);
    if (guards && (strcmp(status, "running") == 0 || strcmp(status, base_status) != 0))
        return fail("%s has the status '%s' and the first run '%s', so it may have done less work "
                    "(compare runs that ended alike, or drop --fail-above)",
                    report->directory, status, base_status);
    if (strcmp(status, base_status) != 0)
        say("warning: %s has the status '%s', and the first run '%s'", report->directory, status,
            base_status);
    return 0;
}

static int compare(struct request *request, struct reports *reports)
{
    struct diff *diff = &request->diff;
    char *status OWNED =
        database_text(&reports->items[0].database, "SELECT value FROM meta WHERE key = 'status'");
    EACH (report, *reports)
        if (check_run(report, status, isfinite(diff->fail_above)))
            return -1;
    diff->reports = reports->items;
    if (diff_measure(diff))
        return -1;
    diff_judge(diff);
    if (diff->matched > 0)
        return 0;
    return fail("nothing is on both sides, so there is nothing to compare (%s)",
                diff->include || diff->tables != ~0U ? "widen --table or --include"
                                                     : "name runs of the same program");
}

static int show(const struct request *request)
{
    struct output output;
    if (output_open(&output, request->arguments->values[OPTION_DIFF_OUTPUT]))
        return -1;
    if (request->format == AS_TEXT) {
        diff_describe(&request->diff, (size_t)request->limit, &output.buffer);
    } else {
        struct sink *sink =
            request->format == AS_CSV ? csv_sink(output.fd, &request->style) : json_sink(output.fd);
        diff_pour(&request->diff, (size_t)request->limit, sink);
        output.error = sink->finish(sink);
    }
    return output_close(&output, true);
}

static void say_regressions(const struct diff *diff)
{
    const struct difference *worst = diff->rows.items;
    while (worst->verdict != VERDICT_REGRESSION)
        worst++;
    const struct difference *cause = worst->table >= DIFF_RUN ? diff_next_cause(diff, NULL) : NULL;
    struct text text = {0};
    if (cause) {
        text_add(&text, "; the run lost most in ");
        text_add_cause(&text, cause);
    }
    say("%zu %s past %g%%; the largest is %s in %s, by %s%s", diff->regressions,
        diff->regressions == 1 ? "regression" : "regressions", diff->fail_above, worst->name,
        diff_tables[worst->table], brief_duration((double)worst->change_ns).text,
        text_string(&text));
    text_free(&text);
}

static int run_diff(struct arguments *arguments)
{
    struct request request = {.arguments = arguments};
    struct reports reports;
    name_list runs = {0};
    if (read_limits(&request) || read_tables(&request) || read_format(&request) ||
        sort_sides(&request))
        return EXIT_USAGE;
    if (runs_find(arguments, &runs))
        return EXIT_FAILURE;
    int status = reports_open(&reports, arguments, &runs);
    if (!status && (compare(&request, &reports) || show(&request)))
        status = EXIT_FAILURE;
    status = reports_close(&reports, arguments, GAP_CALLS | GAP_FACTS, status);
    if (!status && request.diff.regressions > 0) {
        say_regressions(&request.diff);
        status = EXIT_REGRESSION;
    }
    diff_free(&request.diff);
    return status;
}

const struct command diff_command = {
    "diff",
    "BASE... [--against] NEW...",
    "Say what got slower or faster. With --fail-above, a regression exits with 3\n"
    "It exits with 1 if it cannot compare, because a run is missing or damaged or no name is on "
    "both sides. Text never hides a regression behind `--limit`. With several runs, a side's "
    "cost is their median. Each table has its own cost:\n"
    "- `run` is the wall time.\n"
    "- `path` is a thing's time on the critical path. It is matched without its line, since "
    "lines move with every edit. Waits for a CPU and the launch of a job are left out.\n"
    "- `waits` is a rank's mean wait for other ranks in an MPI function.\n"
    "- `efficiency` is what that metric loses of the last run's time.\n"
    "- `calls`, `kernels` and `regions` are the median time of one, times their number in all "
    "processes. Where the median is unknown, as for unfinished regions, the cost is the total.\n"
    "- `locks` is the time spent waiting. A lock is matched by its symbol, or else by the "
    "function that takes it.\n"
    "- `functions` is a sampled function's own time.\n"
    "A row gets the first of these verdicts that holds:\n"
    "- `added` or `removed`: the name is on one side only.\n"
    "- `same`: the change is under `--min-change`, which is a duration or a share of the base's "
    "wall time, such as `2%`.\n"
    "- `idle`: it is a wait for work, such as `pthread_cond_wait`, and `--include` was not "
    "given.\n"
    "- `noise`: the change is within the spread, which is at least the range of the base's "
    "costs plus the range of the new ones.\n"
    "- `moved`: it is a part of the wall time, and the whole changed by less than half as much, "
    "as when a rank that got faster waits longer. It is not given with `--include`, or with a "
    "`--table` that lacks `run`.\n"
    "- `faster`: the cost fell.\n"
    "- `regression`: the cost rose by more than `--fail-above` percent.\n"
    "- `slower`: the cost rose.\n"
    "CSV and JSON have the columns `table`, `name`, `verdict`, `change_ns`, `change_percent` "
    "and `spread_ns`. For each side, they have the cost (`base_ns`, `new_ns`), the number of "
    "calls, launches, acquisitions or samples (`base_count`, `new_count`), the median to within "
    "2% (`base_median_ns`, `new_median_ns`), the plain sum (`base_total_ns`, `new_total_ns`) "
    "and an efficiency's value (`base_percent`, `new_percent`). `site` and `rank` say where "
    "most of a thing on the path is.",
    "    calltap diff before after\n"
    "    calltap diff before after --table kernels --include 'gemm*' -o changes.csv\n"
    "    calltap diff old1 old2 old3 --against new1 new2 new3 --fail-above 10\n",
    READ_OPTIONS | DIFF_OPTIONS | CSV_OPTIONS,
    run_diff,
};
