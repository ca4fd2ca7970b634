/* Reading the records of a chunk. Inline, because translation is one loop over this. */
#ifndef CALLTAP_TRACE_DECODER_H
#define CALLTAP_TRACE_DECODER_H

#include "formats/trace/chunk.h"
#include "formats/trace/record.h"
#include "formats/trace/run.h"

/* One for each thread that reads. */
struct chunk_reader {
    const struct process *process; /* whose file is open */
    int fd;
    struct chunk_header header;
    const uint8_t *payload;
    uint8_t packed[CHUNK_HEADER_MAX + CHUNK_PAYLOAD_MAX], times[CHUNK_BLOCK_MAX],
        body[CHUNK_BLOCK_MAX];
};

struct chunk_reader *chunk_reader_new(void);
void chunk_reader_free(struct chunk_reader *reader);

/* The first fills `header`, and the second then `times` and `body`. 0 or a negative errno. */
int chunk_reader_load(struct chunk_reader *reader, const struct process *process,
                      const struct chunk *chunk);
int chunk_reader_unpack(struct chunk_reader *reader);

struct event {
    uint32_t site_id, flags, depth;
    uint32_t stack_site_id; /* with RECORD_STACK */
    const struct site *site;
    int64_t start_ns, duration_ns; /* of a run of polls: from the first to the last */
    uint64_t start, end;           /* the same, as raw times */
    uint64_t result;
    const uint64_t *values;
    struct poll_run polls; /* in raw times, with RECORD_POLLS */
};

struct decoder {
    struct cursor times, body;
    const struct site *sites;
    size_t site_count;
    struct timebase timebase;
    uint64_t start, end;
    uint64_t (*values)[RECORD_MAX_VALUES];
};

static inline struct decoder decoder_begin(struct chunk_reader *reader,
                                           struct record_history *history,
                                           const struct process *process)
{
    *history = (struct record_history){0};
    return (struct decoder){
        .times = {.at = reader->times, .end = reader->times + reader->header.times_size},
        .body = {.at = reader->body, .end = reader->body + reader->header.body_size},
        .sites = process->sites.items,
        .site_count = process->sites.count,
        .timebase = process->timebase,
        .end = reader->header.base,
        .values = history->values,
    };
}

/* The same, on a `copy` of the chunk, which leaves the reader free for another. */
struct decoder decoder_begin_apart(struct chunk_reader *reader, struct record_history *history,
                                   const struct process *process, struct text *copy);

/* After the last record: whether the chunk ended where it should. */
static inline bool decoder_succeeded(const struct decoder *decoder)
{
    return !decoder->body.overrun && !decoder->times.overrun;
}

static inline __attribute__((always_inline)) void decode_flagged(struct decoder *decoder,
                                                                 struct event *event)
{
    uint64_t flags = varint_get(&decoder->body);
    event->flags = (uint32_t)flags;
    for (uint64_t left = flags & -(uint64_t)RECORD_RESULT; left; left &= left - 1) {
        uint64_t value = varint_get(&decoder->body);
        if ((left & -left) == RECORD_RESULT)
            event->result = unzigzag(value);
        else if ((left & -left) == RECORD_DEPTH)
            event->depth = (uint32_t)value;
        else if ((left & -left) == RECORD_STACK)
            event->stack_site_id = (uint32_t)value;
    }
}

/* From the event's raw times. */
static inline __attribute__((always_inline)) void
decode_nanoseconds(const struct timebase *timebase, struct event *event)
{
    event->start_ns = timebase_ns(timebase, event->start);
    int64_t end_ns = timebase_ns(timebase, event->end);
    event->duration_ns = end_ns > event->start_ns ? end_ns - event->start_ns : 0;
}

/* The rest of a record, after its head. */
static inline __attribute__((always_inline)) bool decode_record(struct decoder *decoder,
                                                                struct event *event,
                                                                bool call_values, uint64_t id,
                                                                bool has_flags)
{
    if (id >= decoder->site_count || !decoder->sites[id].function) {
        decoder->body.overrun = true;
        return false;
    }
    const struct function *function = decoder->sites[id].function;
    event->site_id = (uint32_t)id;
    event->site = &decoder->sites[id];
    event->flags = event->depth = 0;
    event->result = 0;
    if (has_flags)
        decode_flagged(decoder, event);
    if (!(event->flags & RECORD_SAME_TIME)) {
        if (decoder->times.at == decoder->times.end) {
            decoder->times.overrun = true;
            return false;
        }
        uint64_t gap = *decoder->times.at >> 4, duration = *decoder->times.at & 15;
        decoder->times.at++;
        if (__builtin_expect(gap == TIME_FOLLOWS, 0))
            gap = varint_get(&decoder->times);
        if (__builtin_expect(duration == TIME_FOLLOWS, 0))
            duration = varint_get(&decoder->times);
        decoder->start = decoder->end + (event->flags & RECORD_BACKWARD ? -gap : gap);
        decoder->end = decoder->start + duration;
    }
    uint64_t *values = decoder->values[function->fact];
    event->values = values;
    if (call_values || function->fact)
        for (unsigned i = 0; i < function->prototype.count; i++)
            values[i] += unzigzag(varint_get(&decoder->body));
    else
        for (unsigned i = 0; i < function->prototype.count; i++)
            varint_get(&decoder->body);
    if (__builtin_expect(event->flags & RECORD_POLLS, 0)) {
        if ((size_t)(decoder->body.end - decoder->body.at) < sizeof event->polls) {
            decoder->body.overrun = true;
            return false;
        }
        memcpy(&event->polls, decoder->body.at, sizeof event->polls);
        decoder->body.at += sizeof event->polls;
        decoder->end = decoder->start + event->polls.span;
    }
    event->start = decoder->start;
    event->end = decoder->end;
    decode_nanoseconds(&decoder->timebase, event);
    return decoder_succeeded(decoder);
}

/* False at the chunk's end. Without `call_values`, only facts have their values. */
static inline __attribute__((always_inline)) bool
decoder_next(struct decoder *decoder, struct event *event, bool call_values)
{
    if (decoder->body.at == decoder->body.end)
        return false;
    const uint64_t head = varint_get(&decoder->body);
    return decode_record(decoder, event, call_values, head >> 1, head & 1);
}

/* Whether the next record has no flags, and a head of one byte. Most have. */
static inline bool decoder_is_at_plain(const struct decoder *decoder)
{
    return decoder->body.at != decoder->body.end && !(*decoder->body.at & 0x81);
}

/* As decoder_next, for such a record. The compiler then leaves out all that flags would need. */
static inline __attribute__((always_inline)) bool
decoder_next_plain(struct decoder *decoder, struct event *event, bool call_values)
{
    return decode_record(decoder, event, call_values, *decoder->body.at++ >> 1, false);
}

/* The event's site, or for a slow call the twin of that site which has its stack. */
static inline const struct site *event_stack_site(const struct process *process,
                                                  const struct event *event)
{
    uint32_t id = event->stack_site_id;
    bool has_twin = event->flags & RECORD_STACK && id < process->sites.count &&
                    process->sites.items[id].function == event->site->function;
    return has_twin ? &process->sites.items[id] : event->site;
}

/* The value of an `out` parameter, or UNKNOWN. */
static inline int64_t out_value(uint64_t value)
{
    return value && value <= INT64_MAX ? (int64_t)value - 1 : UNKNOWN;
}

#endif
