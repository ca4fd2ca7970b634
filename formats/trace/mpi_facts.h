/*
 * The facts of the MPI agent, as writer and reader share them. Each stands beside its call's
 * record.
 *
 * sent, posted, received, probed  one end of a message
 * unseen                          how many messages of a channel passed while recording was off, so
 *                                 that later ones still pair up
 * collective                      whom the member needs, and its place in the communicator's order
 * requested, completed            any other request's start, and a request's outcome
 * accessed, filed                 a one-sided call, and MPI-IO
 * began, finished                 MPI_Init and MPI_Finalize
 */
#ifndef CALLTAP_TRACE_MPI_FACTS_H
#define CALLTAP_TRACE_MPI_FACTS_H

/*
 * FACT(kind, name, fields...). Each also has `text function` first. A request is 0 for a call that
 * blocks. Fields that never repeat come last, where they spoil no other fact's differences.
 */
#define MPI_FACTS(FACT) \
    FACT(SENT, sent, uint communicator, out int peer, int tag, out size bytes, uint request) \
    FACT(RECEIVED, received, uint communicator, out int peer, int tag, out size bytes, \
         uint request) \
    FACT(POSTED, posted, uint communicator, out int peer, int tag, out size bytes, uint request) \
    FACT(PROBED, probed, uint communicator, out int peer, int tag, out size bytes) \
    FACT(UNSEEN, unseen, uint communicator, out int peer, int tag, size sent, size received) \
    FACT(COLLECTIVE, collective, uint communicator, out int root, out size sent, \
         out size received, uint request, uint need, out size sequence) \
    FACT(REQUESTED, requested, uint request) \
    FACT(COMPLETED, completed, uint request, uint outcome) \
    FACT(ACCESSED, accessed, out int peer, out size sent, out size received) \
    FACT(FILED, filed, text path, out size sent, out size received) \
    FACT(BEGAN, began, size cpu_ns, out size preempted_ns, text cpus) \
    FACT(FINISHED, finished, size cpu_ns, out size preempted_ns)

/* With --mpi-pcontrol: a rank has resumed its recording, or with 0 is about to pause it. */
#define CONTROLLED_PROTOTYPE "void controlled(uint level)"

enum mpi_fact_kind {
    FACT_NONE,
#define KIND(kind, ...) FACT_##kind,
    MPI_FACTS(KIND)
#undef KIND
        MPI_FACT_KINDS
};

/* Whose entry a member of a collective cannot return without. */
enum mpi_need {
    NEEDS_NOBODY,
    NEEDS_ROOT,
    NEEDS_ALL,
    NEEDS_OTHER_GROUP, /* some of an inter-communicator's, at most */
    NEEDS_ANYBODY,     /* it may need anybody, and the call is not one that moves data */
};

enum mpi_outcome {
    OUTCOME_DONE,
    OUTCOME_CANCELLED,
    OUTCOME_FREED,      /* it goes on, unwatched */
    OUTCOME_CANCELLING, /* one of the others is still to come */
};

#endif
