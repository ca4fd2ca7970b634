/* How a process's threads took, held and waited for locks. */
#ifndef CALLTAP_ANALYSIS_LOCKS_LOCKS_H
#define CALLTAP_ANALYSIS_LOCKS_LOCKS_H

#include "analysis/locks/holders.h"
#include "analysis/locks/order.h"
#include "analysis/records/selection.h"

/* What one thread did from one site, to one variable or to all other locks. Times are raw. */
struct lock_use {
    uint32_t thread, site;
    uint64_t variable;           /* an address in a module, or 0 */
    const struct module *module; /* that was there at the time, or NULL */
    uint64_t acquisitions, holds, hold;
    uint64_t contended, wait, longest_wait;
    uint64_t own_wait; /* outside the traced calls of libraries */
    uint64_t failed_tries, condition_wait;
    holder_list holders;
};

struct lock_analysis {
    const struct process *process;
    struct address_set contended; /* the locks that some thread waited for */
    VECTOR(struct lock_use *) uses;
    inversion_list inversions;
    /* Which of its limits it reached. */
    bool too_many_pairs, too_many_variables, too_many_held;
};

/* Fills the rest from the first two fields. Several processes may be analysed at once. */
void locks_analyse(struct lock_analysis *analysis, const struct selection *selection,
                   unsigned jobs);
void locks_free(struct lock_analysis *analysis);

#endif
