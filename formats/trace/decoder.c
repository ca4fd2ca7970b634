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

int chunk_reader_load(struct chunk_reader *reader, const struct process *process,
                      const struct chunk *chunk)
{
    const struct chunk_header *header = &chunk->header;
    if (chunk->in_snapshot)
        return chunk_decode(header, (const uint8_t *)process->snapshot.data + chunk->offset,
                            reader->times, reader->body);
    if (reader->process != process) {
        uint64_t size;
        file_close(reader->fd);
        reader->fd = open_raw_file(process->trace_path, &size);
        reader->process = process;
    }
    if (reader->fd < 0)
        return reader->fd;
    if (file_read_at(reader->fd, reader->payload, header->payload_size, chunk->offset) !=
        header->payload_size)
        return -EIO;
    return chunk_decode(header, reader->payload, reader->times, reader->body);
}
