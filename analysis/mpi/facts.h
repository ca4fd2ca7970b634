/* Reading the MPI facts of a process, in the order in which its threads finished them. */
#ifndef CALLTAP_ANALYSIS_MPI_FACTS_H
#define CALLTAP_ANALYSIS_MPI_FACTS_H

#include "analysis/mpi/matching.h"
#include "analysis/records/cursor.h"
#include "analysis/records/facts.h"
#include "formats/trace/mpi_facts.h"

/* The fields of all kinds. */
enum mpi_field {
    MPI_FUNCTION,
    MPI_COMMUNICATOR,
    MPI_PEER,
    MPI_TAG,
    MPI_BYTES,
    MPI_REQUEST,
    MPI_SENT,
    MPI_RECEIVED,
    MPI_ROOT,
    MPI_NEED,
    MPI_SEQUENCE,
    MPI_OUTCOME,
    MPI_PATH,
    MPI_CPU_NS,
    MPI_PREEMPTED_NS,
    MPI_CPUS,
};

/* Fruitless polls in a row. Their time includes the naps between them. */
struct mpi_polls {
    int64_t start_ns, end_ns, total_ns;
};

struct mpi_fact {
    enum mpi_fact_kind kind;
    struct fact raw;
    struct mpi_call call;
    struct mpi_polls polls; /* the run of polls just before its call; else zeroed */
};

static inline uint64_t mpi_field(const struct mpi_fact *fact, enum mpi_field field)
{
    return fact_field(&fact->raw, (int)field);
}

/* Of an `out` field. */
static inline int64_t mpi_number(const struct mpi_fact *fact, enum mpi_field field)
{
    return out_value(mpi_field(fact, field));
}

/* Its kind is an enum mpi_fact_kind, and its fields are those of enum mpi_field. */
struct fact_layout mpi_layout_of(const struct function *function);

/* Whether the function is a test, whose fruitless calls are recorded as runs of polls. */
bool mpi_function_polls(const struct function *function);

/* With this much between polls, a thread works and only looks in. */
#define WORK_BETWEEN_POLLS_NS 3000

/* A sleep that begins within this time of a fruitless poll is a nap before the next. */
#define AROUND_A_NAP_NS 50000

static inline bool polls_have_work_between(const struct event *event)
{
    double between = event->flags & RECORD_POLLS && event->polls.span > event->polls.total
                         ? 1 - (double)event->polls.total / event->polls.span
                         : 0;
    return between > 0.5 && between * (double)event->duration_ns >
                                (double)WORK_BETWEEN_POLLS_NS * event->polls.count;
}

/* Many sources share one scan, and each keeps only the chunks that it is in. */
struct mpi_source *mpi_source_new(const struct process *process, struct scan *scan);
void mpi_source_free(struct mpi_source *source);

/* Valid until the next. NULL after the last. */
const struct mpi_fact *mpi_source_next(struct mpi_source *source);

/* Once it has given its last fact. */
bool mpi_source_met_damage(const struct mpi_source *source);

#endif
