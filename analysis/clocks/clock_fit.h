/* Finding an offset and a drift for each clock, such that no cause follows its effect. */
#ifndef CALLTAP_ANALYSIS_CLOCKS_CLOCK_FIT_H
#define CALLTAP_ANALYSIS_CLOCKS_CLOCK_FIT_H

#include "formats/trace/hosts.h"

/* Zeroed, it is empty. Its memory grows with the pairs of clocks, and not with the messages. */
struct causes {
    struct map by_pair;
    VECTOR(struct clock_pair *) pairs;
};

/* What clock `from` saw at `cause_ns` came before what clock `to` saw at `effect_ns`. */
void causes_add(struct causes *causes, size_t from, int64_t cause_ns, size_t to, int64_t effect_ns);

/*
 * Fills in `count` corrections, which are small where the causes allow. Clock 0 stays as it is.
 * Returns 0, or where no straight lines will do, how long before its cause an effect may still be.
 */
double causes_fit(struct causes *causes, struct correction *corrections, size_t count);

void causes_free(struct causes *causes);

#endif
