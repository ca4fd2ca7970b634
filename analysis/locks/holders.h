/* Who held a lock while others waited for it. */
#ifndef CALLTAP_ANALYSIS_LOCKS_HOLDERS_H
#define CALLTAP_ANALYSIS_LOCKS_HOLDERS_H

#include "support/memory.h"

struct process;

#define ADDRESS_SET_BITS 16

/* Zeroed, it is empty. It is a Bloom filter: it may seem to have an address that was not added. */
struct address_set {
    uint64_t *bits;
};

void address_set_add(struct address_set *set, uint64_t address);

static inline uint64_t address_set_bit(uint64_t address)
{
    return address * 0x9E3779B97F4A7C15U >> (64 - ADDRESS_SET_BITS);
}

static inline bool address_set_has(const struct address_set *set, uint64_t address)
{
    return set->bits &&
           set->bits[address_set_bit(address) / 64] >> address_set_bit(address) % 64 & 1;
}

/* How long a thread, with a lock that it took at a site, kept others waiting. */
struct holder {
    const struct process *process;
    uint32_t site, thread; /* thread 0 stands for all beyond the first few */
    uint64_t time;
};

typedef VECTOR(struct holder) holder_list;

struct lock_span {
    uint64_t address, from, until;
    bool shared;
};

/* Waits come by their start and holds by their end, in one order. Zeroed, `waits` is empty. */
void holders_add_wait(struct map *waits, struct lock_span wait, holder_list *holders);
void holders_add_hold(struct map *waits, struct lock_span hold, struct holder holder);
void holders_finish(struct map *waits);

#endif
