/* The buffered descriptor that the textual formats write to. */
#ifndef CALLTAP_OUTPUT_STREAM_H
#define CALLTAP_OUTPUT_STREAM_H

#include "formats/output/output.h"

#define STREAM_BUFFER_SIZE 262144

/* The first member of each such format's own structure. */
struct stream {
    struct sink sink;
    int fd;
    int error; /* the first, as a negative errno */
    bool to_terminal;
    struct text buffer;
    const char *const *columns;
    size_t column_count;
};

/* `size` is that of the format's structure, which is zeroed. */
void *stream_new(size_t size, int fd, struct sink methods);

void stream_flush(struct stream *stream);
int stream_finish(struct sink *sink);

static inline void stream_end_row(struct stream *stream)
{
    if (stream->buffer.size >= STREAM_BUFFER_SIZE)
        stream_flush(stream);
}

/* A CELL_INTEGER or CELL_REAL, whatever the locale. */
void text_add_number(struct text *text, const struct cell *cell, char decimal_mark);

/* Writes all of it. 0 or a negative errno. */
int write_all(int fd, struct span bytes);

#endif
