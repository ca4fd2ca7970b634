/* The summary's and the page's part on threads. */
#include "report/summary/summary.h"
#include "report/threads/locks.h"

/*
 * A thread inherits its name, so one that has the main thread's goes by its start routine. A main
 * thread is in a row of its own.
 */
static void summary_threads(struct summary *summary)
{
    int rows = 0;
    if (summary->ranks || database_integer(summary->database, "SELECT count(*) FROM device_time") ||
        database_integer(summary->database,
                         "SELECT count(*) FROM threads JOIN focus USING (process)") <=
            summary->processes)
        return;
    EACH_ROW (
        row, summary->database,
        "WITH spent AS (SELECT process, tid, total(iif(activity = 'locks', time_ns, 0)) AS"
        "  locks, total(iif(activity = 'idle', time_ns, 0)) AS idle FROM thread_time"
        "  GROUP BY 1, 2),"
        " first AS (SELECT process, max(name) AS inherited FROM threads WHERE tid = pid"
        "  GROUP BY 1)"
        " SELECT iif(t.tid = pid, 'main thread', iif(name IS NULL OR name IN (inherited,"
        "  substr(program, 1, 15)), coalesce(routine, name), name)), count(*), sum(cpu_ns),"
        " max(total(locks), 0), total(idle) FROM threads t LEFT JOIN spent USING (process, tid)"
        " LEFT JOIN thread_routines USING (process, tid) LEFT JOIN first USING (process)"
        " JOIN focus USING (process) GROUP BY 1"
        " HAVING (total(cpu_ns) + total(locks)) * 100 >= %f"
        " ORDER BY total(cpu_ns) + total(locks) DESC LIMIT %d",
        summary->wall_ns, summary->rows) {
        if (rows++ == 0)
            summary_add(summary, "\n%-32s %10s %10s %10s %10s\n", "THREADS", "count", "on CPU",
                        "in locks", "idle");
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 30, true);
        summary_add(summary, " %10s %10s %10s %10s\n", brief_count(row_integer(row, 1)).text,
                    duration_at(row, 2).text, duration_at(row, 3).text, duration_at(row, 4).text);
    }
}

static void summary_locks(struct summary *summary)
{
    int64_t shown = 0;
    struct sharing sharing =
        summary_sharing(summary, "locks WHERE process IN (SELECT process FROM focus)");
    EACH_ROW (row, summary->database,
              "SELECT coalesce(lock, kind || ' at ' || site, kind), sum(acquisitions),"
              " sum(contended), total(wait_ns) / %lld, sum(hold_ns) / %lld"
              " FROM locks JOIN focus USING (process) GROUP BY lock, kind, site"
              " HAVING total(wait_ns) / %lld * 100 >= max(%f, 1) ORDER BY 4 DESC LIMIT %d",
              sharing.among, sharing.among, sharing.among, summary->wall_ns, summary->rows) {
        if (shown++ == 0)
            summary_add(summary, "\n%-42s %10s %10s %10s %10s\n",
                        sharing.among > 1 ? "LOCKS, times per rank" : "LOCKS", "taken", "contended",
                        "waited", "held");
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 40, true);
        for (int column = 1; column <= 2; column++)
            summary_add(summary, " %10s",
                        row_text(row, column) ? brief_count(row_integer(row, column)).text : "-");
        summary_add(summary, " %10s %10s\n", duration_at(row, 3).text, duration_at(row, 4).text);
        summary_suggest(summary, "locks");
    }
    summary_leave_out(
        summary,
        database_integer(summary->database,
                         "SELECT count(*) FROM (SELECT 1 FROM locks JOIN focus USING"
                         " (process) GROUP BY lock, kind, site HAVING sum(contended) = 0)"),
        "uncontended lock", "uncontended locks");
}

const struct summary_part threads_summary[] = {{60, summary_threads}, {80, summary_locks}, {0}};

const struct picture threads_pictures[] = {
    {"locks", "locks",
     "SELECT lock, kind, site, holder_site, max(wait_ns) AS worst, sum(acquisitions) AS"
     " acquisitions, sum(contended) AS contended, sum(wait_ns) AS wait_ns, sum(hold_ns) AS hold_ns,"
     " process, program FROM locks JOIN (SELECT process, program FROM processes) USING (process)"
     " GROUP BY program, coalesce(lock, site), kind ORDER BY 8 DESC, 9 DESC"},
    {0},
};
