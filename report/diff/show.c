/* The differences, as a table for programs and as text for people. */
#include "report/diff/diff.h"

#include <math.h>

#define NAME_WIDTH 32
#define MAX_CAUSES 3
#define MAX_PERCENT 1e5 /* of a change that is still worth its digits */

static const char *const verdicts[] = {
    [VERDICT_SAME] = "same",     [VERDICT_NOISE] = "noise",           [VERDICT_IDLE] = "idle",
    [VERDICT_ADDED] = "added",   [VERDICT_REMOVED] = "removed",       [VERDICT_FASTER] = "faster",
    [VERDICT_SLOWER] = "slower", [VERDICT_REGRESSION] = "regression", [VERDICT_MOVED] = "moved",
};

static bool is_matched(const struct difference *row)
{
    return row->sides[SIDE_BASE].present && row->sides[SIDE_NEW].present;
}

enum { AT_COST = 6, AT_PERCENT = 14, AT_SITE = 16, AT_RANK };

void diff_pour(const struct diff *diff, size_t limit, struct sink *sink)
{
    static const char *const columns[] = {
        "table",          "name",          "verdict",       "change_ns",    "change_percent",
        "spread_ns",      "base_ns",       "new_ns",        "base_count",   "new_count",
        "base_median_ns", "new_median_ns", "base_total_ns", "new_total_ns", "base_percent",
        "new_percent",    "site",          "rank"};
    sink->begin_table(sink, "diff", columns, LENGTH(columns));
    for (size_t i = 0; i < diff->rows.count && (!limit || i < limit); i++) {
        const struct difference *row = &diff->rows.items[i];
        struct cell cells[LENGTH(columns)] = {
            text_cell(diff_tables[row->table]),
            text_cell(row->name),
            text_cell(verdicts[row->verdict]),
            integer_cell(row->change_ns),
            is_matched(row) && isfinite(row->percent) ? real_cell(round(row->percent * 100) / 100)
                                                      : text_cell(NULL),
            integer_cell(is_matched(row) ? row->spread_ns : UNKNOWN),
            [AT_SITE] = text_cell(row->site),
            [AT_RANK] = integer_cell(row->rank)};
        for (int side = 0; side < SIDES; side++) {
            const int64_t figures[] = {row->sides[side].cost_ns, row->sides[side].count,
                                       row->sides[side].median_ns, row->sides[side].total_ns};
            for (size_t j = 0; j < LENGTH(figures) && row->sides[side].present; j++)
                cells[AT_COST + SIDES * j + side] = integer_cell(figures[j]);
            if (row->sides[side].permille != UNKNOWN)
                cells[AT_PERCENT + side] = real_cell((double)row->sides[side].permille / 10);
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

static char *signed_duration(int64_t change_ns)
{
    return format("%c%s", change_ns < 0 ? '-' : '+', brief_duration((double)llabs(change_ns)).text);
}

static void add_row(const struct difference *row, struct text *text)
{
    const int64_t counts[] = {row->sides[SIDE_BASE].count, row->sides[SIDE_NEW].count};
    char *change OWNED = signed_duration(row->change_ns);
    text_printf(text, "%-10s ", diff_tables[row->table]);
    add_name(row->name, text);
    for (int side = 0; side < SIDES; side++)
        text_printf(text, " %9s",
                    row->sides[side].present ? brief_duration((double)row->sides[side].cost_ns).text
                                             : "-");
    text_printf(text, " %9s", change);
    text_printf(text, is_matched(row) && row->percent < MAX_PERCENT ? " %+6.0f%%" : "        ",
                row->percent);
    text_printf(text, "  %s",
                row->verdict == VERDICT_REGRESSION ? "REGRESSION" : verdicts[row->verdict]);
    if (is_matched(row) && counts[0] != counts[1] && row->sides[SIDE_BASE].median_ns != UNKNOWN)
        text_printf(text, " (%s times, was %s)", brief_count(counts[1]).text,
                    brief_count(counts[0]).text);
    if (is_matched(row) && row->table == DIFF_EFFICIENCY)
        text_printf(text, " (%.0f%%, was %.0f%%)", (double)row->sides[SIDE_NEW].permille / 10,
                    (double)row->sides[SIDE_BASE].permille / 10);
    text_add_char(text, '\n');
}

void text_add_cause(struct text *text, const struct difference *row)
{
    /* Most names end in the site's function. */
    const char *place = row->site ? strrchr(row->site, '(') : NULL;
    text_add_printable(text, span_of(row->name));
    if (place && !strstr(row->name, place)) {
        text_add(text, " ");
        text_add_printable(text, span_of(place));
    }
    if (row->rank != UNKNOWN)
        text_printf(text, ", rank %lld", (long long)row->rank);
}

static void add_disturbance(const char *what, int64_t change_ns, int64_t whole_ns,
                            struct text *text)
{
    char *change OWNED = signed_duration(change_ns);
    if ((double)change_ns / (double)whole_ns >= CAUSE_SHARE)
        text_printf(text, "  %9s  %s\n", change, what);
}

static void add_causes(const struct diff *diff, const struct difference *wall, struct text *text)
{
    const struct disturbance *base = &diff->disturbances[SIDE_BASE],
                             *new = &diff->disturbances[SIDE_NEW];
    const struct difference *row = NULL;
    struct text causes = {0};
    for (int i = 0; i < MAX_CAUSES && (row = diff_next_cause(diff, row)); i++) {
        char *change OWNED = signed_duration(row->change_ns);
        text_printf(&causes, "  %9s  ", change);
        text_add_cause(&causes, row);
        text_add_char(&causes, '\n');
    }
    add_disturbance("waiting for a CPU", new->cpu_wait_ns - base->cpu_wait_ns, wall->change_ns,
                    &causes);
    add_disturbance("starting and ending", new->launch_ns - base->launch_ns, wall->change_ns,
                    &causes);
    text_printf(text, "\nThe run took %s %s%s%s\n%s",
                brief_duration((double)llabs(wall->change_ns)).text,
                wall->change_ns > 0 ? "longer" : "less",
                wall->verdict == VERDICT_NOISE ? ", which may be noise" : "",
                causes.size ? ". Where:" : ".", text_string(&causes));
    text_free(&causes);
}

void diff_describe(const struct diff *diff, size_t limit, struct text *text)
{
    size_t shown = 0, counts[LENGTH(verdicts)] = {0};
    add_side(diff, SIDE_BASE, text);
    add_side(diff, SIDE_NEW, text);
    text_printf(text, "\n%-10s %-*s %9s %9s %9s\n", "table", NAME_WIDTH, "name", "base", "new",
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
    EACH (row, diff->rows)
        if (row->table == DIFF_RUN && row->verdict != VERDICT_SAME)
            add_causes(diff, row, text);
    text_printf(text,
                "\n%zu slower, %zu faster, %zu within the noise, %zu changed by less than %s\n"
                "Calls, kernels and regions cost their median time, times their count.\n",
                counts[VERDICT_SLOWER] + counts[VERDICT_REGRESSION], counts[VERDICT_FASTER],
                counts[VERDICT_NOISE], counts[VERDICT_SAME],
                brief_duration((double)diff->min_change_ns).text);
}
