/* Matching the sends, receives and collectives of a run, in memory for those in flight. */
#ifndef CALLTAP_ANALYSIS_MPI_MATCHING_H
#define CALLTAP_ANALYSIS_MPI_MATCHING_H

#include "formats/trace/run.h"

struct mpi_call {
    const char *function;
    uint32_t thread;           /* its number in the process */
    uint16_t site, stack_site; /* the second is the same, unless another has the call's stack */
    int64_t start_ns, end_ns;
};

/*
 * One rank's part in a message or a collective. A blocking call both begins and ends it. So does
 * the call that began a request which was never completed.
 */
struct mpi_part {
    const struct process *process; /* NULL for a side of a message that was not recorded */
    struct mpi_call began, ended;
    bool is_open; /* it is such a request */
};

/* It leaves at send.began.start_ns, and has arrived at receive.ended.end_ns. */
struct mpi_message {
    struct mpi_part send, receive;
    int64_t sender, receiver; /* world ranks; UNKNOWN in another job */
    int64_t communicator;     /* its number in the run; MPI_COMM_WORLD is 0 */
    int64_t tag, bytes;
    bool unmatched; /* the other side was recorded throughout, and has no such message */
};

struct mpi_member {
    struct mpi_part part;
    int64_t root, bytes_sent, bytes_received; /* each may be UNKNOWN */
    int64_t wait_ns; /* for members that came later; 0 if no waits are listened to */
};

struct mpi_collective {
    const char *function;
    int64_t communicator;
    bool moves_data;                  /* false for the likes of MPI_Comm_split and MPI_Win_fence */
    bool is_inter;                    /* on an inter-communicator */
    const struct mpi_member *members; /* those that were recorded and are wanted, in any order */
    size_t count;
};

enum mpi_wait_kind { LATE_SENDER, LATE_MEMBER, LATE_RECEIVER, MPI_WAIT_KINDS };

/* Time in a call that passed before another rank began its part. No time is in two waits. */
struct mpi_wait {
    enum mpi_wait_kind kind;
    const struct process *process;
    struct mpi_call call;
    int64_t wait_ns;
    const struct process *cause;
    struct mpi_call late_call; /* the cause's */
};

struct mpi_fact; /* in mpi/facts.h */

/* All are optional. What they get lasts for the call, but its texts and processes are the run's. */
struct mpi_listener {
    void *context;
    void (*message)(void *context, const struct mpi_message *message); /* not if cancelled */
    void (*collective)(void *context, const struct mpi_collective *collective);
    void (*wait)(void *context, const struct mpi_wait *wait);
    /* A request that was neither completed nor freed before MPI_Finalize. */
    void (*leak)(void *context, const struct process *process, const struct mpi_call *call);
    void (*fact)(void *context, const struct mpi_fact *fact); /* each, before it is matched */
    /* What concerns no process that is wanted may be left out. Without it, all are wanted. */
    bool (*wants)(void *context, const struct process *process);
    /* A call that was matched by a guess, since too much was open to wait until it is certain. */
    void (*guess)(void *context, const struct process *process, const struct mpi_call *call);
    bool across_hosts; /* messages within a host may be left out */
};

/*
 * Goes through the whole run, roughly in the order of time. Matching goes by each rank's own order
 * of calls, and so is right whatever the clocks say. traffic.h tells what a selection has.
 */
void mpi_match(const struct run *run, const struct mpi_listener *listener);

#endif
