/* POP's tree of efficiencies. declarations.c has the definitions. */
#ifndef CALLTAP_REPORT_EFFICIENCY_EFFICIENCY_H
#define CALLTAP_REPORT_EFFICIENCY_EFFICIENCY_H

#include "report/database/topic.h"

/* ---- parts.c ---- */

/* Fills time_parts and time_processes, and what `ranks` and `parallel_regions` take from them. */
void time_parts_fill(struct report *report);

/* ---- ideal.c ---- */

/* Adds to time_parts what each rank gains on an ideal network. */
void replay_ideal_network(struct path_model *model);

/* ---- metrics.c ---- */

struct metric {
    const char *name, *parent;
    const char *ratio;   /* SQL over the sums of a job */
    const char *label;   /* for people */
    const char *meaning; /* of a leaf that is low */
};

/* Each before its children, until one with no name. */
#define METRIC_COUNT 10
extern const struct metric metrics[METRIC_COUNT + 1];

/* NULL for a name that this release does not know. */
const struct metric *metric_named(const char *name);

/* The query of the table's rows, with the optional keys that a grouping lists. The caller frees it.
 */
char *efficiency_query(const char *group_by);

/*
 * The query of the sums of the job that used most time: job, process, ranks, threads, wall_ns,
 * useful_ns, and the useful_ns of the rank that had most. `process` is that of an OpenMP program
 * that is in no job.
 */
extern const char largest_job[];

/* A condition for the rows of `efficiency` that are that job's, and its arguments. */
#define OF_JOB "job IS nullif(%lld, %lld) AND process IS nullif(%lld, %lld)"
#define KEY_OF_JOB(row) \
    (long long)row_integer(row, 0), (long long)UNKNOWN, (long long)row_integer(row, 1), \
        (long long)UNKNOWN

/* ---- summary.c ---- */

extern const struct summary_part efficiency_summary[];

#endif
