/* Appending records to a live buffer. Inline, because every traced call comes through here. */
#ifndef CALLTAP_TRACE_RECORD_H
#define CALLTAP_TRACE_RECORD_H

#include "formats/trace/format.h"
#include "formats/trace/varint.h"

#include <string.h>

#define RECORD_TIMES_MAX (1 + 2 * VARINT_MAX)
/* The site, flags, depth and stack have 32 bits, and so take half of VARINT_MAX each. */
#define RECORD_BODY_MAX ((4 + RECORD_MAX_VALUES) * VARINT_MAX + sizeof(struct poll_run))

struct record {
    uint32_t site;
    uint32_t flags; /* those that the other fields do not imply */
    uint32_t depth;
    uint32_t stack_site; /* or 0 */
    bool fact;
    uint64_t start, end;
    uint64_t result;
    const uint64_t *values;
    unsigned count;
};

/* What the next record's differences refer to. Zeroed for each chunk. */
struct record_history {
    uint64_t start;
    uint64_t values[2][RECORD_MAX_VALUES]; /* of calls, and of facts */
};

/* A byte with the gap and the duration in its halves. Each that is too long follows. */
static inline __attribute__((always_inline)) uint8_t *record_put_times(uint8_t *at, uint64_t gap,
                                                                       uint64_t duration)
{
    if (__builtin_expect(gap < TIME_FOLLOWS && duration < TIME_FOLLOWS, 1)) {
        *at = (uint8_t)(gap << 4 | duration);
        return at + 1;
    }
    *at++ = (uint8_t)((gap < TIME_FOLLOWS ? gap : TIME_FOLLOWS) << 4 |
                      (duration < TIME_FOLLOWS ? duration : TIME_FOLLOWS));
    if (gap >= TIME_FOLLOWS)
        at = varint_put(at, gap);
    return duration >= TIME_FOLLOWS ? varint_put(at, duration) : at;
}

static inline bool record_fits_with(const struct live_buffer *buffer, uint32_t margin)
{
    return published_times(buffer->published) + RECORD_TIMES_MAX + margin <=
               buffer->times_capacity &&
           published_body(buffer->published) + RECORD_BODY_MAX + margin <= buffer->body_capacity;
}

static inline bool record_fits(const struct live_buffer *buffer)
{
    return record_fits_with(buffer, 0);
}

static inline __attribute__((always_inline)) uint8_t *
record_put_values(uint8_t *body, uint64_t *previous, const uint64_t *values, unsigned count)
{
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++) {
        uint64_t value = values[i], difference = value - previous[i];
        previous[i] = value;
        body = varint_put(body, zigzag(difference));
    }
    return body;
}

/* As record_append, for a call with no flags. The caller has moved the buffer's `latest`. */
static inline __attribute__((always_inline)) void
record_append_plain(struct live_buffer *buffer, uint8_t *data, struct record_history *history,
                    uint64_t published, uint32_t site, uint64_t gap, uint64_t duration,
                    const uint64_t *values, unsigned count)
{
    uint8_t *body = data + buffer->times_capacity + published_body(published);
    uint8_t *times = data + published_times(published);
    published += (uint64_t)(record_put_times(times, gap, duration) - times) << 16;
    published += (uint64_t)(record_put_values(varint_put(body, site << 1), history->values[0],
                                              values, count) -
                            body);
    __atomic_store_n(&buffer->published, published, __ATOMIC_RELEASE);
}

/* Appends and publishes a record, which must fit. Returns the end of its body. */
static inline __attribute__((always_inline)) uint8_t *record_append(struct live_buffer *buffer,
                                                                    uint8_t *data,
                                                                    struct record_history *history,
                                                                    const struct record *record)
{
    uint64_t published = buffer->published, latest = buffer->latest;
    uint8_t *body_start = data + buffer->times_capacity;
    uint8_t *times = data + published_times(published);
    uint8_t *body = body_start + published_body(published);
    uint64_t duration = record->end > record->start ? record->end - record->start : 0;
    uint64_t gap = record->start - latest;
    uint32_t flags = record->flags | (record->result ? RECORD_RESULT : 0) |
                     (record->depth ? RECORD_DEPTH : 0) | (record->stack_site ? RECORD_STACK : 0);

    if (record->fact && record->start == history->start && record->end == latest) {
        flags |= RECORD_SAME_TIME;
    } else {
        if (__builtin_expect(record->start < latest, 0)) {
            flags |= RECORD_BACKWARD;
            gap = -gap;
            if (record->start < buffer->earliest)
                buffer->earliest = record->start;
            if (latest > buffer->furthest)
                buffer->furthest = latest;
        }
        times = record_put_times(times, gap, duration);
        history->start = record->start;
        buffer->latest = record->start + duration;
    }

    body = varint_put(body, record->site << 1 | (flags != 0));
    if (__builtin_expect(flags != 0, 0)) {
        body = varint_put(body, flags);
        if (flags & RECORD_RESULT)
            body = varint_put(body, zigzag(record->result));
        if (flags & RECORD_DEPTH)
            body = varint_put(body, record->depth);
        if (flags & RECORD_STACK)
            body = varint_put(body, record->stack_site);
    }
    body = record_put_values(body, history->values[record->fact], record->values, record->count);
    if (record->flags & RECORD_POLLS) {
        uint32_t first = (uint32_t)duration;
        struct poll_run run = {1, first, first, first, first};
        body = mempcpy(body, &run, sizeof run);
    }
    __atomic_store_n(&buffer->published,
                     published_pack(published_sequence(published), (uint32_t)(times - data),
                                    (uint32_t)(body - body_start)),
                     __ATOMIC_RELEASE);
    return body;
}

#endif
