/* Filling `regions` and `series` from the trace points. */
#ifndef CALLTAP_TABLES_USER_REGIONS_H
#define CALLTAP_TABLES_USER_REGIONS_H

#include "formats/tables/topic.h"

/* The steps of the topic. */
void *regions_begin(struct answer *answer);
void regions_fill(void *answer);
void regions_add_findings(void *answer);

#endif
