#include "formats/export/names.h"

#include "formats/trace/entry.h"

size_t names_place(struct names *names, struct span name)
{
    uint64_t hash = trace_hash(name.data ? name.data : "", name.size);
    for (uintptr_t found; (found = (uintptr_t)map_get(&names->places, hash)); hash++)
        if (span_is(name, names->items[found - 1]))
            return found - 1;
    *PUSH(*names) = must(strndup(name.data ? name.data : "", name.size));
    map_set(&names->places, hash, (void *)names->count);
    return names->count - 1;
}

void names_clear(struct names *names)
{
    EACH (name, *names)
        free(*name);
    free(names->items);
    map_clear(&names->places, NULL);
    *names = (struct names){0};
}
