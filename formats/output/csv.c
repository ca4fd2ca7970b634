/* RFC 4180, in UTF-8. */
#include "formats/output/stream.h"

struct csv {
    struct stream stream;
    struct csv_style style;
    bool trusts_plain; /* plain text may hold an unusual separator */
    struct text escaped;
};

/* A spreadsheet takes a negative number for what it is. */
static bool looks_like_formula(struct span text)
{
    size_t digits = text.data[0] == '-', blanks = 0;
    while (digits > 0 && digits < text.size && text.data[digits] >= '0' && text.data[digits] <= '9')
        digits++;
    if (digits == text.size && digits > 1)
        return false;
    while (blanks + 1 < text.size && text.data[blanks] == ' ')
        blanks++;
    return text.data[blanks] && strchr("=+-@\t\r", text.data[blanks]);
}

static void add_field(struct csv *csv, struct span text, bool guard)
{
    struct text *buffer = &csv->stream.buffer;
    bool quoted = false;
    for (size_t i = 0; i < text.size && !quoted; i++)
        quoted = text.data[i] == csv->style.separator || strchr("\"\r\n,;\t", text.data[i]);
    if (quoted)
        text_add_char(buffer, '"');
    if (guard)
        text_add_char(buffer, '\'');
    for (const char *quote; quoted && (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote - text.data) + 1;
        text_add_span(buffer, (struct span){text.data, size});
        text_add_char(buffer, '"');
        text = (struct span){text.data + size, text.size - size};
    }
    text_add_span(buffer, text);
    if (quoted)
        text_add_char(buffer, '"');
}

static void add_cell(struct csv *csv, const struct cell *cell)
{
    struct text *escaped = &csv->escaped;
    escaped->size = 0;
    if (cell->type == CELL_INTEGER || cell->type == CELL_REAL) {
        text_add_number(escaped, cell, csv->style.decimal_comma ? ',' : '.');
        if (memchr(escaped->data, csv->style.separator, escaped->size))
            add_field(csv, (struct span){escaped->data, escaped->size}, false);
        else
            text_add_span(&csv->stream.buffer, (struct span){escaped->data, escaped->size});
    } else if (cell->type == CELL_TEXT && csv->stream.to_terminal) {
        text_add_printable(escaped, cell->text);
        add_field(csv, (struct span){escaped->data, escaped->size}, looks_like_formula(cell->text));
    } else if (cell->type == CELL_TEXT) {
        add_field(csv, cell->text, looks_like_formula(cell->text));
    }
}

static void row(struct sink *sink, const struct cell *cells)
{
    struct csv *csv = (struct csv *)sink;
    struct text *buffer = &csv->stream.buffer;
    for (const struct cell *cell = cells; cell < cells + csv->stream.column_count; cell++) {
        bool plain_text = cell->type == CELL_TEXT && cell->plain;
        char *at = text_room(buffer, plain_text ? cell->text.size + 2 : NUMBER_SIZE + 2);
        if (plain_text && csv->trusts_plain) {
            at = mempcpy(at, cell->text.data, cell->text.size);
        } else if (cell->type == CELL_INTEGER && csv->trusts_plain) {
            at = write_signed(at, cell->integer);
        } else if (cell->type != CELL_EMPTY) {
            add_cell(csv, cell);
            at = text_room(buffer, 2);
        }
        *at++ = csv->style.separator;
        buffer->size = (size_t)(at - buffer->data);
    }
    buffer->size -= csv->stream.column_count > 0;
    /* A row of one empty cell would pass for no row. */
    if (csv->stream.column_count == 1 && cells[0].type == CELL_EMPTY)
        text_add(buffer, "\"\"");
    text_add(buffer, "\r\n");
    stream_end_row(&csv->stream);
}

static void begin_table(struct sink *sink, const char *table, const char *const *columns,
                        size_t count)
{
    (void)table;
    struct csv *csv = (struct csv *)sink;
    struct cell *cells OWNED = allocate(count * sizeof *cells);
    csv->stream.column_count = count;
    for (size_t i = 0; i < count; i++)
        cells[i] = text_cell(columns[i]);
    row(sink, cells);
}

static void end_table(struct sink *sink)
{
    text_free(&((struct csv *)sink)->escaped);
}

struct sink *csv_sink(int fd, const struct csv_style *style)
{
    struct csv *csv = stream_new(sizeof *csv, fd,
                                 (struct sink){begin_table, row, end_table, stream_finish, false});
    csv->style = *style;
    csv->trusts_plain = !text_is_plain((struct span){(const char[]){'x', style->separator}, 2});
    if (style->byte_order_mark)
        text_add(&csv->stream.buffer, "\xEF\xBB\xBF");
    return &csv->stream.sink;
}
