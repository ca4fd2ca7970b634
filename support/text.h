/* Building text, and making the traced program's text fit to store and to show. */
#ifndef CALLTAP_SUPPORT_TEXT_H
#define CALLTAP_SUPPORT_TEXT_H

#include "common/span.h"
#include "support/memory.h"

#include <stdarg.h>
#include <stdint.h>

#define PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))

/* Zeroed, it is empty. */
struct text {
    char *data;
    size_t size, capacity;
};

void text_grow(struct text *text, size_t more);

/* Room for `more` bytes at the end, which the caller fills and adds to `size`. */
static inline char *text_room(struct text *text, size_t more)
{
    if (text->capacity - text->size <= more)
        text_grow(text, more);
    return text->data + text->size;
}

static inline void text_add_span(struct text *text, struct span span)
{
    if (span.size > 0)
        memcpy(text_room(text, span.size), span.data, span.size);
    text->size += span.size;
}

static inline void text_add(struct text *text, const char *string)
{
    text_add_span(text, span_of(string));
}

static inline void text_add_char(struct text *text, char letter)
{
    *text_room(text, 1) = letter;
    text->size++;
}

/* Adds `separator` unless the text is empty. */
void text_separate(struct text *text, const char *separator);

/* printf is the largest cost of writing events, so whole numbers have their own routines. */
#define NUMBER_SIZE 21
char *write_unsigned(char *at, uint64_t value);
char *write_signed(char *at, int64_t value);
char *write_hex(char *at, uint64_t value);

void text_printf(struct text *text, const char *format, ...) PRINTF(2, 3);
void text_vprintf(struct text *text, const char *format, va_list arguments) PRINTF(2, 0);

/* Valid until the text changes. */
const char *text_string(struct text *text);

/* Hands the string over to the caller, and leaves the text empty. */
char *text_take(struct text *text);
void text_free(struct text *text);

char *format(const char *pattern, ...) PRINTF(1, 2) __attribute__((returns_nonnull));

/* As UTF-8: each byte that is not becomes \xNN. */
void text_add_valid(struct text *text, struct span bytes);

/* As text_add_valid, and control characters become \n, \t, \xNN or \uNNNN. */
void text_add_printable(struct text *text, struct span bytes);

/* As Markdown: each line is a paragraph, or after `- ` an item of a list. */
void text_add_paragraphs(struct text *text, const char *lines);

/* As one word of the shell's, quoted if it needs to be. */
void text_add_shell_word(struct text *text, struct span word);

/* The columns that printable text takes on a terminal. */
size_t text_width(struct span printable);

/* As much of it as fits in that many columns. */
struct span text_fitting(struct span printable, size_t columns);

/* Short forms for people: "2.8 ms", "12,000", "4.0 KiB". */
struct brief {
    char text[32];
};
struct brief brief_duration(double nanoseconds);
struct brief brief_count(int64_t count);
struct brief brief_bytes(double bytes);

#endif
