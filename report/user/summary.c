/* The summary's and the page's parts on regions, and on the functions of --call. */
#include "report/summary/summary.h"
#include "report/user/user.h"

#define EXTRA_ROWS 2 /* the user has asked for these parts */

static void add_start(struct summary *summary, sqlite3_stmt *row)
{
    summary_add(summary, "  ");
    summary_field(summary, row_text(row, 0), 30, true);
    summary_add(summary, " %10s %10s %10s", brief_count(row_integer(row, 1)).text,
                duration_at(row, 2).text, duration_at(row, 3).text);
}

static void summary_regions(struct summary *summary)
{
    struct sharing sharing = summary_sharing(summary, "regions");
    int64_t shown = 0, all = 0;
    /* In one process each name has one row, and so millions of them need no sorting. */
    const bool of_one =
        database_integer(summary->database, "SELECT min(process) = max(process) FROM regions") == 1;
    EACH_ROW (row, summary->database,
              "SELECT name, sum(count), total(total_ns) / %lld, total(self_ns) / %lld,"
              " sum(unfinished), %s FROM regions GROUP BY %s ORDER BY 4 DESC, 1 LIMIT %d",
              sharing.among, sharing.among,
              of_one ? "(SELECT count(*) FROM regions)" : "count(*) OVER ()",
              of_one ? "rowid" : "1", summary->rows + EXTRA_ROWS) {
        if (shown++ == 0)
            summary_add(summary, "\n%-32s %10s %10s %10s\n", "REGIONS", "count", sharing.heading,
                        "self");
        add_start(summary, row);
        if (row_integer(row, 4) > 0)
            summary_add(summary, "   %s unfinished", brief_count(row_integer(row, 4)).text);
        summary_add(summary, "\n");
        summary_suggest(summary, "regions");
        all = row_integer(row, 5);
    }
    summary_leave_out(summary, all - shown, "shorter region", "shorter regions");
}

static void summary_asked_calls(struct summary *summary)
{
    struct sharing sharing =
        summary_sharing(summary, "calls JOIN apis USING (api) WHERE is_asked_for");
    int64_t shown = 0, all = 0;
    EACH_ROW (row, summary->database,
              "SELECT function, sum(count), sum(total_ns) / %lld, sum(total_ns) / " TIMED_CALLS ","
              " max(max_ns), count(*) OVER () FROM call_parts JOIN sites USING (process, site_id)"
              " JOIN apis USING (api) WHERE is_asked_for GROUP BY 1 ORDER BY 3 DESC LIMIT %d",
              sharing.among, summary->rows + EXTRA_ROWS) {
        if (shown++ == 0)
            summary_add(summary, "\n%-32s %10s %10s %10s %10s\n", "FUNCTIONS OF --call", "calls",
                        sharing.heading, "mean", "longest");
        add_start(summary, row);
        summary_add(summary, " %10s\n", duration_at(row, 4).text);
        summary_suggest(summary, "calls");
        all = row_integer(row, 5);
    }
    summary_leave_out(summary, all - shown, "other --call function", "other --call functions");
}

const struct summary_part user_summary[] = {{30, summary_regions}, {31, summary_asked_calls}, {0}};

const struct picture user_pictures[] = {
    {"regions", "regions",
     "SELECT name, sum(count) AS count, sum(total_ns) AS total_ns, sum(self_ns) AS self_ns"
     " FROM regions GROUP BY 1 ORDER BY 3 DESC LIMIT 100"},
    {0},
};
