/* calltap translate */
#include "common/job.h"
#include "launcher/runs/reading.h"
#include "launcher/runs/runs.h"

#include <unistd.h>

static void say_hosts_left_out(struct arguments *arguments, const struct report *report)
{
    const char *chosen = report->translation.selection.host;
    struct text others = {0};
    if (!chosen || arguments->values[OPTION_HOST])
        return;
    for (const char *const *host = run_hosts(report->directory, &arguments->pool); *host; host++)
        if (strcmp(*host, chosen) != 0)
            text_printf(&others, "%s%s", others.size ? ", " : "", *host);
    say("this is host %s only; left out: %s (take them too with --host all)", chosen,
        text_string(&others));
    text_free(&others);
}

static int translate(struct arguments *arguments, const char *run, struct translation *translation)
{
    struct report report = {0};
    bool translated;
    if (translation_choose_host(arguments, run, true, translation))
        return EXIT_USAGE;
    translation->more_hosts_will_do = !arguments->values[OPTION_HOST];
    int status = report_store(&report, run, translation, &translated) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS) {
        say_hosts_left_out(arguments, &report);
        if (translation->kallsyms_path || translation->vmlinux_path)
            say("%s has no CPU samples, so the kernel's symbols are not used", run);
        EACH_ROW (row, &report.database, "SELECT text FROM notes WHERE kind = 'note' AND %d",
                  translated)
            say("%s", row_text(row, 0));
        if (say_gaps(&report, 0) && arguments->values[OPTION_STRICT])
            status = EXIT_FAILURE;
        if (!arguments->values[OPTION_QUIET])
            say(translated ? "wrote %s" : "%s is up to date", report.path);
    }
    report_close(&report);
    return status;
}

static int translate_share(struct arguments *arguments, const char *run,
                           struct translation *translation, struct job_position own)
{
    struct report report = {0};
    bool translated;
    if (translation_choose_host(arguments, run, false, translation))
        return EXIT_USAGE;
    int error = report_store_share(&report, run, translation, own.rank, own.size, &translated);
    if (!error && own.rank == 0 && !arguments->values[OPTION_QUIET])
        say(translated ? "wrote %s; when all have ended, `calltap report` merges the parts"
                       : "%s is up to date",
            report.path);
    report_close(&report);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_translate(struct arguments *arguments)
{
    struct translation translation;
    const char *run;
    if (translation_read(arguments, &translation))
        return EXIT_USAGE;
    int status = run_find_one(arguments, &run);
    if (status)
        return status;
    struct job_position own = job_position(environ);
    return own.size > 1 ? translate_share(arguments, run, &translation, own)
                        : translate(arguments, run, &translation);
}

const struct command translate_command = {
    "translate",
    "[RUN]",
    "Turn a run's chunks into RUN/calltap.db. Without RUN, it is the newest run\n"
    "The database is a cache. It appears whole or not at all, and is built again when the run "
    "changes or the file is damaged. `notes` lists what the run lacks, and `meta` has the "
    "options that made it. Tables that the reference does not describe are working material, "
    "and may change.\n"
    "A `report` that asks for another part of the run than the database has uses a temporary "
    "one, with the same paths and interval. For a read-only run, the database goes to "
    "`calltap-UID` in the temporary directory.\n"
    "Started as an MPI job, each task translates some of the processes into "
    "`RUN/calltap.db.part-K-of-N`. Start one task on each host, all with the whole run in one "
    "shared directory. The tasks do not wait for each other. The next `report` merges the parts "
    "and removes them, and does the work of any that is missing, stale or damaged.",
    "    calltap translate run\n"
    "    calltap translate -i run --time-filter 2:5 --agg-interval 100 --retranslate\n"
    "    mpirun -n 16 calltap translate run\n",
    READ_OPTIONS | TRANSLATE_OPTIONS,
    run_translate,
};
