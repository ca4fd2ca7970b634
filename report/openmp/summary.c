/* The summary's part on the longest parallel regions. */
#include "report/summary/summary.h"
#include "report/openmp/openmp.h"

#define SITE_WIDTH 40

static void add_regions(struct summary *summary)
{
    const struct sharing sharing = summary_sharing(summary, "parallel_regions");
    int64_t shown = 0;
    EACH_ROW (row, summary->database,
              "SELECT site, sum(count) / %lld, max(threads), total(wall_ns) / %lld AS each_ns,"
              " total(imbalance_ns), total(overhead_ns), total(work_ns + imbalance_ns +"
              " overhead_ns + lock_ns) FROM parallel_regions GROUP BY 1"
              " HAVING max(threads) > 1 AND each_ns * 100 >= %f ORDER BY 4 DESC, 1 LIMIT %d",
              sharing.among, sharing.among, summary->wall_ns, summary->rows) {
        const double all_ns = sqlite3_column_double(row, 6);
        if (shown++ == 0)
            summary_add(summary, "\n%-*s %10s %8s %10s %10s %9s\n", SITE_WIDTH + 2,
                        "PARALLEL REGIONS", "count", "threads", sharing.heading, "imbalance",
                        "overhead");
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), SITE_WIDTH, true);
        summary_add(summary, " %10s %8lld %10s %9.0f%% %8.0f%%\n",
                    brief_count(row_integer(row, 1)).text, (long long)row_integer(row, 2),
                    duration_at(row, 3).text, percent(sqlite3_column_double(row, 4), all_ns),
                    percent(sqlite3_column_double(row, 5), all_ns));
        summary_suggest(summary, "parallel_regions");
    }
}

const struct summary_part openmp_summary[] = {{45, add_regions}, {0}};
