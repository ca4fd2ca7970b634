#include "support/memory.h"

#include <stdio.h>
#include <string.h>

#define POOL_BLOCK_SIZE 16384

void *must(void *memory)
{
    if (!memory) {
        fputs("calltap: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t size)
{
    return must(calloc(1, size ? size : 1));
}

void map_set(struct map *map, uint64_t key, void *value)
{
    must(map_put(map, key, value) ? map : NULL);
}

void *map_value(struct map *map, uint64_t key, size_t size)
{
    void *value = map_get(map, key);
    if (!value)
        map_set(map, key, value = allocate(size));
    return value;
}

void *vector_grow(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted > *capacity || !items) {
        *capacity = wanted > 2 * *capacity ? wanted : 2 * *capacity + 1;
        items = must(reallocarray(items, *capacity, item_size));
    }
    if (wanted > *count) {
        memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
        *count = wanted;
    }
    return items;
}

void *pool_adopt(struct pool *pool, void *memory)
{
    return *PUSH(pool->blocks) = must(memory);
}

void *pool_take(struct pool *pool, size_t size)
{
    size = (size + sizeof(void *) - 1) & -sizeof(void *);
    if (size > pool->room_size || !pool->room) {
        pool->room_size = size > POOL_BLOCK_SIZE ? size : POOL_BLOCK_SIZE;
        pool->room = pool_adopt(pool, allocate(pool->room_size));
    }
    pool->room_size -= size;
    pool->room += size;
    return pool->room - size;
}

void pool_free(struct pool *pool)
{
    EACH (block, pool->blocks)
        free(*block);
    free(pool->blocks.items);
    *pool = (struct pool){0};
}

void free_variable(void *variable)
{
    free(*(void **)variable);
}
