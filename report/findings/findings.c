/* The `findings` table, to which every topic adds. */
#include "report/summary/summary.h"

static const struct column findings[] = {
    PROCESS_COLUMNS,
    TEXT("rule", DETAIL, "Its kind, such as `deadlock`, `late_sender` or `leak`"),
    TEXT("subject", DETAIL, "Whom or what it is about"),
    INTEGER("cost_ns", MEASURE, "The time that it cost"),
    TEXT("message", DETAIL, "What happened, and what to do"),
    TEXT("site", DETAIL, "Where in the program"),
    TEXT("evidence", DETAIL, "The table that shows more"),
    {0},
};

void finding_add(struct report *report, const struct finding *finding)
{
    database_run(&report->database,
                 "INSERT INTO findings SELECT process, host, pid, rank, %Q, %Q, nullif(%lld, %lld),"
                 " %Q, %Q, %Q FROM (SELECT 1) LEFT JOIN processes ON process = %lld",
                 finding->rule, finding->subject, (long long)finding->cost_ns, (long long)UNKNOWN,
                 finding->message, finding->site, finding->evidence, (long long)finding->process);
}

/* A deadlock has no end, and ranks that share a core explain what looks like imbalance. */
static void put_in_order(void *report)
{
    database_run(&((struct report *)report)->database,
                 "CREATE TEMP TABLE unordered AS SELECT * FROM findings; DELETE FROM findings;"
                 "INSERT INTO findings SELECT * FROM unordered ORDER BY rule != 'deadlock',"
                 " rule != 'oversubscribed', cost_ns DESC, rowid; DROP TABLE unordered");
}

static void add_to_summary(struct summary *summary)
{
    int number = 0;
    EACH_ROW (row, summary->database,
              "SELECT rule, subject, cost_ns, message, evidence FROM findings LIMIT 3") {
        summary_add(summary, "%s%d %s: ", number ? "" : "\nFIX FIRST\n", number + 1,
                    row_text(row, 0));
        summary_field(summary, row_text(row, 1), 60, false);
        summary_add(summary, "    %s\n", duration_at(row, 2).text);
        struct span parts = span_of(row_text(row, 3)), part;
        while (span_next(&parts, ";", &part)) {
            char *line OWNED = must(strndup(part.data, part.size));
            summary_line(summary, "    ", line);
        }
        number++;
        summary_suggest(summary, row_text(row, 4) ? row_text(row, 4) : "findings");
    }
}

static const struct summary_part parts[] = {{10, add_to_summary}, {0}};

static const struct table tables[] = {
    {"findings", "piece of advice, costliest first", findings, .gaps = 0},
    {0},
};

const struct topic findings_topic = {tables, .finish = put_in_order, .summary = parts};
