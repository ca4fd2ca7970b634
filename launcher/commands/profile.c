/* calltap profile */
#include "formats/output/file.h"
#include "formats/output/stream.h"
#include "launcher/commands/collect.h"
#include "launcher/commands/query.h"
#include "launcher/record/supervisor.h"
#include "launcher/runs/reading.h"
#include "launcher/runs/runs.h"
#include "launcher/sampler/sampler.h"
#include "report/database/tables.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0, or -1 after a message. */
static int write_table(struct report *report, const struct table *table, const char *directory,
                       const struct csv_style *style)
{
    char *path OWNED = format("%s/%s.csv", directory, table->name);
    struct output output;
    if (output_create(&output, path, 0600))
        return -1;
    struct sink *sink = csv_sink(output.fd, style);
    bool complete = query_pour(&(struct query){.table = table}, report, 1, sink) == QUERY_DONE;
    output.error = sink->finish(sink);
    return output_close(&output, complete) || !complete ? -1 : 0;
}

/* The program may have put a link there. 0 or an errno. */
static int make_table_directory(const char *path)
{
    struct stat status;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

/*
 * Writes the tables that have rows, and `findings` in any case, so that a script can rely on it.
 * Returns how many rows `events` has, where that is too many to write; else 0, or -1 on failure.
 */
static int64_t write_tables(struct report *report, const struct csv_style *style)
{
    char *path OWNED = format("%s/" CSV_DIRECTORY, report->directory);
    int64_t events = report_count_events(report);
    int error = make_table_directory(path);
    int result = error ? fail("cannot create %s: %s", path, strerror(error)) : 0;
    EACH_TABLE (table)
        if (!result && (table->streamed ? events > 0 && events <= SPREADSHEET_ROWS
                                        : table_has_rows(table, &report->database) ||
                                              strcmp(table->name, "findings") == 0))
            result = write_table(report, table, path, style);
    if (result)
        return fail("cannot write the tables in %s (`calltap report` can write them elsewhere)",
                    path);
    return events > SPREADSHEET_ROWS ? events : 0;
}

static void present(struct report *report, const struct csv_style *style, bool quiet)
{
    struct text text = {0}, run = {0};
    int64_t unwritten = write_tables(report, style);
    text_add_shell_word(&text, span_of(report->directory));
    text_add_printable(&run, span_of(text_string(&text)));
    text.size = 0;
    if (!quiet)
        report_summary(report, &text);
    if (!quiet && unwritten >= 0)
        text_printf(&text, "Files: %s/" CSV_DIRECTORY "/\n", text_string(&run));
    if (!quiet && unwritten > 0)
        text_printf(&text,
                    "       %s events are too many for a spreadsheet: calltap report %s -t events "
                    "-o events.csv\n",
                    brief_count(unwritten).text, text_string(&run));
    if (report_check(report) == 0)
        write_all(STDERR_FILENO, (struct span){text.data, text.size});
    text_free(&text);
    text_free(&run);
}

static int run_profile(struct arguments *arguments)
{
    struct translation translation;
    struct csv_style style;
    struct collected collected;
    struct report report = {0};
    if (translation_read(arguments, &translation) || csv_style_read(arguments, &style) ||
        sampler_by_default(arguments))
        return EXIT_OWN_FAILURE;
    int status = collect(arguments, &collected);
    if (status)
        return status;
    bool quiet = arguments->values[OPTION_QUIET];
    if (collected.is_last && quiet &&
        (arguments->values[OPTION_COUNT] || arguments->values[OPTION_CALL]))
        say_unmeasured(collected.run);
    if (collected.is_last && report_open(&report, collected.run, &translation) == 0)
        present(&report, &style, quiet);
    report_close(&report);
    return end_like(collected.status);
}

const struct command profile_command = {
    "profile",
    "[--] PROGRAM [ARGS]",
    "Record a program and its children, write RUN/csv/TABLE.csv, and say why it is slow",
    "    calltap profile ./run.sh\n"
    "    calltap profile -o solver-run mpirun -n 4 ./solver\n"
    "    calltap profile --trace opencl --count cycles,instructions python3 train.py\n",
    RECORD_OPTIONS | LAUNCH_OPTIONS | DATABASE_OPTIONS | CSV_OPTIONS,
    run_profile,
};
