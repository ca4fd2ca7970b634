/* The summary: why the program was slow, on one screen. It reads the database alone. */
#include "report/summary/summary.h"

#define COSTLY_TRACING_PERCENT 5

#define LAUNCHERS \
    "('sh', 'bash', 'dash', 'zsh', 'env', 'timeout', 'time', 'ssh', 'srun', 'mpirun', 'mpiexec'," \
    " 'orterun', 'orted', 'prterun', 'prted', 'hydra_pmi_proxy', 'mpiexec.hydra'," \
    " 'mpirun.mpich', 'mpiexec.mpich', 'mpirun.openmpi', 'mpiexec.openmpi')"

/*
 * The processes that the summary is about: the ranks, else those that use OpenCL, else the one that
 * worked longest. Of each, the main thread is the one that drives MPI or OpenCL, else the first.
 */
static const char focus[] =
    "CREATE TEMP TABLE IF NOT EXISTS focus AS"
    " WITH ranked AS (SELECT process, pid, rank, program, wall_ns,"
    "  CASE WHEN rank IS NOT NULL THEN 3 WHEN process IN (SELECT process FROM device_time) THEN 2"
    "   ELSE coalesce(program, '') NOT IN " LAUNCHERS
    "   AND coalesce(program, '') NOT LIKE '%%.sh' END AS level"
    "  FROM processes JOIN process_time USING (process)),"
    " cpu AS (SELECT process, sum(cpu_ns) AS cpu_ns FROM threads GROUP BY 1),"
    " driving AS (SELECT process, tid, sum(time_ns) AS time_ns FROM thread_time"
    "  WHERE activity IN ('mpi', 'opencl') AND tid IS NOT NULL GROUP BY 1, 2),"
    " driver AS (SELECT process, tid, max(time_ns) FROM driving GROUP BY 1)"
    " SELECT process, rank, program, wall_ns, coalesce(driver.tid, pid) AS tid FROM ranked"
    " LEFT JOIN cpu USING (process) LEFT JOIN driver USING (process)"
    " WHERE level = (SELECT max(level) FROM ranked) ORDER BY coalesce(cpu_ns, wall_ns) DESC"
    " LIMIT iif((SELECT max(level) FROM ranked) > 1, -1, 1)";

/*
 * The busiest thread pays for its own calls, and for at most all of its process's slow paths. Polls
 * of MPI that are many enough to matter are not timed, and so cost less.
 */
static double tracing_percent(struct summary *summary, int64_t wall_ns)
{
    int64_t cost_ns = database_integer(
        summary->database,
        "SELECT max(calls * call_cost_ns + overhead_ns) FROM process_time"
        " JOIN (SELECT process, sum(count / iif(function GLOB 'MPI_Test*' OR function GLOB"
        " 'MPI_I*probe', 3, 1)) AS calls FROM thread_time GROUP BY process, tid) USING (process)");
    double share = percent((double)cost_ns, (double)wall_ns);
    return share < 100 ? share : 100;
}

static void add_heading(struct summary *summary)
{
    struct database *database = summary->database;
    char *command OWNED = database_text(database, "SELECT value FROM meta WHERE key = 'command'");
    char *status OWNED = database_text(database, "SELECT value FROM meta WHERE key = 'status'");
    char *selection OWNED =
        database_text(database, "SELECT nullif(value, '') FROM meta WHERE key = 'selection'");
    int64_t wall_ns = database_integer(database, "SELECT value FROM meta WHERE key = 'wall_ns'");
    int64_t hosts = database_integer(
        database, "SELECT count(DISTINCT host) FROM processes WHERE rank IS NOT NULL OR %d",
        summary->ranks == 0);
    int64_t devices =
        database_integer(database, "SELECT count(*) FROM (SELECT DISTINCT host, device FROM "
                                   "device_time JOIN processes USING (process))");
    summary_add(summary, "calltap: ");
    summary_field(summary, command, SUMMARY_WIDTH - 36, false);
    summary_add(summary, "    %s    %s\n", status ? status : "unknown",
                brief_duration((double)wall_ns).text);

    if (summary->ranks > 0) {
        text_add_count(summary->text, summary->ranks, "rank", "ranks");
    } else {
        text_add_count(summary->text, database_integer(database, "SELECT count(*) FROM processes"),
                       "process, ", "processes, ");
        text_add_count(summary->text, database_integer(database, "SELECT count(*) FROM threads"),
                       "thread", "threads");
    }
    if (summary->ranks > 0 || hosts > 1) {
        summary_add(summary, " on ");
        text_add_count(summary->text, hosts, "host", "hosts");
    }
    if (devices > 0) {
        summary_add(summary, ", ");
        text_add_count(summary->text, devices, "device", "devices");
    }
    double cost = tracing_percent(summary, wall_ns);
    bool whole =
        !database_integer(database, "SELECT count(*) FROM notes WHERE kind IN ('lost', 'damage')");
    if (!selection)
        summary_add(summary,
                    cost < 0.05 ? "; tracing cost under 0.1%%" : "; tracing cost about %.1f%%",
                    cost);
    summary_add(summary, "; %s\n", whole ? "nothing lost" : "SOME RECORDS ARE MISSING");
    if (selection)
        summary_line(summary, "Only: ", selection);
    else if (cost > COSTLY_TRACING_PERCENT)
        summary_add(
            summary,
            "Warning: tracing cost over %d%%, which skews these times (narrow it with --trace or "
            "--exclude)\n",
            COSTLY_TRACING_PERCENT);
}

static void add_findings(struct summary *summary)
{
    int number = 0;
    EACH_ROW (row, summary->database,
              "SELECT rule, subject, cost_ns, message, evidence FROM findings LIMIT 3") {
        summary_add(summary, "%s%d %s: ", number ? "" : "\nFIX FIRST\n", number + 1,
                    row_text(row, 0));
        summary_field(summary, row_text(row, 1), 60, false);
        summary_add(summary, "    %s\n", duration_at(row, 2).text);
        struct span parts = span_of(row_text(row, 3)), part;
        while (span_next(&parts, ";", &part)) {
            char *line OWNED = must(strndup(part.data, part.size));
            summary_line(summary, "    ", line);
        }
        number++;
        summary_suggest(summary, row_text(row, 4) ? row_text(row, 4) : "findings");
    }
}

/* At an ordinary exit, threads that wait for work are no news. */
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
              " function NOT LIKE 'MPI%%' AND function NOT LIKE 'cl%%', 3 DESC LIMIT %d",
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
        " names (place, activity, name) AS (VALUES (1, 'opencl', 'in OpenCL'),"
        "  (2, 'mpi', 'in MPI'), (3, 'locks', 'locks, barriers'), (4, 'io', 'in I/O'),"
        "  (5, 'memory', 'allocating'), (6, 'idle', 'idle')),"
        " cells AS (SELECT place, name, coalesce(rank, process) AS who,"
        "  coalesce(time_ns, 0) AS time_ns"
        "  FROM focus CROSS JOIN names LEFT JOIN spent USING (process, activity) UNION ALL"
        "  SELECT 0, 'own code', coalesce(rank, process), max(wall_ns - total(time_ns), 0)"
        "  FROM focus LEFT JOIN spent USING (process) GROUP BY process),"
        " means AS (SELECT place, name, avg(time_ns) AS mean FROM cells GROUP BY 1),"
        " lows AS (SELECT place, min(time_ns) AS low, who AS low_who FROM cells GROUP BY 1),"
        " highs AS (SELECT place, max(time_ns) AS high, who AS high_who FROM cells GROUP BY 1)"
        " SELECT name, mean, low, low_who, high, high_who"
        " FROM means JOIN lows USING (place) JOIN highs USING (place)"
        " WHERE high * 100 >= %f AND EXISTS (SELECT * FROM thread_time JOIN focus USING (process))"
        " ORDER BY place";
    const char *who = summary->ranks ? "rank" : "process";
    int rows = 0;
    EACH_ROW (row, summary->database, query, summary->wall_ns) {
        if (rows++ == 0 && summary->processes > 1) {
            summary_add(summary, "\n%-20s %10s %11s (%s) %11s (%s)\n", "MAIN THREAD", "mean", "min",
                        who, "max", who);
        } else if (rows == 1) {
            char *program OWNED = database_text(summary->database, "SELECT program FROM focus");
            summary_line(summary, "\nMAIN THREAD of ", program);
        }
        summary_add(summary, "  %-18s %10s", row_text(row, 0), duration_at(row, 1).text);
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

static void add_notes_of(struct summary *summary, const char *kind, const char *label)
{
    int64_t count =
        database_integer(summary->database, "SELECT count(*) FROM notes WHERE kind = %Q", kind);
    EACH_ROW (row, summary->database, "SELECT text FROM notes WHERE kind = %Q LIMIT %d", kind,
              SUMMARY_ROWS)
        summary_line(summary, label, row_text(row, 0));
    if (count > SUMMARY_ROWS)
        summary_add(summary, "%sand %lld more (see --sql 'SELECT * FROM notes')\n", label,
                    (long long)count - SUMMARY_ROWS);
}

static void add_footer(struct summary *summary, const char *directory)
{
    struct text line = {0};
    char *programs OWNED =
        database_text(summary->database,
                      "SELECT group_concat(program, ', ') FROM (SELECT"
                      " iif(program IN (SELECT program FROM focus), 'other ', '') || program"
                      " AS program FROM processes JOIN process_time USING (process)"
                      " WHERE process NOT IN (SELECT process FROM focus)"
                      " GROUP BY 1 ORDER BY sum(wall_ns) DESC LIMIT %d)",
                      SUMMARY_ROWS);
    summary_add(summary, "\n");
    text_add(&line, programs);
    if (summary->left_out.size > 0)
        text_separate(&line, ", ");
    text_add(&line, text_string(&summary->left_out));
    if (line.size > 0)
        summary_line(summary, "Left out: ", text_string(&line));
    EACH_ROW (row, summary->database,
              "SELECT coalesce(program, 'a program') || ': ' || note FROM processes"
              " WHERE note IS NOT NULL AND (lost IS NULL OR lost = 0 OR note LIKE 'could not%%')"
              " GROUP BY 1 LIMIT 2")
        summary_line(summary, "Note: ", row_text(row, 0));
    add_notes_of(summary, "lost", "Lost: ");
    add_notes_of(summary, "damage", "Damaged: ");
    add_notes_of(summary, "partial", "Partial: ");
    add_notes_of(summary, "note", "Note: ");
    add_notes_of(summary, "unmeasured", "Not measured: ");
    summary_suggest(summary, "calls");
    line.size = 0;
    text_add_shell_word(&line, span_of(directory));
    char *next OWNED = format("report %s -t %s    calltap view %s", text_string(&line),
                              text_string(&summary->next), text_string(&line));
    summary_line(summary, "Next:  calltap ", next);
    text_free(&line);
}

static void add_parts(struct report *report, int rows, struct text *text)
{
    struct database *database = &report->database;
    int64_t processes = database_integer(database, "SELECT count(*) FROM focus");
    struct summary summary = {
        .database = database,
        .text = text,
        .pool = &report->pool,
        .wall_ns =
            (double)database_integer(database, "SELECT coalesce(avg(wall_ns), 0) FROM focus"),
        .processes = processes > 0 ? processes : 1,
        .ranks = database_integer(database, "SELECT count(rank) FROM processes"),
        .rows = rows,
    };
    add_heading(&summary);
    add_findings(&summary);
    add_blocked(&summary);
    summary_regions(&summary);
    summary_asked_calls(&summary);
    summary_devices(&summary);
    add_main_thread(&summary);
    summary_threads(&summary);
    summary_cpu(&summary);
    summary_locks(&summary);
    summary_os(&summary);
    add_calls(&summary);
    summary_messages(&summary);
    add_footer(&summary, report->directory);
    text_free(&summary.left_out);
    text_free(&summary.next);
}

static size_t lines_from(const struct text *text, size_t start)
{
    size_t lines = 0;
    for (size_t i = start; i < text->size; i++)
        lines += text->data[i] == '\n';
    return lines;
}

void report_summary(struct report *report, struct text *text)
{
    database_run(&report->database, "PRAGMA temp_store = MEMORY");
    database_run(&report->database, focus);
    size_t start = text->size;
    add_parts(report, SUMMARY_ROWS, text);
    if (lines_from(text, start) > SUMMARY_HEIGHT) {
        text->size = start;
        add_parts(report, SUMMARY_ROWS / 2, text);
    }
}
