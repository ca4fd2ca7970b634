/* The bytes of a .trace or .samples file: finding its chunks, their headers, and their LZ4. */
#include "formats/trace/loading.h"
#include "shared/fuzzing.h"

#define LZ4_FRAME_START_SIZE 7
#define LZ4_BLOCK_SIZE_MASK 0x7FFFFFFFU

/* A checksum of 0 is left wrong, so that the input can have damage too. */
static void put_checksum(uint8_t *checksum, const uint8_t *data, size_t size)
{
    uint32_t value;
    memcpy(&value, checksum, sizeof value);
    value = value ? trace_checksum(data, size) : 0;
    memcpy(checksum, &value, sizeof value);
}

/* Gives the header at `at`, and the blocks after it, the checksums that they should have. */
static void repair_chunk(uint8_t *at, const uint8_t *end)
{
    const size_t checked_from = offsetof(struct chunk_header, magic);
    struct chunk_header header;
    memcpy(&header, at, sizeof header);
    size_t size = header.frame_size + offsetof(struct chunk_header, checksum);
    if (size < checked_from || size + LZ4_FRAME_START_SIZE > (size_t)(end - at))
        return;
    put_checksum(at + offsetof(struct chunk_header, checksum), at + checked_from,
                 size - checked_from);
    at += size + LZ4_FRAME_START_SIZE;
    for (uint32_t word; (size_t)(end - at) >= 2 * sizeof word; at += size + 2 * sizeof word) {
        memcpy(&word, at, sizeof word);
        size = word & LZ4_BLOCK_SIZE_MASK;
        if (word == 0 || size + 2 * sizeof word > (size_t)(end - at))
            return;
        put_checksum(at + sizeof word + size, at + sizeof word, size);
    }
}

static void repair_checksums(uint8_t *file, size_t size)
{
    const uint32_t magic = CHUNK_FRAME_MAGIC;
    const uint8_t *end = file + size;
    for (uint8_t *at = file; (at = memmem(at, (size_t)(end - at), &magic, sizeof magic)); at++)
        if ((size_t)(end - at) >= sizeof(struct chunk_header))
            repair_chunk(at, end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t times[CHUNK_BLOCK_MAX], body[CHUNK_BLOCK_MAX];
    uint8_t *file OWNED = exact_copy((struct bytes){data, size});
    struct chunk_list list = {0};
    repair_checksums(file, size);
    chunks_scan(&list, -1, file, size);
    REQUIRE(list.whole_size <= size && list.skipped_bytes <= size);
    EACH (chunk, list.chunks) {
        struct chunk_header header;
        REQUIRE(chunk->offset + chunk->size <= size);
        REQUIRE(chunk->size <= CHUNK_HEADER_MAX + CHUNK_PAYLOAD_MAX);
        uint8_t *packed OWNED = exact_copy((struct bytes){file + chunk->offset, chunk->size});
        int header_size = chunk_parse_header(packed, chunk->size, &header);
        REQUIRE(header_size > 0 && (uint32_t)header_size + header.payload_size == chunk->size);
        chunk_decode(&header, packed + header_size, times, body);
    }
    free(list.chunks.items);
    return 0;
}
