/* Strings by number, for the formats that write each only once. */
#ifndef CALLTAP_SUPPORT_NAMES_H
#define CALLTAP_SUPPORT_NAMES_H

#include "support/text.h"

/* Zeroed, it is empty. */
struct names {
    char **items;
    size_t count, capacity;
    struct map places;
};

/* The name's place in `items`. One that is new gets the next. */
size_t names_place(struct names *names, struct span name);

/* Its place, or `count`. */
size_t names_find(const struct names *names, struct span name);

/* It is empty afterwards. */
void names_clear(struct names *names);

#endif
