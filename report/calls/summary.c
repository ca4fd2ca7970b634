/* The summary's and the page's parts on calls: those that did not return, and where the time went.
 */
#include "report/summary/summary.h"
#include "report/calls/apis.h"
#include "report/calls/calls.h"

#define FOCUS_WIDTH 36

/* Whether an activity is one whose calls can be ranked as a cost. */
#define IS_COST "activity NOT IN (SELECT api FROM apis WHERE only_slow UNION VALUES ('idle'))"

/*
 * The calls that a process was left in, other than by its own exit. They are `parked`, unless the
 * process is stuck: all its threads wait, or one is in a call other than a wait for work. A pool
 * ends its workers by SIGTERM, which in a run that ended well is no sign of a hang, unless one was
 * waiting for a holder.
 */
#define UNRETURNED \
    "WITH open AS (SELECT process, tid, function, site, waits_for, status, function IN" \
    "  (SELECT function FROM sites WHERE activity = 'idle') AS idle" \
    "  FROM pending JOIN processes USING (process)" \
    "  WHERE status NOT LIKE 'exit%%' AND status != 'exec')," \
    " alive AS (SELECT t.process, count(*) AS threads FROM threads t JOIN processes p" \
    "  USING (process) WHERE t.end_ns IS p.end_ns GROUP BY 1)," \
    " dismissed AS (SELECT c.process FROM processes c JOIN processes p" \
    "  ON (p.host, p.pid, p.program) = (c.host, c.ppid, c.program) WHERE c.status = 'signal 15'" \
    "  AND (SELECT value FROM meta WHERE key = 'status') = 'exit 0')," \
    " stuck AS (SELECT process FROM open LEFT JOIN alive USING (process) GROUP BY 1" \
    "  HAVING (NOT min(idle) OR count(DISTINCT tid) >= coalesce(threads, 0))" \
    "  AND (process NOT IN dismissed OR max(NOT idle AND waits_for NOT NULL)))," \
    " unreturned AS (SELECT *, process NOT IN stuck AS parked FROM open) "

static void add_unreturned(struct summary *summary)
{
    int rows = 0;
    summary_leave_out(summary,
                      database_integer(summary->database,
                                       UNRETURNED "SELECT count(*) FROM unreturned WHERE parked"),
                      "parked thread", "parked threads");
    if (database_integer(summary->database,
                         "SELECT count(*) FROM findings WHERE rule = 'deadlock'"))
        return;
    EACH_ROW (row, summary->database,
              UNRETURNED "SELECT function, site, count(*), min(waits_for) FROM unreturned"
                         " WHERE NOT parked GROUP BY 1, 2 ORDER BY min(waits_for) IS NULL,"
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

/* Returns the width of the rows' labels. A pid is given where the program's name is not enough. */
static int add_main_heading(struct summary *summary)
{
    const char *who = summary->ranks ? "rank" : "pid";
    int width = summary->ranks || summary->processes == 1 ? 18 : FOCUS_WIDTH;
    char *subject OWNED = database_text(
        summary->database,
        "SELECT iif(count(*) > 1, count(*) || ' ' || iif(count(DISTINCT f.program) = 1,"
        " f.program || ' ', '') || 'processes', coalesce(f.program, 'a program') || iif((SELECT"
        " count(DISTINCT pid) FROM processes WHERE program = f.program) > 1,"
        " ' (pid ' || pid || ')', '')) FROM focus f JOIN processes USING (process)");
    if (summary->processes == 1) {
        summary_line(summary, "\nMAIN THREAD of ", subject);
        return width;
    }
    char *title OWNED = format(summary->ranks ? "MAIN THREAD" : "MAIN THREAD of %s", subject);
    summary_add(summary, "\n");
    summary_field(summary, title, (size_t)width + 2, true);
    summary_add(summary, " %10s %11s %-*s %11s (%s)\n", "mean", "min", summary->ranks ? 6 : 9,
                summary->ranks ? "(rank)" : "(pid)", "max", who);
    return width;
}

/* A run keeps no times of `calltap pause` and `resume`, so what fell between is not told apart. */
static const char *label_of_rest(struct summary *summary)
{
    return database_integer(
               summary->database,
               "SELECT EXISTS (SELECT * FROM notes WHERE text LIKE 'recording was off%%')"
               " AND NOT EXISTS (SELECT * FROM meta WHERE key = 'recorded_from_ns')")
               ? "own code or paused"
               : "own code";
}

/* Names the call that has over half of the time, since the costliest calls do not have these. */
static void add_usual_call(struct summary *summary, const char *api, double time_ns)
{
    char *function OWNED =
        database_text(summary->database,
                      "SELECT function FROM thread_time JOIN focus USING (process, tid) JOIN apis "
                      "ON api = activity"
                      " WHERE api = %Q AND only_slow GROUP BY 1 HAVING total(time_ns) * 2 > %f",
                      api, time_ns * (double)summary->processes);
    summary_line(summary, function ? "  mostly in " : "", function);
}

/* Calls that were only tallied have no thread, and count for the main one if it is the only one. */
static void add_main_thread(struct summary *summary)
{
    static const char query[] =
        "WITH spent AS (SELECT f.process, activity, coalesce(matches_any(function, setup), 0) AS"
        "  is_setup, max(total(time_ns), 0) AS time_ns FROM focus f JOIN thread_time t"
        "  ON t.process = f.process AND (t.tid = f.tid OR t.tid IS NULL AND activity != 'idle')"
        "  LEFT JOIN apis ON api = activity WHERE activity IS NOT NULL GROUP BY 1, 2, 3),"
        " names (position, activity, is_setup, name) AS (SELECT position, api, 0, label FROM apis"
        "  WHERE label NOT NULL UNION ALL SELECT position + 1, api, 1, setup_label FROM apis"
        "  WHERE setup NOT NULL UNION ALL VALUES (%d, 'locks', 0, 'locks, barriers'),"
        "  (%d, 'idle', 0, 'idle')),"
        " whose AS (SELECT process, f.wall_ns, coalesce(f.rank, pid) AS who FROM focus f"
        "  JOIN processes USING (process)),"
        " cells AS (SELECT position, activity, name, who, min(coalesce(time_ns, 0), wall_ns) AS"
        "  time_ns FROM whose CROSS JOIN names LEFT JOIN spent USING (process, activity, is_setup)"
        "  UNION ALL SELECT 0, NULL, %Q, who, max(wall_ns - total(time_ns), 0)"
        "  FROM whose LEFT JOIN spent USING (process) GROUP BY process),"
        " means AS (SELECT position, activity, name, avg(time_ns) AS mean FROM cells GROUP BY 1),"
        " lows AS (SELECT position, min(time_ns) AS low, who AS low_who FROM cells GROUP BY 1),"
        " highs AS (SELECT position, max(time_ns) AS high, who AS high_who FROM cells GROUP BY 1)"
        " SELECT name, mean, low, low_who, high, high_who, activity"
        " FROM means JOIN lows USING (position) JOIN highs USING (position)"
        " WHERE high * 100 >= max(%f, 1)"
        " AND EXISTS (SELECT * FROM thread_time JOIN focus USING (process)) ORDER BY position";
    int width = 0;
    EACH_ROW (row, summary->database, query, POSITION_OF_LOCKS, POSITION_OF_IDLE,
              label_of_rest(summary), summary->wall_ns) {
        double mean_ns = sqlite3_column_double(row, 1);
        char *low_who OWNED = format("(%lld)", (long long)row_integer(row, 3));
        width = width ? width : add_main_heading(summary);
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), (size_t)width, true);
        summary_add(summary, " %10s", duration_at(row, 1).text);
        if (summary->processes > 1)
            summary_add(summary, " %11s %-*s %11s (%s)", duration_at(row, 2).text,
                        summary->ranks ? 6 : 9, low_who, duration_at(row, 4).text,
                        row_text(row, 5));
        else
            summary_add(summary, " %4.0f%%", percent(mean_ns, summary->wall_ns));
        add_usual_call(summary, row_text(row, 6), mean_ns);
    }
}

static void add_calls(struct summary *summary)
{
    const char *heading = summary->ranks ? "per rank" : summary->processes > 1 ? "mean" : "total";
    int64_t shown = 0;
    EACH_ROW (
        row, summary->database,
        "SELECT function, sum(count), total(time_ns) / %lld AS each_ns,"
        " count(DISTINCT process || ' ' || t.tid) FROM thread_time t JOIN focus USING (process)"
        " WHERE " IS_COST " GROUP BY 1"
        " HAVING each_ns * 100 >= %f AND each_ns > 0 ORDER BY 3 DESC LIMIT %d",
        (long long)summary->processes, summary->wall_ns, summary->rows) {
        double share = percent(sqlite3_column_double(row, 2), summary->wall_ns);
        if (shown++ == 0)
            summary_add(summary, "\n%-32s %10s %10s\n", "COSTLIEST CALLS", "calls", heading);
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 30, true);
        summary_add(summary, " %10s %10s %4.0f%%", brief_count(row_integer(row, 1)).text,
                    duration_at(row, 2).text, share);
        if (row_integer(row, 3) > summary->processes)
            summary_add(summary, "  summed over %s threads", brief_count(row_integer(row, 3)).text);
        else if (share >= 100.5)
            summary_add(summary, "  summed over threads");
        summary_add(summary, "\n");
    }
    int64_t idle_ns = database_integer(
        summary->database, "SELECT sum(time_ns) FROM thread_time WHERE activity = 'idle'");
    int64_t others =
        database_integer(
            summary->database,
            "SELECT count(DISTINCT function) FROM thread_time WHERE activity IS NULL OR " IS_COST) -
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
    {20, add_unreturned}, {50, add_main_thread}, {100, add_calls}, {0}};

#define STACKS_OF_CALLS(tid, source) \
    "SELECT process, " tid " AS tid, iif(idle, 'idle in calls', 'time in calls') AS event," \
    " stack || ';' || function AS stack, total_ns AS weight FROM " source " LEFT JOIN" \
    " (SELECT DISTINCT function, 1 AS idle FROM sites WHERE activity = 'idle') USING (function)"

const struct picture calls_pictures[] = {
    /* Tallied calls have no thread, and count for the main one, as in the summary. */
    {"time", "processes",
     "SELECT f.process, rank, program, wall_ns, activity, sum(time_ns) AS time_ns,"
     " (SELECT job FROM processes WHERE process = f.process) AS job FROM focus f"
     " LEFT JOIN thread_time t ON t.process = f.process AND activity IS NOT NULL"
     " AND (t.tid = f.tid OR t.tid IS NULL AND activity != 'idle')"
     " GROUP BY f.process, activity ORDER BY job, rank, f.process"},
    {"calls", "calls",
     "SELECT function, activity, sum(count) AS count, sum(time_ns) AS time_ns FROM thread_time"
     " JOIN focus USING (process) WHERE " IS_COST " GROUP BY 1, 2 HAVING sum(time_ns) > 0"
     " ORDER BY 4 DESC LIMIT 100"},
    {"programs", "processes",
     "SELECT program, count(*) AS count, sum(cpu_ns) AS cpu_ns FROM processes LEFT JOIN"
     " (SELECT process, sum(cpu_ns) AS cpu_ns FROM threads GROUP BY 1) USING (process)"
     " GROUP BY 1 ORDER BY 3 DESC LIMIT 100"},
    {"call flame", "call_stacks", FLAME_PICTURE(STACKS_OF_CALLS("NULL", "call_stacks"))},
    {"call flame by thread", "call_stacks",
     THREAD_FLAME_PICTURE(STACKS_OF_CALLS(
         "tid", "(SELECT c.process, tid, stack, function, p.total_ns FROM call_parts p JOIN"
                " call_stacks c ON (c.process, stack_id) = (p.process, site_id))"))},
    {0},
};
