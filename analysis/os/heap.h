/* Replaying a process's allocations: what each group of sites had in use, at most and at the end.
 */
#ifndef CALLTAP_ANALYSIS_OS_HEAP_H
#define CALLTAP_ANALYSIS_OS_HEAP_H

#include "support/memory.h"

#include <stdint.h>

/* Zeroed, it has had no blocks. */
struct heap_group {
    uint64_t allocations, bytes;
    uint64_t in_use, blocks_in_use, peak;
    uint64_t at_heap_peak; /* see heap_settle */
    uint64_t peaks_seen;   /* heap.c's own */
};

/* A block counts for its site, and for its stack where it has one. */
struct heap_owner {
    struct heap_group *groups[2];
};

/* With `owners` set and the rest zeroed, it is empty. A block in use takes about 36 bytes. */
struct heap {
    const struct heap_owner *owners; /* they must outlast it */
    VECTOR(struct block) blocks;
    /* A hash table with chains. Each link is an index in `blocks` plus 1, or 0 at the end. */
    uint32_t *chains, first_unused;
    size_t chain_count;
    uint64_t in_use, peak, peaks;
};

/* These come in the order in which the calls returned. `owner` is an index in `owners`. */
void heap_allocate(struct heap *heap, uint32_t owner, uint64_t address, uint64_t size,
                   int64_t returned_ns);
void heap_free(struct heap *heap, uint64_t address, int64_t called_ns);

/* For when it is no longer known which blocks are in use. */
void heap_forget(struct heap *heap);

/* Brings a group's `at_heap_peak` up to date. */
void heap_settle(const struct heap *heap, struct heap_group *group);

/* Frees the heap's memory, and leaves the groups as they are. */
void heap_finish(struct heap *heap);

#endif
