/* The summary's part on threads. */
#include "formats/tables/summary.h"

void summary_threads(struct summary *summary)
{
    int rows = 0;
    if (summary->ranks || database_integer(summary->database, "SELECT count(*) FROM device_time") ||
        database_integer(summary->database,
                         "SELECT count(*) FROM threads JOIN focus USING (process)") < 2)
        return;
    EACH_ROW (row, summary->database,
              "SELECT name, count(*), sum(cpu_ns), total(locks), total(idle) FROM threads t JOIN "
              "focus USING (process)"
              " LEFT JOIN (SELECT process AS p, tid AS id, total(iif(activity = 'locks', time_ns, "
              "0)) AS locks,"
              " total(iif(activity = 'idle', time_ns, 0)) AS idle FROM thread_time GROUP BY 1, 2)"
              " ON (p, id) = (t.process, t.tid) GROUP BY 1 HAVING (total(cpu_ns) + total(locks)) * "
              "100 >= %f"
              " ORDER BY total(cpu_ns) + total(locks) DESC LIMIT %d",
              summary->wall_ns, SUMMARY_ROWS) {
        if (rows++ == 0)
            summary_add(summary, "\n%-20s %10s %10s %10s %10s\n", "THREADS", "count", "on CPU",
                        "in locks", "idle");
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 18, true);
        summary_add(summary, " %10s %10s %10s %10s\n", brief_count(row_integer(row, 1)).text,
                    duration_at(row, 2).text, duration_at(row, 3).text, duration_at(row, 4).text);
    }
}
