/* The summary's and the page's parts on calls: those that did not return, and where the time went.
 */
#include "report/summary/summary.h"
#include "report/calls/apis.h"
#include "report/calls/calls.h"

/* Threads that still wait for work at an ordinary exit are left out. */
static void add_blocked(struct summary *summary)
{
    int rows = 0;
    if (database_integer(summary->database,
                         "SELECT count(*) FROM findings WHERE rule = 'deadlock'"))
        return;
    EACH_ROW (row, summary->database,
              "SELECT function, site, count(*), min(waits_for)"
              " FROM pending JOIN processes USING (process)"
              " WHERE status NOT LIKE 'exit%%' AND status != 'exec'"
              " GROUP BY 1, 2 ORDER BY min(waits_for) IS NULL,"
              " function NOT IN (SELECT function FROM sites JOIN apis USING (api)"
              " WHERE marks_main_thread), 3 DESC LIMIT %d",
              SUMMARY_ROWS) {
        summary_add(summary, "%s  ", rows++ ? "" : "\nNOT RETURNED\n");
        text_add_count(summary->text, row_integer(row, 2), "thread in ", "threads in ");
        summary_field(summary, row_text(row, 0), 32, false);
        summary_add(summary, row_text(row, 1) ? " at " : "");
        summary_field(summary, row_text(row, 1), 48, false);
        summary_line(summary, row_text(row, 3) ? ", for " : "", row_text(row, 3));
        summary_suggest(summary, "pending");
    }
}

/* Calls that were only tallied have no thread, and count for the main one if it is the only one. */
static void add_main_thread(struct summary *summary)
{
    static const char query[] =
        "WITH spent AS (SELECT f.process, activity, total(time_ns) AS time_ns"
        "  FROM focus f JOIN thread_time t"
        "  ON t.process = f.process AND (t.tid = f.tid OR t.tid IS NULL AND activity != 'idle')"
        "  WHERE activity IS NOT NULL GROUP BY 1, 2),"
        " names (position, activity, name) AS (SELECT position, api, label FROM apis"
        "  WHERE label IS NOT NULL UNION ALL VALUES (%d, 'locks', 'locks, barriers'),"
        "  (%d, 'idle', 'idle')),"
        " cells AS (SELECT position, name, coalesce(rank, process) AS who,"
        "  coalesce(time_ns, 0) AS time_ns"
        "  FROM focus CROSS JOIN names LEFT JOIN spent USING (process, activity) UNION ALL"
        "  SELECT 0, 'own code', coalesce(rank, process), max(wall_ns - total(time_ns), 0)"
        "  FROM focus LEFT JOIN spent USING (process) GROUP BY process),"
        " means AS (SELECT position, name, avg(time_ns) AS mean FROM cells GROUP BY 1),"
        " lows AS (SELECT position, min(time_ns) AS low, who AS low_who FROM cells GROUP BY 1),"
        " highs AS (SELECT position, max(time_ns) AS high, who AS high_who FROM cells GROUP BY 1)"
        " SELECT name, mean, low, low_who, high, high_who"
        " FROM means JOIN lows USING (position) JOIN highs USING (position)"
        " WHERE high * 100 >= %f AND EXISTS (SELECT * FROM thread_time JOIN focus USING (process))"
        " ORDER BY position";
    const char *who = summary->ranks ? "rank" : "process";
    int rows = 0;
    EACH_ROW (row, summary->database, query, POSITION_OF_LOCKS, POSITION_OF_IDLE,
              summary->wall_ns) {
        if (rows++ == 0 && summary->processes > 1) {
            summary_add(summary, "\n%-20s %10s %11s (%s) %11s (%s)\n", "MAIN THREAD", "mean", "min",
                        who, "max", who);
        } else if (rows == 1) {
            char *program OWNED = database_text(summary->database, "SELECT program FROM focus");
            summary_line(summary, "\nMAIN THREAD of ", program);
        }
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 18, true);
        summary_add(summary, " %10s", duration_at(row, 1).text);
        if (summary->processes > 1)
            summary_add(summary, " %11s %-*s %11s (%s)\n", duration_at(row, 2).text,
                        (int)strlen(who) + 2,
                        (char *)pool_adopt(summary->pool, format("(%s)", row_text(row, 3))),
                        duration_at(row, 4).text, row_text(row, 5));
        else
            summary_add(summary, " %4.0f%%\n",
                        percent(sqlite3_column_double(row, 1), summary->wall_ns));
    }
}

static void add_calls(struct summary *summary)
{
    const char *heading = summary->ranks ? "per rank" : summary->processes > 1 ? "mean" : "total";
    int64_t shown = 0;
    EACH_ROW (row, summary->database,
              "SELECT function, sum(count), total(time_ns) / %lld AS each_ns"
              " FROM thread_time JOIN focus USING (process) WHERE activity != 'idle' GROUP BY 1"
              " HAVING each_ns * 100 >= %f AND each_ns > 0 ORDER BY 3 DESC LIMIT %d",
              (long long)summary->processes, summary->wall_ns, summary->rows) {
        if (shown++ == 0)
            summary_add(summary, "\n%-32s %10s %10s\n", "COSTLIEST CALLS", "calls", heading);
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 30, true);
        summary_add(summary, " %10s %10s %4.0f%%\n", brief_count(row_integer(row, 1)).text,
                    duration_at(row, 2).text,
                    percent(sqlite3_column_double(row, 2), summary->wall_ns));
    }
    int64_t idle_ns = database_integer(
        summary->database, "SELECT sum(time_ns) FROM thread_time WHERE activity = 'idle'");
    int64_t others =
        database_integer(
            summary->database,
            "SELECT count(DISTINCT function) FROM thread_time WHERE activity IS NOT 'idle'") -
        shown;
    if (idle_ns > 0) {
        text_separate(&summary->left_out, ", ");
        text_printf(&summary->left_out, "idle threads (%s)", brief_duration((double)idle_ns).text);
    }
    if (others > 0) {
        text_separate(&summary->left_out, ", ");
        text_add_count(&summary->left_out, others, "cheaper function", "cheaper functions");
    }
}

const struct summary_part calls_summary[] = {
    {20, add_blocked}, {50, add_main_thread}, {100, add_calls}, {0}};

const struct picture calls_pictures[] = {
    /* Tallied calls have no thread, and count for the main one, as in the summary. */
    {"time", "processes",
     "SELECT f.process, rank, program, wall_ns, activity, sum(time_ns) AS time_ns FROM focus f"
     " LEFT JOIN thread_time t ON t.process = f.process AND activity IS NOT NULL"
     " AND (t.tid = f.tid OR t.tid IS NULL AND activity != 'idle')"
     " GROUP BY f.process, activity ORDER BY rank, f.process"},
    {"calls", "calls",
     "SELECT function, activity, sum(count) AS count, sum(time_ns) AS time_ns FROM thread_time"
     " JOIN focus USING (process) WHERE activity != 'idle' GROUP BY 1, 2 HAVING sum(time_ns) > 0"
     " ORDER BY 4 DESC LIMIT 100"},
    {"programs", "processes",
     "SELECT program, count(*) AS count, sum(cpu_ns) AS cpu_ns FROM processes LEFT JOIN"
     " (SELECT process, sum(cpu_ns) AS cpu_ns FROM threads GROUP BY 1) USING (process)"
     " GROUP BY 1 ORDER BY 3 DESC LIMIT 100"},
    {"call flame", "call_stacks",
     FLAME_PICTURE(
         "SELECT process, iif(idle, 'idle in calls', 'time in calls') AS event,"
         " stack || ';' || function AS stack, total_ns AS weight FROM call_stacks LEFT JOIN"
         " (SELECT DISTINCT function, 1 AS idle FROM sites WHERE activity = 'idle')"
         " USING (function)")},
    {0},
};
