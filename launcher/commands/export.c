/* calltap export */
#include "report/export/export.h"
#include "launcher/runs/reports.h"

#include <unistd.h>

/* NULL after a message. */
static const struct exporter *choose_exporter(const char *name, const char *path)
{
    VECTOR(const char *) names = {0};
    struct text all = {0};
    int index = -1;
    for (const struct exporter *exporter = exporters; exporter->name; exporter++) {
        *PUSH(names) = exporter->name;
        text_separate(&all, ", ");
        text_add(&all, exporter->name);
        if (path && span_matches_any(span_base_name(span_of(path)), exporter->paths))
            index = (int)(exporter - exporters);
    }
    *PUSH(names) = NULL;
    if (name)
        index = keyword_index("format", span_of(name), names.items);
    else if (index < 0)
        fail("export needs a format (choose with --format from %s)", text_string(&all));
    free(names.items);
    text_free(&all);
    return index < 0 ? NULL : &exporters[index];
}

static int check_destination(const struct exporter *exporter, const char *path)
{
    if (path && strcmp(path, "-") != 0)
        return 0;
    if (exporter->to_directory)
        return fail("%s is a directory of files (name one with -o DIR)", exporter->name);
    if (exporter->is_binary && isatty(STDOUT_FILENO))
        return fail("%s is not for a terminal (name a file with -o FILE)", exporter->name);
    return 0;
}

static int write_file(const struct exporter *exporter, struct report *report, const char *path)
{
    struct output output;
    if (output_open(&output, path))
        return -1;
    int result = exporter->to_file(report, &output);
    return output_close(&output, result == 0) ? -1 : result;
}

static int write_export(const struct exporter *exporter, struct report *report, const char *path)
{
    if (path || !isatty(STDOUT_FILENO))
        progress_begin("exporting");
    int result = exporter->to_directory ? exporter->to_directory(report, path)
                                        : write_file(exporter, report, path);
    progress_end();
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_export(struct arguments *arguments)
{
    const char *path = arguments->values[OPTION_EXPORT_OUTPUT], *run;
    const struct exporter *exporter =
        choose_exporter(arguments->values[OPTION_EXPORT_FORMAT], path);
    struct reports reports;
    if (!exporter || check_destination(exporter, path))
        return EXIT_USAGE;
    int status = run_find_one(arguments, &run);
    if (status)
        return status;
    arguments->values[OPTION_FILTER] = arguments->values[OPTION_EXPORT_FILTER];
    status = reports_open(&reports, arguments, &(name_list){&run, 1, 1});
    if (!status)
        status = write_export(exporter, reports.items, path);
    return reports_close(&reports, arguments, exporter->gaps, status);
}

const struct command export_command = {
    "export",
    "[RUN]",
    "Write a run in the format of another tool",
    "    calltap export run --format perfetto -o run.pftrace\n"
    "    calltap export run --format chrome --time-filter 2:2.5 -o part.json\n"
    "    calltap export run --format otf2 -o run-otf2\n",
    READ_OPTIONS | EXPORT_OPTIONS,
    run_export,
};
