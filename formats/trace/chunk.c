#include "formats/trace/chunk.h"

#include "formats/trace/entry.h"

#include <errno.h>
#include <string.h>

/* LZ4's magic; independent blocks of 64 KiB at most, each with a checksum; a check byte. */
static const uint8_t frame_start[] = {0x04, 0x22, 0x4D, 0x18, 0x70, 0x40, 0xAD};

#define SAMPLE_STEP 97
#define BLOCK_STORED 0x80000000U
#define CHECKED_FROM offsetof(struct chunk_header, magic)
#define FRAME_SIZE_FROM offsetof(struct chunk_header, checksum)

static uint8_t *put_word(uint8_t *at, uint32_t word)
{
    return mempcpy(at, &word, sizeof word);
}

static uint8_t *put_block(struct chunk_encoder *encoder, uint8_t *at, const uint8_t *data,
                          uint32_t size, bool compress)
{
    if (size == 0)
        return at;
    uint8_t *packed = at + sizeof(uint32_t);
    uint32_t packed_size =
        !compress
            ? 0
            : (uint32_t)LZ4_compress_fast_extState(&encoder->lz4, (const char *)data,
                                                   (char *)packed, (int)size, (int)size - 1, 1);
    put_word(at, packed_size ? packed_size : size | BLOCK_STORED);
    if (packed_size == 0) {
        memcpy(packed, data, size);
        packed_size = size;
    }
    return put_word(packed + packed_size, trace_checksum(packed, packed_size));
}

/* Times of one byte a call are noise with many short repeats: LZ4 is at its slowest, and gains
 * little. */
static bool is_tight_loop(const uint8_t *times, uint32_t size)
{
    uint32_t long_ones = 0;
    for (uint32_t i = 0; i < size; i += SAMPLE_STEP)
        long_ones += times[i] >> 4 == TIME_FOLLOWS || (times[i] & 15) == TIME_FOLLOWS;
    return long_ones * SAMPLE_STEP < size / 4;
}

struct chunk_header chunk_describe(const struct live_buffer *buffer, uint32_t stream)
{
    return (struct chunk_header){
        .kind = stream == STREAM_DEFINITIONS ? CHUNK_DEFINITIONS : CHUNK_EVENTS,
        .stream = stream,
        .sequence = published_sequence(buffer->published),
        .thread = buffer->thread,
        .categories = buffer->categories,
        .times_size = published_times(buffer->published),
        .body_size = published_body(buffer->published),
        .base = buffer->base,
        .earliest = buffer->earliest,
        .latest = buffer->latest > buffer->furthest ? buffer->latest : buffer->furthest,
        .anchor = buffer->anchor,
    };
}

size_t chunk_encode(struct chunk_encoder *encoder, struct chunk_header header, const uint8_t *times,
                    const uint8_t *body)
{
    uint8_t *payload = encoder->output + sizeof header;
    uint8_t *at = mempcpy(payload, frame_start, sizeof frame_start);
    at = put_block(encoder, at, times, header.times_size, !is_tight_loop(times, header.times_size));
    at = put_block(encoder, at, body, header.body_size, true);
    at = put_word(at, 0);

    header.frame_magic = CHUNK_FRAME_MAGIC;
    header.frame_size = sizeof header - FRAME_SIZE_FROM;
    header.magic = CHUNK_MAGIC;
    header.version = TRACE_VERSION;
    header.payload_size = (uint32_t)(at - payload);
    header.checksum =
        trace_checksum((uint8_t *)&header + CHECKED_FROM, sizeof header - CHECKED_FROM);
    memcpy(encoder->output, &header, sizeof header);
    return (size_t)(at - encoder->output);
}

int chunk_parse_header(const uint8_t *bytes, size_t size, struct chunk_header *header)
{
    if (size < sizeof *header)
        return -EBADMSG;
    memcpy(header, bytes, sizeof *header);
    size_t header_size = (size_t)header->frame_size + FRAME_SIZE_FROM;
    if (header->frame_magic != CHUNK_FRAME_MAGIC || header->magic != CHUNK_MAGIC ||
        header_size < offsetof(struct chunk_header, stream) || header_size > size ||
        header->checksum != trace_checksum(bytes + CHECKED_FROM, header_size - CHECKED_FROM))
        return -EBADMSG;
    if (header->version > TRACE_VERSION)
        return -EPROTO;
    if (header_size < sizeof *header || header->payload_size > CHUNK_PAYLOAD_MAX ||
        header->times_size > CHUNK_BLOCK_MAX || header->body_size > CHUNK_BLOCK_MAX)
        return -EBADMSG;
    return (int)header_size;
}

static bool get_word(struct cursor *cursor, uint32_t *word)
{
    if ((size_t)(cursor->end - cursor->at) < sizeof *word)
        return false;
    memcpy(word, cursor->at, sizeof *word);
    cursor->at += sizeof *word;
    return true;
}

static bool get_block(struct cursor *cursor, uint8_t *data, uint32_t size)
{
    uint32_t word, checksum;
    if (size == 0)
        return true;
    if (!get_word(cursor, &word))
        return false;
    const uint8_t *packed = cursor->at;
    uint32_t packed_size = word & ~BLOCK_STORED;
    if (packed_size > (size_t)(cursor->end - packed))
        return false;
    cursor->at += packed_size;
    if (!get_word(cursor, &checksum) || checksum != trace_checksum(packed, packed_size))
        return false;
    if (!(word & BLOCK_STORED))
        return LZ4_decompress_safe((const char *)packed, (char *)data, (int)packed_size,
                                   CHUNK_BLOCK_MAX) == (int)size;
    if (packed_size == size)
        memcpy(data, packed, size);
    return packed_size == size;
}

int chunk_decode(const struct chunk_header *header, const uint8_t *payload, uint8_t *times,
                 uint8_t *body)
{
    uint32_t end_mark;
    if (header->payload_size < sizeof frame_start ||
        memcmp(payload, frame_start, sizeof frame_start) != 0)
        return -EBADMSG;
    struct cursor cursor = {.at = payload + sizeof frame_start,
                            .end = payload + header->payload_size};
    bool whole = get_block(&cursor, times, header->times_size) &&
                 get_block(&cursor, body, header->body_size) && get_word(&cursor, &end_mark) &&
                 end_mark == 0 && cursor.at == cursor.end;
    return whole ? 0 : -EBADMSG;
}
