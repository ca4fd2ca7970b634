/* A hash table whose keys are strings of bytes. Keys are copied, and compared whole. */
#ifndef CALLTAP_SUPPORT_DICTIONARY_H
#define CALLTAP_SUPPORT_DICTIONARY_H

#include "common/span.h"
#include "support/memory.h"

/* Zeroed, it is empty. EACH visits its entries in the order in which they were added. */
struct dictionary {
    struct dictionary_entry {
        struct span key; /* a zero byte follows it */
        void *value;
    } * items;
    size_t count, capacity;
    struct map indexes; /* in `items`, plus 1 */
};

/* The bytes of an array, or of a struct that has no padding, as a key. */
#define KEY_OF(object) ((struct span){(const char *)&(object), sizeof(object)})

/* The key's value, or NULL. */
void *dictionary_get(const struct dictionary *dictionary, struct span key);

/* The key's entry, valid until the next is added. A new one has the value NULL. */
struct dictionary_entry *dictionary_add(struct dictionary *dictionary, struct span key);

/* The key's value. A new key gets `size` zeroed bytes, for dictionary_clear to free. */
void *dictionary_value(struct dictionary *dictionary, struct span key, size_t size);

/* The key's index in `items`, or `count` when it is not there. */
size_t dictionary_find(const struct dictionary *dictionary, struct span key);

/* The same, after adding it if it is new. This numbers strings from 0. */
size_t dictionary_index(struct dictionary *dictionary, struct span key);

/* Empties it, giving each value that is not NULL to `release` unless that is NULL. */
void dictionary_clear(struct dictionary *dictionary, void (*release)(void *value));

#endif
