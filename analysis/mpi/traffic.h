/* Which of the messages, collectives and waits that were matched a selection has. */
#ifndef CALLTAP_ANALYSIS_MPI_TRAFFIC_H
#define CALLTAP_ANALYSIS_MPI_TRAFFIC_H

#include "analysis/mpi/matching.h"
#include "analysis/records/selection.h"

/* A message goes by its send, or by its receive where the send was not recorded. */
bool selection_has_message(const struct selection *selection, const struct mpi_message *message);

bool selection_has_member(const struct selection *selection,
                          const struct mpi_collective *collective, const struct mpi_member *member);

/* For waits, one-sided calls and MPI-IO, which `funcfilter` chooses among. */
bool selection_has_mpi_call(const struct selection *selection, const struct process *process,
                            const struct mpi_call *call);

/* UNKNOWN where either is. */
static inline int64_t sum_known(int64_t a, int64_t b)
{
    int64_t sum;
    return a == UNKNOWN || b == UNKNOWN || __builtin_add_overflow(a, b, &sum) ? UNKNOWN : sum;
}

#endif
