/* Entries: a kind, a size, then numbers and byte strings in an order that the kind fixes. */
#ifndef CALLTAP_TRACE_ENTRY_H
#define CALLTAP_TRACE_ENTRY_H

#include "formats/trace/format.h"
#include "formats/trace/varint.h"

/* An entry being written into the caller's memory. What does not fit is cut, never overrun. */
struct entry {
    uint8_t *start, *at, *end;
};

void entry_begin(struct entry *entry, void *memory, size_t size, enum entry_kind kind);
void entry_number(struct entry *entry, uint64_t value);
void entry_bytes(struct entry *entry, const void *bytes, size_t size);
void entry_text(struct entry *entry, const char *text);
void entry_anchor(struct entry *entry, const struct anchor *anchor);

/* Writes a NULL-terminated list as one byte string, with a zero byte after each word. */
void entry_words(struct entry *entry, char *const *words);

/* Completes the entry, and returns its whole size. */
size_t entry_end(struct entry *entry);

/* Who wrote a journal entry, or whom it is about. */
struct journal_subject {
    uint64_t pid, pid_namespace;
    struct anchor when;
};

/* As entry_begin and entry_end, inside the journal's frame, which starts at `memory`. */
void journal_begin(struct entry *entry, void *memory, size_t size, enum entry_kind kind,
                   const struct journal_subject *subject);
size_t journal_end(struct entry *entry);

/* Follows journal_begin, for JOURNAL_START_UNTRACED. */
void journal_untraced(struct entry *entry, uint64_t parent, const char *note, const char *path,
                      char *const *arguments);

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Takes the next entry off `entries`. False at their end, or where one is cut short. */
bool entry_next(struct cursor *entries, unsigned *kind, struct cursor *fields);
struct bytes entry_get_bytes(struct cursor *fields);
struct anchor entry_get_anchor(struct cursor *fields);

/* A number that is stored plus 1. INT64_MIN for 0, which stands for unknown. */
int64_t entry_get_optional(struct cursor *fields);

uint32_t trace_checksum(const void *data, size_t size);

#endif
