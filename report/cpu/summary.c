/* The summary's and the page's parts on samples and on counters over time. */
#include "report/summary/summary.h"
#include "analysis/symbols/spinning.h"
#include "report/cpu/cpu.h"

#define EXTRA_ROWS 2 /* samples are shown only when they were asked for */

static void add_hottest(struct summary *summary, const char *event, int64_t samples, int limit)
{
    int64_t shown = 0;
    bool has_totals =
        database_integer(summary->database, "SELECT count(total_samples) FROM functions") > 0;
    char *heading OWNED = format("HOTTEST, of %s samples of %s", brief_count(samples).text, event);
    summary_add(summary, "\n");
    summary_field(summary, heading, 66, true);
    summary_add(summary, " %10s%s\n", "self", has_totals ? "  with callees" : "");
    EACH_ROW (row, summary->database,
              "SELECT function, module, sum(self_samples), sum(total_samples) FROM functions"
              " WHERE event = %Q AND function != %Q GROUP BY 1, 2"
              " HAVING sum(self_samples) * 100 >= %lld ORDER BY 3 DESC, 1 LIMIT %d",
              event, SPINNING_FUNCTION, (long long)samples, limit) {
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 42, true);
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 1), 20, true);
        summary_add(summary, " %9.1f%%", percent(sqlite3_column_double(row, 2), (double)samples));
        if (row_integer(row, 3) != UNKNOWN)
            summary_add(summary, " %12.1f%%",
                        percent(sqlite3_column_double(row, 3), (double)samples));
        summary_add(summary, "\n");
        shown++;
    }
    if (shown == 0)
        summary_add(summary, "  no function has 1%% of them\n");
    const int64_t spinning = database_integer(
        summary->database,
        "SELECT sum(self_samples) FROM functions WHERE event = %Q AND function = %Q", event,
        SPINNING_FUNCTION);
    if (spinning > 0 && spinning * 100 >= samples)
        summary_add(summary, "  In %.0f%% of the samples, an OpenMP thread was waiting.\n",
                    percent((double)spinning, (double)samples));
}

static void add_over_time(struct summary *summary)
{
    int rows = 0;
    EACH_ROW (
        row, summary->database,
        "SELECT ratio, sum(value * duration_ns) / sum(duration_ns), min(value), max(value)"
        " FROM ratios JOIN focus USING (process) WHERE value IS NOT NULL AND duration_ns * 2 >="
        " (SELECT avg(duration_ns) FROM ratios JOIN focus USING (process))"
        " AND ratio IN ('cpus_used', 'instructions_per_cycle', 'gigahertz') GROUP BY 1") {
        if (rows++ == 0)
            summary_add(summary, "\n%-32s %10s %10s %10s\n", "OVER TIME", "mean", "min", "max");
        summary_add(summary, "  %-30s %10.2f %10.2f %10.2f\n", row_text(row, 0),
                    sqlite3_column_double(row, 1), sqlite3_column_double(row, 2),
                    sqlite3_column_double(row, 3));
        summary_suggest(summary, "readings");
    }
}

static void summary_cpu(struct summary *summary)
{
    int events = 0;
    EACH_ROW (row, summary->database,
              "SELECT event, sum(self_samples) FROM functions WHERE NOT EXISTS"
              " (SELECT * FROM meta WHERE key = 'sampled_by_default') GROUP BY 1"
              " ORDER BY sum(self_ns) IS NULL, 1 LIMIT 2") {
        add_hottest(summary, row_text(row, 0), row_integer(row, 1),
                    (summary->rows + EXTRA_ROWS) / (events++ ? 2 : 1));
        summary_suggest(summary, "functions");
    }
    add_over_time(summary);
}

const struct summary_part cpu_summary[] = {{70, summary_cpu}, {0}};

const struct picture cpu_pictures[] = {
    {"functions", "functions",
     "SELECT event, function, module, sum(self_samples) AS samples,"
     " sum(sum(self_samples)) OVER () AS all_samples FROM functions WHERE event = (SELECT event"
     " FROM functions ORDER BY event != 'cpu-clock', self_samples DESC LIMIT 1)"
     " GROUP BY 2, 3 HAVING samples > 0 ORDER BY 4 DESC LIMIT 100"},
    {"flame", "stacks",
     FLAME_PICTURE("SELECT process, event, stack, samples AS weight FROM stacks")},
    {"flame by thread", "stacks",
     THREAD_FLAME_PICTURE("SELECT process, tid, event, stack, weight FROM (SELECT process, tid,"
                          " event, stack_id, sum(samples) AS weight FROM stack_parts"
                          " GROUP BY 1, 2, 3, 4) JOIN stack_names USING (stack_id)")},
    {"periods", "functions",
     "SELECT event, total(self_ns) / total(self_samples) AS period_ns FROM functions"
     " WHERE self_ns > 0 GROUP BY 1"},
    /* A wrapper has the name of the call that the program made. */
    {"tracer's functions", "stacks",
     "SELECT function FROM function_names WHERE module LIKE 'libcalltap%'"
     " EXCEPT SELECT function FROM function_names WHERE module NOT LIKE 'libcalltap%'"
     " EXCEPT SELECT function FROM sites"},
    {0},
};
