/*
 * How a process used its threads: in MPI, working, or waiting for each other. All its threads are
 * read side by side. It is in MPI while a thread is, and none of its OpenMP threads works.
 */
#ifndef CALLTAP_ANALYSIS_EFFICIENCY_USAGE_H
#define CALLTAP_ANALYSIS_EFFICIENCY_USAGE_H

#include "analysis/efficiency/waits.h"
#include "analysis/openmp/teams.h"
#include "common/cpus.h"

struct usage_times {
    int64_t wall_ns, mpi_ns;
    int64_t main_mpi_ns, between_polls_ns; /* of the main thread alone; the second is a part */
    /* These are summed over the threads, outside MPI. What is left was idle between regions. */
    int64_t useful_ns, imbalance_ns, overhead_ns;
};

/* It has no padding. */
struct usage_key {
    int64_t interval;
    const char *region; /* a trace point that the main thread was in; NULL for all the time */
};

struct usage {
    /* Given. */
    const struct process *process;
    const struct selection *selection;
    struct window window;
    int64_t interval_ns;
    int64_t main_tid;
    struct map parked;   /* by tid: threads whose MPI calls hold up nothing */
    bool follows_pauses; /* those that the program itself asked for */
    bool starts_paused;
    bool awaits_fork; /* until then, it may be in a region whose start was not recorded */

    /* Found. */
    struct dictionary times; /* from a usage_key to its usage_times */
    struct teams teams;
    wait_list waits;
    int64_t threads;                    /* the most that were in regions at once, or 1 */
    cpu_set_t cpus;                     /* that those could last run on; empty where unknown */
    int64_t sends, receives, wildcards; /* as in a stretch_reader */
    bool has_pauses;
};

void usage_analyse(struct usage *usage);
void usage_free(struct usage *usage);

#endif
