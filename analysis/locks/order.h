/*
 * Locks that threads take in orders which could deadlock. A cycle counts only if each of its steps
 * was taken by another thread, under no lock that two of them share, and by calls that wait.
 */
#ifndef CALLTAP_ANALYSIS_LOCKS_ORDER_H
#define CALLTAP_ANALYSIS_LOCKS_ORDER_H

#include "formats/trace/run.h"

#define MAX_CYCLE 6

struct taken_lock {
    uint64_t address;
    uint32_t site;
    bool shared;
};

/* A thread took `inner` while it held `outer`. */
struct nesting {
    uint32_t thread;
    struct taken_lock outer, inner;
};

struct inversion {
    size_t count;
    struct nesting steps[MAX_CYCLE];         /* each one's inner lock is the next one's outer */
    const struct module *modules[MAX_CYCLE]; /* that hold the steps' outer locks; or NULL */
    bool doubtful;                           /* an address may have been several locks */
};

typedef VECTOR(struct inversion) inversion_list;

struct lock_order;

struct lock_order *lock_order_new(const struct process *process);

/* These come in the order of time. `held` is outermost first. */
void lock_order_take(struct lock_order *order, uint32_t thread, const struct taken_lock *held,
                     size_t held_count, struct taken_lock taken, uint64_t now);
void lock_order_create(struct lock_order *order, uint64_t address);
void lock_order_destroy(struct lock_order *order, uint64_t address);

/* A thread was not seen both to take a lock and to let it go, so who holds it is not known. */
void lock_order_distrust(struct lock_order *order, uint64_t address);

/* Frees `order`. False when there were too many pairs of locks, or cycles, to keep them all. */
bool lock_order_finish(struct lock_order *order, inversion_list *inversions);

#endif
