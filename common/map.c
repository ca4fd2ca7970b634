#include "common/map.h"

#include <stdlib.h>

static size_t home(const struct map *map, uint64_t key)
{
    return (size_t)((key ^ key >> 29) * 0x9E3779B97F4A7C15ULL >> 32) & (map->capacity - 1);
}

static struct map_slot *find(const struct map *map, uint64_t key)
{
    size_t index = home(map, key);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : NULL;
}

static bool grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 8};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *find(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
    if (2 * (map->count + 1) > map->capacity && !grow(map))
        return false;
    struct map_slot *slot = find(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
    return true;
}

void *map_take(struct map *map, uint64_t key)
{
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    size_t mask = map->capacity - 1, hole = (size_t)(find(map, key) - map->slots);
    /* Whatever was pushed past the hole moves back, so that searches need no markers. */
    for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
        if (((next - home(map, map->slots[next].key)) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void map_clear(struct map *map, void (*release)(void *value))
{
    for (size_t i = 0; release && i < map->capacity; i++)
        if (map->slots[i].value)
            release(map->slots[i].value);
    free(map->slots);
    *map = (struct map){0};
}
