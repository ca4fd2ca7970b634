/* The summary's and the page's parts on files, the heap and the scheduler. */
#include "report/summary/summary.h"
#include "report/os/os.h"

#define NAME_WIDTH 40

static struct brief bytes_at(sqlite3_stmt *row, int column)
{
    return row_text(row, column) ? brief_bytes(sqlite3_column_double(row, column))
                                 : (struct brief){"-"};
}

/* A path's end says more than its start. */
static const char *end_of_path(const char *path)
{
    while (path && strlen(path) > NAME_WIDTH && strchr(path + 1, '/'))
        path = strchr(path + 1, '/') + 1;
    return path;
}

static void add_files(struct summary *summary)
{
    int rows = 0;
    EACH_ROW (row, summary->database,
              "SELECT path, sum(reads + writes), total(read_bytes), total(write_bytes),"
              " total(total_ns) FROM io JOIN focus USING (process) GROUP BY 1"
              " HAVING total(total_ns) * 100 >= %f ORDER BY 5 DESC LIMIT %d",
              summary->wall_ns * (double)summary->processes, summary->rows) {
        if (rows++ == 0)
            summary_add(summary, "\n%-*s %10s %10s %10s %10s\n", NAME_WIDTH + 2, "FILES", "calls",
                        "read", "written", "time");
        summary_add(summary, "  ");
        summary_field(summary, end_of_path(row_text(row, 0)), NAME_WIDTH, true);
        summary_add(summary, " %10s %10s %10s %10s\n", brief_count(row_integer(row, 1)).text,
                    bytes_at(row, 2).text, bytes_at(row, 3).text, duration_at(row, 4).text);
        summary_suggest(summary, "io");
    }
    summary_leave_out(
        summary,
        database_integer(summary->database,
                         "SELECT count(DISTINCT path) FROM io JOIN focus USING (process)") -
            rows,
        "cheaper file", "cheaper files");
}

static void add_heap(struct summary *summary)
{
    int rows = 0;
    int64_t peak = database_integer(summary->database,
                                    "SELECT max(peak) FROM (SELECT sum(at_peak_bytes) AS peak"
                                    " FROM memory JOIN focus USING (process) GROUP BY process)");
    char *heading OWNED =
        peak > 0 ? format("HEAP, at most %s", brief_bytes((double)peak).text) : format("HEAP");
    EACH_ROW (row, summary->database,
              "SELECT site, sum(allocations), total(bytes), max(peak_bytes), sum(leaked_bytes)"
              " FROM memory JOIN focus USING (process) GROUP BY 1"
              " HAVING coalesce(max(peak_bytes) * 100.0 >= %f, 1) ORDER BY 4 DESC, 3 DESC LIMIT %d",
              (double)peak, summary->rows) {
        if (rows++ == 0)
            summary_add(summary, "\n%-*s %10s %10s %10s %10s\n", NAME_WIDTH + 2, heading, "blocks",
                        "in all", "peak", "leaked");
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), NAME_WIDTH, true);
        summary_add(summary, " %10s %10s %10s %10s\n", brief_count(row_integer(row, 1)).text,
                    bytes_at(row, 2).text, bytes_at(row, 3).text, bytes_at(row, 4).text);
        summary_suggest(summary, "memory");
    }
}

static void add_schedule(struct summary *summary)
{
    EACH_ROW (row, summary->database,
              "SELECT sum(running_ns), sum(preempted_ns), sum(blocked_ns)"
              " FROM schedule JOIN focus USING (process) GROUP BY NULL"
              " HAVING count(blocked_ns) > 0")
        summary_add(summary, "\nALL THREADS ran %s, waited %s for a CPU, and were blocked %s\n",
                    duration_at(row, 0).text, duration_at(row, 1).text, duration_at(row, 2).text);
}

static void summary_os(struct summary *summary)
{
    add_files(summary);
    add_heap(summary);
    add_schedule(summary);
}

const struct summary_part os_summary[] = {{90, summary_os}, {0}};

#define STACKS_OF_HEAP \
    "SELECT process, NULL AS tid, 'heap at its peak' AS event, stack, at_peak_bytes AS weight" \
    " FROM memory_stacks UNION ALL SELECT process, NULL, 'never freed', stack, leaked_bytes" \
    " FROM memory_stacks"

const struct picture os_pictures[] = {
    {"files", "io",
     "SELECT path, sum(read_bytes) AS read_bytes, sum(write_bytes) AS write_bytes,"
     " sum(total_ns) AS total_ns FROM io JOIN focus USING (process) GROUP BY 1"
     " ORDER BY 4 DESC LIMIT 100"},
    {"heap", "memory",
     "SELECT site, sum(allocations) AS count, max(peak_bytes) AS peak_bytes,"
     " sum(leaked_bytes) AS leaked_bytes FROM memory JOIN focus USING (process) GROUP BY 1"
     " ORDER BY 3 DESC LIMIT 100"},
    {"heap flame", "memory_stacks", FLAME_PICTURE(STACKS_OF_HEAP)},
    {"heap flame by thread", "memory_stacks", THREAD_FLAME_PICTURE(STACKS_OF_HEAP)},
    {0},
};
