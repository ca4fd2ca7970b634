/* The summary's part on the largest job: the way down the tree to what loses most. */
#include "report/summary/summary.h"
#include "report/efficiency/efficiency.h"

#define LOSES_NOTHING 95 /* percent */

/*
 * Adds the factors of `parent`, and returns the lowest; or NULL if it has none. The first that are
 * several go on the heading's line.
 */
static const struct metric *add_factors(struct summary *summary, sqlite3_stmt *job,
                                        const struct metric *parent, bool *is_heading)
{
    const struct metric *lowest = NULL;
    double least = 0;
    struct text line = {0};
    int count = 0;
    EACH_ROW (row, summary->database,
              "SELECT metric, percent FROM efficiency WHERE parent = %Q AND " OF_JOB, parent->name,
              KEY_OF_JOB(job)) {
        const struct metric *metric = metric_named(row_text(row, 0));
        const double value = sqlite3_column_double(row, 1);
        if (!metric)
            continue;
        text_printf(&line, "%s%s %.0f%%", count++ ? " x " : "", metric->label, value);
        if (!lowest || value < least) {
            lowest = metric;
            least = value;
        }
    }
    if (count > 1) {
        summary_add(summary, *is_heading ? "%.0s = %s" : "\n  %s = %s", parent->label,
                    text_string(&line));
        *is_heading = false;
    }
    text_free(&line);
    return lowest;
}

/* To MPI, a rank whose threads share their work badly looks like one that has more. */
static const char *meaning_of(struct summary *summary, sqlite3_stmt *job, const struct metric *leaf)
{
    const double of_work = percent(sqlite3_column_double(job, 5) / sqlite3_column_double(job, 2),
                                   sqlite3_column_double(job, 6));
    const int64_t of_time = database_integer(
        summary->database, "SELECT percent FROM efficiency WHERE metric = %Q AND " OF_JOB,
        leaf->name, KEY_OF_JOB(job));
    return leaf == metric_named("load_balance") && row_integer(job, 3) > row_integer(job, 2) &&
                   2 * (100 - of_work) < 100 - (double)of_time
               ? "the ranks have equal work, but some share it worse among their threads"
               : leaf->meaning;
}

static void add_heading(struct summary *summary, sqlite3_stmt *job, int64_t whole)
{
    const int64_t ranks = row_integer(job, 2), threads = row_integer(job, 3);
    const bool has_ranks = row_integer(job, 0) != UNKNOWN;
    summary_add(summary, "\nEFFICIENCY of ");
    if (has_ranks)
        text_add_count(summary->text, ranks, "rank", "ranks");
    if (threads > ranks) {
        summary_add(summary, has_ranks ? " with " : "");
        text_add_count(summary->text, threads, "thread", "threads");
    }
    summary_add(summary, "  %lld%%", (long long)whole);
}

static void add_efficiency(struct summary *summary)
{
    EACH_ROW (job, summary->database, "%s", largest_job) {
        const int64_t whole = database_integer(
            summary->database,
            "SELECT round(percent) FROM efficiency WHERE metric = 'parallel' AND " OF_JOB,
            KEY_OF_JOB(job));
        /* An OpenMP program that the summary is not about is a small part of the run. */
        if (whole == UNKNOWN || row_integer(job, 3) < 2 ||
            (row_integer(job, 0) == UNKNOWN &&
             !database_integer(summary->database, "SELECT count(*) FROM focus WHERE process = %lld",
                               (long long)row_integer(job, 1))))
            continue;
        add_heading(summary, job, whole);
        const struct metric *leaf = metrics;
        bool is_heading = true;
        for (const struct metric *next;
             whole < LOSES_NOTHING && (next = add_factors(summary, job, leaf, &is_heading));)
            leaf = next;
        summary_add(summary, "\n");
        if (!leaf->meaning)
            continue;
        summary_add(summary, "  The largest loss: %s.\n", meaning_of(summary, job, leaf));
        summary_suggest(summary, "efficiency");
    }
}

const struct summary_part efficiency_summary[] = {{42, add_efficiency}, {0}};
