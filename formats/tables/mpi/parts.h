/* Filling traffic_parts, of which `messages` and `collectives` are sums. */
#ifndef CALLTAP_TABLES_MPI_PARTS_H
#define CALLTAP_TABLES_MPI_PARTS_H

#include "formats/analysis/traffic.h"
#include "formats/tables/topic.h"

void *parts_begin(struct answer *answer);
bool parts_fold(const void *state, void *sums, const struct fact *fact);
void parts_merge(void *state, void *sums, const struct thread_place *place);
void parts_end(void *state);

#endif
