#include "formats/trace/entry.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Room that a byte string leaves for the numbers after it. */
#define NUMBERS_RESERVE 96

uint32_t trace_checksum(const void *data, size_t size)
{
    return XXH32(data, size, 0);
}

void entry_begin(struct entry *entry, void *memory, size_t size, enum entry_kind kind)
{
    struct entry_header header = {.kind = (uint16_t)kind};
    memcpy(memory, &header, sizeof header);
    entry->start = memory;
    entry->at = entry->start + sizeof header;
    entry->end = entry->start + (size < UINT16_MAX ? size : UINT16_MAX);
}

void entry_number(struct entry *entry, uint64_t value)
{
    if (entry->end - entry->at >= VARINT_MAX)
        entry->at = varint_put(entry->at, value);
}

/* Writes the length of a byte string, cut to what fits, and returns it. */
static size_t begin_bytes(struct entry *entry, size_t size)
{
    size_t room = (size_t)(entry->end - entry->at);
    room = room > NUMBERS_RESERVE ? room - NUMBERS_RESERVE : 0;
    size = size < room ? size : room;
    entry_number(entry, size);
    return size;
}

void entry_bytes(struct entry *entry, const void *bytes, size_t size)
{
    size = begin_bytes(entry, size);
    if (bytes)
        entry->at = mempcpy(entry->at, bytes, size);
}

void entry_text(struct entry *entry, const char *text)
{
    entry_bytes(entry, text, text ? strlen(text) : 0);
}

void entry_words(struct entry *entry, char *const *words)
{
    size_t left = 0;
    for (char *const *word = words; word && *word; word++)
        left += strlen(*word) + 1;
    left = begin_bytes(entry, left);
    for (; left > 0 && words && *words; words++) {
        size_t size = strlen(*words) + 1;
        size = size < left ? size : left;
        entry->at = mempcpy(entry->at, *words, size);
        left -= size;
    }
}

void entry_anchor(struct entry *entry, const struct anchor *anchor)
{
    entry_number(entry, anchor->ticks);
    entry_number(entry, anchor->monotonic_ns);
    entry_number(entry, anchor->realtime_ns);
}

size_t entry_end(struct entry *entry)
{
    size_t size = (size_t)(entry->at - entry->start);
    uint16_t fields_size = (uint16_t)(size - sizeof(struct entry_header));
    memcpy(entry->start + offsetof(struct entry_header, size), &fields_size, sizeof fields_size);
    return size;
}

void journal_begin(struct entry *entry, void *memory, size_t size, enum entry_kind kind,
                   const struct journal_subject *subject)
{
    entry_begin(entry, (uint8_t *)memory + sizeof(struct journal_header),
                size - sizeof(struct journal_header), kind);
    entry_number(entry, subject->pid);
    entry_number(entry, subject->pid_namespace);
    entry_anchor(entry, &subject->when);
}

size_t journal_end(struct entry *entry)
{
    size_t size = entry_end(entry);
    struct journal_header header = {JOURNAL_MAGIC | TRACE_VERSION << 24,
                                    trace_checksum(entry->start, size)};
    memcpy(entry->start - sizeof header, &header, sizeof header);
    return sizeof header + size;
}

void journal_untraced(struct entry *entry, uint64_t parent, const char *note, const char *path,
                      char *const *arguments)
{
    entry_number(entry, parent);
    entry_text(entry, note);
    entry_text(entry, path);
    entry_words(entry, arguments);
}

bool entry_next(struct cursor *entries, unsigned *kind, struct cursor *fields)
{
    struct entry_header header;
    size_t left = (size_t)(entries->end - entries->at);
    if (left >= sizeof header)
        memcpy(&header, entries->at, sizeof header);
    if (left < sizeof header || header.size > left - sizeof header) {
        entries->overrun = left > 0;
        return false;
    }
    *kind = header.kind;
    *fields = (struct cursor){.at = entries->at + sizeof header};
    entries->at = fields->end = fields->at + header.size;
    return true;
}

struct bytes entry_get_bytes(struct cursor *fields)
{
    uint64_t size = varint_get(fields);
    if (size > (uint64_t)(fields->end - fields->at)) {
        fields->overrun = true;
        size = 0;
    }
    struct bytes bytes = {fields->at, size};
    fields->at += size;
    return bytes;
}

struct anchor entry_get_anchor(struct cursor *fields)
{
    struct anchor anchor;
    anchor.ticks = varint_get(fields);
    anchor.monotonic_ns = varint_get(fields);
    anchor.realtime_ns = varint_get(fields);
    return anchor;
}

int64_t entry_get_optional(struct cursor *fields)
{
    uint64_t value = varint_get(fields);
    return value && value <= INT64_MAX ? (int64_t)value - 1 : INT64_MIN;
}
