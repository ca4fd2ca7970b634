/* SQLite, with one rule for errors: the first is kept, and everything after it does nothing. */
#ifndef CALLTAP_REPORT_DATABASE_DATABASE_H
#define CALLTAP_REPORT_DATABASE_DATABASE_H

#include "formats/output/sink.h"
#include "support/text.h"

#include <sqlite3.h>

struct database {
    sqlite3 *connection;
    char *error;       /* NULL until something fails */
    bool cannot_write; /* what failed was writing its file, or a temporary one */
};

/* An empty path is a temporary database. */
void database_open(struct database *database, const char *path, bool writable);
void database_close(struct database *database);

/* Keeps this as its error, unless it has one. */
void database_fail(struct database *database, const char *format, ...) PRINTF(2, 3);

/* Replaces its contents by those of `source`. */
void database_copy(struct database *database, struct database *source);

/* Says that `doing` failed for the database's error, and what to do about it. Returns -1. */
int database_complain(const struct database *database, const char *doing, const char *remedy);

/* Where SQLite keeps its temporary files. */
const char *database_temporary_directory(void);

/* The SQL is formatted by sqlite3_mprintf: %Q for text, and "%w" for a name. */
void database_run(struct database *database, const char *sql, ...);
sqlite3_stmt *database_prepare(struct database *database, const char *sql, ...);

/* Moves to the next row. After the last, it finalises the statement. */
bool database_next(struct database *database, sqlite3_stmt *statement);

#define EACH_ROW(row, database, ...) \
    for (sqlite3_stmt *row = database_prepare(database, __VA_ARGS__); database_next(database, row);)

/* The first value of a query: INT64_MIN or NULL when there is none. The caller frees the text. */
int64_t database_integer(struct database *database, const char *sql, ...);
char *database_text(struct database *database, const char *sql, ...);

/* A row's values: INT64_MIN and NULL stand for SQL's NULL. */
int64_t row_integer(sqlite3_stmt *row, int column);
const char *row_text(sqlite3_stmt *row, int column);

/* A statement that adds a row to a table, and its use. A row needs a cell for each column. */
sqlite3_stmt *database_inserter(struct database *database, const char *table);
void database_insert(struct database *database, sqlite3_stmt *inserter, const struct cell *cells,
                     size_t count);

/* Adds the current row of a query, which may be of another database. */
void database_insert_row(struct database *database, sqlite3_stmt *inserter, sqlite3_stmt *row);

#define INSERT(database, inserter, ...) \
    database_insert(database, inserter, (const struct cell[]){__VA_ARGS__}, \
                    LENGTH(((const struct cell[]){__VA_ARGS__})))

/* Gives a statement's rows to a sink as a table, and finalises it. */
void database_pour(struct database *database, sqlite3_stmt *statement, const char *table,
                   struct sink *sink);

/* A sink that adds every table it gets to one temporary table, which gains columns as needed. */
struct sink *database_sink(struct database *database, const char *table);

/* Adds a name to SQL, quoted. */
void text_add_name(struct text *sql, const char *name);

/* ---- sql_functions.c ---- */

/*
 * percentile(histogram or duration, percent); histogram_count(histogram); heaviest(value, weight),
 * the value whose weights add up to the most; and matches_any(text, patterns).
 */
void database_add_functions(struct database *database);

#endif
