/* Emptying full buffers into the .trace file. */
#include "formats/trace/chunk.h"
#include "preload/runtime.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Not an errno of any write. */
#define AT_MAX_SIZE (-ECANCELED)

/* Under the lock, a failed append can be taken back, so only the file's tail is ever torn. */
static int append(const uint8_t *chunk, size_t size, bool limited)
{
    calltap_lock(&process.trace_lock);
    struct open_file file = descriptor_open(FILE_TRACE);
    int error = file.fd < 0 ? file.fd : 0;
    if (!error && limited && file.size + size > runtime.settings.max_size) {
        process.at_max_size = true;
        error = AT_MAX_SIZE;
    }
    if (!error) {
        error = file_append(file.fd, file.size, chunk, size);
        if (error == -ENOSPC)
            syscall(SYS_ftruncate, file.fd, file.size);
    }
    descriptor_close(file);
    calltap_unlock(&process.trace_lock);
    return error;
}

struct flush {
    const struct live_buffer *buffer;
    const uint8_t *data;
    uint32_t stream;
    int error;
};

static void write_chunk(void *context)
{
    struct flush *flush = context;
    struct chunk_encoder *encoder = pool_take(process.encoders, ENCODER_POOL_SIZE);
    if (!encoder && !(encoder = calltap_map(-1, 0, sizeof *encoder)))
        return;
    size_t size = chunk_encode(encoder, chunk_describe(flush->buffer, flush->stream), flush->data,
                               flush->data + flush->buffer->times_capacity);
    flush->error = append(encoder->output, size, flush->stream != STREAM_DEFINITIONS);
    if (!pool_put(process.encoders, ENCODER_POOL_SIZE, encoder))
        calltap_unmap(encoder, sizeof *encoder);
}

int buffer_flush(struct live_buffer *buffer, const uint8_t *data, uint32_t stream)
{
    if (published_body(buffer->published) == 0)
        return 0;
    if (stream != STREAM_DEFINITIONS && process.at_max_size)
        return AT_MAX_SIZE;
    struct flush flush = {buffer, data, stream, -ENOMEM};
    calltap_section(write_chunk, &flush);
    int error = flush.error;
    /* Only now, and in one store: a kill in between leaves the records twice, and never lost. */
    if (!error)
        __atomic_store_n(&buffer->published,
                         published_pack(published_sequence(buffer->published) + 1, 0, 0),
                         __ATOMIC_SEQ_CST);
    else if (error != AT_MAX_SIZE)
        process.live->write_error = (uint32_t)-error;
    return error;
}

int slot_flush(struct slot *slot, bool with_threads)
{
    if (published_body(slot->live.buffer.published) > 0)
        definitions_flush(with_threads);
    return buffer_flush(&slot->live.buffer, (uint8_t *)slot + LIVE_DATA_OFFSET, slot->index);
}

void slot_open_buffer(struct slot *slot)
{
    struct live_buffer *buffer = &slot->live.buffer;
    buffer->thread = slot->live.thread;
    buffer->categories = 0;
    buffer->anchor = clock_anchor();
    buffer->base = buffer->earliest = buffer->latest = recorder_now();
    slot->history = (struct record_history){0};
    slot->sealed = false;
    slot->headroom = HEADROOM_SPENT;
    if (!process.threshold)
        slot->headroom -= (uint32_t)published_pack(0, buffer->times_capacity - RECORD_TIMES_MAX,
                                                   buffer->body_capacity - RECORD_BODY_MAX);
}

void slot_seal(struct slot *slot)
{
    slot->sealed = true;
    slot->headroom = HEADROOM_SPENT;
}

/* A buffer starts with one page, and gets the rest of its slot once it has been filled. */
static void grow(struct slot *slot)
{
    const uint32_t size = LIVE_SLOT_SIZE - LIVE_DATA_OFFSET;
    struct live_buffer *buffer = &slot->live.buffer;
    if (buffer->times_capacity + buffer->body_capacity == size)
        return;
    struct open_file file = descriptor_open(FILE_LIVE);
    if (file.fd >= 0 &&
        file_reserve(file.fd, (slot->index + 1ULL) * LIVE_SLOT_SIZE, LIVE_SLOT_SIZE) == 0) {
        buffer->times_capacity = buffer->body_capacity = size / 2;
    }
    descriptor_close(file);
}

static void empty(void *context)
{
    struct slot *slot = context;
    if (slot_flush(slot, true) != 0) {
        slot->retry_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + RETRY_NS;
        return;
    }
    grow(slot);
    slot_open_buffer(slot);
}

static bool has_room(const struct slot *slot)
{
    return !slot->sealed && record_fits(&slot->live.buffer);
}

static void try_to_empty(struct slot *slot)
{
    if (!process.at_max_size && clock_ns(CLOCK_MONOTONIC_COARSE) >= slot->retry_ns &&
        process_is_own())
        calltap_section(empty, slot);
}

enum omission slot_make_room(struct slot *slot)
{
    if (has_room(slot))
        return OMISSION_COUNT;
    try_to_empty(slot);
    return has_room(slot) ? OMISSION_COUNT : process.at_max_size ? OMITTED_MAX_SIZE : OMITTED_WRITE;
}

void calltap_flush_while_unlocked(void)
{
    struct slot *slot = calltap_thread.guard ? NULL : own_slot();
    if (slot && slot->live.held_count == 0 && !record_fits_with(&slot->live.buffer, LOCK_MARGIN))
        try_to_empty(slot);
}
