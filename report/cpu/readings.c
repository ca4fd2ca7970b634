/* The tables `readings` and `ratios`. */
#include "analysis/cpu/readings.h"
#include "report/cpu/cpu.h"

static const struct {
    const char *name, *dividend, *divisor; /* a NULL divisor is the interval's length */
    double factor;
} ratios[] = {
    {"cpus_used", "task-clock", NULL, 1},
    {"faults_per_cpu_second", "page-faults", "task-clock", 1e9},
    {"switches_per_cpu_second", "context-switches", "task-clock", 1e9},
    {"gigahertz", "cycles", "task-clock", 1},
    {"instructions_per_cycle", "instructions", "cycles", 1},
    {"cache_misses_per_1000_instructions", "cache-misses", "instructions", 1000},
    {"branch_misses_per_1000_instructions", "branch-misses", "instructions", 1000},
    {"cache_miss_percent", "cache-misses", "cache-references", 100},
    {"branch_miss_percent", "branch-misses", "branches", 100},
};

struct rows {
    struct database *database;
    sqlite3_stmt *readings;
};

static void add_change(void *context, const struct counter_change *change)
{
    struct rows *rows = context;
    INSERT(rows->database, rows->readings, PROCESS_CELLS(change->process), text_cell(change->event),
           integer_cell(change->end_ns), integer_cell(change->duration_ns),
           integer_cell(change->value), real_cell(100 * change->running_share));
}

void add_readings(struct report *report)
{
    if (!report->run.sample_files.count ||
        !(report->translation.selection.categories & CATEGORY_CPU))
        return;
    struct rows rows = {&report->database, database_inserter(&report->database, "readings")};
    readings_analyse(&report->run, &report->translation.selection, add_change, &rows);
    sqlite3_finalize(rows.readings);
    database_run(&report->database,
                 "CREATE TEMP TABLE unsorted AS SELECT * FROM readings; DELETE FROM readings;"
                 "INSERT INTO readings SELECT * FROM unsorted ORDER BY process, time_ns, event;"
                 "DROP TABLE unsorted");
}

void add_ratios(struct report *report)
{
    struct text kinds = {0};
    if (report->run.sample_files.count == 0)
        return;
    for (size_t i = 0; i < LENGTH(ratios); i++)
        text_printf(&kinds, "%s('%s', '%s', '%s', %.1f)", i ? ", " : "", ratios[i].name,
                    ratios[i].dividend, ratios[i].divisor ? ratios[i].divisor : "",
                    ratios[i].factor);
    database_run(
        &report->database,
        "CREATE INDEX readings_by_time ON readings (process, time_ns);"
        "WITH kinds (ratio, dividend, divisor, factor) AS (VALUES %s)"
        " INSERT INTO ratios SELECT a.process, a.host, a.pid, a.rank, ratio, a.time_ns,"
        " a.duration_ns, round(factor * a.value / iif(divisor = '', a.duration_ns, b.value), 4)"
        " FROM readings a JOIN kinds ON a.event = dividend COLLATE NOCASE LEFT JOIN readings b"
        " ON (b.process, b.time_ns) = (a.process, a.time_ns) AND b.event = divisor COLLATE NOCASE"
        " WHERE divisor = '' OR b.value > 0 ORDER BY a.process, a.time_ns, ratio",
        text_string(&kinds));
    text_free(&kinds);
}
