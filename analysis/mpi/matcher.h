/* What the files of the matcher share. */
#ifndef CALLTAP_ANALYSIS_MPI_MATCHER_H
#define CALLTAP_ANALYSIS_MPI_MATCHER_H

#include "analysis/mpi/facts.h"

#include <sys/queue.h>

struct rank {
    const struct process *process;
    const struct mpi_listener *listener;
    struct mpi_source *source;
    const struct mpi_fact *next;
    int64_t skew_ns;         /* of its clock, roughly; it only orders the work */
    struct map members;      /* by its own ids of communicators */
    struct map requests;     /* that are open, by their numbers */
    struct blocked *blocked; /* the call of its latest facts */
    uint64_t receives_posted;
    size_t host; /* the same number for the ranks of one host */
    bool wanted;
    bool finished;  /* it has called MPI_Finalize */
    bool uncertain; /* it may have had messages of which nothing is known */
    bool gone;      /* all its facts have been read */
};

struct group {
    int64_t number;
    struct map members;     /* by world rank */
    size_t present;         /* members that are not gone */
    struct map collectives; /* by sequence */
    TAILQ_HEAD(, collective) open;
    size_t entered; /* members that have entered those */
};

TAILQ_HEAD(ends, end);

/* A rank as a member of one communicator. */
struct member {
    struct rank *rank;
    struct group *group;
    struct map channels;   /* to it, by sender and tag */
    struct ends wildcards; /* its open receives from any source or with any tag, oldest first */
    VECTOR(struct channel *) stalled; /* whose next message one of those may have taken */
    uint64_t last_sequence;
};

/* ---- waits.c ---- */

/* Takes a reference to the call of the fact. Whom it waited for is known at the last release. */
struct blocked *blocked_hold(struct rank *rank, const struct mpi_fact *fact);

/* Both take NULL. The other side began its part in `late_call`. */
void blocked_blame(struct blocked *blocked, enum mpi_wait_kind kind, const struct process *cause,
                   const struct mpi_call *late_call);
void blocked_release(struct blocked *blocked);

/* Its time before `until_ns`, with the polls that it ended. */
int64_t blocked_time(const struct blocked *blocked, int64_t until_ns);

/* ---- channels.c ---- */

/* These take a SENT, POSTED, RECEIVED or PROBED fact. NULL unless a request keeps it open. */
struct end *send_begin(struct rank *rank, const struct mpi_fact *fact);
struct end *receive_begin(struct rank *rank, const struct mpi_fact *fact);

/* With a NULL fact, it was never seen to complete. */
void end_complete(struct end *end, const struct mpi_fact *fact);
void end_cancelling(struct end *end);
void end_cancel(struct end *end);

void channels_add_unseen(struct rank *rank, const struct mpi_fact *fact);

/* Once every rank is gone. */
void channels_close(struct member *member);

/* ---- collectives.c ---- */

struct participation {
    struct collective *collective; /* NULL unless a request keeps it open */
    size_t index;
};

struct participation collective_enter(struct rank *rank, const struct mpi_fact *fact);
void collective_complete(struct participation participation, const struct mpi_fact *fact);

/* The rank will join no more. */
void collectives_leave(struct member *member);

/* Once every rank is gone. */
void collectives_close(struct group *group);

static inline void tell_guess(const struct rank *rank, const struct mpi_call *call)
{
    if (rank->listener->guess)
        rank->listener->guess(rank->listener->context, rank->process, call);
}

static inline struct member *member_of(const struct rank *rank, const struct mpi_fact *fact)
{
    return map_get(&rank->members, mpi_field(fact, MPI_COMMUNICATOR));
}

#endif
