#include "report/database/database.h"

#include "support/directories.h"
#include "support/messages.h"
#include "support/temporary.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define CACHE_KIB 4096
#define STEPS_BETWEEN_PROGRESS 200000

void database_fail(struct database *database, const char *pattern, ...)
{
    struct text text = {0};
    if (database->error)
        return;
    va_list arguments;
    va_start(arguments, pattern);
    text_vprintf(&text, pattern, arguments);
    va_end(arguments);
    database->error = text_take(&text);
}

/* SQLite retries a failed open as read-only, which hides the reason. Making another file shows it.
 */
static int error_of_new_file(void)
{
    struct temporary *probe = temporary_new(database_temporary_directory(), 0600);
    int error = probe ? 0 : errno;
    temporary_free(probe);
    return error;
}

/* The errno that SQLite's "disk I/O error" leaves out, or 0 if it is lost. */
static int system_error(sqlite3 *connection, int result, int last_errno)
{
    int error = sqlite3_system_errno(connection) ? sqlite3_system_errno(connection) : last_errno;
    if (result == SQLITE_CANTOPEN && error == ENOENT)
        return error_of_new_file();
    return result == SQLITE_FULL ? ENOSPC : error;
}

static bool check(struct database *database, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE || database->error)
        return !database->error;
    sqlite3 *connection = database->connection;
    int last_errno = errno, detail = sqlite3_extended_errcode(connection);
    bool is_system = connection &&
                     (result == SQLITE_FULL || result == SQLITE_IOERR || result == SQLITE_CANTOPEN);
    int error = is_system ? system_error(connection, result, last_errno) : 0;
    database->cannot_write =
        is_system && detail != SQLITE_IOERR_READ && detail != SQLITE_IOERR_SHORT_READ;
    database_fail(database, "%s",
                  error        ? strerror(error)
                  : connection ? sqlite3_errmsg(connection)
                               : sqlite3_errstr(result));
    return false;
}

const char *database_temporary_directory(void)
{
    const char *const candidates[] = {getenv("SQLITE_TMPDIR"), getenv("TMPDIR"), "/var/tmp",
                                      "/usr/tmp", "/tmp"};
    for (size_t i = 0; i < LENGTH(candidates); i++)
        if (candidates[i] && access(candidates[i], W_OK | X_OK) == 0)
            return candidates[i];
    return ".";
}

int database_complain(const struct database *database, const char *doing, const char *remedy)
{
    if (database->cannot_write)
        return fail("cannot write temporary files in %s: %s (" ANOTHER_TMPDIR ")",
                    database_temporary_directory(), database->error);
    return remedy ? fail("%s: %s (%s)", doing, database->error, remedy)
                  : fail("%s: %s", doing, database->error);
}

static int show_progress(void *unused)
{
    (void)unused;
    progress_update(0, 0);
    return 0;
}

/* RHEL 8 has SQLite 3.26, and so all SQL keeps to what that knows. */
#ifndef SQLITE_OPEN_NOFOLLOW
#define SQLITE_OPEN_NOFOLLOW 0
#endif

/* SQLite would otherwise take a lock to count each of its allocations. */
static void configure(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

void database_open(struct database *database, const char *path, bool writable)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure);
    *database = (struct database){0};
    int mode = writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    /* No file is changed once it has its name, so SQLite need take no locks. */
    if (!check(database,
               sqlite3_open_v2(path, &database->connection,
                               mode | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW, "unix-none")))
        return;
    if (writable && sqlite3_db_readonly(database->connection, "main") == 1) {
        database_fail(database, "%s", strerror(errno));
        database->cannot_write = true;
    }
    /* A misspelt name in double quotes would otherwise be taken for a string. */
#ifdef SQLITE_DBCONFIG_DQS_DML
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
#endif
    database_add_functions(database);
    sqlite3_progress_handler(database->connection, STEPS_BETWEEN_PROGRESS, show_progress, NULL);
    /* It is a cache, written once under a temporary name, and so needs no journal. */
    if (writable)
        database_run(database,
                     "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -%d;"
                     "PRAGMA temp.journal_mode = OFF",
                     CACHE_KIB);
}

void database_close(struct database *database)
{
    for (sqlite3_stmt *open;
         database->connection && (open = sqlite3_next_stmt(database->connection, NULL));)
        sqlite3_finalize(open);
    sqlite3_close(database->connection);
    free(database->error);
    *database = (struct database){0};
}

void database_copy(struct database *database, struct database *source)
{
    if (database->error)
        return;
    sqlite3_backup *backup =
        sqlite3_backup_init(database->connection, "main", source->connection, "main");
    if (backup)
        sqlite3_backup_step(backup, -1);
    check(database, backup ? sqlite3_backup_finish(backup) : SQLITE_ERROR);
}

void database_run(struct database *database, const char *sql, ...)
{
    va_list arguments;
    va_start(arguments, sql);
    char *text = must(sqlite3_vmprintf(sql, arguments));
    va_end(arguments);
    if (!database->error)
        check(database, sqlite3_exec(database->connection, text, NULL, NULL, NULL));
    sqlite3_free(text);
}

static sqlite3_stmt *prepare(struct database *database, const char *sql, va_list arguments)
{
    sqlite3_stmt *statement = NULL;
    char *text = must(sqlite3_vmprintf(sql, arguments));
    if (!database->error)
        check(database, sqlite3_prepare_v2(database->connection, text, -1, &statement, NULL));
    sqlite3_free(text);
    return statement;
}

sqlite3_stmt *database_prepare(struct database *database, const char *sql, ...)
{
    va_list arguments;
    va_start(arguments, sql);
    sqlite3_stmt *statement = prepare(database, sql, arguments);
    va_end(arguments);
    return statement;
}

bool database_next(struct database *database, sqlite3_stmt *statement)
{
    int result = statement && !database->error ? sqlite3_step(statement) : SQLITE_DONE;
    if (result == SQLITE_ROW)
        return true;
    check(database, result);
    sqlite3_finalize(statement);
    return false;
}

int64_t row_integer(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? INT64_MIN
                                                           : sqlite3_column_int64(row, column);
}

const char *row_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

int64_t database_integer(struct database *database, const char *sql, ...)
{
    va_list arguments;
    va_start(arguments, sql);
    sqlite3_stmt *row = prepare(database, sql, arguments);
    va_end(arguments);
    if (!database_next(database, row))
        return INT64_MIN;
    int64_t value = row_integer(row, 0);
    sqlite3_finalize(row);
    return value;
}

char *database_text(struct database *database, const char *sql, ...)
{
    va_list arguments;
    va_start(arguments, sql);
    sqlite3_stmt *row = prepare(database, sql, arguments);
    va_end(arguments);
    if (!database_next(database, row))
        return NULL;
    char *value = row_text(row, 0) ? format("%s", row_text(row, 0)) : NULL;
    sqlite3_finalize(row);
    return value;
}

void text_add_name(struct text *sql, const char *name)
{
    char *quoted = must(sqlite3_mprintf("\"%w\"", name));
    text_add(sql, quoted);
    sqlite3_free(quoted);
}

static void add_parameters(struct text *sql, size_t count)
{
    for (size_t i = 0; i < count; i++)
        text_add(sql, i ? ", ?" : "?");
}

sqlite3_stmt *database_inserter(struct database *database, const char *table)
{
    struct text parameters = {0};
    int64_t count = database_integer(database, "SELECT count(*) FROM pragma_table_info(%Q)", table);
    add_parameters(&parameters, count > 0 ? (size_t)count : 0);
    sqlite3_stmt *statement = database_prepare(
        database, "INSERT OR REPLACE INTO \"%w\" VALUES (%s)", table, text_string(&parameters));
    text_free(&parameters);
    return statement;
}

static bool fits(struct database *database, sqlite3_stmt *inserter, size_t count)
{
    if (!database->error && count != (size_t)sqlite3_bind_parameter_count(inserter))
        database_fail(database, "%zu cells were given to `%s`", count, sqlite3_sql(inserter));
    return !database->error;
}

void database_insert(struct database *database, sqlite3_stmt *inserter, const struct cell *cells,
                     size_t count)
{
    if (!fits(database, inserter, count))
        return;
    for (int parameter = 1; (size_t)parameter <= count; parameter++) {
        const struct cell *cell = &cells[parameter - 1];
        if (cell->type == CELL_INTEGER)
            sqlite3_bind_int64(inserter, parameter, cell->integer);
        else if (cell->type == CELL_REAL)
            sqlite3_bind_double(inserter, parameter, cell->real);
        else if (cell->type == CELL_TEXT)
            sqlite3_bind_text(inserter, parameter, cell->text.data, (int)cell->text.size,
                              SQLITE_STATIC);
        else if (cell->type == CELL_BYTES)
            sqlite3_bind_blob(inserter, parameter, cell->text.data, (int)cell->text.size,
                              SQLITE_STATIC);
        else
            sqlite3_bind_null(inserter, parameter);
    }
    check(database, sqlite3_step(inserter));
    sqlite3_reset(inserter);
}

void database_insert_row(struct database *database, sqlite3_stmt *inserter, sqlite3_stmt *row)
{
    if (!fits(database, inserter, (size_t)sqlite3_column_count(row)))
        return;
    for (int column = 0; column < sqlite3_column_count(row); column++)
        sqlite3_bind_value(inserter, column + 1, sqlite3_column_value(row, column));
    check(database, sqlite3_step(inserter));
    sqlite3_reset(inserter);
}

/* A query can make text that is not UTF-8, so all but plain text is checked, into `valid`. */
static struct cell column_cell(sqlite3_stmt *row, int column, struct text *valid)
{
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_INTEGER)
        return integer_cell(sqlite3_column_int64(row, column));
    if (type == SQLITE_FLOAT)
        return real_cell(sqlite3_column_double(row, column));
    struct span text = {row_text(row, column), 0};
    text.size = (size_t)sqlite3_column_bytes(row, column);
    struct cell cell = span_cell(text);
    cell.plain = text_is_plain(text);
    if (cell.plain)
        return cell;
    valid->size = 0;
    text_add_valid(valid, text);
    return span_cell((struct span){valid->data, valid->size});
}

void database_pour(struct database *database, sqlite3_stmt *statement, const char *table,
                   struct sink *sink)
{
    if (!statement)
        return;
    size_t count = (size_t)sqlite3_column_count(statement);
    char **names OWNED = allocate(count * sizeof *names);
    struct cell *cells OWNED = allocate(count * sizeof *cells);
    struct text *texts OWNED = allocate(count * sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        text_add_valid(&texts[i], span_of(sqlite3_column_name(statement, (int)i)));
        names[i] = text_take(&texts[i]);
    }
    sink->begin_table(sink, table, (const char *const *)names, count);
    while (database_next(database, statement)) {
        for (size_t i = 0; i < count; i++)
            cells[i] = column_cell(statement, (int)i, &texts[i]);
        sink->row(sink, cells);
        if (sink->full) {
            sqlite3_finalize(statement);
            break;
        }
    }
    sink->end_table(sink);
    for (size_t i = 0; i < count; i++) {
        free(names[i]);
        text_free(&texts[i]);
    }
}

struct table_sink {
    struct sink sink;
    struct database *database;
    const char *table;
    bool created;
    sqlite3_stmt *inserter;
    size_t count;
};

static void sink_begin(struct sink *base, const char *table, const char *const *columns,
                       size_t count)
{
    (void)table;
    struct table_sink *sink = (struct table_sink *)base;
    struct text names = {0}, parameters = {0};
    for (size_t i = 0; i < count; i++) {
        if (!sink->created)
            database_run(sink->database, "CREATE TEMP TABLE \"%w\" (\"%w\")", sink->table,
                         columns[i]);
        else if (!database_integer(
                     sink->database,
                     "SELECT count(*) FROM pragma_table_info(%Q) WHERE name = %Q COLLATE NOCASE",
                     sink->table, columns[i]))
            database_run(sink->database, "ALTER TABLE temp.\"%w\" ADD \"%w\"", sink->table,
                         columns[i]);
        sink->created = true;
        text_separate(&names, ", ");
        text_add_name(&names, columns[i]);
    }
    add_parameters(&parameters, count);
    database_run(sink->database, "BEGIN");
    sink->inserter = database_prepare(sink->database, "INSERT INTO temp.\"%w\" (%s) VALUES (%s)",
                                      sink->table, text_string(&names), text_string(&parameters));
    sink->count = count;
    text_free(&names);
    text_free(&parameters);
}

static void sink_row(struct sink *base, const struct cell *cells)
{
    struct table_sink *sink = (struct table_sink *)base;
    database_insert(sink->database, sink->inserter, cells, sink->count);
    base->full = sink->database->error != NULL;
}

static void sink_end(struct sink *base)
{
    struct table_sink *sink = (struct table_sink *)base;
    sqlite3_finalize(sink->inserter);
    database_run(sink->database, "COMMIT");
}

static int sink_finish(struct sink *base)
{
    free(base);
    return 0;
}

struct sink *database_sink(struct database *database, const char *table)
{
    struct table_sink *sink = allocate(sizeof *sink);
    *sink = (struct table_sink){
        {sink_begin, sink_row, sink_end, sink_finish, false}, .database = database, .table = table};
    return &sink->sink;
}
