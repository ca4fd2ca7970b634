/* Tables as datasets. Of one too long for the page, the longest events stay, or the first rows. */
#include "report/viewer/datasets.h"
#include "report/viewer/heaviest.h"
#include "support/messages.h"

#define MAX_ROWS 100000               /* of one table, for all the runs of a page together */
#define MAX_EXACT_INTEGER (1LL << 53) /* JavaScript's */

struct rows {
    struct sink sink;
    struct text columns, row;
    size_t count;
    bool by_duration;
    size_t duration_at;
    struct heaviest kept;
};

static void begin_table(struct sink *sink, const char *table, const char *const *columns,
                        size_t count)
{
    struct rows *rows = (struct rows *)sink;
    (void)table;
    rows->count = count;
    for (size_t i = 0; i < count; i++) {
        json_add_text(&rows->columns, i ? "," : "", columns[i]);
        /* Beside `time_ns`, it is the length of an interval and no cost. */
        if (strcmp(columns[i], "duration_ns") == 0 && i > 0 &&
            strcmp(columns[i - 1], "time_ns") != 0) {
            rows->by_duration = true;
            rows->duration_at = i;
        }
    }
}

static void add_row(struct sink *sink, const struct cell *cells)
{
    struct rows *rows = (struct rows *)sink;
    const struct cell *duration = &cells[rows->duration_at];
    double weight =
        rows->by_duration && duration->type == CELL_INTEGER ? (double)duration->integer : -1;
    if (!heaviest_offer(&rows->kept, weight))
        return;
    rows->row.size = 0;
    for (size_t i = 0; i < rows->count; i++) {
        bool too_large = cells[i].type == CELL_INTEGER && (cells[i].integer > MAX_EXACT_INTEGER ||
                                                           cells[i].integer < -MAX_EXACT_INTEGER);
        text_add(&rows->row, too_large ? "\"" : "");
        text_add_json(&rows->row, &cells[i]);
        text_add(&rows->row, too_large ? "\"," : ",");
    }
    json_close(&rows->row, "");
    heaviest_add(&rows->kept, weight, must(strdup(text_string(&rows->row))));
}

static void end_table(struct sink *sink)
{
    heaviest_settle(&((struct rows *)sink)->kept);
}

static struct rows rows_new(const struct packer *packer)
{
    return (struct rows){{begin_table, add_row, end_table, NULL, false},
                         .kept.limit = MAX_ROWS / packer->runs};
}

static void write_rows(void *context, struct text *json)
{
    struct rows *rows = context;
    text_printf(json, "{\"columns\":[%s],\"rows\":[", text_string(&rows->columns));
    EACH (row, rows->kept) {
        text_add(json, "[");
        text_add(json, row->thing);
        text_add(json, "],");
    }
    json_close(json, "]}");
}

static bool shrink_rows(void *context, double share)
{
    return heaviest_shrink(&((struct rows *)context)->kept, share);
}

static void add_help(struct text *json, const struct table *table)
{
    json_add_text(json, ",\"help\":", table->help);
    text_add(json, ",\"columnHelp\":{");
    for (const struct column *column = table->columns; column->name; column++) {
        json_add_text(json, "", column->name);
        json_add_text(json, ":", column->help);
        text_add(json, ",");
    }
    json_close(json, "}");
}

/* It frees the rows. `table` may be NULL. */
static void pack_rows(struct packer *packer, const char *name, size_t room, struct rows *rows,
                      const struct table *table)
{
    struct text *json = &packer->contents;
    if (rows->kept.offered > 0) {
        dataset_add(packer, name, room, &(struct dataset_maker){rows, write_rows, shrink_rows});
        text_printf(json, "\"%s\":{\"rows\":%zu,\"kept\":%zu,\"longest\":%s", name,
                    rows->kept.offered, rows->kept.count, rows->by_duration ? "true" : "false");
        if (table)
            add_help(json, table);
        text_add(json, "},");
    }
    heaviest_free(&rows->kept);
    text_free(&rows->columns);
    text_free(&rows->row);
}

void pack_query(struct packer *packer, const char *name, size_t room, sqlite3_stmt *query)
{
    struct rows rows = rows_new(packer);
    database_pour(&packer->report->database, query, name, &rows.sink);
    pack_rows(packer, name, room, &rows, NULL);
}

struct sized_table {
    const struct table *table;
    int64_t rows;
};

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE(((const struct sized_table *)left)->rows,
                   ((const struct sized_table *)right)->rows);
}

/* The small ones come first, so that the large ones share the room that those leave. */
int pack_tables(struct packer *packer)
{
    struct report *report = packer->report;
    struct database *database = &report->database;
    VECTOR(struct sized_table) tables = {0};
    int result = 0;
    progress_step("packing the tables");
    EACH_TABLE (table) {
        int64_t rows = table->streamed
                           ? report_count_events(report)
                           : database_integer(database, "SELECT count(*) FROM %s", table->name);
        if (rows > 0 && (packer->has_events || !table->streamed))
            *PUSH(tables) = (struct sized_table){table, rows};
    }
    SORT(tables, compare_sizes);
    for (size_t i = 0; i < tables.count && !result; i++) {
        const struct table *table = tables.items[i].table;
        struct rows rows = rows_new(packer);
        char *name OWNED = format("table/%s", table->name);
        if (table->streamed)
            result = report_events(report, &rows.sink);
        else
            database_pour(database, database_prepare(database, "SELECT * FROM %s", table->name),
                          table->name, &rows.sink);
        pack_rows(packer, name, packer->room / (tables.count - i), &rows, table);
    }
    free(tables.items);
    return result ? result : report_check(report);
}
