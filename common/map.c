#include "common/map.h"

#include <stdlib.h>

static size_t home(const struct map *map, uint64_t key)
{
    return (size_t)((key ^ key >> 29) * 0x9E3779B97F4A7C15ULL >> 32) & (map->capacity - 1);
}

static struct map_place *find(const struct map *map, uint64_t key)
{
    size_t index = home(map, key);
    while (map->places[index].value && map->places[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->places[index];
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : NULL;
}

static bool grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 8};
    grown.places = calloc(grown.capacity, sizeof *grown.places);
    if (!grown.places)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->places[i].value)
            *find(&grown, map->places[i].key) = map->places[i];
    free(map->places);
    *map = grown;
    return true;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
    if (2 * (map->count + 1) > map->capacity && !grow(map))
        return false;
    struct map_place *place = find(map, key);
    map->count += !place->value;
    *place = (struct map_place){key, value};
    return true;
}

void *map_take(struct map *map, uint64_t key)
{
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    size_t mask = map->capacity - 1, hole = (size_t)(find(map, key) - map->places);
    /* Whatever was pushed past the hole moves back, so that searches need no markers. */
    for (size_t next = (hole + 1) & mask; map->places[next].value; next = (next + 1) & mask) {
        if (((next - home(map, map->places[next].key)) & mask) >= ((next - hole) & mask)) {
            map->places[hole] = map->places[next];
            hole = next;
        }
    }
    map->places[hole].value = NULL;
    map->count--;
    return value;
}

void map_clear(struct map *map, void (*release)(void *value))
{
    for (size_t i = 0; release && i < map->capacity; i++)
        if (map->places[i].value)
            release(map->places[i].value);
    free(map->places);
    *map = (struct map){0};
}
