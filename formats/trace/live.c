/* Turning a .live file into the chunks that it would have become, while its writer may run. */
#include "common/files.h"
#include "formats/trace/chunk.h"
#include "formats/trace/loading.h"
#include "formats/trace/parked.h"
#include "formats/trace/record.h"

#include <errno.h>
#include <fcntl.h>

#define MAX_ATTEMPTS 1000
#define STATE_ENTRY_MAX 512

/* A frame of a thread is listed as if it were parked, after those that are. */
struct open_call {
    struct parked_call call;
    bool is_parked;
};

struct snapshot {
    VECTOR(struct open_call) open_calls;
    VECTOR(struct chunk_header) next_chunks; /* by stream: what would follow its buffer */
    int fd;
    struct text *chunks;
    bool damaged;
    uint64_t omitted[OMISSION_COUNT];
    struct tally tallies[LIVE_MAX_FUNCTIONS + 1];
    uint32_t state_sequence;
    size_t state_size;
    uint8_t state[CHUNK_BLOCK_MAX];
    union {
        struct live_header header;
        struct live_thread thread;
        uint8_t bytes[LIVE_SLOT_SIZE];
    } slot;
    struct chunk_encoder encoder;
};

static void add_chunk(struct snapshot *snapshot, struct chunk_header header, const uint8_t *times,
                      const uint8_t *body)
{
    size_t size = chunk_encode(&snapshot->encoder, header, times, body);
    text_add_span(snapshot->chunks, (struct span){(char *)snapshot->encoder.output, size});
}

static void flush_state(struct snapshot *snapshot)
{
    struct chunk_header header = {.kind = CHUNK_STATE,
                                  .stream = STREAM_STATE,
                                  .sequence = snapshot->state_sequence++,
                                  .body_size = (uint32_t)snapshot->state_size};
    add_chunk(snapshot, header, NULL, snapshot->state);
    snapshot->state_size = 0;
}

static struct entry begin_state(struct snapshot *snapshot, enum entry_kind kind)
{
    struct entry entry;
    if (snapshot->state_size + STATE_ENTRY_MAX > sizeof snapshot->state)
        flush_state(snapshot);
    entry_begin(&entry, snapshot->state + snapshot->state_size, STATE_ENTRY_MAX, kind);
    return entry;
}

/*
 * Copies a slot whose buffer is at `buffer_at` in it. The lengths are read before the data, and the
 * copy is good if the buffer was not emptied meanwhile. Returns the bytes that the file has of it.
 */
static size_t copy_slot(struct snapshot *snapshot, uint64_t offset, size_t buffer_at)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        uint64_t before = 0, after = 0;
        file_read_at(snapshot->fd, &before, sizeof before, offset + buffer_at);
        ssize_t size = file_read_at(snapshot->fd, snapshot->slot.bytes, LIVE_SLOT_SIZE, offset);
        file_read_at(snapshot->fd, &after, sizeof after, offset + buffer_at);
        if (size < LIVE_DATA_OFFSET)
            break;
        if (published_sequence(before) == published_sequence(after)) {
            memcpy(snapshot->slot.bytes + buffer_at, &before, sizeof before);
            memset(snapshot->slot.bytes + size, 0, LIVE_SLOT_SIZE - (size_t)size);
            return (size_t)size;
        }
    }
    snapshot->damaged = true;
    return 0;
}

/* An empty buffer becomes a chunk too: its number shows whether earlier ones are missing. */
static void add_buffer(struct snapshot *snapshot, const struct live_buffer *buffer, uint32_t stream,
                       size_t data_at, size_t slot_size)
{
    struct chunk_header header = chunk_describe(buffer, stream);
    const uint8_t *data = snapshot->slot.bytes + data_at;
    if (header.times_size > buffer->times_capacity ||
        (uint64_t)data_at + buffer->times_capacity + header.body_size > slot_size)
        snapshot->damaged = true;
    else if (header.body_size > 0 || header.sequence > 0)
        add_chunk(snapshot, header, data, data + buffer->times_capacity);
}

static void add_tallies(struct snapshot *snapshot, const struct tally *tallies, size_t count,
                        const uint64_t *omitted)
{
    for (int why = 0; why < OMISSION_COUNT; why++)
        snapshot->omitted[why] += omitted[why];
    for (size_t function = 0; function < count; function++) {
        const struct tally *tally = &tallies[function];
        struct tally *sum = &snapshot->tallies[function];
        if (tally->count == 0)
            continue;
        sum->count += tally->count;
        sum->errors += tally->errors;
        sum->total += tally->total;
        if (tally->shortest_inverted > sum->shortest_inverted)
            sum->shortest_inverted = tally->shortest_inverted;
        if (tally->longest > sum->longest)
            sum->longest = tally->longest;
    }
}

static void list_frames(struct snapshot *snapshot, const struct live_thread *thread)
{
    for (uint32_t depth = 0; depth < thread->depth && depth < LIVE_FRAMES; depth++)
        if (thread->frames[depth].site)
            *PUSH(snapshot->open_calls) =
                (struct open_call){.call = {.state = PARKED_SUSPENDED,
                                            .thread = thread->thread,
                                            .depth = depth,
                                            .frame = thread->frames[depth]}};
}

static void list_parked(struct snapshot *snapshot)
{
    const struct parked_call *calls =
        (const struct parked_call *)(snapshot->slot.bytes + LIVE_DATA_OFFSET);
    for (const struct parked_call *call = calls; call < calls + PARKED_IN_SLOT; call++)
        if (call->state != PARKED_FREE)
            *PUSH(snapshot->open_calls) = (struct open_call){*call, true};
}

/* Each thread's together, with the one that it is blocked in last. */
static int compare_open_calls(const void *left, const void *right)
{
    const struct open_call *a = left, *b = right;
    if (a->call.thread != b->call.thread)
        return COMPARE(a->call.thread, b->call.thread);
    if (a->is_parked != b->is_parked)
        return a->is_parked ? -1 : 1;
    return a->is_parked ? COMPARE(a->call.frame.start, b->call.frame.start)
                        : COMPARE(a->call.depth, b->call.depth);
}

static void add_pending(struct snapshot *snapshot, const struct parked_call *call)
{
    struct entry entry = begin_state(snapshot, STATE_PENDING);
    entry_number(&entry, call->thread);
    entry_number(&entry, call->depth);
    entry_number(&entry, call->frame.site);
    entry_number(&entry, call->frame.start);
    entry_number(&entry, call->frame.waits_for);
    entry_number(&entry, RECORD_MAX_VALUES);
    for (int i = 0; i < RECORD_MAX_VALUES; i++)
        entry_number(&entry, call->frame.values[i]);
    snapshot->state_size += entry_end(&entry);
}

/* The record that its thread would have written, as one more chunk of that thread's stream. */
static void add_unwound(struct snapshot *snapshot, const struct parked_call *call)
{
    if (call->stream >= snapshot->next_chunks.count || call->count > RECORD_MAX_VALUES) {
        snapshot->damaged = true;
        return;
    }
    struct chunk_header *next = &snapshot->next_chunks.items[call->stream];
    uint64_t start = call->frame.start;
    uint8_t data[RECORD_TIMES_MAX + RECORD_BODY_MAX];
    struct live_buffer buffer = {.published = published_pack(next->sequence++, 0, 0),
                                 .times_capacity = RECORD_TIMES_MAX,
                                 .thread = call->thread,
                                 .categories = call->category,
                                 .base = start,
                                 .earliest = start,
                                 .latest = start,
                                 .anchor = next->anchor};
    record_append(&buffer, data, &(struct record_history){0},
                  &(struct record){.site = call->frame.site,
                                   .flags = RECORD_UNWOUND,
                                   .depth = call->depth,
                                   .start = start,
                                   .end = start,
                                   .values = call->frame.values,
                                   .count = call->count});
    add_chunk(snapshot, chunk_describe(&buffer, call->stream), data, data + RECORD_TIMES_MAX);
}

static void add_open_calls(struct snapshot *snapshot)
{
    SORT(snapshot->open_calls, compare_open_calls);
    EACH (open, snapshot->open_calls)
        (open->call.state == PARKED_UNWOUND ? add_unwound : add_pending)(snapshot, &open->call);
}

static void add_held_locks(struct snapshot *snapshot, const struct live_thread *thread)
{
    for (uint32_t i = 0; i < thread->held_count && i < LIVE_HELD; i++) {
        struct entry entry = begin_state(snapshot, STATE_HELD);
        entry_number(&entry, thread->thread);
        entry_number(&entry, thread->held[i]);
        snapshot->state_size += entry_end(&entry);
    }
}

static void add_slot(struct snapshot *snapshot, uint32_t index, size_t slot_size)
{
    const struct live_thread *thread = &snapshot->slot.thread;
    struct chunk_header next = chunk_describe(&thread->buffer, index);
    next.sequence += next.body_size > 0 || next.sequence > 0;
    *PUSH(snapshot->next_chunks) = next;
    if (thread->buffer.body_capacity == 0) {
        list_parked(snapshot);
        return;
    }
    add_buffer(snapshot, &thread->buffer, index, LIVE_DATA_OFFSET, slot_size);
    add_tallies(snapshot, thread->tallies, LIVE_THREAD_TALLIES, thread->omitted);
    list_frames(snapshot, thread);
    add_held_locks(snapshot, thread);
}

static void add_totals(struct snapshot *snapshot, const struct live_header *header)
{
    for (uint32_t function = 0; function <= LIVE_MAX_FUNCTIONS; function++) {
        const struct tally *tally = &snapshot->tallies[function];
        if (tally->count == 0)
            continue;
        struct entry entry = begin_state(snapshot, STATE_TALLY);
        uint64_t numbers[] = {
            function,      tally->count, tally->errors, tally->total, ~tally->shortest_inverted,
            tally->longest};
        for (size_t i = 0; i < LENGTH(numbers); i++)
            entry_number(&entry, numbers[i]);
        snapshot->state_size += entry_end(&entry);
    }
    struct entry entry = begin_state(snapshot, STATE_END);
    entry_number(&entry, header->overhead);
    entry_number(&entry, header->write_error);
    entry_number(&entry, OMISSION_COUNT);
    for (int why = 0; why < OMISSION_COUNT; why++)
        entry_number(&entry, snapshot->omitted[why]);
    snapshot->state_size += entry_end(&entry);
    flush_state(snapshot);
}

int live_snapshot(int fd, uint64_t birth_ns, struct text *chunks)
{
    struct live_header header;
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    ssize_t size = file_read_at(fd, &header, sizeof header, 0);
    /* A process that is still creating it, or was killed while it did, has recorded nothing. */
    if (size == 0 || (size == sizeof header && header.magic == 0 && header.threads == 0))
        return -ENOENT;
    if (size != sizeof header || header.magic != LIVE_MAGIC)
        return -EBADMSG;
    if (header.version > TRACE_VERSION)
        return -EPROTO;
    if (birth_ns && header.birth_ns != birth_ns)
        return -ENOENT;

    struct snapshot *snapshot OWNED = must(malloc(sizeof *snapshot));
    memset(snapshot, 0, offsetof(struct snapshot, state));
    snapshot->fd = fd;
    snapshot->chunks = chunks;
    for (uint32_t index = 0; index < header.threads && index < LIVE_MAX_THREADS; index++) {
        size_t slot_size = copy_slot(snapshot, (index + 1ULL) * LIVE_SLOT_SIZE, 0);
        if (slot_size == 0)
            break;
        add_slot(snapshot, index, slot_size);
    }
    add_open_calls(snapshot);
    free(snapshot->open_calls.items);
    free(snapshot->next_chunks.items);
    /* The definitions come last, so that they cover every record that was copied. */
    size_t slot_size = copy_slot(snapshot, 0, offsetof(struct live_header, definitions));
    if (slot_size > 0) {
        const struct live_header *latest = &snapshot->slot.header;
        add_buffer(snapshot, &latest->definitions, STREAM_DEFINITIONS, LIVE_DEFINITIONS_OFFSET,
                   slot_size);
        add_tallies(snapshot, (const struct tally *)(snapshot->slot.bytes + LIVE_TALLIES_OFFSET),
                    LIVE_MAX_FUNCTIONS + 1, latest->omitted);
        add_totals(snapshot, latest);
    }
    return snapshot->damaged ? -EBADMSG : 0;
}
