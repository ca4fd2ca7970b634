#include "support/names.h"

#include "common/hash.h"

/* The name's key in `places`, or the one that it would get. */
static uint64_t key_of(const struct names *names, struct span name)
{
    uint64_t key = hash_bytes(name.data ? name.data : "", name.size);
    for (uintptr_t found; (found = (uintptr_t)map_get(&names->places, key)); key++)
        if (span_is(name, names->items[found - 1]))
            break;
    return key;
}

size_t names_find(const struct names *names, struct span name)
{
    uintptr_t found = (uintptr_t)map_get(&names->places, key_of(names, name));
    return found ? found - 1 : names->count;
}

size_t names_place(struct names *names, struct span name)
{
    size_t place = names_find(names, name);
    if (place == names->count) {
        map_set(&names->places, key_of(names, name), (void *)(place + 1));
        *PUSH(*names) = must(strndup(name.data ? name.data : "", name.size));
    }
    return place;
}

void names_clear(struct names *names)
{
    EACH (name, *names)
        free(*name);
    free(names->items);
    map_clear(&names->places, NULL);
    *names = (struct names){0};
}
