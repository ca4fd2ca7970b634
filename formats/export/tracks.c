#include "formats/export/visiting.h"
#include "formats/tables/topic.h"

/* Each source gives a process, a name, a time and a value. */
static const struct {
    const char *table, *columns;
} counter_sources[] = {
    {"readings", "process, event, time_ns, value"},
    {"values", "process, name, time_ns, value"},
};

static void counters_gather(struct database *database)
{
    database_run(database,
                 "CREATE TEMP TABLE track_values (process, name, time_ns, value, source)");
    for (size_t i = 0; i < LENGTH(counter_sources); i++)
        if (database_integer(database, "SELECT count(*) FROM pragma_table_info(%Q)",
                             counter_sources[i].table) > 0)
            database_run(
                database,
                "INSERT INTO track_values SELECT %s, %d FROM \"%w\" WHERE value IS NOT NULL",
                counter_sources[i].columns, (int)i, counter_sources[i].table);
    database_run(
        database,
        "CREATE INDEX temp.values_in_order ON track_values (process, source, name, time_ns)");
}

static void visit_counters(struct visit *visit, const struct process *process)
{
    struct database *database = &visit->answer->database;
    EACH_ROW (counter, database,
              "SELECT DISTINCT source, name FROM track_values WHERE process = %u",
              process->number) {
        const char *name = row_text(counter, 1);
        struct track track = {TRACK_COUNTER, .process = process, .name = name ? name : "?",
                              .tid = UNKNOWN};
        visit_begin_track(visit, &track);
        EACH_ROW (row, database,
                  "SELECT time_ns, value FROM track_values WHERE process = %u AND source = %s AND"
                  " name IS %Q ORDER BY time_ns",
                  process->number, row_text(counter, 0), name)
            VISIT(visit, value, &track, row_integer(row, 0), sqlite3_column_double(row, 1));
        VISIT(visit, end_track, &track);
    }
}

int tracks_visit(struct answer *answer, const struct track_visitor *visitor)
{
    if (answer_open_run(answer))
        return -1;
    struct visit visit = {answer, visitor, .reader = chunk_reader_new()};
    commands_gather(&answer->database);
    if (visitor->endpoint)
        endpoints_gather(answer);
    if (visitor->value)
        counters_gather(&answer->database);
    EACH_SELECTED (process, answer)
        visit.chunks += (*process)->chunks.count;
    EACH_SELECTED (process, answer) {
        if (visit_stopped(&visit))
            break;
        VISIT(&visit, begin_process, *process);
        visit_threads(&visit, *process);
        visit_queues(&visit, *process);
        if (visitor->value)
            visit_counters(&visit, *process);
    }
    chunk_reader_free(visit.reader);
    return answer_check(answer);
}
