/*
 * A hash table from 64-bit numbers to pointers. Unlike the rest of common/, it uses malloc. A key
 * must be an identity, never a hash: for longer keys there is support/dictionary.h.
 */
#ifndef CALLTAP_COMMON_MAP_H
#define CALLTAP_COMMON_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. A slot whose value is NULL is free. */
struct map {
    struct map_slot {
        uint64_t key;
        void *value;
    } * slots;
    size_t count, capacity;
};

/* Visits the slots that are in use, in no particular order. The map must not change meanwhile. */
#define EACH_SLOT(slot, map) \
    for (struct map_slot *slot = (map).slots; slot && slot < (map).slots + (map).capacity; slot++) \
        if (slot->value)

void *map_get(const struct map *map, uint64_t key);

/* `value` must not be NULL. False when memory runs out. */
bool map_put(struct map *map, uint64_t key, void *value);

/* Removes the key, and returns its value or NULL. */
void *map_take(struct map *map, uint64_t key);

/* Empties the map, giving each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));

#endif
