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
    struct map seats;        /* by its own ids of communicators */
    struct map requests;     /* that are open, by their numbers */
    struct blocked *blocked; /* the call of its latest facts */
    uint64_t receives_posted;
    uint64_t host; /* a hash of its name */
    bool wanted;
    bool finished;  /* it has called MPI_Finalize */
    bool uncertain; /* it may have had messages of which nothing is known */
    bool gone;      /* all its facts have been read */
};

struct group {
    int64_t number;
    struct map seats;    /* by world rank */
    size_t present;      /* members that are not gone */
    struct map meetings; /* by sequence */
    TAILQ_HEAD(, meeting) open;
    size_t attending; /* members in those */
};

TAILQ_HEAD(ends, end);

/* A rank as a member of one communicator. */
struct seat {
    struct rank *rank;
    struct group *group;
    struct map channels;   /* to it, by sender and tag */
    struct ends wildcards; /* its open receives from any source or with any tag, oldest first */
    VECTOR(struct channel *) stalled; /* whose next message one of those may have taken */
    uint64_t last_sequence;
};

/* ---- waits.c ---- */

/* A call in which operations ended. Whom it waited for is known once they are all matched. */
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
void channels_close(struct seat *seat);

/* ---- meetings.c ---- */

struct attendance {
    struct meeting *meeting; /* NULL unless a request keeps it open */
    size_t place;
};

struct attendance meeting_join(struct rank *rank, const struct mpi_fact *fact);
void meeting_complete(struct attendance attendance, const struct mpi_fact *fact);

/* The rank will join no more. */
void meetings_leave(struct seat *seat);

/* Once every rank is gone. */
void meetings_close(struct group *group);

static inline struct seat *seat_of(const struct rank *rank, const struct mpi_fact *fact)
{
    return map_get(&rank->seats, mpi_field(fact, MPI_COMMUNICATOR));
}

#endif
