/* The rows of regions and values. */
#include "analysis/regions/regions.h"
#include "report/database/row_writer.h"
#include "report/user/user.h"

#include <math.h>

#define PART_CELLS 16

struct rows {
    struct database *database;
    struct row_writer *parts;
    sqlite3_stmt *values, *unmatched, *unfinished;
    size_t counters;
    struct repeats repeats;
};

static counter_list counter_columns(struct report *report, bool *all)
{
    counter_list columns = {0};
    EACH_SELECTED (process, report)
        *all &= region_counters_add(&columns, *process);
    return columns;
}

/* The counters' sums need duration_ns, estimated and sample_weight: see table_columns. */
void *regions_begin(struct report *report)
{
    struct database *database = &report->database;
    bool all = true;
    counter_list columns = counter_columns(report, &all);
    if (!all)
        note_add(report, "note", 0, "regions have columns for only the first %d counters",
                 MAX_REGION_COUNTERS);
    database_run(database,
                 "CREATE TABLE region_counters (name TEXT);"
                 "CREATE TABLE region_unmatched (process INTEGER, site_id INTEGER, count INTEGER,"
                 " PRIMARY KEY (process, site_id));"
                 "CREATE TABLE unfinished_regions (process INTEGER, thread INTEGER,"
                 " site_id INTEGER, name_blob INTEGER, depth INTEGER, start_ns INTEGER,"
                 " duration_ns INTEGER);"
                 "CREATE TABLE region_parts (process INTEGER, tid INTEGER, site_id INTEGER,"
                 " interval INTEGER, name TEXT, parent TEXT, count INTEGER, total_ns INTEGER,"
                 " self_ns INTEGER, min_ns INTEGER, max_ns INTEGER, unfinished INTEGER,"
                 " duration_ns INTEGER, histogram BLOB, estimated INTEGER,"
                 " sample_weight INTEGER)");
    EACH (column, columns)
        database_run(database,
                     "INSERT INTO region_counters VALUES ('%.*q');"
                     "ALTER TABLE region_parts ADD COLUMN \"%.*w\" INTEGER",
                     (int)column->size, column->data, (int)column->size, column->data);
    free(columns.items);
    return report;
}

static void add_part(void *context, const struct region_part *part)
{
    struct rows *rows = context;
    struct cell cells[PART_CELLS + MAX_REGION_COUNTERS] = {
        integer_cell(part->process->number),
        integer_cell(process_tid(part->process, part->thread)),
        integer_cell(part->site),
        integer_cell(part->interval),
        text_cell(part->name),
        text_cell(part->parent),
        integer_cell(part->count),
        integer_cell(part->total_ns),
        integer_cell(part->self_ns),
        integer_cell(part->min_ns),
        integer_cell(part->max_ns),
        integer_cell(part->unfinished),
        integer_cell(part->total_ns),
        {.type = part->histogram.size ? CELL_BYTES : CELL_EMPTY,
         .text = {(const char *)part->histogram.data, part->histogram.size}},
        integer_cell(rows->counters ? part->estimated : UNKNOWN),
        integer_cell(part->sample_weight),
    };
    for (size_t i = 0; i < rows->counters; i++)
        cells[PART_CELLS + i] = integer_cell(part->counters[i]);
    repeats_add(&rows->repeats, part->process->number, part->name);
    row_writer_add(rows->parts, cells);
}

static void add_unfinished(void *context, const struct unfinished_region *region)
{
    struct rows *rows = context;
    row_writer_pause(rows->parts);
    INSERT(rows->database, rows->unfinished, integer_cell(region->process->number),
           integer_cell(region->thread), integer_cell(region->site),
           integer_cell(region->name_blob), integer_cell(region->depth),
           integer_cell(region->start_ns), integer_cell(region->duration_ns));
}

static void add_value(void *context, const struct process *process, int64_t tid, const char *name,
                      int64_t time_ns, double value)
{
    struct rows *rows = context;
    row_writer_pause(rows->parts);
    INSERT(rows->database, rows->values, PROCESS_CELLS(process), integer_cell(tid), text_cell(name),
           integer_cell(time_ns), isfinite(value) ? real_cell(value) : text_cell(NULL));
}

static void add_unmatched(void *context, const struct process *process, uint32_t site,
                          int64_t count)
{
    struct rows *rows = context;
    row_writer_pause(rows->parts);
    INSERT(rows->database, rows->unmatched, integer_cell(process->number), integer_cell(site),
           integer_cell(count));
}

void regions_fill(void *state)
{
    struct report *report = state;
    struct database *database = &report->database;
    counter_list counters = counter_columns(report, &(bool){true});
    struct rows rows = {database,
                        row_writer_new(database, "region_parts", PART_CELLS + counters.count,
                                       report->translation.jobs),
                        database_inserter(database, "series"),
                        database_inserter(database, "region_unmatched"),
                        database_inserter(database, "unfinished_regions"),
                        .counters = counters.count};
    struct region_analysis analysis = {&report->translation.selection,
                                       report->translation.interval_ns,
                                       counters,
                                       {&rows, add_part, add_unfinished, add_value, add_unmatched}};
    EACH_SELECTED (process, report)
        if (report->translation.selection.categories & CATEGORY_USER)
            regions_analyse(&analysis, *process);
    row_writer_finish(rows.parts);
    repeats_finish(&rows.repeats, database);
    sqlite3_finalize(rows.values);
    sqlite3_finalize(rows.unmatched);
    sqlite3_finalize(rows.unfinished);
    free(counters.items);
}
