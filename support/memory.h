/* Memory for the programs outside the traced process. Running out of it ends them. */
#ifndef CALLTAP_SUPPORT_MEMORY_H
#define CALLTAP_SUPPORT_MEMORY_H

#include "common/map.h"

#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Returns its argument, unless that is NULL. */
void *must(void *memory) __attribute__((returns_nonnull));
void *allocate(size_t size) __attribute__((returns_nonnull)); /* zeroed */
void map_set(struct map *map, uint64_t key, void *value);

/* The key's value. A new key gets `size` zeroed bytes, for map_clear to free. */
void *map_value(struct map *map, uint64_t key, size_t size);

/* Zeroed, a vector is empty. Its items move when it grows. */
#define VECTOR(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

void *vector_grow(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

/* Makes the vector at least this long, with zeroed items. */
#define VECTOR_REACH(vector, wanted) \
    ((vector).items = vector_grow((vector).items, &(vector).count, &(vector).capacity, (wanted), \
                                  sizeof(__typeof__(*(vector).items))))

/* Makes room for this many more, which the caller fills and counts. */
#define VECTOR_RESERVE(vector, more) \
    do { \
        if ((vector).capacity - (vector).count < (more)) { \
            VECTOR_REACH(vector, (vector).count + (more)); \
            (vector).count -= (more); \
        } \
    } while (0)

/* A pointer to a new last item. */
#define PUSH(vector) (VECTOR_REACH(vector, (vector).count + 1), &(vector).items[(vector).count - 1])

#define EACH(item, vector) \
    for (__typeof__(*(vector).items) *item = (vector).items; \
         item && item < (vector).items + (vector).count; item++)

#define SORT(vector, compare) \
    ((vector).count > 1 \
         ? qsort((vector).items, (vector).count, sizeof(__typeof__(*(vector).items)), compare) \
         : (void)0)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Allocations that are freed together. */
struct pool {
    VECTOR(void *) blocks;
    char *room; /* what pool_take has left of its last block */
    size_t room_size;
};

void *pool_adopt(struct pool *pool, void *memory) __attribute__((returns_nonnull));

/* Zeroed, and aligned for a pointer. It spares millions of small things malloc's overhead. */
void *pool_take(struct pool *pool, size_t size) __attribute__((returns_nonnull));
void pool_free(struct pool *pool);

/* For a variable that owns what it points to. */
void free_variable(void *variable);
#define OWNED __attribute__((cleanup(free_variable)))

#endif
