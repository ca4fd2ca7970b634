#include "report/database/migration.h"

#include "report/database/tables.h"
#include "support/messages.h"

#define EARLIER "the run was translated by an earlier release, and lacks "
#define TABLES_OF_MODEL \
    "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%%'"

/*
 * What comparing schemas cannot tell: a table or column that was renamed, or whose values follow
 * from others. In this order, each step runs on a database older than its `schema`. A new table or
 * column that may stay empty needs no step.
 */
static const struct step {
    int64_t schema;
    const char *sql;
} steps[] = {
    {0},
};

static int64_t schema_of(struct database *database)
{
    return database_integer(database, "PRAGMA user_version");
}

static bool has_table(struct database *database, const char *table)
{
    return database_integer(database, "SELECT count(*) FROM pragma_table_info(%Q)", table) > 0;
}

static bool has_column(struct database *database, const char *table, const char *column)
{
    return database_integer(
               database,
               "SELECT count(*) FROM pragma_table_info(%Q) WHERE name = %Q COLLATE NOCASE", table,
               column) > 0;
}

/* Columns of its own, such as counters, may follow the model's. */
static bool matches_model(struct database *database, struct database *model, const char *table)
{
    bool matches = true;
    EACH_ROW (column, model, "SELECT cid, name FROM pragma_table_info(%Q)", table)
        matches &=
            database_integer(database, "SELECT cid FROM pragma_table_info(%Q) WHERE name = %Q",
                             table, row_text(column, 1)) == row_integer(column, 0);
    return matches;
}

static bool is_current(struct database *database, struct database *model)
{
    bool current = true;
    for (const struct step *step = steps; step->sql; step++)
        current &= schema_of(database) >= step->schema;
    EACH_ROW (table, model, TABLES_OF_MODEL)
        current &= matches_model(database, model, row_text(table, 0));
    return current;
}

/* Lists in `lacking` the declared tables, with no column, and the declared columns that are absent.
 */
static void list_lacking(struct database *database, struct database *model)
{
    database_run(database, "CREATE TABLE lacking (table_name TEXT, column_name TEXT)");
    EACH_TABLE (table) {
        if (!table->streamed && !has_table(database, table->name)) {
            database_run(database, "INSERT INTO lacking VALUES (%Q, NULL)", table->name);
            continue;
        }
        EACH_ROW (column, model, "SELECT name FROM pragma_table_info(%Q)", table->name)
            if (!has_column(database, table->name, row_text(column, 0)))
                database_run(database, "INSERT INTO lacking VALUES (%Q, %Q)", table->name,
                             row_text(column, 0));
    }
}

/* SQLite adds a column only at the end, so the rows move to a new table, in their order. */
static void rebuild(struct database *database, const char *table, const char *definition)
{
    struct text names = {0}, additions = {0};
    database_run(database, "ALTER TABLE \"%w\" RENAME TO earlier; %s", table, definition);
    EACH_ROW (column, database, "SELECT name, type FROM pragma_table_info('earlier')") {
        text_separate(&names, ", ");
        text_add_name(&names, row_text(column, 0));
        if (has_column(database, table, row_text(column, 0)))
            continue;
        text_printf(&additions, "ALTER TABLE %s ADD ", table);
        text_add_name(&additions, row_text(column, 0));
        text_add_char(&additions, ' ');
        /* A column with no type must not get one. */
        if (*row_text(column, 1))
            text_add_name(&additions, row_text(column, 1));
        text_add_char(&additions, ';');
    }
    database_run(database,
                 "%s INSERT INTO \"%w\" (%s) SELECT * FROM earlier NOT INDEXED; DROP TABLE earlier",
                 text_string(&additions), table, text_string(&names));
    text_free(&names);
    text_free(&additions);
}

static void complete(struct database *database, struct database *model)
{
    EACH_ROW (table, model, TABLES_OF_MODEL) {
        if (!has_table(database, row_text(table, 0)))
            database_run(database, "%s", row_text(table, 1));
        else if (!matches_model(database, model, row_text(table, 0)))
            rebuild(database, row_text(table, 0), row_text(table, 1));
    }
    EACH_ROW (other, model,
              "SELECT name, sql FROM sqlite_master WHERE type != 'table' AND sql != ''")
        if (!database_integer(database, "SELECT count(*) FROM sqlite_master WHERE name = %Q",
                              row_text(other, 0)))
            database_run(database, "%s", row_text(other, 1));
}

static void migrate_into(struct database *copy, const char *path, struct database *stored,
                         struct database *model)
{
    database_open(copy, path, true);
    database_copy(copy, stored);
    /* Renaming a table in order to rebuild it must not redirect the views that name it. */
    database_run(copy, "PRAGMA legacy_alter_table = ON; BEGIN");
    for (const struct step *step = steps; step->sql; step++)
        if (schema_of(stored) < step->schema)
            database_run(copy, "%s", step->sql);
    list_lacking(copy, model);
    complete(copy, model);
    database_run(copy,
                 "INSERT INTO notes (kind, gaps, text) SELECT 'note', 0, %Q || names FROM"
                 " (SELECT group_concat(table_name || coalesce('.' || column_name, ''), ', ')"
                 " AS names FROM lacking) WHERE names IS NOT NULL;"
                 "PRAGMA user_version = %d; COMMIT",
                 EARLIER, DATABASE_SCHEMA);
}

void database_migrate(struct database *database, struct database *model)
{
    struct database copy;
    if (model->error)
        database_fail(database, "%s", model->error);
    if (is_current(database, model) || database->error)
        return;
    log_line("migrating a copy from schema %lld", (long long)schema_of(database));
    migrate_into(&copy, "", database, model);
    if (copy.cannot_write) {
        database_close(&copy);
        migrate_into(&copy, ":memory:", database, model);
    }
    database_close(database);
    *database = copy;
}

void migration_warn(struct database *database, const char *table)
{
    if (!has_table(database, "lacking"))
        return;
    char *names OWNED = database_text(database,
                                      "SELECT group_concat(table_name || coalesce('.' ||"
                                      " column_name, ''), ', ') FROM lacking WHERE table_name = %Q",
                                      table);
    if (names)
        say("warning: " EARLIER "%s", names);
}
