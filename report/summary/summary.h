/* What the parts of the summary share. Each reads the database alone, and may add nothing. */
#ifndef CALLTAP_REPORT_SUMMARY_SUMMARY_H
#define CALLTAP_REPORT_SUMMARY_SUMMARY_H

#include "report/database/topic.h"

#define SUMMARY_ROWS 4 /* of one part, at most */
#define SUMMARY_WIDTH 100
#define SUMMARY_HEIGHT 48

/*
 * It is about the processes in the temporary table `focus` (process, rank, program, wall_ns, tid).
 * The temporary table `apis` is there too.
 */
struct summary {
    struct database *database;
    struct text *text;
    struct pool *pool;
    struct text left_out, next;
    double wall_ns; /* the mean of the processes in focus */
    int64_t processes, ranks;
    int rows; /* of one part: fewer than SUMMARY_ROWS when the screen is full */
};

/* What to divide a time by that is summed over a table's processes, and the heading that says so.
 */
struct sharing {
    long long among;
    const char *heading;
};

/* ---- text.c ---- */

void summary_add(struct summary *summary, const char *pattern, ...) PRINTF(2, 3);

/* Text from the program, made harmless, and cut or else padded to `width`. */
void summary_field(struct summary *summary, const char *value, size_t width, bool padded);

/* `label`, text from the program, and the line's end. */
void summary_line(struct summary *summary, const char *label, const char *value);

/* The first table that is suggested is the one to read next. */
void summary_suggest(struct summary *summary, const char *table);

/* Names something that is too small to show. */
void summary_leave_out(struct summary *summary, int64_t count, const char *one, const char *many);

/* "per rank" if all rows of `source`, a table and perhaps a WHERE, are of ranks; else "total". */
struct sharing summary_sharing(struct summary *summary, const char *source);

void text_add_count(struct text *text, int64_t count, const char *one, const char *many);
struct brief duration_at(sqlite3_stmt *row, int column);
double percent(double part, double whole);

#endif
