/* calltap predict */
#include "formats/output/file.h"
#include "launcher/runs/reports.h"
#include "report/path/path.h"

#include <math.h>

enum { AS_TEXT, AS_CSV, AS_JSON };
static const char *const formats[] = {"text", "csv", "json", NULL};

struct request {
    struct arguments *arguments;
    struct prediction prediction;
    struct text change; /* with no dashes, which a spreadsheet would take for a formula */
    int format;
    struct csv_style style;
};

/* An item without a factor is one more pattern for the next that has one. */
static int read_speed_ups(struct request *request)
{
    const char *list = request->arguments->values[OPTION_FASTER];
    for (const char *rest = list; rest && *rest;) {
        const char *equals = strchr(rest, '=');
        char *end = NULL;
        /* The name of a C++ operator may have the sign too. */
        while (equals && !strchr("0123456789.-", equals[1]))
            equals = strchr(equals + 1, '=');
        double factor = equals && equals > rest ? strtod(equals + 1, &end) : 0;
        if (end && (*end == 'x' || *end == 'X'))
            end++;
        if (!end || !(factor > 0) || !isfinite(factor) || (*end && *end != ','))
            return fail("cannot read --faster '%s' (write NAME=FACTOR with a factor above 0, such "
                        "as solve=2.5)",
                        rest);
        char *patterns =
            pool_adopt(&request->arguments->pool, strndup(rest, (size_t)(equals - rest)));
        *PUSH(request->prediction.speed_ups) = (struct speed_up){patterns, factor};
        text_separate(&request->change, ", ");
        text_add(&request->change, "faster ");
        text_add_valid(&request->change, (struct span){rest, (size_t)(end - rest)});
        rest = end + (*end == ',');
    }
    return 0;
}

static bool read_switch(struct request *request, enum option_id id)
{
    if (!request->arguments->values[id])
        return false;
    text_separate(&request->change, ", ");
    text_printf(&request->change, "%s", options[id].name);
    return true;
}

static int read_request(struct request *request)
{
    struct arguments *arguments = request->arguments;
    if (read_speed_ups(request))
        return -1;
    request->prediction.balanced = read_switch(request, OPTION_BALANCED);
    request->prediction.ideal_network = read_switch(request, OPTION_IDEAL_NETWORK);
    if (request->change.size == 0)
        return fail(
            "predict needs a change (add --faster NAME=FACTOR, --balanced or --ideal-network)");
    if (arguments->values[OPTION_CATEGORY])
        return fail("predict needs all that the threads did (drop --category)");
    request->format = format_index(arguments, arguments->values[OPTION_PREDICT_FORMAT],
                                   arguments->values[OPTION_PREDICT_OUTPUT], formats);
    return request->format < 0 || csv_style_read(arguments, &request->style) ? -1 : 0;
}

static void describe(struct request *request, struct text *text)
{
    const double wall_ns = (double)request->prediction.wall_ns,
                 predicted_ns = (double)request->prediction.predicted_ns;

    text_add_printable(text, span_of(text_string(&request->change)));
    text_printf(text, ": the run would take about %s instead of %s, %s %s (%.0f%%)\n",
                brief_duration(predicted_ns).text, brief_duration(wall_ns).text,
                brief_duration(fabs(wall_ns - predicted_ns)).text,
                predicted_ns > wall_ns ? "more" : "less",
                wall_ns > 0 ? 100 * fabs(wall_ns - predicted_ns) / wall_ns : 0);
}

static int show(struct request *request)
{
    static const char *const columns[] = {"change", "wall_ns", "predicted_ns"};
    struct output output;
    if (request->prediction.is_doubtful)
        say("threads waited long for a CPU, so this prediction is doubtful");
    if (output_open(&output, request->arguments->values[OPTION_PREDICT_OUTPUT]))
        return -1;
    if (request->format == AS_TEXT) {
        describe(request, &output.buffer);
    } else {
        struct sink *sink =
            request->format == AS_CSV ? csv_sink(output.fd, &request->style) : json_sink(output.fd);
        sink->begin_table(sink, "prediction", columns, LENGTH(columns));
        sink->row(sink, (const struct cell[]){text_cell(text_string(&request->change)),
                                              integer_cell(request->prediction.wall_ns),
                                              integer_cell(request->prediction.predicted_ns)});
        sink->end_table(sink);
        output.error = sink->finish(sink);
    }
    return output_close(&output, true);
}

static int predict(struct request *request)
{
    struct reports reports;
    name_list runs = {0};
    if (runs_find(request->arguments, &runs))
        return EXIT_FAILURE;
    if (runs.count > 1) {
        fail("predict takes one run (name one, and give each change as an option)");
        return EXIT_USAGE;
    }
    int status = reports_open(&reports, request->arguments, &runs);
    if (!status && (report_predict(reports.items, &request->prediction) || show(request)))
        status = EXIT_FAILURE;
    return reports_close(&reports, request->arguments, GAP_EVENTS | GAP_FACTS | GAP_SAMPLES,
                         status);
}

static int run_predict(struct arguments *arguments)
{
    struct request request = {.arguments = arguments};
    int status = read_request(&request) ? EXIT_USAGE : predict(&request);
    free(request.prediction.speed_ups.items);
    text_free(&request.change);
    return status;
}

const struct command predict_command = {
    "predict",
    "[RUN]",
    "Say how long a run would take after some changes, made together",
    "    calltap predict run --faster solve=2\n"
    "    calltap predict run --faster 'gemm*=4' --faster fsync=10 --format csv\n"
    "    calltap predict run --balanced --ideal-network\n",
    READ_OPTIONS | PREDICT_OPTIONS | CSV_OPTIONS,
    run_predict,
};
