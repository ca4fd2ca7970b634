/* An array of objects, one to a line. */
#include "formats/output/json.h"

#include "formats/output/stream.h"

#include <math.h>

struct json {
    struct stream stream;
    bool has_rows;
};

/* How many bytes at its start are sure to need no escape. */
static size_t plain_start(struct span text)
{
    size_t size = 0;
    while (size < text.size && (uint8_t)(text.data[size] - ' ') < 0x7F - ' ' &&
           text.data[size] != '"' && text.data[size] != '\\')
        size++;
    return size;
}

static void add_string(struct text *buffer, struct span text, bool plain)
{
    const size_t copied = plain ? text.size : plain_start(text);
    text_add_char(buffer, '"');
    text_add_span(buffer, (struct span){text.data, copied});
    for (size_t i = copied; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        /* JSON allows the controls from U+007F to U+009F as they are, but a terminal obeys them. */
        if (byte == 0xC2 && i + 1 < text.size && (uint8_t)text.data[i + 1] < 0xA0)
            text_printf(buffer, "\\u%04x", (uint8_t)text.data[++i]);
        else if (byte < ' ' || byte == 0x7F)
            text_printf(buffer, "\\u%04x", byte);
        else if (byte == '"' || byte == '\\')
            text_add_span(buffer, (struct span){(const char[]){'\\', (char)byte}, 2});
        else
            text_add_char(buffer, (char)byte);
    }
    text_add_char(buffer, '"');
}

void text_add_json(struct text *text, const struct cell *cell)
{
    if (cell->type == CELL_TEXT)
        add_string(text, cell->text, cell->plain);
    else if (cell->type == CELL_INTEGER || (cell->type == CELL_REAL && isfinite(cell->real)))
        text_add_number(text, cell, '.');
    else
        text_add(text, "null");
}

void text_add_json_string(struct text *text, const char *string)
{
    add_string(text, span_of(string), false);
}

static void begin_table(struct sink *sink, const char *table, const char *const *columns,
                        size_t count)
{
    (void)table;
    struct json *json = (struct json *)sink;
    json->stream.columns = columns;
    json->stream.column_count = count;
    json->has_rows = false;
    text_add(&json->stream.buffer, "[");
}

static void row(struct sink *sink, const struct cell *cells)
{
    struct json *json = (struct json *)sink;
    struct text *buffer = &json->stream.buffer;
    text_add(buffer, json->has_rows ? ",\n{" : "\n{");
    json->has_rows = true;
    for (size_t i = 0; i < json->stream.column_count; i++) {
        text_add(buffer, i ? ", " : "");
        text_add_json_string(buffer, json->stream.columns[i]);
        text_add(buffer, ": ");
        text_add_json(buffer, &cells[i]);
    }
    text_add_char(buffer, '}');
    stream_end_row(&json->stream);
}

static void end_table(struct sink *sink)
{
    struct json *json = (struct json *)sink;
    text_add(&json->stream.buffer, json->has_rows ? "\n]\n" : "]\n");
}

struct sink *json_sink(int fd)
{
    return stream_new(sizeof(struct json), fd,
                      (struct sink){begin_table, row, end_table, stream_finish, false});
}
