/*
 * A thread's records, as the stretches of time that matter for efficiency. A run of polls is one
 * stretch in MPI, with the naps between them, unless the thread works in between.
 */
#ifndef CALLTAP_ANALYSIS_EFFICIENCY_STRETCHES_H
#define CALLTAP_ANALYSIS_EFFICIENCY_STRETCHES_H

#include "analysis/openmp/records.h"
#include "analysis/records/cursor.h"

enum stretch_kind {
    STRETCH_NONE,
    STRETCH_MPI,
    STRETCH_OPENMP,
    STRETCH_REGION_BEGINS, /* a trace point, with its name and depth */
    STRETCH_REGION_ENDS,
    STRETCH_PAUSE, /* its value is 0 for a pause, and else it resumes */
    /* These two never come out. */
    STRETCH_MPI_FACT,
    STRETCH_BLOCKED,
};

struct stretch {
    enum stretch_kind kind;
    enum openmp_record openmp;
    bool has_start; /* else only its end matters */
    const struct site *site;
    uint64_t values[3];
    int64_t start_ns, end_ns;
    int64_t between_ns; /* of MPI: the time outside the polls */
};

/* What a process's sites mean. */
struct stretch_roles {
    struct stretch_role *by_site;
    uint64_t dull_sites; /* as in a cursor */
};

struct stretch_roles stretch_roles_of(const struct process *process, bool follows_pauses);

/* Zeroed but for `roles`, it is at the thread's start. */
struct stretch_reader {
    const struct stretch_roles *roles;
    int64_t sends, receives, wildcards; /* messages so far; the last were from any source */

    struct stretch held; /* until the next record shows that it is whole */
    bool held_polls, held_wildcard, has_ended;
    int64_t napped_until_ns;
    double held_share; /* of its time is in MPI, where that is under 1 */
    struct stretch sliced;
    double sliced_share;
};

/* False after the last. */
bool stretch_next(struct stretch_reader *reader, struct thread_cursor *cursor,
                  struct stretch *stretch);

#endif
