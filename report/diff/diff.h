/* What got slower or faster between two sets of runs. judge.c has the reasoning. */
#ifndef CALLTAP_REPORT_DIFF_DIFF_H
#define CALLTAP_REPORT_DIFF_DIFF_H

#include "report/database/translation.h"

#define DEFAULT_MIN_CHANGE_NS 10000000
#define DEFAULT_MIN_CHANGE_PERCENT 1
#define CAUSE_SHARE 0.1 /* of the change in the wall time, that a cause has at least */

enum diff_table {
    /* The costs of names, over all threads. */
    DIFF_CALLS,
    DIFF_KERNELS,
    DIFF_REGIONS,
    DIFF_LOCKS,
    DIFF_FUNCTIONS,
    /* The wall time, and parts of it. */
    DIFF_RUN,
    DIFF_WAITS,
    DIFF_EFFICIENCY,
    DIFF_PATH,
};

/* Their names, then NULL. */
extern const char *const diff_tables[];

enum side { SIDE_BASE, SIDE_NEW, SIDES };

enum verdict {
    VERDICT_SAME,  /* under the least change that counts */
    VERDICT_NOISE, /* within the spread */
    VERDICT_IDLE,  /* waiting for work is no cost */
    VERDICT_MOVED, /* a part of the wall time changed, and the whole did not follow */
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
    int64_t permille;                   /* of an efficiency; else UNKNOWN */
};

struct difference {
    enum diff_table table;
    char *name;
    char *site;   /* of a row of the path: where most of it is, in the last run that has it */
    int64_t rank; /* likewise; or UNKNOWN */
    struct measure *measures; /* the base's runs, then the new ones */
    bool idle, named_by_user;
    bool sleeps;     /* so a busy machine does not lengthen it */
    bool has_launch; /* the start and the end of an MPI job are part of it */
    struct {
        bool present;
        int64_t count, median_ns, total_ns, cost_ns, permille; /* medians over the side's runs */
    } sides[SIDES];
    int64_t change_ns, spread_ns;
    double percent; /* infinite when the base cost nothing */
    enum verdict verdict;
};

/* The parts of a run's wall time that say more of the machine than of the program. */
struct disturbance {
    int64_t cpu_wait_ns, launch_ns;
    int64_t busy_threads; /* each of which may have lost that time */
    int64_t threads;
};

struct diff {
    struct report *reports; /* the base's runs, then the new ones */
    size_t runs[SIDES];
    unsigned tables;     /* a bit for each of diff_tables */
    const char *include; /* patterns, or NULL */
    int64_t min_change_ns;
    double min_change_percent; /* of the base's wall time; the larger of the two holds */
    double fail_above;         /* in percent; infinite for no limit */

    VECTOR(struct difference) rows;         /* the largest change first */
    int64_t wall_ns[SIDES];                 /* the median over the side's runs */
    struct disturbance disturbances[SIDES]; /* likewise */
    size_t matched, regressions;
};

/* ---- measures.c ---- */

int64_t wall_ns_of(struct report *report);
struct disturbance disturbance_of(struct report *report);

/* Fills in the rows' names and measures. 0, or -1 after a message. */
int diff_measure(struct diff *diff);
void difference_free(struct difference *row);
void diff_free(struct diff *diff);

/* ---- judge.c ---- */

void diff_judge(struct diff *diff);

/*
 * The next row of the path after `previous`, or the first for NULL, that has much of the change in
 * the wall time. NULL after the last.
 */
const struct difference *diff_next_cause(const struct diff *diff,
                                         const struct difference *previous);

/* ---- show.c. A `limit` of 0 is none. ---- */

void diff_pour(const struct diff *diff, size_t limit, struct sink *sink);
/* Such as "usleep in main (halo.c:12), rank 0", fit for a terminal. */
void text_add_cause(struct text *text, const struct difference *row);
void diff_describe(const struct diff *diff, size_t limit, struct text *text);

#endif
