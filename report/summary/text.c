/* Writing the lines of the summary. */
#include "report/summary/summary.h"

void summary_add(struct summary *summary, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    text_vprintf(summary->text, pattern, arguments);
    va_end(arguments);
}

void summary_field(struct summary *summary, const char *value, size_t width, bool padded)
{
    struct text printable = {0};
    text_add_printable(&printable, span_of(value));
    struct span whole = span_of(text_string(&printable));
    bool cut = text_width(whole) > width;
    struct span shown = cut ? text_fitting(whole, width - 3) : whole;
    text_add_span(summary->text, shown);
    summary_add(summary, "%s%*s", cut ? "..." : "",
                padded ? (int)(width - text_width(shown)) - 3 * cut : 0, "");
    text_free(&printable);
}

void summary_line(struct summary *summary, const char *label, const char *value)
{
    summary_add(summary, "%s", label);
    text_add_printable(summary->text, span_of(value));
    summary_add(summary, "\n");
}

struct sharing summary_sharing(struct summary *summary, const char *source)
{
    bool of_ranks =
        summary->ranks &&
        database_integer(summary->database, "SELECT count(rank) = count(*) FROM %s", source);
    return of_ranks ? (struct sharing){summary->ranks, "per rank"} : (struct sharing){1, "total"};
}

void text_add_count(struct text *text, int64_t count, const char *one, const char *many)
{
    text_printf(text, "%s %s", brief_count(count).text, count == 1 ? one : many);
}

struct brief duration_at(sqlite3_stmt *row, int column)
{
    return row_integer(row, column) == UNKNOWN ? (struct brief){"-"}
                                               : brief_duration(sqlite3_column_double(row, column));
}

double percent(double part, double whole)
{
    return whole > 0 && part > 0 ? 100 * part / whole : 0;
}

void summary_suggest(struct summary *summary, const char *table)
{
    if (summary->next.size == 0)
        text_add(&summary->next, table);
}

void summary_leave_out(struct summary *summary, int64_t count, const char *one, const char *many)
{
    if (count <= 0)
        return;
    text_separate(&summary->left_out, ", ");
    text_add_count(&summary->left_out, count, one, many);
}
