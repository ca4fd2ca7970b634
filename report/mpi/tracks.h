/* Messages and collectives, for those who draw them. */
#ifndef CALLTAP_REPORT_MPI_TRACKS_H
#define CALLTAP_REPORT_MPI_TRACKS_H

#include "analysis/mpi/matching.h"
#include "report/database/translation.h"

/*
 * As mpi_match, for the messages and collectives that the open run's selection has. A collective
 * comes once for each member, with only that one.
 */
void messages_visit(struct report *report, const struct mpi_listener *listener);

#endif
