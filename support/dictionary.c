#include "support/dictionary.h"

#include "common/hash.h"

/* Keys with one hash take the numbers after it. Sets the key's own, or the one that it would get.
 */
static size_t search(const struct dictionary *dictionary, struct span key, uint64_t *number)
{
    const char *bytes = key.size ? key.data : "";
    *number = hash_bytes(bytes, key.size);
    for (uintptr_t found; (found = (uintptr_t)map_get(&dictionary->indexes, *number)); ++*number) {
        struct span known = dictionary->items[found - 1].key;
        if (known.size == key.size && memcmp(known.data, bytes, key.size) == 0)
            return found - 1;
    }
    return dictionary->count;
}

size_t dictionary_find(const struct dictionary *dictionary, struct span key)
{
    return search(dictionary, key, &(uint64_t){0});
}

size_t dictionary_index(struct dictionary *dictionary, struct span key)
{
    uint64_t number;
    size_t index = search(dictionary, key, &number);
    if (index == dictionary->count) {
        char *copy = must(malloc(key.size + 1));
        *(char *)mempcpy(copy, key.size ? key.data : "", key.size) = '\0';
        PUSH(*dictionary)->key = (struct span){copy, key.size};
        map_set(&dictionary->indexes, number, (void *)(index + 1));
    }
    return index;
}

void *dictionary_get(const struct dictionary *dictionary, struct span key)
{
    size_t index = dictionary_find(dictionary, key);
    return index < dictionary->count ? dictionary->items[index].value : NULL;
}

struct dictionary_entry *dictionary_add(struct dictionary *dictionary, struct span key)
{
    size_t index = dictionary_index(dictionary, key);
    return &dictionary->items[index];
}

void *dictionary_value(struct dictionary *dictionary, struct span key, size_t size)
{
    struct dictionary_entry *entry = dictionary_add(dictionary, key);
    if (!entry->value)
        entry->value = allocate(size);
    return entry->value;
}

void dictionary_clear(struct dictionary *dictionary, void (*release)(void *value))
{
    EACH (entry, *dictionary) {
        if (release && entry->value)
            release(entry->value);
        free((char *)entry->key.data);
    }
    free(dictionary->items);
    map_clear(&dictionary->indexes, NULL);
    *dictionary = (struct dictionary){0};
}
