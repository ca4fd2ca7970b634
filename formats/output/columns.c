/* Aligned columns, for people. The first rows set the widths, and the others stream. */
#include "formats/output/stream.h"

#include <math.h>

#define MEASURED_ROWS 1000
#define WIDEST_PADDING 60

/* Points in time that lie close together must stay apart, so they keep all their digits. */
#define POINTS_IN_TIME "start_ns,end_ns,queued_ns,submit_ns,time_ns"

struct layout {
    enum { AS_NUMBER, AS_DURATION, AS_SECONDS } form;
    size_t width;
    bool numeric;
};

struct columns {
    struct stream stream;
    struct layout *layouts;
    VECTOR(char *) waiting; /* the cells of the rows that are not written yet */
    size_t rows, tables;
    bool in_units;
};

static void write_waiting(struct columns *columns)
{
    struct text *buffer = &columns->stream.buffer;
    size_t count = columns->stream.column_count;
    for (size_t i = 0; i < columns->waiting.count; i++) {
        char *cell OWNED = columns->waiting.items[i];
        const struct layout *layout = &columns->layouts[i % count];
        size_t width = text_width(span_of(cell));
        int padding = width < layout->width ? (int)(layout->width - width) : 0;
        text_printf(buffer, "%*s%s%*s  ", layout->numeric ? padding : 0, "", cell,
                    layout->numeric ? 0 : padding, "");
        if (i % count != count - 1)
            continue;
        while (buffer->size > 0 && buffer->data[buffer->size - 1] == ' ')
            buffer->size--;
        text_add_char(buffer, '\n');
    }
    columns->waiting.count = 0;
    stream_end_row(&columns->stream);
}

static void add_number(struct text *text, const struct cell *cell, const struct layout *layout)
{
    const double value = cell->type == CELL_INTEGER ? (double)cell->integer : cell->real;
    if (layout->form == AS_NUMBER || cell->type == CELL_BYTES || !isfinite(value))
        text_add_number(text, cell, '.');
    else if (layout->form == AS_SECONDS)
        text_printf(text, "%.9f s", value / 1e9);
    else
        text_printf(text, "%s%s", value < 0 ? "-" : "", brief_duration(fabs(value)).text);
}

static void row(struct sink *sink, const struct cell *cells)
{
    struct columns *columns = (struct columns *)sink;
    for (size_t i = 0; i < columns->stream.column_count; i++) {
        struct layout *layout = &columns->layouts[i];
        struct text text = {0};
        if (cells[i].type == CELL_TEXT)
            text_add_printable(&text, cells[i].text);
        else if (cells[i].type != CELL_EMPTY)
            add_number(&text, &cells[i], layout);
        size_t width = text_width(span_of(text_string(&text)));
        if (columns->rows < MEASURED_ROWS) {
            layout->numeric |= cells[i].type == CELL_INTEGER || cells[i].type == CELL_REAL;
            width = width < WIDEST_PADDING ? width : WIDEST_PADDING;
            layout->width = width > layout->width ? width : layout->width;
        }
        *PUSH(columns->waiting) = text_take(&text);
    }
    if (++columns->rows >= MEASURED_ROWS)
        write_waiting(columns);
}

static void begin_table(struct sink *sink, const char *table, const char *const *names,
                        size_t count)
{
    (void)table;
    struct columns *columns = (struct columns *)sink;
    struct cell *cells OWNED = allocate(count * sizeof *cells);
    if (columns->tables++ > 0)
        text_add_char(&columns->stream.buffer, '\n');
    columns->stream.column_count = count;
    columns->layouts = allocate(count * sizeof *columns->layouts);
    columns->rows = 0;
    for (size_t i = 0; i < count; i++) {
        cells[i] = text_cell(names[i]);
        if (columns->in_units && span_matches_any(span_of(names[i]), "*_ns"))
            columns->layouts[i].form =
                span_matches_any(span_of(names[i]), POINTS_IN_TIME) ? AS_SECONDS : AS_DURATION;
    }
    row(sink, cells);
}

static void end_table(struct sink *sink)
{
    struct columns *columns = (struct columns *)sink;
    write_waiting(columns);
    stream_flush(&columns->stream);
    free(columns->layouts);
    free(columns->waiting.items);
    memset(&columns->waiting, 0, sizeof columns->waiting);
}

struct sink *text_sink(int fd, bool in_units)
{
    struct sink *sink =
        stream_new(sizeof(struct columns), fd,
                   (struct sink){begin_table, row, end_table, stream_finish, false});
    ((struct columns *)sink)->in_units = in_units;
    return sink;
}
