/* Summing what the matcher finds, by thread, site and interval. */
#ifndef CALLTAP_ANALYSIS_MPI_SUMS_H
#define CALLTAP_ANALYSIS_MPI_SUMS_H

#include "analysis/records/selection.h"

enum traffic_kind {
    TRAFFIC_MESSAGE,
    TRAFFIC_STRAY, /* a receive with no send */
    TRAFFIC_COLLECTIVE,
    TRAFFIC_LATE_SENDER,
    TRAFFIC_LATE_MEMBER,
    TRAFFIC_LATE_RECEIVER,
    TRAFFIC_LEAK,
    TRAFFIC_ONE_SIDED,
    TRAFFIC_FILE,
    TRAFFIC_GUESS, /* see mpi_listener */
};

/* It has no padding, since it is compared whole. */
struct traffic_key {
    const char *function, *path;
    const struct process *process, *cause; /* the second is the rank that was late, or NULL */
    int64_t interval, communicator, peer;
    int64_t size_class; /* of messages: the least power of two that holds one, or 0 or UNKNOWN */
    int64_t kind;       /* an enum traffic_kind */
    int32_t tag;
    uint32_t thread, site, cause_site;
};

struct traffic_sum {
    struct traffic_key key;
    int64_t count, bytes_sent, bytes_received, total_ns, wait_ns, unmatched;
};

/* A rank at the end of MPI_Init, or at the start of MPI_Finalize. */
struct rank_reading {
    const struct process *process;
    bool finished;
    int64_t time_ns, cpu_ns, preempted_ns;
    const char *cpus;
};

struct traffic_listener {
    void *context;
    void (*sum)(void *context, const struct traffic_sum *sum); /* one key may come more than once */
    void (*rank)(void *context, const struct rank_reading *reading);
};

void mpi_sum_traffic(const struct run *run, const struct selection *selection, int64_t interval_ns,
                     const struct traffic_listener *listener);

#endif
