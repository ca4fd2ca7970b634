/* What the tables lack, and why; and the few facts on the run as a whole. */
#include "report/database/building.h"
#include "report/database/linked_in.h"

#include <sys/wait.h>

static const char *const causes[OMISSION_COUNT] = {
    [OMITTED_MAX_SIZE] = "calls past --max-size were counted but not stored",
    [OMITTED_WRITE] = "calls were counted but could not be stored",
    [OMITTED_SIGNAL] = "calls from signal handlers were counted but not stored",
    [OMITTED_UNCOUNTED] = "calls could not be recorded at all",
    [OMITTED_FACT] = "records of messages, device commands or waits were dropped",
};

static void add_cause(struct text *text, int why, uint64_t count, int write_error)
{
    text_printf(text, "%s %s", brief_count((int64_t)(count & INT64_MAX)).text, causes[why]);
    if (write_error && why != OMITTED_MAX_SIZE && why != OMITTED_SIGNAL)
        text_printf(text, " (%s)", strerror(write_error));
}

int64_t describe_losses(const struct process *process, struct text *text)
{
    uint64_t lost = 0;
    for (int why = 0; why < OMISSION_COUNT; why++) {
        if (!causes[why] || !process->omitted[why])
            continue;
        lost += process->omitted[why];
        text_separate(text, "; ");
        add_cause(text, why, process->omitted[why], process->write_error);
    }
    return (int64_t)(lost & INT64_MAX);
}

void note_add(struct report *report, const char *kind, unsigned gaps, const char *pattern, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, pattern);
    text_vprintf(&text, pattern, arguments);
    va_end(arguments);
    database_run(&report->database, "INSERT INTO notes VALUES (%Q, %u, %Q)", kind, gaps,
                 text_string(&text));
    text_free(&text);
}

static void add_omissions(struct report *report)
{
    const struct selection *selection = &report->translation.selection;
    const struct control *control = &report->run.control;
    uint64_t omitted[OMISSION_COUNT] = {[OMITTED_UNCOUNTED] = control->unwritten_calls};
    int write_error = 0;
    EACH_SELECTED (process, report) {
        for (int why = 0; why < OMISSION_COUNT; why++)
            omitted[why] += (*process)->omitted[why];
        write_error = write_error ? write_error : (*process)->write_error;
    }
    bool whole =
        selection_has_all_time(selection) && !filter_restricts(selection->filter, FILTER_CALLS);
    unsigned tallied = GAP_EVENTS | (whole ? 0 : GAP_CALLS);
    if (omitted[OMITTED_THRESHOLD])
        note_add(report, "partial", tallied,
                 "%s calls under --threshold were counted but not stored",
                 brief_count((int64_t)omitted[OMITTED_THRESHOLD]).text);
    for (int why = 0; why < OMISSION_COUNT; why++) {
        struct text text = {0};
        if (!causes[why] || !omitted[why])
            continue;
        add_cause(&text, why, omitted[why], write_error);
        note_add(report, "lost",
                 why == OMITTED_FACT        ? GAP_FACTS
                 : why == OMITTED_UNCOUNTED ? GAP_CALLS | GAP_EVENTS | GAP_FACTS
                                            : tallied,
                 "%s", text_string(&text));
        text_free(&text);
    }
    if (control->unwritten_entries)
        note_add(report, "lost", 0, "%s records of processes' starts and ends could not be written",
                 brief_count((int64_t)control->unwritten_entries).text);
    if (report->run.was_paused)
        note_add(report, "note", 0, "recording was off for part of the run");
}

static void add_reason(struct database *database, const struct process *process, const char *reason)
{
    database_run(database, "INSERT INTO unseen VALUES (%Q, %Q, %d)",
                 process->program ? process->program : "an unknown program", reason,
                 process->untraced ? 0 : GAP_CALLS | GAP_EVENTS | GAP_FACTS);
}

/* One note for each reason, with the programs that it holds for. */
static void add_unseen(struct report *report)
{
    struct database *database = &report->database;
    uint32_t categories = report->translation.selection.categories;
    struct dictionary examined = {0};
    database_run(database, "CREATE TEMP TABLE unseen (program, reason, gaps)");
    EACH_SELECTED (row, report) {
        struct process *process = *row;
        /* calltap's own commands take no agent, and are no part of the program. */
        if (process->untraced && !span_is(span_of(process->program), "calltap"))
            add_reason(database, process, text_string(&process->note));
        if (process->unseen_categories & categories)
            EACH (reason, process->unseen)
                add_reason(database, process, *reason);
        const char *linked_in = linked_in_library(process, categories, &examined);
        if (linked_in)
            add_reason(database, process, linked_in);
    }
    dictionary_clear(&examined, free);
    database_run(database,
                 "INSERT INTO notes SELECT 'unseen', gaps, replace(group_concat(DISTINCT program),"
                 " ',', ', ') || ': ' || reason FROM unseen GROUP BY reason ORDER BY min(rowid);"
                 " DROP TABLE unseen");
}

/* One note for each reason, with the counters that it holds for. */
static void add_unmeasured(struct database *database, const struct run *run)
{
    database_run(database, "CREATE TEMP TABLE unmeasured (event UNIQUE, reason)");
    EACH (missing, run->unmeasured)
        database_run(database, "INSERT OR IGNORE INTO unmeasured VALUES (%Q, %Q)", missing->event,
                     missing->reason);
    database_run(database, "INSERT INTO notes SELECT 'unmeasured', 0, group_concat(event, "
                           "', ') || ' (' || reason || ')'"
                           " FROM unmeasured GROUP BY reason; DROP TABLE unmeasured");
}

/* The launcher's word on the run, or else the first process's. */
static void add_headline(struct database *database, const struct run *run)
{
    const struct launch *launch = run_first_launch(run);
    char *status OWNED = NULL;
    if (launch && launch->status != -1)
        status = WIFSIGNALED(launch->status) ? format("signal %d", WTERMSIG(launch->status))
                                             : format("exit %d", WEXITSTATUS(launch->status));
    database_run(
        database,
        "INSERT INTO meta VALUES ('wall_ns', %lld),"
        "('command', coalesce(%Q, (SELECT coalesce(command, program) FROM processes LIMIT 1))),"
        "('status', coalesce(%Q, (SELECT status FROM processes WHERE (host, pid) = (SELECT host, "
        "pid"
        " FROM processes LIMIT 1) AND status != 'exec' LIMIT 1), 'unknown'))",
        (long long)run->end_ns, launch ? launch->command : NULL, status);
}

void add_notes(struct report *report)
{
    struct database *database = &report->database;
    const struct run *run = &report->run;
    EACH (text, run->damage)
        note_add(report, "damage", 0, "%s", *text);
    EACH (text, run->losses)
        note_add(report, "lost", GAP_CALLS | GAP_EVENTS | GAP_FACTS, "%s", *text);
    add_omissions(report);
    add_unseen(report);
    symbols_note_unmatched(report->symbols);
    EACH (text, run->notes)
        note_add(report, "note", 0, "%s", *text);
    add_unmeasured(database, run);
    add_headline(database, run);
}
