/* What follows from a table's declaration: its schema, its groupings and its reference. */
#include "report/database/tables.h"

#include "analysis/records/estimates.h"
#include "support/messages.h"

#include <strings.h>

static const char *const type_names[] = {
    [CELL_INTEGER] = "INTEGER", [CELL_REAL] = "REAL", [CELL_TEXT] = "TEXT"};

const struct table *table_named(const char *name)
{
    struct suggestion suggestion = {.typed = span_of(name)};
    struct text all = {0};
    EACH_TABLE (table)
        if (strcasecmp(name, table->name) == 0)
            return table;
    EACH_TABLE (table) {
        suggestion_consider(&suggestion, table->name);
        text_printf(&all, "%s%s", all.size ? ", " : "choose from ", table->name);
    }
    fail("unknown table '%s' (%s)", name, suggestion_text(&suggestion, "", text_string(&all)));
    text_free(&all);
    return NULL;
}

column_list table_columns(const struct table *table, struct database *database, struct pool *pool)
{
    column_list columns = {0};
    for (const struct column *column = table->columns; column->name; column++)
        *PUSH(columns) = *column;
    if (table->counters)
        EACH_ROW (row, database, "SELECT name FROM %s ORDER BY rowid", table->counters) {
            struct text merge = {0}, name = {0};
            text_add_name(&name, row_text(row, 0));
            text_printf(&merge, "counter_sum(%s, duration_ns, estimated, sample_weight, %d)",
                        text_string(&name), counter_follows_time(span_of(row_text(row, 0))));
            text_free(&name);
            *PUSH(columns) =
                (struct column){pool_adopt(pool, format("%s", row_text(row, 0))), CELL_INTEGER,
                                MEASURE, NULL, pool_adopt(pool, text_take(&merge))};
        }
    pool_adopt(pool, columns.items);
    return columns;
}

bool table_has_rows(const struct table *table, struct database *database)
{
    return database_integer(database, "SELECT EXISTS (SELECT * FROM %s)", table->name) == 1;
}

bool grouping_lists(const char *group_by, const char *name)
{
    struct span rest = span_of(group_by), item;
    while (span_next(&rest, ",", &item))
        if (span_is_keyword(item, name))
            return true;
    return false;
}

static int check_grouping(const struct table *table, const column_list *columns,
                          const char *group_by)
{
    struct span rest = span_of(group_by), item;
    while (span_next(&rest, ",", &item)) {
        struct suggestion suggestion = {.typed = item};
        struct text all = {0};
        bool found = span_is_keyword(item, "none");
        text_add(&all, "choose from none");
        EACH (column, *columns) {
            if (column->role == MEASURE)
                continue;
            found |= span_is_keyword(item, column->name);
            suggestion_consider(&suggestion, column->name);
            text_printf(&all, ", %s", column->name);
        }
        if (!found)
            fail("%s cannot be grouped by '%.*s' (%s)", table->name, (int)item.size, item.data,
                 suggestion_text(&suggestion, "", text_string(&all)));
        text_free(&all);
        if (!found)
            return -1;
    }
    return 0;
}

/* Only a grouping that merely splits rows further, as by tid or site, keeps processes apart. */
static bool keeps_processes(const struct table *table, const column_list *columns,
                            const char *group_by)
{
    bool splits = false;
    if (!group_by)
        return true;
    EACH (column, *columns) {
        if (!grouping_lists(group_by, column->name))
            continue;
        if (column->role == PROCESS_KEY || column->role == OPTIONAL_PROCESS)
            return false;
        splits |=
            column->role == OPTIONAL_KEY || (!table->source && strcmp(column->name, "tid") == 0);
    }
    return splits && !grouping_lists(group_by, "none");
}

/* NULL unless the grouping needs more than the rows of a table that is filled row by row. */
static char *split_source_of(const struct table *table, const char *group_by)
{
    for (const struct column *column = table->columns; column->name; column++)
        if (table->split_source && column->role == OPTIONAL_KEY &&
            grouping_lists(group_by, column->name))
            return table->split_source(group_by);
    return NULL;
}

/* Sorting by these too would take as long again, and change nothing. */
static bool follows_from_process(const struct table *table, const struct column *column)
{
    return column->role == PROCESS_KEY &&
           span_matches_any(span_of(column->name), "host,pid,rank") &&
           strcmp(table->columns->name, "process") == 0;
}

static char *select_sums(const struct table *table, struct database *database, const char *group_by,
                         const char *is_whole)
{
    struct pool pool = {0};
    struct text select = {0}, names = {0}, keys = {0}, ties = {0}, order = {0}, sql = {0};
    column_list columns = table_columns(table, database, &pool);
    if (check_grouping(table, &columns, group_by)) {
        pool_free(&pool);
        return NULL;
    }
    char *split OWNED = split_source_of(table, group_by);
    /* The parts that a table of sums is made of are nothing to count. */
    bool by_process = keeps_processes(table, &columns, group_by), counted = table->source || split;
    /* Intervals read best in their own order. */
    bool ranked = table->order && !grouping_lists(group_by, "interval");
    EACH (column, columns) {
        bool listed = grouping_lists(group_by, column->name);
        bool is_key = listed || column->role == KEY || (column->role == PROCESS_KEY && by_process);
        if (!is_key && column->role != MEASURE)
            continue;
        text_separate(&select, ", ");
        if (column->role == MEASURE) {
            text_printf(&select, column->merge ? "%s AS " : "sum(%s) AS ",
                        column->merge ? column->merge : column->name);
            counted |= strcmp(column->name, "count") == 0;
        }
        text_add_name(&select, column->name);
        text_separate(&names, ", ");
        text_add_name(&names, column->name);
        if (column->role == MEASURE || (by_process && follows_from_process(table, column)))
            continue;
        text_separate(&keys, ", ");
        text_add_name(&keys, column->name);
        struct text *sorted = ranked && column->role == PROCESS_KEY ? &order : &ties;
        text_separate(sorted, ", ");
        text_add_name(sorted, column->name);
    }
    const char *source = split                               ? split
                         : !group_by && table->summed_source ? table->summed_source
                                                             : table->source;
    const char *const then[] = {split ? table->split_order : NULL, ranked ? table->order : NULL,
                                ties.size > 0 ? text_string(&ties) : NULL};
    for (size_t i = 0; i < LENGTH(then); i++)
        if (then[i])
            text_printf(&order, "%s%s", order.size > 0 ? ", " : "", then[i]);
    text_printf(&sql, "SELECT %s%s FROM (%s)", text_string(&select),
                counted ? "" : ", count(*) AS count", source ? source : table->name);
    if (is_whole)
        text_printf(&sql, " WHERE NOT (%s)", is_whole);
    if (keys.size > 0)
        text_printf(&sql, " GROUP BY %s", text_string(&keys));
    if (is_whole)
        text_printf(&sql, " UNION ALL SELECT %s FROM (%s) WHERE %s", text_string(&names), source,
                    is_whole);
    if (keys.size > 0)
        text_printf(&sql, " ORDER BY %s", text_string(&order));
    text_free(&names);
    text_free(&ties);
    text_free(&select);
    text_free(&keys);
    text_free(&order);
    pool_free(&pool);
    return text_take(&sql);
}

char *table_grouping(const struct table *table, struct database *database, const char *group_by)
{
    return select_sums(table, database, group_by, NULL);
}

void table_create(const struct table *table, struct database *database)
{
    struct pool pool = {0};
    struct text sql = {0};
    column_list columns = table_columns(table, database, &pool);
    EACH (column, columns) {
        if (column_is_optional(column))
            continue;
        text_separate(&sql, ", ");
        text_add_name(&sql, column->name);
        text_printf(&sql, " %s", type_names[column->type]);
    }
    database_run(database, "CREATE TABLE %s (%s)", table->name, text_string(&sql));
    if (table->source)
        database_run(
            database, "INSERT INTO %s %s", table->name,
            (char *)pool_adopt(&pool, select_sums(table, database, NULL, table->is_whole)));
    text_free(&sql);
    pool_free(&pool);
}

static void describe(struct text *text, const struct table *table)
{
    struct text optional = {0};
    text_printf(text, "\n## %s\n\nOne row per %s.\n\n| Column | Type | Meaning |\n|---|---|---|\n",
                table->name, table->help);
    for (const struct column *column = table->columns; column->name; column++) {
        if (column_is_optional(column))
            text_printf(&optional, "%s`%s`", optional.size ? ", " : "", column->name);
        else if (column->help)
            text_printf(text, "| `%s` | %s | %s |\n", column->name, type_names[column->type],
                        column->help);
        else if (column == table->columns)
            text_add(text, "| `process`, `host`, `pid`, `rank` | | As in `processes` |\n");
    }
    if (table->counters)
        text_add(text, "| each counter | INTEGER | The host process's, while it ran; named "
                       "as in `--count` |\n");
    if (optional.size > 0)
        text_printf(text, "\n`--group-by` can add %s.\n", text_string(&optional));
    text_free(&optional);
    text_add_paragraphs(text, table->notes ? table->notes : "");
}

void tables_describe(struct text *text)
{
    text_add(text, "# Tables\n\n"
                   "`calltap info --tables` prints this page. Times are nanoseconds, and points in "
                   "time count\n"
                   "from the run's start. An empty cell is unknown. `RUN/calltap.db` has each "
                   "table but `events`.\n");
    EACH_TABLE (table)
        describe(text, table);
    rules_describe(text);
}
