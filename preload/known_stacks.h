/*
 * The managed stacks that a process has met, by the hashes of their innermost frames. Every call
 * from Python or Java looks here, so each language has the search compiled around its own walk.
 */
#ifndef CALLTAP_PRELOAD_KNOWN_STACKS_H
#define CALLTAP_PRELOAD_KNOWN_STACKS_H

#include "preload/managed.h"

#define MAX_MANAGED_FRAMES 128
#define CALLERS_KEPT 3 /* beyond the user's line, for --library */

/* An entry is the top of a hash, over a stack's id and this flag. */
#define WAITS_FOR_LOCK (1U << 16)
#define KNOWN_STACK_BITS (2 * WAITS_FOR_LOCK - 1)
#define KNOWN_STACK_SLOTS 32768
#define KNOWN_STACK_PROBES 4
#define WALK_ENDED 1 /* in place of a frame's key */

/* Its entry, or 0. */
ALWAYS_INLINE uint64_t known_stack_of_hash(const uint64_t *known, uint64_t hash)
{
    for (unsigned probe = 0; probe < KNOWN_STACK_PROBES; probe++) {
        uint64_t entry =
            __atomic_load_n(&known[(hash + probe) % KNOWN_STACK_SLOTS], __ATOMIC_ACQUIRE);
        if (!entry || (entry ^ hash) <= KNOWN_STACK_BITS)
            return entry;
    }
    return 0;
}

/* A stack with callers is this long unless it ends, so shorter prefixes need not be looked up. */
ALWAYS_INLINE unsigned fewest_keys(enum managed_reach reach)
{
    return reach == REACH_LINE ? 1 : 1 + CALLERS_KEPT;
}

/* A language's `find_known`, from its `begin` and `next`. */
ALWAYS_INLINE uint64_t known_stack_of_thread(const uint64_t *known, struct origin origin,
                                             enum managed_reach reach,
                                             bool (*begin)(struct managed_walk *, struct origin),
                                             uint64_t (*next)(struct managed_walk *))
{
    struct managed_walk walk;
    uint64_t hash = reach + 1, key = 0, entry = 0;
    if (!begin(&walk, origin))
        return NO_MANAGED_FRAMES;
    for (unsigned keys = 1; known && keys <= MAX_MANAGED_FRAMES + 1 && !entry && key != WALK_ENDED;
         keys++) {
        key = next(&walk);
        key = key ? key : WALK_ENDED;
        hash = mix_key(hash, key);
        if (keys >= fewest_keys(reach) || key == WALK_ENDED)
            entry = known_stack_of_hash(known, hash);
    }
    return entry;
}

#endif
