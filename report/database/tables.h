/* The tables. Their database schema, every output format and their reference follow from these. */
#ifndef CALLTAP_REPORT_DATABASE_TABLES_H
#define CALLTAP_REPORT_DATABASE_TABLES_H

#include "report/database/database.h"

enum column_role {
    PROCESS_KEY,      /* says which process: kept, unless the grouping names other such columns */
    OPTIONAL_PROCESS, /* the same, and shown only when grouped by */
    KEY,              /* says what the row is about */
    OPTIONAL_KEY,     /* shown only when grouped by */
    MEASURE,          /* merged when rows are grouped */
    DETAIL,           /* dropped when rows are grouped, unless they are grouped by it */
};

struct column {
    const char *name;
    enum cell_type type;
    enum column_role role;
    const char *help;
    const char *merge; /* of a MEASURE: an SQL aggregate; NULL for the sum of the known values */
};

/* Why a table may lack rows. */
enum table_gap { GAP_CALLS = 1, GAP_EVENTS = 2, GAP_FACTS = 4, GAP_SAMPLES = 8 };

struct table {
    const char *name, *help;
    const struct column *columns; /* until one with no name */
    /* For a table of sums: the rows that it sums, and its order. Others are filled row by row. */
    const char *source, *order;
    const char *counters; /* a table of names, for each of which a column follows */
    bool streamed;        /* it is not in the database */
    unsigned gaps;
    const char *summed_source; /* if there is one: fewer rows, for when no optional key is wanted */
    /*
     * For a table that is filled row by row and has optional keys: its rows, split by those that a
     * grouping lists. The caller frees the query. Their order is optional.
     */
    char *(*split_source)(const char *group_by);
    const char *split_order;
    /*
     * Optional, while the table is made: true for a row of `summed_source` that is a row of the
     * table as it stands. Such rows are not summed.
     */
    const char *is_whole;
    const char *notes; /* for the reference: a paragraph or an item of a list on each line */
};

/* Whether a --group-by names the column. Takes NULL. */
bool grouping_lists(const char *group_by, const char *name);

/* The first for NULL, and NULL after the last. */
const struct table *table_after(const struct table *table);

#define EACH_TABLE(table) \
    for (const struct table *table = table_after(NULL); table; table = table_after(table))

/* NULL, after a message, for a name that is no table's. */
const struct table *table_named(const char *name);

typedef VECTOR(struct column) column_list;

/* Its columns in this database, the counters' included. `pool` keeps their names. */
column_list table_columns(const struct table *table, struct database *database, struct pool *pool);

static inline bool column_is_optional(const struct column *column)
{
    return column->role == OPTIONAL_KEY || column->role == OPTIONAL_PROCESS;
}

bool table_has_rows(const struct table *table, struct database *database);

/* Creates the table. One of sums is also filled. */
void table_create(const struct table *table, struct database *database);

/*
 * The SELECT that gives the table grouped by these comma-separated columns, or for NULL by its own
 * keys. The caller frees it. NULL after a message.
 */
char *table_grouping(const struct table *table, struct database *database, const char *group_by);

/* The reference, in Markdown, and its last section. */
void tables_describe(struct text *text);
void rules_describe(struct text *text);

#endif
