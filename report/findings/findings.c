/* The `findings` table, to which every topic adds. */
#include "report/findings/findings.h"

#include "report/findings/effects.h"
#include "report/path/path.h"
#include "report/summary/summary.h"

#define SHOWN 3
#define SYMPTOMS_SHOWN 2

static const struct column findings[] = {
    PROCESS_COLUMNS,
    TEXT("rule", DETAIL, "Its kind, such as `deadlock`, `late_sender` or `leak`"),
    TEXT("subject", DETAIL, "Whom or what it is about"),
    INTEGER("cost_ns", MEASURE, "The time that it cost the threads it concerns, added up"),
    TEXT("message", DETAIL, "What happened, and what to do"),
    TEXT("site", DETAIL, "Where in the program"),
    TEXT("evidence", DETAIL, "The table that shows more"),
    INTEGER("saving_ns", MEASURE,
            "The wall time that its fix would save; empty for an error, and where unknown"),
    TEXT("cause", DETAIL, "The code to change"),
    {0},
};

void finding_add(struct report *report, const struct finding *finding)
{
    database_run(&report->database,
                 "INSERT INTO findings SELECT process, host, pid, rank, %Q, %Q, nullif(%lld, %lld),"
                 " %Q, %Q, %Q, NULL, %Q FROM (SELECT 1) LEFT JOIN processes ON process = %lld",
                 finding->rule, finding->subject, (long long)finding->cost_ns, (long long)UNKNOWN,
                 finding->message, finding->site, finding->evidence, finding->cause,
                 (long long)finding->process);
}

static void finish(void *state)
{
    struct report *report = state;
    findings_rank(report);
    if (report->model)
        add_path_summary(report->model);
    effects_free(report);
    path_model_free(report->model);
    report->model = NULL;
}

static void add_finding(struct summary *summary, sqlite3_stmt *row, int number, double wall_ns)
{
    char *heading OWNED =
        format("%d %s: %s", number, row_text(row, 0), row_text(row, 1) ? row_text(row, 1) : "");
    bool saves = row_integer(row, 2) != UNKNOWN;
    summary_field(summary, heading, saves ? SUMMARY_WIDTH - 18 : SUMMARY_WIDTH, saves);
    if (saves)
        summary_add(summary, " %9s %3.0f%%", duration_at(row, 2).text,
                    percent(sqlite3_column_double(row, 2), wall_ns));
    summary_add(summary, "\n");
    struct span lines = span_of(row_text(row, 3)), part;
    int symptoms = 0;
    while (span_next(&lines, ";", &part)) {
        char *line OWNED = must(strndup(part.data, part.size));
        if (strncmp(line, SYMPTOM, strlen(SYMPTOM)) != 0 || symptoms++ < SYMPTOMS_SHOWN)
            summary_line(summary, "    ", line);
    }
    if (symptoms > SYMPTOMS_SHOWN)
        summary_add(summary, "    and %d more\n", symptoms - SYMPTOMS_SHOWN);
    summary_suggest(summary, row_text(row, 4) ? row_text(row, 4) : "findings");
}

static void add_to_summary(struct summary *summary)
{
    double wall_ns =
        (double)database_integer(summary->database, "SELECT coalesce(sum(path_ns), 0) FROM path");
    int64_t shown = 0;
    EACH_ROW (row, summary->database,
              "SELECT rule, subject, saving_ns, message, evidence FROM findings"
              " LIMIT (SELECT coalesce(min(min(value + 0, %d)), %d) FROM meta WHERE key = "
              "'major_findings')",
              SHOWN, SHOWN) {
        if (shown++ == 0)
            summary_add(summary, "\n%-*s %s\n", SUMMARY_WIDTH - 15, "FIX FIRST", "saves about");
        add_finding(summary, row, (int)shown, wall_ns);
    }
    int64_t more = database_integer(summary->database, "SELECT count(*) FROM findings") - shown;
    if (shown > 0 && more > 0)
        summary_add(summary, "%s more in `calltap report -t findings`\n", brief_count(more).text);
    else
        summary_leave_out(summary, more, "minor finding", "minor findings");
}

static const struct summary_part parts[] = {{10, add_to_summary}, {0}};

static const struct table tables[] = {
    {"findings", "piece of advice: errors first, and then by saving", findings, .gaps = 0,
     .notes = "A finding that has nothing left to save once another is fixed is listed in that "
              "one's message, as a symptom. Like findings of several processes are one. Advice "
              "that needs every call is left out when some were not recorded, as with "
              "`--threshold`, `--exclude` or a pause.\n"
              "For OpenCL's rules, a cost matters if it is at least 0.2 ms, and 2% of the time "
              "between the device's first and last commands."},
    {0},
};

const struct topic findings_topic = {tables, .finish = finish, .summary = parts};
