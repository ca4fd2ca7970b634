/* A hash table from 64-bit keys to pointers. Unlike the rest of common/, it uses malloc. */
#ifndef CALLTAP_COMMON_MAP_H
#define CALLTAP_COMMON_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. A place whose value is NULL is free. */
struct map {
    struct map_place {
        uint64_t key;
        void *value;
    } * places;
    size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key);

/* `value` must not be NULL. False when memory runs out. */
bool map_put(struct map *map, uint64_t key, void *value);

/* Removes the key, and returns its value or NULL. */
void *map_take(struct map *map, uint64_t key);

/* Empties the map, giving each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));

#endif
