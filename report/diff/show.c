/* The differences, as a table for programs and as text for people. */
#include "report/diff/diff.h"

#include <math.h>

#define NAME_WIDTH 32

static const char *const verdicts[] = {
    [VERDICT_SAME] = "same",     [VERDICT_NOISE] = "noise",           [VERDICT_IDLE] = "idle",
    [VERDICT_ADDED] = "added",   [VERDICT_REMOVED] = "removed",       [VERDICT_FASTER] = "faster",
    [VERDICT_SLOWER] = "slower", [VERDICT_REGRESSION] = "regression",
};

static bool is_matched(const struct difference *row)
{
    return row->sides[SIDE_BASE].present && row->sides[SIDE_NEW].present;
}

void diff_pour(const struct diff *diff, size_t limit, struct sink *sink)
{
    static const char *const columns[] = {
        "table",          "name",          "verdict",       "change_ns",   "change_percent",
        "spread_ns",      "base_ns",       "new_ns",        "base_count",  "new_count",
        "base_median_ns", "new_median_ns", "base_total_ns", "new_total_ns"};
    sink->begin_table(sink, "diff", columns, LENGTH(columns));
    for (size_t i = 0; i < diff->rows.count && (!limit || i < limit); i++) {
        const struct difference *row = &diff->rows.items[i];
        struct cell cells[LENGTH(columns)] = {
            text_cell(row->table),
            text_cell(row->name),
            text_cell(verdicts[row->verdict]),
            integer_cell(row->change_ns),
            is_matched(row) && isfinite(row->percent) ? real_cell(round(row->percent * 100) / 100)
                                                      : text_cell(NULL),
            integer_cell(is_matched(row) ? row->spread_ns : UNKNOWN)};
        for (int side = 0; side < SIDES; side++) {
            const int64_t figures[] = {row->sides[side].cost_ns, row->sides[side].count,
                                       row->sides[side].median_ns, row->sides[side].total_ns};
            for (size_t j = 0; j < LENGTH(figures) && row->sides[side].present; j++)
                cells[LENGTH(columns) - SIDES * (LENGTH(figures) - j) + side] =
                    integer_cell(figures[j]);
        }
        sink->row(sink, cells);
    }
    sink->end_table(sink);
}

static void add_side(const struct diff *diff, enum side side, struct text *text)
{
    const struct report *first = &diff->reports[side == SIDE_BASE ? 0 : diff->runs[SIDE_BASE]];
    text_printf(text, "%s %8s  ", side == SIDE_BASE ? "base" : "new ",
                brief_duration((double)diff->wall_ns[side]).text);
    for (size_t i = 0; i < diff->runs[side]; i++) {
        text_add(text, i ? ", " : "");
        text_add_printable(text, span_of(first[i].directory));
    }
    text_add_char(text, '\n');
}

static void add_name(const char *name, struct text *text)
{
    struct text printable = {0};
    text_add_printable(&printable, span_of(name));
    struct span shown = span_of(text_string(&printable));
    bool cut = text_width(shown) > NAME_WIDTH;
    shown = cut ? text_fitting(shown, NAME_WIDTH - 3) : shown;
    text_add_span(text, shown);
    text_printf(text, "%-*s", (int)(NAME_WIDTH - text_width(shown)), cut ? "..." : "");
    text_free(&printable);
}

static void add_row(const struct difference *row, struct text *text)
{
    const int64_t counts[] = {row->sides[SIDE_BASE].count, row->sides[SIDE_NEW].count};
    char *change OWNED = format("%c%s", row->change_ns < 0 ? '-' : '+',
                                brief_duration((double)llabs(row->change_ns)).text);
    text_printf(text, "%-9s ", row->table);
    add_name(row->name, text);
    for (int side = 0; side < SIDES; side++)
        text_printf(text, " %9s",
                    row->sides[side].present ? brief_duration((double)row->sides[side].cost_ns).text
                                             : "-");
    text_printf(text, " %9s", change);
    text_printf(text, is_matched(row) && isfinite(row->percent) ? " %+6.0f%%" : "        ",
                row->percent);
    text_printf(text, "  %s",
                row->verdict == VERDICT_REGRESSION ? "REGRESSION" : verdicts[row->verdict]);
    if (is_matched(row) && counts[0] != counts[1] && row->sides[SIDE_BASE].median_ns != UNKNOWN)
        text_printf(text, " (%s times, was %s)", brief_count(counts[1]).text,
                    brief_count(counts[0]).text);
    text_add_char(text, '\n');
}

void diff_describe(const struct diff *diff, size_t limit, struct text *text)
{
    size_t shown = 0, counts[LENGTH(verdicts)] = {0};
    add_side(diff, SIDE_BASE, text);
    add_side(diff, SIDE_NEW, text);
    text_printf(text, "\n%-9s %-*s %9s %9s %9s\n", "table", NAME_WIDTH, "name", "base", "new",
                "change");
    EACH (row, diff->rows) {
        counts[row->verdict]++;
        if (limit && shown >= limit && row->verdict != VERDICT_REGRESSION)
            continue;
        add_row(row, text);
        shown++;
    }
    if (shown < diff->rows.count)
        text_printf(text, "and %s smaller changes (--limit 0 shows all)\n",
                    brief_count((int64_t)(diff->rows.count - shown)).text);
    text_printf(
        text,
        "\n%zu slower, %zu faster, %zu within the noise, %zu changed by less than %s\n"
        "Times are the median times the count, so that a few slow calls do not move them.\n",
        counts[VERDICT_SLOWER] + counts[VERDICT_REGRESSION], counts[VERDICT_FASTER],
        counts[VERDICT_NOISE], counts[VERDICT_SAME],
        brief_duration((double)diff->min_change_ns).text);
}
