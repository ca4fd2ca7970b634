/* What the files of the MPI tables share. */
#ifndef CALLTAP_REPORT_MPI_PARTS_H
#define CALLTAP_REPORT_MPI_PARTS_H

#include "report/database/topic.h"

/* ---- parts.c ---- */

/* Matches the run into traffic_parts and rank_parts, from which all the MPI tables follow. */
void mpi_parts_fill(struct report *report);

/* ---- ranks.c ---- */

/* Also makes parked_threads, and the temporary table rank_spans: process, from_ns, until_ns,
 * main_tid, and all_wait_ns, which may be more than the time inside the calls. */
void ranks_fill(struct report *report);
char *ranks_by_interval(const char *group_by);
void ranks_note_missing(struct report *report);

struct rank_run {
    int64_t first, last;
};

/* Ranks in ascending order. */
struct rank_list {
    VECTOR(struct rank_run) runs;
    int64_t count;
};

void rank_list_add(struct rank_list *list, int64_t first, int64_t last);

/* Such as "ranks 0, 2-9 and 11", cut after `most` runs. It empties the list. The caller frees it.
 */
char *rank_list_take(struct rank_list *list, size_t most);

/* ---- functions.c ---- */

void rank_functions_fill(struct report *report);

/* ---- findings.c ---- */

void mpi_findings_add(struct report *report);

/* ---- blame.c ---- */

/* One job's times, from `ranks`. */
struct job {
    int64_t number, ranks;
    double wall_ns;    /* the mean */
    const char *label; /* " of job 2" where the run has several, else empty */
};

void blame_add_findings(struct report *report, const struct job *job);

/* ---- summary.c and tracks.c ---- */

extern const struct summary_part mpi_summary[];
extern const struct picture mpi_pictures[];
extern const struct topic_tracks mpi_tracks;

#endif
