/*
 * The locks of which only the handoffs are known: Python's, Java's, and futexes. Processes may
 * share one.
 */
#ifndef CALLTAP_ANALYSIS_LOCKS_HANDOFFS_H
#define CALLTAP_ANALYSIS_LOCKS_HANDOFFS_H

#include "analysis/locks/holders.h"
#include "analysis/records/facts.h"
#include "analysis/records/selection.h"
#include "formats/trace/handoff_facts.h"

/* A thread that waits again this soon has not had the lock: its wait timed out, or it lost a race.
 */
#define SAME_WAIT_NS 100000

/* As the `locks` table has them. */
extern const char *const handoff_kind_names[HANDOFF_KINDS];

/* A wait for such a lock, or its release to a thread that waits. */
struct handoff {
    enum handoff_kind kind;
    bool is_release, was_woken;
    uint64_t lock;        /* the same in all the processes that share it, and in no others */
    int64_t held_from_ns; /* for a release: since when it has kept others waiting */
};

/* Its facts, with those of the wait agent that may be a futex's. */
extern const struct fact_kind handoff_facts[];

/* False for a fact that is no handoff. `layout` is among handoff_facts. */
bool handoff_read(const struct process *process, const struct fact_layout *layout,
                  const uint64_t *values, int64_t start_ns, struct handoff *handoff);

/* A thread's waits at one site. Times are in nanoseconds, also those of the holders. */
struct handoff_use {
    const struct process *process;
    uint32_t thread, site;
    enum handoff_kind kind;
    int64_t waits, wait_ns, longest_ns;
    holder_list holders;
};

typedef VECTOR(struct handoff_use *) handoff_uses;

/* Adds the uses of these processes, which must be all that share any lock with each other. */
void handoffs_analyse(const struct process *const *processes, size_t count,
                      const struct selection *selection, handoff_uses *uses);
void handoff_uses_free(handoff_uses *uses);

#endif
