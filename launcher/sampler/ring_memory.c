/* Sharing the locked memory that a launcher may have among its buffers. */
#include "launcher/sampler/ring_set.h"

#include <sys/mman.h>
#include <unistd.h>

#define SIDE_BAND_BYTES (256 << 10)
#define SAMPLE_BYTES (256 << 10)
#define STACK_SAMPLE_BYTES (8 << 20)
#define QUIET_SAMPLE_BYTES (1 << 20)
#define SMALLEST_RING_BYTES (32 << 10)
#define SMALLEST_THREAD_RING_BYTES (8 << 10)
#define EXPECTED_THREADS 8 /* of a launcher whose share is too small for buffers on every CPU */

/* Of its data, which is `limit` at most. */
static uint64_t ring_size(const struct plan *plan, uint32_t event, uint64_t limit)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t wanted = !is_sampled(event) ? SIDE_BAND_BYTES
                      : plan->by_default ? QUIET_SAMPLE_BYTES
                      : plan->stack_size ? STACK_SAMPLE_BYTES
                                         : SAMPLE_BYTES;
    uint64_t allowed = !is_sampled(event) && (plan->stack_size || event) ? limit / 4 : limit;
    return wanted < allowed ? wanted : allowed > page ? allowed : page;
}

/* Of the buffers of one CPU or thread. */
static uint64_t memory_of_set(const struct plan *plan, uint64_t limit)
{
    return plan->event_count * ring_size(plan, 1, limit) + ring_size(plan, 0, limit) +
           ring_size(plan, SWITCHES, limit) + (plan->event_count + 2) * (uint64_t)getpagesize();
}

static uint64_t least_limit(const struct plan *plan, bool per_thread)
{
    uint64_t limit = per_thread ? SMALLEST_THREAD_RING_BYTES : SMALLEST_RING_BYTES;
    for (uint64_t needed = limit + 2 * (uint64_t)plan->stack_size; limit < needed;)
        limit *= 2;
    return limit;
}

bool rings_fit_every_cpu(const struct rings *rings)
{
    const uint64_t smallest = memory_of_set(rings->plan, least_limit(rings->plan, false));
    return smallest * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) <= rings->allowance;
}

uint64_t rings_size(struct rings *rings, uint64_t limit)
{
    uint64_t total = 0;
    EACH (ring, rings->list) {
        ring->size = ring_size(rings->plan, ring->event, limit);
        total += ring->size + (uint64_t)getpagesize();
    }
    return total;
}

bool rings_map(struct rings *rings, size_t first)
{
    size_t page = (size_t)getpagesize();
    for (size_t i = first; i < rings->list.count; i++) {
        struct ring *ring = &rings->list.items[i];
        void *memory = mmap(NULL, ring->size + page, PROT_READ | PROT_WRITE, MAP_SHARED,
                            ring->fds.items[0], 0);
        if (memory != MAP_FAILED) {
            ring->page = memory;
            continue;
        }
        for (struct ring *mapped = rings->list.items + first; mapped < ring; mapped++) {
            munmap(mapped->page, mapped->size + page);
            mapped->page = NULL;
        }
        return false;
    }
    return true;
}

/* A user may lock only so much memory, and other launchers may have taken some of it. */
bool rings_map_largest(struct rings *rings)
{
    uint64_t least = least_limit(rings->plan, rings->per_thread);
    uint64_t room = rings->allowance / (rings->per_thread ? EXPECTED_THREADS : 1);
    rings->limit = STACK_SAMPLE_BYTES;
    while (rings_size(rings, rings->limit) > room && rings->limit > least)
        rings->limit /= 2;
    for (; rings->limit >= least; rings->limit /= 2) {
        rings_size(rings, rings->limit);
        if (rings_map(rings, 0))
            return true;
    }
    return false;
}
