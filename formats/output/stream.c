#include "formats/output/stream.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

void *stream_new(size_t size, int fd, struct sink methods)
{
    struct stream *stream = allocate(size);
    *stream = (struct stream){.sink = methods, .fd = fd, .to_terminal = isatty(fd)};
    return stream;
}

int write_all(int fd, struct span bytes)
{
    while (bytes.size > 0) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return -errno;
        /* Another process may have made a shared pipe or terminal non-blocking. */
        if (written < 0)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else
            bytes = (struct span){bytes.data + written, bytes.size - (size_t)written};
    }
    return 0;
}

void stream_flush(struct stream *stream)
{
    if (!stream->error)
        stream->error =
            write_all(stream->fd, (struct span){stream->buffer.data, stream->buffer.size});
    stream->sink.full = stream->error != 0;
    stream->buffer.size = 0;
}

int stream_finish(struct sink *sink)
{
    struct stream *stream = (struct stream *)sink;
    stream_flush(stream);
    int error = stream->error;
    text_free(&stream->buffer);
    free(stream);
    return error;
}

void text_add_number(struct text *text, const struct cell *cell, char decimal_mark)
{
    size_t start = text->size;
    if (cell->type == CELL_INTEGER) {
        char *at = text_room(text, NUMBER_SIZE);
        text->size += (size_t)(write_signed(at, cell->integer) - at);
        return;
    }
    text_printf(text, "%.15g", cell->real);
    char *point = memchr(text->data + start, '.', text->size - start);
    if (point)
        *point = decimal_mark;
}
