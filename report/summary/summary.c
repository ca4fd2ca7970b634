/* The summary: why the program was slow, on one screen. It reads the database alone. */
#include "report/summary/summary.h"

#include "report/calls/apis.h"

#define COMMAND_WIDTH (SUMMARY_WIDTH - 36)
#define COSTLY_TRACING_PERCENT 5

#define LAUNCHERS \
    "('sh', 'bash', 'dash', 'zsh', 'env', 'timeout', 'time', 'ssh', 'srun', 'mpirun', 'mpiexec'," \
    " 'orterun', 'orted', 'prterun', 'prted', 'hydra_pmi_proxy', 'mpiexec.hydra'," \
    " 'hydra_bstrap_proxy', 'prte', 'mpirun_rsh', 'mpispawn', 'flux', 'aprun'," \
    " 'mpirun.mpich', 'mpiexec.mpich', 'mpirun.openmpi', 'mpiexec.openmpi', 'calltap')"

/*
 * The processes that the summary is about: the ranks, else those that use OpenCL, else those that
 * did the bulk of the busiest program's work. Those have at least half the work, and half the life,
 * of the process at the median of that work. Of each, the main thread is the one that makes the
 * calls of MPI or OpenCL, else the first.
 */
static const char focus[] =
    "CREATE TEMP TABLE IF NOT EXISTS focus AS"
    " WITH cpu AS (SELECT process, sum(cpu_ns) AS cpu_ns FROM threads GROUP BY 1),"
    " waiting AS (SELECT process, tid AS pid, total(time_ns) AS waiting_ns FROM thread_time"
    "  WHERE activity = 'idle' OR activity IN (SELECT api FROM apis WHERE only_slow) GROUP BY 1, "
    "2),"
    " ranked AS (SELECT process, pid, rank, program, wall_ns,"
    "  iif(wall_ns > 0, max(coalesce(cpu_ns, wall_ns - coalesce(waiting_ns, 0)), 1), 0) AS work_ns,"
    "  CASE WHEN rank IS NOT NULL THEN 3 WHEN process IN (SELECT process FROM device_time) THEN 2"
    "   ELSE coalesce(program, '') NOT IN " LAUNCHERS
    "   AND coalesce(program, '') NOT LIKE '%%.sh' END AS level"
    "  FROM processes JOIN process_time USING (process) LEFT JOIN cpu USING (process)"
    "  LEFT JOIN waiting USING (process, pid)),"
    " highest AS (SELECT * FROM ranked WHERE level = (SELECT max(level) FROM ranked)),"
    " alike AS (SELECT process, work_ns, wall_ns, total(work_ns) OVER () AS whole,"
    "  total(work_ns) OVER (ORDER BY work_ns DESC) AS so_far FROM highest WHERE program IS"
    "  (SELECT program FROM highest GROUP BY 1 ORDER BY total(work_ns) DESC LIMIT 1)),"
    " median AS (SELECT max(work_ns) AS work_ns, wall_ns FROM alike WHERE so_far * 2 >= whole),"
    " bulk AS (SELECT process FROM alike a, median m"
    "  WHERE a.work_ns * 2.0 >= m.work_ns AND a.wall_ns * 2.0 >= m.wall_ns),"
    " driving AS (SELECT process, tid, sum(time_ns) AS time_ns FROM thread_time WHERE tid NOT NULL"
    "  AND activity IN (SELECT api FROM apis WHERE marks_main_thread)"
    "  AND (process, tid) NOT IN parked_threads GROUP BY 1, 2),"
    " driver AS (SELECT process, tid, max(time_ns) FROM driving GROUP BY 1)"
    " SELECT process, rank, program, wall_ns, coalesce(driver.tid, pid) AS tid FROM highest"
    " LEFT JOIN driver USING (process) WHERE level > 1 OR process IN bulk ORDER BY work_ns DESC";

/*
 * The busiest thread pays for its own calls, and for at most all of its process's slow paths. Polls
 * that are many enough to matter are not timed, and so cost less.
 */
static double tracing_percent(struct summary *summary, int64_t wall_ns)
{
    int64_t cost_ns = database_integer(
        summary->database,
        "SELECT max(calls * call_cost_ns + overhead_ns) FROM process_time"
        " JOIN (SELECT process, sum(count / iif(matches_any(function, polls), 3, 1)) AS calls"
        " FROM thread_time LEFT JOIN apis ON api = activity GROUP BY process, tid) USING "
        "(process)");
    double share = percent((double)cost_ns, (double)wall_ns);
    return share < 100 ? share : 100;
}

static const char *completeness(struct database *database)
{
    if (database_integer(database, "SELECT count(*) FROM notes WHERE kind IN ('lost', 'damage')"))
        return "SOME RECORDS ARE MISSING";
    return database_integer(database, "SELECT count(*) FROM notes WHERE kind = 'unseen'")
               ? "some calls may be unseen"
               : "nothing lost";
}

static void add_recorded_part(struct summary *summary)
{
    EACH_ROW (row, summary->database,
              "SELECT a.value, b.value FROM meta a, meta b"
              " WHERE a.key = 'recorded_from_ns' AND b.key = 'recorded_until_ns'")
        if (row_integer(row, 0) < row_integer(row, 1))
            summary_add(summary, "Only: what was recorded, from %s to %s\n",
                        row_integer(row, 0) ? duration_at(row, 0).text : "the start",
                        duration_at(row, 1).text);
}

/* Of a command that must be cut, the program and its arguments say more than its directory. */
static const char *without_long_directory(const char *command)
{
    const char *slash = command && strlen(command) > COMMAND_WIDTH && command[0] != '\''
                            ? memrchr(command, '/', strcspn(command, " "))
                            : NULL;
    return slash ? slash + 1 : command;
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
    summary_field(summary, without_long_directory(command), COMMAND_WIDTH, false);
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
    if (!selection)
        summary_add(summary,
                    cost < 0.05 ? "; tracing cost under 0.1%%" : "; tracing cost about %.1f%%",
                    cost);
    summary_add(summary, "; %s\n", completeness(database));
    add_recorded_part(summary);
    if (selection)
        summary_line(summary, "Only: ", selection);
    else if (cost > COSTLY_TRACING_PERCENT)
        summary_add(
            summary,
            "Warning: tracing cost over %d%%, which skews these times (narrow it with --trace or "
            "--exclude)\n",
            COSTLY_TRACING_PERCENT);
}

static void add_notes_of(struct summary *summary, const char *kind, const char *label)
{
    static const char remedy[] = "; allow them with `sysctl";
    int64_t count =
        database_integer(summary->database, "SELECT count(*) FROM notes WHERE kind = %Q", kind);
    /* How to allow perf events is said once. */
    EACH_ROW (
        row, summary->database,
        "SELECT iif(instr(text, %Q) AND rowid > (SELECT min(rowid) FROM notes WHERE instr(text, "
        "%Q)),"
        " substr(text, 1, instr(text, %Q) - 1) || ')', text) FROM notes WHERE kind = %Q LIMIT %d",
        remedy, remedy, remedy, kind, SUMMARY_ROWS)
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
              " AND NOT EXISTS (SELECT * FROM notes WHERE kind = 'unseen'"
              "  AND instr(note, substr(text, instr(text, ': ') + 2))) GROUP BY 1 LIMIT 2")
        summary_line(summary, "Note: ", row_text(row, 0));
    add_notes_of(summary, "lost", "Lost: ");
    add_notes_of(summary, "damage", "Damaged: ");
    add_notes_of(summary, "unseen", "Unseen: ");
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

/* The first for NULL, and NULL after the last. No two parts have one position. */
static const struct summary_part *part_after(const struct summary_part *previous)
{
    const struct summary_part *next = NULL;
    EACH_TOPIC (topic)
        for (const struct summary_part *part = topic->summary; part && part->add; part++)
            if ((!previous || part->position > previous->position) &&
                (!next || part->position < next->position))
                next = part;
    return next;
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
    for (const struct summary_part *part = part_after(NULL); part; part = part_after(part))
        part->add(&summary);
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
    apis_create_table(&report->database);
    database_run(&report->database, focus);
    size_t start = text->size;
    add_parts(report, SUMMARY_ROWS, text);
    for (int rows = SUMMARY_ROWS / 2; rows > 0 && lines_from(text, start) > SUMMARY_HEIGHT;
         rows /= 2) {
        text->size = start;
        add_parts(report, rows, text);
    }
}
