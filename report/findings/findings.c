/* The `findings` table, to which every topic adds. */
#include "report/database/topic.h"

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

static const struct table tables[] = {
    {"findings", "piece of advice, costliest first", findings, .gaps = 0},
    {0},
};

const struct topic findings_topic = {tables, .finish = put_in_order};
