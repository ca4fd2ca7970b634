/* Draining the buffers in the order of time, and counting what the kernel could not store. */
#include "launcher/sampler/ring_set.h"

#include "common/clock.h"

#include <unistd.h>

#define NO_RECORD UINT64_MAX

static void add_lost(struct rings *rings, struct ring *ring, uint64_t count)
{
    ring->lost += count;
    writer_lose(rings->writer,
                ring->event == SWITCHES ? LOSS_SWITCHES
                : ring->event           ? LOSS_OVERRUN
                                        : LOSS_MAPPINGS,
                count);
}

/* The kernel tells of a loss only with the next record that fits, and there may be none. */
void ring_add_untold_losses(struct rings *rings, struct ring *ring)
{
    uint64_t lost = 0, values[2];
    EACH (fd, ring->fds)
        if (read(*fd, values, sizeof values) == sizeof values)
            lost += values[1];
    if (lost > ring->lost)
        add_lost(rings, ring, lost - ring->lost);
}

/* Records are whole words, so no word wraps around. */
static const uint64_t *word_at(const struct ring *ring, uint64_t position)
{
    return (const uint64_t *)((const uint8_t *)ring->page + ring->page->data_offset +
                              (position & (ring->size - 1)));
}

static const struct perf_event_header *next_header(const struct ring *ring)
{
    return (const struct perf_event_header *)word_at(ring, ring->tail);
}

/* A sample's time follows its header, address and thread. Any other record ends in its time. */
static void peek_time(const struct rings *rings, struct ring *ring)
{
    const struct perf_event_header *header = next_header(ring);
    ring->next_time_ns = NO_RECORD;
    if (ring->tail == ring->head)
        return;
    uint64_t offset =
        header->type == PERF_RECORD_SAMPLE ? 3 * sizeof(uint64_t) : header->size - sizeof(uint64_t);
    ring->next_time_ns = *word_at(ring, ring->tail + offset) + rings->clock_offset_ns;
}

static const struct perf_event_header *whole_record(struct rings *rings, const struct ring *ring)
{
    const struct perf_event_header *header = next_header(ring);
    uint64_t before_end = ring->size - (ring->tail & (ring->size - 1));
    if (header->size <= before_end)
        return header;
    memcpy(mempcpy(rings->whole, header, before_end), word_at(ring, 0), header->size - before_end);
    return (const struct perf_event_header *)rings->whole;
}

static struct ring *earliest_ring(const struct rings *rings)
{
    struct ring *earliest = rings->list.items;
    EACH (ring, rings->list)
        earliest = ring->next_time_ns < earliest->next_time_ns ? ring : earliest;
    return earliest;
}

/*
 * What a record depends on, such as the mapping that a sample is in, was published before that
 * record was dated. So all that is needed for the records up to now is in the buffers now.
 */
uint64_t rings_drain(struct rings *rings, void (*visit)(void *, const struct perf_record *),
                     void *context)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    EACH (ring, rings->list) {
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        peek_time(rings, ring);
    }
    for (struct ring *ring;
         rings->list.count > 0 && (ring = earliest_ring(rings))->next_time_ns <= now_ns;) {
        const struct perf_event_header *header = whole_record(rings, ring);
        uint64_t lost = header->type == PERF_RECORD_LOST ? ((const uint64_t *)header)[2] : 0;
        add_lost(rings, ring, lost);
        /* A switch has two records, one out and one in. */
        if (ring->event == SWITCHES)
            allowance_spend(&ring->allowance,
                            lost / 2 + !!(header->misc & PERF_RECORD_MISC_SWITCH_OUT),
                            ring->next_time_ns);
        if (header->type == PERF_RECORD_THROTTLE)
            writer_lose(rings->writer, LOSS_THROTTLED, 1);
        else if (!lost || ring->event == SWITCHES)
            visit(context, &(struct perf_record){header, ring->event, ring->next_time_ns});
        ring->tail += header->size;
        __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
        peek_time(rings, ring);
    }
    return now_ns;
}
