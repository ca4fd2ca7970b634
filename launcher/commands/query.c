#include "launcher/commands/query.h"

#include "report/database/migration.h"
#include "support/messages.h"

/* Passes rows on: no more than a limit, and with a cell in front. */
struct relay {
    struct sink sink;
    struct sink *target;
    const char *run; /* or NULL */
    int64_t limit, rows;
    size_t count;
    const char **names;
    struct cell *cells;
};

static void relay_begin(struct sink *sink, const char *table, const char *const *columns,
                        size_t count)
{
    struct relay *relay = (struct relay *)sink;
    relay->count = count;
    relay->names = allocate((count + 1) * sizeof *relay->names);
    relay->cells = allocate((count + 1) * sizeof *relay->cells);
    relay->names[0] = "run";
    relay->cells[0] = text_cell(relay->run);
    memcpy(relay->names + 1, columns, count * sizeof *columns);
    relay->target->begin_table(relay->target, table, relay->names + !relay->run,
                               count + !!relay->run);
}

static void relay_row(struct sink *sink, const struct cell *cells)
{
    struct relay *relay = (struct relay *)sink;
    if (relay->run)
        cells = (struct cell *)memcpy(relay->cells + 1, cells, relay->count * sizeof *cells) - 1;
    if (++relay->rows <= relay->limit)
        relay->target->row(relay->target, cells);
    sink->full = relay->target->full || relay->rows > relay->limit;
}

static void relay_end(struct sink *sink)
{
    struct relay *relay = (struct relay *)sink;
    relay->target->end_table(relay->target);
    free(relay->names);
    free(relay->cells);
}

static struct relay relay_to(struct sink *target, const char *run, int64_t limit)
{
    return (struct relay){{relay_begin, relay_row, relay_end, NULL, false},
                          target,
                          run,
                          .limit = limit ? limit : INT64_MAX};
}

static int load_events(struct report *report)
{
    struct sink *sink = database_sink(&report->database, "events");
    int result = report_events(report, sink);
    sink->finish(sink);
    return result ? result : report_check(report);
}

/* `events` is loaded only for a query that turns out to need it. */
static enum query_result prepare_sql(struct report *report, const char *sql,
                                     sqlite3_stmt **statement)
{
    sqlite3 *connection = report->database.connection;
    const char *rest = "";
    sqlite3_stmt *second = NULL;
    int result = sqlite3_prepare_v2(connection, sql, -1, statement, &rest);
    if (result && span_is_keyword(span_of(sqlite3_errmsg(connection)), "no such table: events")) {
        if (load_events(report))
            return QUERY_FAILED;
        result = sqlite3_prepare_v2(connection, sql, -1, statement, &rest);
    }
    if (result)
        fail("--sql: %s (`calltap info --tables` lists the tables)", sqlite3_errmsg(connection));
    else if (!*statement || !sqlite3_stmt_readonly(*statement) ||
             sqlite3_column_count(*statement) == 0 ||
             sqlite3_prepare_v2(connection, rest, -1, &second, NULL) || second)
        fail("--sql takes one query that reads (start it with SELECT)");
    else
        return QUERY_DONE;
    return QUERY_WRONG;
}

static enum query_result pour_run(const struct query *query, struct report *report,
                                  struct sink *sink)
{
    struct database *database = &report->database;
    const struct table *table = query->table;
    sqlite3_stmt *statement = NULL;
    if (table)
        migration_warn(database, table->name);
    if (!table) {
        enum query_result result = prepare_sql(report, query->sql, &statement);
        if (result)
            return result;
    } else if (query->group_by) {
        char *sql OWNED = table_grouping(table, database, query->group_by);
        if (!sql)
            return QUERY_WRONG;
        if (table->streamed && load_events(report))
            return QUERY_FAILED;
        statement = database_prepare(database, "%s", sql);
    } else if (table->streamed) {
        return report_events(report, sink) ? QUERY_FAILED : QUERY_DONE;
    } else {
        statement = database_prepare(database, "SELECT * FROM %s", table->name);
    }
    database_pour(database, statement, table ? table->name : "query", sink);
    if (database->error && !table) {
        database_complain(database, "--sql", NULL);
        return QUERY_FAILED;
    }
    return report_check(report) ? QUERY_FAILED : QUERY_DONE;
}

/* Amounts sort with the largest first, and points in time and names in ascending order. */
static bool is_amount(const struct query *query, const char *name)
{
    for (const struct column *column = query->table ? query->table->columns : NULL;
         column && column->name; column++)
        if (strcmp(column->name, name) == 0)
            return column->role == MEASURE &&
                   !span_matches_any(span_of(name), "start_ns,end_ns,queued_ns,submit_ns");
    return strcmp(name, "run") != 0;
}

/* Adds the column, with its direction. */
static int add_sort_key(const struct query *query, struct database *gathered, struct span key,
                        struct text *order)
{
    static const char *const directions[] = {"asc", "desc", NULL};
    struct span name = key;
    int direction = -1;
    for (int i = 0; directions[i]; i++) {
        size_t size = strlen(directions[i]) + 1;
        if (key.size > size && key.data[key.size - size] == ':' &&
            span_is_keyword((struct span){key.data + key.size - size + 1, size - 1},
                            directions[i])) {
            name.size -= size;
            direction = i;
        }
    }
    struct suggestion suggestion = {.typed = name};
    struct text all = {0};
    size_t before = order->size;
    EACH_ROW (row, gathered, "SELECT name FROM pragma_table_info('gathered')") {
        const char *column = row_text(row, 0);
        suggestion_consider(&suggestion, column);
        text_printf(&all, "%s%s", all.size ? ", " : "choose from ", column);
        if (!span_is_keyword(name, column))
            continue;
        text_add_name(order, column);
        text_add(order, " IS NULL, ");
        text_add_name(order, column);
        text_printf(order, " %s, ",
                    directions[direction < 0 ? is_amount(query, column) : direction]);
    }
    if (order->size == before)
        fail("there is no column '%.*s' to sort by (%s)", (int)name.size, name.data,
             suggestion_text(&suggestion, "", text_string(&all)));
    text_free(&all);
    return order->size == before ? -1 : 0;
}

/* Through a temporary table, which has the columns of all the runs. */
static enum query_result gather(const struct query *query, struct report *reports, size_t count,
                                struct sink *sink)
{
    struct database gathered;
    struct text order = {0}, run = {0};
    enum query_result result = QUERY_DONE;
    database_open(&gathered, "", true);
    struct sink *table = database_sink(&gathered, "gathered");
    for (size_t i = 0; i < count && !result; i++) {
        run.size = 0;
        text_add_valid(&run, span_of(reports[i].directory));
        struct relay labelled = relay_to(table, count > 1 ? text_string(&run) : NULL,
                                         query->sort || !query->limit ? 0 : query->limit + 1);
        result = pour_run(query, &reports[i], &labelled.sink);
    }
    table->finish(table);
    struct span keys = span_of(query->sort), key;
    while (!result && !gathered.error && span_next(&keys, ",", &key))
        result = add_sort_key(query, &gathered, key, &order) ? QUERY_WRONG : QUERY_DONE;
    if (!result)
        database_pour(
            &gathered,
            database_prepare(&gathered, "SELECT * FROM gathered ORDER BY %srowid LIMIT %lld",
                             text_string(&order),
                             query->limit && query->limit < INT64_MAX ? (long long)query->limit + 1
                                                                      : -1),
            query->table ? query->table->name : "query", sink);
    if (!result && gathered.error) {
        database_complain(&gathered, "cannot gather the rows", NULL);
        result = QUERY_FAILED;
    }
    text_free(&order);
    text_free(&run);
    database_close(&gathered);
    return result;
}

enum query_result query_pour(const struct query *query, struct report *reports, size_t count,
                             struct sink *sink)
{
    struct relay limited = relay_to(sink, NULL, query->limit);
    struct sink *target = query->limit ? &limited.sink : sink;
    enum query_result result = count > 1 || query->sort ? gather(query, reports, count, target)
                                                        : pour_run(query, reports, target);
    return !result && limited.rows > limited.limit ? QUERY_CUT_SHORT : result;
}
