/* Asking the kernel for perf events, on each CPU or for each thread. */
#include "launcher/sampler/ring_set.h"

#include "launcher/sampler/unwind.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Without stacks, for the frame of one of Java's interpreted methods. */
#define LEAF_STACK_BYTES 256
#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, since Linux 6.0 */

struct perf_event_attr rings_attributes(const struct rings *rings, uint32_t event)
{
    static const struct event_code side_band = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
                                                .exclusions = EXCLUDE_KERNEL};
    const struct plan *plan = rings->plan;
    const struct planned_event *planned = &plan->events[is_sampled(event) ? event - 1 : 0];
    struct perf_event_attr attributes;
    event_describe(is_sampled(event) ? &planned->code : &side_band, &attributes);
    bool enabled = rings->enabled || !event;
    attributes.read_format = FORMAT_LOST;
    attributes.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.sample_id_all = attributes.use_clockid = 1;
    attributes.inherit = !rings->per_thread;
    attributes.clockid = CLOCK_MONOTONIC_RAW;
    attributes.disabled = 1;
    attributes.enable_on_exec = enabled && !plan->pid;
    attributes.context_switch = event == SWITCHES;
    if (event == SWITCHES)
        return attributes;
    if (!event) {
        attributes.mmap = attributes.mmap2 = 1;
        event_set_flag(&attributes, FLAG_BUILD_ID, true);
        /* A new thread is to be followed at once. */
        attributes.watermark = attributes.wakeup_watermark = rings->per_thread;
        attributes.comm = attributes.comm_exec = attributes.task = 1;
        return attributes;
    }
    attributes.freq = !planned->period;
    attributes.sample_period = planned->period ? planned->period : plan->frequency;
    attributes.wakeup_events = wakes_at_each_sample(rings, event);
    if (plan->stack_size) {
        attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attributes.exclude_callchain_user = 1;
        attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    }
    if (plan->stack_size || attributes.freq || attributes.wakeup_events) {
        attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.sample_regs_user = unwind_register_mask();
        attributes.sample_stack_user = plan->stack_size ? plan->stack_size : LEAF_STACK_BYTES;
    }
    return attributes;
}

/* Gives up in `attributes` what this user or this kernel cannot have. A descriptor, or -errno. */
static int open_event(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    for (;;) {
        long fd = syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0)
            return (int)fd;
        if (errno == EINVAL && attributes->read_format)
            attributes->read_format = 0;
        else if (errno == EINVAL && event_has_flag(attributes, FLAG_BUILD_ID)) /* before 5.12 */
            event_set_flag(attributes, FLAG_BUILD_ID, false);
        else if (errno == EACCES && !attributes->exclude_kernel && event_has_user_part(attributes))
            attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
        else
            return -errno;
    }
}

void ring_close(struct ring *ring)
{
    if (ring->page)
        munmap(ring->page, ring->size + (size_t)getpagesize());
    EACH (fd, ring->fds)
        close(*fd);
    free(ring->fds.items);
}

void rings_close_from(struct rings *rings, size_t first)
{
    while (rings->list.count > first)
        ring_close(&rings->list.items[--rings->list.count]);
}

/* Threads that have ended are passed over. */
static int open_ring(struct rings *rings, uint32_t event, struct perf_event_attr *attributes,
                     const id_list *threads, int cpu)
{
    struct ring ring = {.event = event, .tid = cpu < 0 ? threads->items[0] : 0};
    int error = -ESRCH;
    EACH (tid, *threads) {
        int fd = open_event(attributes, *tid, cpu);
        if (fd >= 0) {
            *PUSH(ring.fds) = fd;
        } else if (fd != -ESRCH) {
            error = fd;
            break;
        }
    }
    if (error != -ESRCH || ring.fds.count == 0) {
        ring_close(&ring);
        return error;
    }
    *PUSH(rings->list) = ring;
    return 0;
}

/* A CPU that is offline, or of a kind that lacks the event, is passed over. */
static int open_on_all_cpus(struct rings *rings, uint32_t event, struct perf_event_attr *attributes,
                            const id_list *threads)
{
    size_t first = rings->list.count;
    int error = 0, cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = 0; cpu < cpus; cpu++) {
        error = open_ring(rings, event, attributes, threads, cpu);
        if (error && error != -ENODEV && error != -ENOENT) {
            rings_close_from(rings, first);
            return error;
        }
    }
    return rings->list.count > first ? 0 : error;
}

/* Threads that have ended are passed over. */
static int open_for_each_thread(struct rings *rings, uint32_t event,
                                struct perf_event_attr *attributes, const id_list *threads)
{
    size_t first = rings->list.count;
    int error = -ESRCH;
    for (size_t i = 0; i < threads->count && (!error || error == -ESRCH); i++)
        error = open_ring(rings, event, attributes,
                          &(id_list){.items = &threads->items[i], .count = 1}, -1);
    if (error && error != -ESRCH)
        rings_close_from(rings, first);
    return rings->list.count > first ? 0 : error;
}

int rings_open_event(struct rings *rings, uint32_t event, struct perf_event_attr *attributes,
                     const id_list *threads)
{
    struct event_code parts[MAX_CORE_KINDS + 1];
    const struct event_code whole = {attributes->type, .config = attributes->config};
    size_t first = rings->list.count;
    unsigned count = event_split(&whole, parts);
    int error = 0;
    /* An older kernel cannot be told which kind is meant. */
    parts[count] = whole;
    for (unsigned part = 0; part < count + (count > 1 && rings->list.count == first); part++) {
        attributes->config = parts[part].config;
        error = rings->per_thread ? open_for_each_thread(rings, event, attributes, threads)
                                  : open_on_all_cpus(rings, event, attributes, threads);
    }
    return rings->list.count > first ? 0 : error;
}
