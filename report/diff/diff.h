/* What got slower or faster between two sets of runs. docs/diff.md has the reasoning. */
#ifndef CALLTAP_REPORT_DIFF_DIFF_H
#define CALLTAP_REPORT_DIFF_DIFF_H

#include "report/database/translation.h"

/* The tables that can be compared, then NULL. */
extern const char *const diff_tables[];

enum side { SIDE_BASE, SIDE_NEW, SIDES };

enum verdict {
    VERDICT_SAME,  /* under the least change that counts */
    VERDICT_NOISE, /* within the spread */
    VERDICT_IDLE,  /* waiting for work is no cost */
    VERDICT_ADDED,
    VERDICT_REMOVED,
    VERDICT_FASTER,
    VERDICT_SLOWER,
    VERDICT_REGRESSION, /* slower, and past the limit */
};

/* One name in one run. A run that lacks the name has all zeros. */
struct measure {
    int64_t count, total_ns;
    int64_t median_ns, low_ns, high_ns; /* of one call, and the middle third; or UNKNOWN */
    int64_t floor_ns;                   /* what the fastest tenth of the calls stay under */
    int64_t cpu_ns, switches;           /* of the thread that ran a region; else UNKNOWN */
    int64_t error_ns;                   /* of the total, where that is known to be unsteady */
};

struct difference {
    const char *table;
    char *name;
    struct measure *measures; /* the base's runs, then the new ones */
    bool idle, named_by_user;
    struct {
        bool present;
        int64_t count, median_ns, total_ns, cost_ns; /* each the median over the side's runs */
    } sides[SIDES];
    int64_t change_ns, spread_ns;
    double percent; /* infinite when the base cost nothing */
    enum verdict verdict;
};

struct diff {
    struct report *reports; /* the base's runs, then the new ones */
    size_t runs[SIDES];
    unsigned tables;     /* a bit for each of diff_tables */
    const char *include; /* patterns, or NULL */
    int64_t min_change_ns;
    double min_change_percent; /* of the base's wall time; the larger of the two holds */
    double fail_above;         /* in percent; infinite for no limit */

    VECTOR(struct difference) rows; /* the largest change first */
    int64_t wall_ns[SIDES];         /* the median over the side's runs */
    size_t matched, regressions;
};

/* ---- measures.c ---- */

/* Fills in the rows' names and measures. 0, or -1 after a message. */
int diff_measure(struct diff *diff);
void diff_free(struct diff *diff);

/* ---- judge.c ---- */

void diff_judge(struct diff *diff);

/* ---- show.c. A `limit` of 0 is none. ---- */

void diff_pour(const struct diff *diff, size_t limit, struct sink *sink);
void diff_describe(const struct diff *diff, size_t limit, struct text *text);

#endif
