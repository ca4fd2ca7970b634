/* Pieces of text, taken apart without copying. */
#ifndef CALLTAP_COMMON_SPAN_H
#define CALLTAP_COMMON_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct span {
    const char *data;
    size_t size;
};

static inline struct span span_of(const char *text)
{
    return (struct span){text, text ? strlen(text) : 0};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

/* As span_is, in any ASCII letter case. */
bool span_is_keyword(struct span span, const char *keyword);

/* Takes the next item off a list, without the blanks around it. Empty items are passed over. */
bool span_next(struct span *list, const char *separators, struct span *item);

/* Whether `name` matches one of the comma-separated patterns, with `*` and `?`, in any case. */
bool span_matches_any(struct span name, const char *patterns);

/* What follows the last slash. */
struct span span_base_name(struct span path);

#endif
