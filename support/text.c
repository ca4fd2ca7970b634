#include "support/text.h"

#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

#define LAST_CODE_POINT 0x10FFFF

void text_grow(struct text *text, size_t more)
{
    text->capacity = 2 * text->capacity + more + 16;
    text->data = must(realloc(text->data, text->capacity));
}

void text_separate(struct text *text, const char *separator)
{
    if (text->size > 0)
        text_add(text, separator);
}

char *write_unsigned(char *at, uint64_t value)
{
    static const char pairs[] =
        "00010203040506070809101112131415161718192021222324252627282930313233"
        "34353637383940414243444546474849505152535455565758596061626364656667"
        "6869707172737475767778798081828384858687888990919293949596979899";
    static const uint64_t powers[] = {0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                      1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    /* 1233 / 4096 is just under the logarithm of 2. */
    unsigned digits = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    digits += value >= powers[digits];
    char *end = at + digits, *digit = end;
    for (; value >= 10; value /= 100)
        memcpy(digit -= 2, pairs + value % 100 * 2, 2);
    if (digit > at)
        *at = (char)('0' + value);
    return end;
}

char *write_signed(char *at, int64_t value)
{
    if (value < 0)
        *at++ = '-';
    return write_unsigned(at, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

char *write_hex(char *at, uint64_t value)
{
    *at++ = '0';
    *at++ = 'x';
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[value >> shift & 15];
    return at;
}

void text_vprintf(struct text *text, const char *pattern, va_list arguments)
{
    char *formatted OWNED = NULL;
    must(vasprintf(&formatted, pattern, arguments) < 0 ? NULL : formatted);
    text_add(text, formatted);
}

void text_printf(struct text *text, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    text_vprintf(text, pattern, arguments);
    va_end(arguments);
}

char *format(const char *pattern, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, pattern);
    text_vprintf(&text, pattern, arguments);
    va_end(arguments);
    return text_take(&text);
}

const char *text_string(struct text *text)
{
    *text_room(text, 1) = '\0';
    return text->data;
}

char *text_take(struct text *text)
{
    char *string = (char *)text_string(text);
    *text = (struct text){0};
    return string;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

/* The size of the first character, or 0 where that is not UTF-8. main sets the locale. */
static size_t decode(struct span bytes, wchar_t *letter)
{
    size_t size = mbrtowc(letter, bytes.data, bytes.size, &(mbstate_t){0});
    return size > bytes.size || *letter > LAST_CODE_POINT ? 0 : size;
}

static void add_escaped(struct text *text, struct span bytes, bool controls)
{
    while (bytes.size > 0) {
        size_t plain = 0;
        while (plain < bytes.size && bytes.data[plain] >= ' ' && bytes.data[plain] <= '~')
            plain++;
        if (plain > 0) {
            text_add_span(text, (struct span){bytes.data, plain});
            bytes = (struct span){bytes.data + plain, bytes.size - plain};
            continue;
        }
        wchar_t letter = 0;
        size_t size = decode(bytes, &letter);
        /* These reverse the direction of what follows. */
        bool directional =
            (letter >= 0x202A && letter <= 0x202E) || (letter >= 0x2066 && letter <= 0x2069);
        if (size > 0 && !(controls && (iswcntrl((wint_t)letter) || directional)))
            text_add_span(text, (struct span){bytes.data, size});
        else if (size > 1)
            text_printf(text, "\\u%04x", (unsigned)letter);
        else if (size && (letter == '\n' || letter == '\t' || letter == '\r'))
            text_add(text, letter == '\n' ? "\\n" : letter == '\t' ? "\\t" : "\\r");
        else
            text_printf(text, "\\x%02x", (uint8_t)bytes.data[0]);
        size += size == 0;
        bytes = (struct span){bytes.data + size, bytes.size - size};
    }
}

void text_add_valid(struct text *text, struct span bytes)
{
    add_escaped(text, bytes, false);
}

void text_add_printable(struct text *text, struct span bytes)
{
    add_escaped(text, bytes, true);
}

void text_add_shell_word(struct text *text, struct span word)
{
    bool plain = word.size > 0;
    for (size_t i = 0; i < word.size; i++)
        plain &= iswalnum((uint8_t)word.data[i]) || (word.data[i] & 0x80) ||
                 strchr("_-+=.,/:@%", word.data[i]);
    if (plain) {
        text_add_span(text, word);
        return;
    }
    text_add_char(text, '\'');
    for (size_t i = 0; i < word.size; i++)
        text_add_span(text,
                      word.data[i] == '\'' ? span_of("'\\''") : (struct span){word.data + i, 1});
    text_add_char(text, '\'');
}

static size_t measure(struct span *printable, size_t limit)
{
    size_t width = 0, at = 0;
    while (at < printable->size) {
        wchar_t letter = 0;
        size_t size = decode((struct span){printable->data + at, printable->size - at}, &letter);
        int columns = size ? wcwidth(letter) : 1;
        size_t next = width + (size_t)(columns < 0 ? 1 : columns);
        if (next > limit)
            break;
        width = next;
        at += size ? size : 1;
    }
    printable->size = at;
    return width;
}

size_t text_width(struct span printable)
{
    return measure(&printable, SIZE_MAX);
}

struct span text_fitting(struct span printable, size_t columns)
{
    measure(&printable, columns);
    return printable;
}

static struct brief scaled(double value, double step, const char *const *units, size_t count)
{
    struct brief brief;
    size_t unit = 0;
    while (unit + 1 < count && (value < 0 ? -value : value) >= 999.5) {
        value /= step;
        unit++;
    }
    snprintf(brief.text, sizeof brief.text, "%.*f %s", unit > 0 && value < 99.95, value,
             units[unit]);
    return brief;
}

struct brief brief_duration(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return scaled(nanoseconds, 1000, units, LENGTH(units));
}

struct brief brief_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    return scaled(bytes, 1024, units, LENGTH(units));
}

struct brief brief_count(int64_t count)
{
    struct brief brief = {0};
    char digits[NUMBER_SIZE], *at = brief.text;
    size_t length = (size_t)(write_signed(digits, count) - digits);
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return brief;
}

void text_add_paragraphs(struct text *text, const char *lines)
{
    bool was_item = false;
    for (struct span rest = span_of(lines), line; span_next(&rest, "\n", &line);) {
        bool is_item = strncmp(line.data, "- ", 2) == 0;
        text_printf(text, "%s%.*s\n", is_item && was_item ? "" : "\n", (int)line.size, line.data);
        was_item = is_item;
    }
}
