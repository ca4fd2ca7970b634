#include "common/span.h"

/* The locale's idea of case belongs to the traced program. */
static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

bool span_is_keyword(struct span span, const char *keyword)
{
    if (span.size != strlen(keyword))
        return false;
    for (size_t i = 0; i < span.size; i++)
        if (lower(span.data[i]) != lower(keyword[i]))
            return false;
    return true;
}

bool span_next(struct span *list, const char *separators, struct span *item)
{
    while (list->size > 0) {
        size_t size = 0;
        while (size < list->size && !strchr(separators, list->data[size]))
            size++;
        *item = (struct span){list->data, size};
        size += size < list->size;
        *list = (struct span){list->data + size, list->size - size};
        while (item->size > 0 && is_blank(item->data[0]))
            *item = (struct span){item->data + 1, item->size - 1};
        while (item->size > 0 && is_blank(item->data[item->size - 1]))
            item->size--;
        if (item->size > 0)
            return true;
    }
    return false;
}

/* fnmatch allocates in multibyte locales, which the runtime must not. */
static bool matches(struct span name, struct span pattern)
{
    size_t n = 0, p = 0, after_star = 0, retry = 0;
    while (n < name.size) {
        if (p < pattern.size && pattern.data[p] == '*') {
            after_star = ++p;
            retry = n;
        } else if (p < pattern.size &&
                   (pattern.data[p] == '?' || lower(pattern.data[p]) == lower(name.data[n]))) {
            p++;
            n++;
        } else if (after_star > 0) {
            p = after_star;
            n = ++retry;
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*')
        p++;
    return p == pattern.size;
}

bool span_matches_any(struct span name, const char *patterns)
{
    struct span list = span_of(patterns), pattern;
    while (span_next(&list, ",", &pattern))
        if (matches(name, pattern))
            return true;
    return false;
}

struct span span_base_name(struct span path)
{
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slash ? (struct span){slash + 1, (size_t)(path.data + path.size - slash - 1)} : path;
}
