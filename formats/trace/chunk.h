/* Chunks: two byte streams, compressed and checksummed. Nothing here allocates. */
#ifndef CALLTAP_TRACE_CHUNK_H
#define CALLTAP_TRACE_CHUNK_H

#include "formats/trace/format.h"

#include <lz4.h>
#include <stddef.h>

#define CHUNK_HEADER_MAX 256 /* that any version may have */

/* A block that does not shrink is stored as it is, so only the framing adds to the size. */
#define CHUNK_PAYLOAD_MAX (2 * CHUNK_BLOCK_MAX + 32)

/* Too large for a thread's stack. */
struct chunk_encoder {
    LZ4_stream_t lz4;
    uint8_t output[sizeof(struct chunk_header) + CHUNK_PAYLOAD_MAX];
};

/* The header for what a buffer had published. */
struct chunk_header chunk_describe(const struct live_buffer *buffer, uint32_t stream);

/* Puts the chunk that `header` describes in encoder->output, and returns its size. */
size_t chunk_encode(struct chunk_encoder *encoder, struct chunk_header header, const uint8_t *times,
                    const uint8_t *body);

/* Reads the header at `bytes`. Returns its size, -EBADMSG, or -EPROTO for a newer version. */
int chunk_parse_header(const uint8_t *bytes, size_t size, struct chunk_header *header);

/* Unpacks header->payload_size bytes into two buffers of CHUNK_BLOCK_MAX. 0 or -EBADMSG. */
int chunk_decode(const struct chunk_header *header, const uint8_t *payload, uint8_t *times,
                 uint8_t *body);

#endif
