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
    "Write a run in the format of another tool\n"
    "The formats, with the file names that choose them, are:\n"
    "- `perfetto` (`*.pftrace`), for Perfetto's UI and trace processor. It has calls with their "
    "sites and arguments, regions, device queues and counters. Flows lead from an enqueue to "
    "its command, and from a send to its receive.\n"
    "- `chrome` (`*.json`), for Chrome's DevTools, Perfetto and scripts. It has the same, is "
    "several times larger, and is not in the order of time.\n"
    "- `otf2` (a directory `*otf2`), for Vampir, ViTE and `otf2-print`. It has calls, regions, "
    "device queues, counters, messages and collectives. It needs libotf2 3.0 when calltap is "
    "built.\n"
    "- `atp` (`*.atp`), version 3.2 of CodeXL's application trace. It has OpenCL's calls and "
    "commands, and regions as markers.\n"
    "- `folded` (`*.folded`), for flame graph tools. Each line is `PROGRAM;OUTER;INNER "
    "SAMPLES`.\n"
    "- `gmon` (`gmon.*`), for gprof. It covers the one binary that `--module` chooses. Its call "
    "graph needs `-g`, and gprof's calls are then samples.\n"
    "Times count from the run's start, with the hosts' clocks aligned. A call or region that "
    "never ended lasts until the last that is known of its thread. A series of polls is one "
    "slice. Commands that overlap on a queue go to further tracks, such as `queue 1, lane 2`. "
    "Calls that were only counted are missing. A damaged run is exported as far as it can be "
    "read, with a warning.\n"
    "Perfetto and Chrome know a process by its pid alone. Where a pid or tid repeats, across "
    "hosts or through `exec`, the later one gets a number above 4,194,303. The process's name "
    "has its rank and host.\n"
    "In OTF2, each host is a node of the system tree, each process is a location group, and "
    "each thread, queue and counter is a location. An earlier archive in the directory is "
    "replaced. A send is an `MPI_SEND` where it starts, and a receive is an `MPI_RECV` where it "
    "completes, whether or not they block. A collective that does not block is in the call that "
    "completed it. A communicator lists its members in the order of `MPI_COMM_WORLD`, so peers "
    "and roots name the right process, but not always by the rank that the program used. An "
    "intercommunicator is one group of both sides, and calls that make communicators are plain "
    "regions. There are no arguments, sites or arrows to device commands.\n"
    "CodeXL's format has no quoting, so `=();/*` in a value become `_`. Every queue is of "
    "context 0, and the threads of all processes are listed as those of one.",
    "    calltap export run --format perfetto -o run.pftrace\n"
    "    calltap export run --format chrome --time-filter 2:2.5 -o part.json\n"
    "    calltap export run --format otf2 -o run-otf2\n",
    READ_OPTIONS | EXPORT_OPTIONS,
    run_export,
};
