/* What the files behind rings.h share. */
#ifndef CALLTAP_SAMPLER_RING_SET_H
#define CALLTAP_SAMPLER_RING_SET_H

#include "launcher/sampler/allowance.h"
#include "launcher/sampler/rings.h"

#define SHORTEST_PROMPT_PERIOD_NS 500000
#define SWITCHES UINT32_MAX /* as a ring's event */

/* The events of all attached threads on one CPU write to the buffer of the first. */
struct ring {
    uint32_t event;
    pid_t tid; /* 0 for a CPU's */
    VECTOR(int) fds;
    struct perf_event_mmap_page *page;
    uint64_t size; /* of the data, which follows the first page */
    uint64_t head, tail, next_time_ns;
    uint64_t lost;
    struct switch_allowance allowance;
};

struct rings {
    const struct plan *plan;
    struct writer *writer;
    VECTOR(struct ring) list;
    bool enabled, has_switches, switches_enabled;
    bool per_thread, lacks_threads;
    uint32_t opened;           /* a bit for each planned event that could be had */
    uint64_t allowance, limit; /* for all buffers, and for each */
    int wake_fd, samples_fd;   /* epoll instances; the second is in the first while `is_prompt` */
    bool is_prompt;
    uint64_t clock_offset_ns;
    uint64_t whole[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* a record that wrapped around */
};

static inline bool is_sampled(uint32_t event)
{
    return event && event != SWITCHES;
}

/* A clock's samples come no faster than its period, and at this one each can afford a wake-up. */
static inline bool wakes_at_each_sample(const struct rings *rings, uint32_t event)
{
    const struct planned_event *planned =
        is_sampled(event) ? &rings->plan->events[event - 1] : NULL;
    return planned && event_is_clock(&planned->code) &&
           planned->period >= SHORTEST_PROMPT_PERIOD_NS;
}

/* ---- ring_events.c ---- */

struct perf_event_attr rings_attributes(const struct rings *rings, uint32_t event);

/* Adds its rings, with no memory yet, on each kind of core that has the event. 0, or -errno. */
int rings_open_event(struct rings *rings, uint32_t event, struct perf_event_attr *attributes,
                     const id_list *threads);
void ring_close(struct ring *ring);
void rings_close_from(struct rings *rings, size_t first);

/* ---- ring_memory.c ---- */

bool rings_fit_every_cpu(const struct rings *rings);

/* Gives each its size. Returns the memory of all. */
uint64_t rings_size(struct rings *rings, uint64_t limit);

/* All from the first, or none of those. */
bool rings_map(struct rings *rings, size_t first);
bool rings_map_largest(struct rings *rings);

/* ---- ring_reading.c ---- */

/* Before a ring is closed. */
void ring_add_untold_losses(struct rings *rings, struct ring *ring);

#endif
