#include "report/database/topic.h"
#include "report/tracks/visiting.h"

#include <math.h>

#define BEFORE_EXEC_NS 100000000

static void values_gather(struct database *database)
{
    database_run(database, "CREATE TEMP TABLE track_values (process INTEGER, source INTEGER, name, "
                           "start_ns, end_ns, value)");
    EACH_TOPIC (topic)
        if (topic->tracks && topic->tracks->values)
            database_run(database, "INSERT INTO track_values %s", topic->tracks->values);
    database_run(
        database,
        "CREATE INDEX temp.values_in_order ON track_values (process, source, name, start_ns)");
}

static void visit_counters(struct visit *visit, const struct process *process)
{
    struct database *database = &visit->report->database;
    EACH_ROW (counter, database,
              "SELECT DISTINCT source, name FROM track_values WHERE process = %u",
              process->number) {
        const char *name = row_text(counter, 1);
        struct track track = {TRACK_COUNTER, .process = process, .name = name ? name : "?",
                              .tid = UNKNOWN};
        visit_begin_track(visit, &track);
        EACH_ROW (row, database,
                  "SELECT start_ns, end_ns, value FROM track_values WHERE process = %u AND"
                  " source = %s AND name IS %Q AND value IS NOT NULL AND abs(start_ns) < %!.0f AND"
                  " end_ns BETWEEN start_ns AND %!.0f ORDER BY start_ns",
                  process->number, row_text(counter, 0), name, MAX_TIME_NS, MAX_TIME_NS) {
            struct reading reading = {row_integer(row, 0), row_integer(row, 1),
                                      sqlite3_column_double(row, 2)};
            if (isfinite(reading.value))
                VISIT(visit, value, &track, &reading);
        }
        VISIT(visit, end_track, &track);
    }
}

/* The moment between a fork and its exec, which would show as a second process with that pid. */
static bool is_before_exec(const struct process *process)
{
    return process->status == STATUS_EXEC && process->chunks.count == 0 &&
           process->pending.count == 0 && process->end_ns - process->start_ns < BEFORE_EXEC_NS;
}

int tracks_visit(struct report *report, const struct track_visitor *visitor)
{
    if (report_open_run(report))
        return -1;
    struct visit visit = {report, visitor, .scan = scan_begin(&report->translation.selection)};
    commands_gather(&report->database);
    if (visitor->endpoint)
        endpoints_gather(report);
    if (visitor->value)
        values_gather(&report->database);
    EACH_SELECTED (process, report)
        visit.chunks += (*process)->chunks.count;
    EACH_SELECTED (process, report) {
        if (visit_stopped(&visit))
            break;
        if (is_before_exec(*process))
            continue;
        VISIT(&visit, begin_process, *process);
        visit_threads(&visit, *process);
        visit_queues(&visit, *process);
        if (visitor->value)
            visit_counters(&visit, *process);
    }
    scan_end(&visit.scan);
    return report_check(report);
}
