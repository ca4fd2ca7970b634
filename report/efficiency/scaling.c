#include "report/efficiency/scaling.h"

#include "support/messages.h"

#include <math.h>

#define LABEL_WIDTH 28
#define NARROWEST_COLUMN 8

static int read_run(struct report *report, scaling_list *runs)
{
    struct database *database = &report->database;
    const size_t before = runs->count;
    struct text name = {0};
    text_add_printable(&name, span_of(report->directory));
    EACH_ROW (job, database, "%s", largest_job) {
        struct scaled_run *run = PUSH(*runs);
        *run = (struct scaled_run){pool_adopt(&report->pool, text_take(&name)),
                                   row_integer(job, 0) == UNKNOWN ? UNKNOWN : row_integer(job, 2),
                                   row_integer(job, 3), row_integer(job, 4),
                                   .useful_ns = row_integer(job, 5)};
        /* One thread that is no rank has no rows, and loses nothing. */
        for (size_t i = 0; i < METRIC_COUNT; i++)
            run->percents[i] = i == 0 ? 100 : NAN;
        EACH_ROW (row, database, "SELECT metric, percent FROM efficiency WHERE " OF_JOB,
                  KEY_OF_JOB(job))
            if (metric_named(row_text(row, 0)))
                run->percents[metric_named(row_text(row, 0)) - metrics] =
                    sqlite3_column_double(row, 1);
    }
    text_free(&name);
    if (report_check(report))
        return -1;
    return runs->count > before
               ? 0
               : fail("%s has no efficiencies (they need all the calls of an MPI job or of an "
                      "OpenMP program)",
                      report->directory);
}

/* Runs of one size stay in the order in which they were named. */
static void sort_by_size(scaling_list *runs)
{
    for (size_t i = 1; i < runs->count; i++) {
        const struct scaled_run run = runs->items[i];
        size_t at = i;
        for (; at > 0 && runs->items[at - 1].threads > run.threads; at--)
            runs->items[at] = runs->items[at - 1];
        runs->items[at] = run;
    }
}

int scaling_find(struct report *reports, size_t count, bool is_weak, scaling_list *runs)
{
    for (size_t i = 0; i < count; i++)
        if (read_run(&reports[i], runs))
            return -1;
    sort_by_size(runs);
    EACH (run, *runs) {
        const struct scaled_run *base = runs->items;
        const double growth = is_weak ? (double)run->threads / (double)base->threads : 1;
        run->speedup = growth * (double)base->wall_ns / (double)run->wall_ns;
        run->computation = run->useful_ns > 0
                               ? 100 * growth * (double)base->useful_ns / (double)run->useful_ns
                               : NAN;
        run->global = run->percents[0] * run->computation / 100;
    }
    return 0;
}

/* ---- For people ---- */

static void add_cell(struct text *text, const struct scaled_run *run, const char *value)
{
    const size_t name = text_width(span_of(run->name)), own = text_width(span_of(value));
    const size_t width = name > NARROWEST_COLUMN ? name : NARROWEST_COLUMN;
    text_printf(text, "  %*s%s", (int)(width > own ? width - own : 0), "", value);
}

static void add_percents(struct text *text, const scaling_list *runs, int depth, const char *label,
                         size_t offset)
{
    bool is_known = false;
    EACH (run, *runs)
        is_known |= !isnan(*(const double *)((const char *)run + offset));
    if (!is_known)
        return;
    text_printf(text, "\n%*s%-*s", 2 * depth, "", LABEL_WIDTH - 2 * depth, label);
    EACH (run, *runs) {
        const double value = *(const double *)((const char *)run + offset);
        char *cell OWNED = isnan(value) ? format("-") : format("%.0f%%", value);
        add_cell(text, run, cell);
    }
}

static int depth_of(const struct metric *metric)
{
    return metric ? 1 + depth_of(metric_named(metric->parent)) : 0;
}

static void add_sizes(struct text *text, const scaling_list *runs)
{
    bool has_ranks = false;
    EACH (run, *runs)
        has_ranks |= run->ranks != UNKNOWN;
    if (has_ranks) {
        text_printf(text, "\n%-*s", LABEL_WIDTH, "ranks");
        EACH (run, *runs)
            add_cell(text, run, run->ranks == UNKNOWN ? "-" : brief_count(run->ranks).text);
    }
    text_printf(text, "\n%-*s", LABEL_WIDTH, "threads");
    EACH (run, *runs)
        add_cell(text, run, brief_count(run->threads).text);
    text_printf(text, "\n%-*s", LABEL_WIDTH, "time");
    EACH (run, *runs)
        add_cell(text, run, brief_duration((double)run->wall_ns).text);
    text_printf(text, "\n%-*s", LABEL_WIDTH, "speedup");
    EACH (run, *runs) {
        char *cell OWNED = format("%.2f", run->speedup);
        add_cell(text, run, cell);
    }
}

void scaling_describe(const scaling_list *runs, struct text *text)
{
    text_printf(text, "%*s", LABEL_WIDTH, "");
    EACH (run, *runs)
        add_cell(text, run, run->name);
    add_sizes(text, runs);
    text_add(text, "\n");
    add_percents(text, runs, 0, "global efficiency", offsetof(struct scaled_run, global));
    add_percents(text, runs, 1, "computation scaling", offsetof(struct scaled_run, computation));
    for (size_t i = 0; i < METRIC_COUNT; i++)
        add_percents(text, runs, depth_of(&metrics[i]), metrics[i].label,
                     offsetof(struct scaled_run, percents) + i * sizeof(double));
    text_add(text, "\n");
}

/* ---- For programs ---- */

static void pour_row(struct sink *sink, const struct scaled_run *run, const char *metric,
                     double percent)
{
    if (!isnan(percent))
        sink->row(sink,
                  (const struct cell[]){
                      text_cell(run->name), integer_cell(run->ranks), integer_cell(run->threads),
                      integer_cell(run->wall_ns),
                      real_cell((double)(int64_t)(run->speedup * 100 + 0.5) / 100),
                      text_cell(metric), real_cell((double)(int64_t)(percent * 10 + 0.5) / 10)});
}

void scaling_pour(const scaling_list *runs, struct sink *sink)
{
    static const char *const columns[] = {"run",     "ranks",  "threads", "wall_ns",
                                          "speedup", "metric", "percent"};
    sink->begin_table(sink, "scaling", columns, LENGTH(columns));
    EACH (run, *runs) {
        pour_row(sink, run, "global", run->global);
        pour_row(sink, run, "computation_scaling", run->computation);
        for (size_t i = 0; i < METRIC_COUNT; i++)
            pour_row(sink, run, metrics[i].name, run->percents[i]);
    }
    sink->end_table(sink);
}
