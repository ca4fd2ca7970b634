/* The summary's part on devices and kernels. */
#include "formats/tables/summary.h"

static void add_kernels(struct summary *summary)
{
    char *counter OWNED =
        database_text(summary->database, "SELECT name FROM dispatch_counters LIMIT 1");
    bool is_time = counter && span_matches_any(span_of(counter), "*-clock");
    int64_t shown = 0;
    EACH_ROW (row, summary->database,
              "SELECT kernel, sum(count), sum(total_ns) / %lld, percentile(p50_ns, 50), "
              "sum(%s%w%s) / %lld"
              " FROM kernels GROUP BY 1 HAVING coalesce(sum(total_ns), 0) * 100 >= (SELECT "
              "total(total_ns) FROM kernels)"
              " ORDER BY 3 DESC LIMIT %d",
              (long long)summary->processes, counter ? "\"" : "", counter ? counter : "NULL",
              counter ? "\"" : "", (long long)summary->processes, SUMMARY_ROWS + 1) {
        if (shown++ == 0) {
            summary_add(summary, "  %-30s %10s %10s %10s", "kernel", "launches",
                        summary->ranks ? "per rank" : "total", "median");
            summary_line(summary, counter ? "   " : "", counter);
        }
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 30, true);
        summary_add(summary, " %10s %10s %10s", brief_count(row_integer(row, 1)).text,
                    duration_at(row, 2).text, duration_at(row, 3).text);
        if (counter)
            summary_add(summary, "   %10s",
                        is_time || row_integer(row, 4) == UNKNOWN
                            ? duration_at(row, 4).text
                            : brief_count(row_integer(row, 4)).text);
        summary_add(summary, "\n");
        summary_suggest(summary, "dispatches");
    }
    int64_t others =
        database_integer(summary->database, "SELECT count(DISTINCT kernel) FROM kernels") - shown;
    summary_leave_out(summary, others, "smaller kernel", "smaller kernels");
}

void summary_devices(struct summary *summary)
{
    EACH_ROW (
        row, summary->database,
        "SELECT total(kernel_ns), total(transfer_ns), total(busy_ns), total(wall_ns), (SELECT "
        "sum(total_ns) / %lld"
        " FROM calls WHERE function IN ('clBuildProgram', 'clCompileProgram', 'clLinkProgram'))"
        " FROM device_time JOIN process_time USING (process) HAVING count(*) > 0",
        (long long)summary->processes) {
        double wall_ns = sqlite3_column_double(row, 3);
        summary_add(summary, "\nDEVICES  kernels %.0f%%  transfers %.0f%%  idle %.0f%%",
                    percent(sqlite3_column_double(row, 0), wall_ns),
                    percent(sqlite3_column_double(row, 1), wall_ns),
                    percent(wall_ns - sqlite3_column_double(row, 2), wall_ns));
        summary_add(summary, row_integer(row, 4) == UNKNOWN ? "\n" : "  build %s\n",
                    duration_at(row, 4).text);
        add_kernels(summary);
    }
}
