/* calltap scaling */
#include "report/efficiency/scaling.h"
#include "formats/output/file.h"
#include "launcher/runs/reports.h"

enum { AS_TEXT, AS_CSV, AS_JSON };
static const char *const formats[] = {"text", "csv", "json", NULL};

static int show(const struct arguments *arguments, const scaling_list *runs, int format,
                const struct csv_style *style)
{
    struct output output;
    if (output_open(&output, arguments->values[OPTION_SCALING_OUTPUT]))
        return -1;
    if (format == AS_TEXT) {
        scaling_describe(runs, &output.buffer);
    } else {
        struct sink *sink = format == AS_CSV ? csv_sink(output.fd, style) : json_sink(output.fd);
        scaling_pour(runs, sink);
        output.error = sink->finish(sink);
    }
    return output_close(&output, true);
}

static int run_scaling(struct arguments *arguments)
{
    struct reports reports;
    struct csv_style style;
    name_list names = {0};
    scaling_list runs = {0};
    const int format = format_index(arguments, arguments->values[OPTION_SCALING_FORMAT],
                                    arguments->values[OPTION_SCALING_OUTPUT], formats);
    if (format < 0 || csv_style_read(arguments, &style))
        return EXIT_USAGE;
    if (runs_find(arguments, &names))
        return EXIT_FAILURE;
    if (names.count < 2) {
        fail("scaling needs two runs or more (record the program with other numbers of ranks or "
             "threads)");
        return EXIT_USAGE;
    }
    int status = reports_open(&reports, arguments, &names);
    if (!status &&
        (scaling_find(reports.items, reports.count, arguments->values[OPTION_WEAK], &runs) ||
         show(arguments, &runs, format, &style)))
        status = EXIT_FAILURE;
    free(runs.items);
    return reports_close(&reports, arguments, GAP_CALLS | GAP_EVENTS | GAP_FACTS, status);
}

const struct command scaling_command = {
    "scaling",
    "RUN...",
    "Show the efficiencies of runs on different numbers of ranks or threads, side by side\n"
    "Each run is compared with the one that had the fewest threads. `computation_scaling` is "
    "that run's useful time over this one's, and falls where work is repeated or memory is "
    "shared. `global` is that times the parallel efficiency. Of a run with several jobs, the "
    "one that took most of the threads' time is shown. CSV and JSON have a row for each run and "
    "metric.",
    "    calltap scaling ranks-1 ranks-2 ranks-4\n"
    "    calltap scaling --weak small large -o scaling.csv\n",
    READ_OPTIONS | SCALING_OPTIONS | CSV_OPTIONS,
    run_scaling,
};
