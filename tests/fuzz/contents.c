/*
 * The contents of chunks, behind their checksums. The input is a .trace or .samples file and then a
 * list of changes, which are made to the unpacked bytes before they are packed again.
 */
#include "formats/trace/samples_format.h"
#include "fuzzing.h"

struct change {
    uint16_t place;
    uint8_t chunk, value;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct chunk_encoder encoder;
    static uint8_t streams[2][CHUNK_BLOCK_MAX];
    struct chunk_list list = {0};
    struct text file = {0};
    chunks_scan(&list, -1, data, size);
    EACH (chunk, list.chunks) {
        struct chunk_header header;
        int header_size = chunk_parse_header(data + chunk->offset, chunk->size, &header);
        size_t sizes[] = {header.times_size, header.body_size};
        if (chunk_decode(&header, data + chunk->offset + header_size, streams[0], streams[1]) != 0)
            continue;
        for (size_t at = list.whole_size; at + sizeof(struct change) <= size;
             at += sizeof(struct change)) {
            struct change change;
            memcpy(&change, data + at, sizeof change);
            size_t stream = change.chunk & 1;
            if ((change.chunk >> 1) % list.chunks.count == (size_t)(chunk - list.chunks.items) &&
                sizes[stream])
                streams[stream][change.place % sizes[stream]] = change.value;
        }
        text_add_span(&file, (struct span){(char *)encoder.output,
                                           chunk_encode(&encoder, header, streams[0], streams[1])});
    }
    write_file("host-1-0" TRACE_SUFFIX, text_string(&file), file.size);
    write_file("host-1-0" SAMPLES_SUFFIX, text_string(&file), file.size);
    text_free(&file);
    free(list.chunks.items);
    read_run();
    return 0;
}
