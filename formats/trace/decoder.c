#include "formats/trace/decoder.h"

#include "common/files.h"
#include "formats/trace/loading.h"

#include <errno.h>

struct chunk_reader *chunk_reader_new(void)
{
    struct chunk_reader *reader = must(malloc(sizeof *reader));
    reader->process = NULL;
    reader->fd = -1;
    return reader;
}

void chunk_reader_free(struct chunk_reader *reader)
{
    file_close(reader->fd);
    free(reader);
}

static int read_packed(struct chunk_reader *reader, const struct process *process,
                       const struct chunk *chunk)
{
    if (reader->process != process) {
        uint64_t size;
        file_close(reader->fd);
        reader->fd = open_raw_file(process->trace_path, &size);
        reader->process = process;
    }
    if (reader->fd < 0)
        return reader->fd;
    return file_read_at(reader->fd, reader->packed, chunk->size, chunk->offset) == chunk->size
               ? 0
               : -EIO;
}

int chunk_reader_load(struct chunk_reader *reader, const struct process *process,
                      const struct chunk *chunk)
{
    const uint8_t *packed = chunk->in_snapshot
                                ? (const uint8_t *)process->snapshot.data + chunk->offset
                                : reader->packed;
    int error = chunk->in_snapshot ? 0 : read_packed(reader, process, chunk);
    if (error)
        return error;
    /* The file may have changed since it was indexed. */
    int header_size = chunk_parse_header(packed, chunk->size, &reader->header);
    if (header_size < 0 || (uint32_t)header_size + reader->header.payload_size != chunk->size)
        return -EBADMSG;
    reader->payload = packed + header_size;
    return 0;
}

int chunk_reader_unpack(struct chunk_reader *reader)
{
    return chunk_decode(&reader->header, reader->payload, reader->times, reader->body);
}

struct decoder decoder_begin_apart(struct chunk_reader *reader, struct record_history *history,
                                   const struct process *process, struct text *copy)
{
    const struct chunk_header *header = &reader->header;
    struct decoder decoder = decoder_begin(reader, history, process);
    copy->size = 0;
    uint8_t *times = (uint8_t *)text_room(copy, header->times_size + header->body_size);
    uint8_t *body = mempcpy(times, reader->times, header->times_size);
    decoder.times = (struct cursor){.at = times, .end = body};
    decoder.body =
        (struct cursor){.at = body, .end = mempcpy(body, reader->body, header->body_size)};
    return decoder;
}
