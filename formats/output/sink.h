/* Rows on their way from a table to a format. */
#ifndef CALLTAP_OUTPUT_SINK_H
#define CALLTAP_OUTPUT_SINK_H

#include "common/span.h"

#include <stdint.h>

enum cell_type { CELL_EMPTY, CELL_INTEGER, CELL_REAL, CELL_TEXT, CELL_BYTES };

struct cell {
    enum cell_type type;
    bool plain; /* text that no format needs to quote or escape; false when that is not known */
    union {
        int64_t integer;
        double real;
        struct span text; /* valid UTF-8 */
    };
};

/* INT64_MIN stands for an unknown number everywhere. */
static inline struct cell integer_cell(int64_t value)
{
    return (struct cell){.type = value == INT64_MIN ? CELL_EMPTY : CELL_INTEGER, .integer = value};
}

static inline struct cell real_cell(double value)
{
    return (struct cell){.type = CELL_REAL, .real = value};
}

static inline struct cell span_cell(struct span text)
{
    return (struct cell){.type = text.size ? CELL_TEXT : CELL_EMPTY, .text = text};
}

static inline struct cell text_cell(const char *text)
{
    return span_cell(span_of(text));
}

/* Printable ASCII with no quote, backslash or usual separator, that does not start a formula. */
static inline bool text_is_plain(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || text.data[i] > '~' || text.data[i] == '"' ||
            text.data[i] == '\\' || text.data[i] == ',' || text.data[i] == ';' ||
            text.data[i] == '|')
            return false;
    return text.size == 0 || !strchr("=+-@ ", text.data[0]);
}

struct sink {
    /* The names last until the table ends. */
    void (*begin_table)(struct sink *sink, const char *table, const char *const *columns,
                        size_t count);
    void (*row)(struct sink *sink, const struct cell *cells);
    void (*end_table)(struct sink *sink);
    /* Completes the output, and frees the sink. 0 or a negative errno. */
    int (*finish)(struct sink *sink);
    bool full; /* it wants no more rows of this table */
};

#endif
