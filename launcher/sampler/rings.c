/* The life of the buffers: opening what the plan asks for, following threads, and pausing. */
#include "launcher/sampler/ring_set.h"

#include "common/clock.h"
#include "common/files.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LARGEST_SAMPLE_HEAD 1536 /* all but the user's stack */

const char *sampling_problem(int error, bool user_code_will_do)
{
    switch (-error) {
    case EACCES:
    case EPERM:
        return user_code_will_do ? "perf events are forbidden; allow them with `sysctl "
                                   "kernel.perf_event_paranoid=2`, or CAP_PERFMON in a container"
                                 : event_problem(error);
    case EMFILE:
        return "it takes a descriptor for each thread and CPU; raise `ulimit -Hn`";
    case ENOMEM:
        return "there is no locked memory for its buffers; raise `ulimit -l`, or the sysctl "
               "kernel.perf_event_mlock_kb";
    case ESRCH:
        return "the process has ended";
    default:
        return event_problem(error);
    }
}

static void refuse(struct rings *rings, uint32_t event, int error, bool user_code_will_do)
{
    const char *name = rings->plan->events[event - 1].name;
    char *what OWNED = format("samples of %s", name);
    bool timer_would_do = rings->plan->by_default && event_is_forbidden(error);
    const char *problem = sampling_problem(error, user_code_will_do);
    char *reason OWNED =
        format("%s%s", timer_would_do ? "add --sample to take them by a timer, as " : "", problem);
    if (!rings->plan->by_default)
        say("%s is not sampled: %s", name, problem);
    writer_unmeasured(rings->writer, what, !rings->plan->by_default, reason);
}

static void open_planned(struct rings *rings, uint32_t event, const id_list *threads)
{
    const struct planned_event *planned = &rings->plan->events[event - 1];
    struct perf_event_attr attributes = rings_attributes(rings, event);
    int error = rings_open_event(rings, event, &attributes, threads);
    if (error) {
        /* Where even user code is refused, the mildest setting that helps is the one to name. */
        refuse(rings, event, error, event_has_user_part(&attributes));
        return;
    }
    rings->opened |= 1U << event;
    struct entry *entry = writer_define(rings->writer, SAMPLED_EVENT);
    entry_number(entry, event);
    entry_text(entry, planned->name);
    entry_number(entry, planned->period);
    entry_number(entry, event_is_clock(&planned->code));
    entry_number(entry, attributes.exclude_kernel && !(planned->code.exclusions & EXCLUDE_KERNEL));
}

static void enable_ring(const struct ring *ring, bool enabled)
{
    EACH (fd, ring->fds)
        ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void connect_ring(const struct rings *rings, const struct ring *ring)
{
    const int wake_fd =
        wakes_at_each_sample(rings, ring->event) ? rings->samples_fd : rings->wake_fd;
    EACH (fd, ring->fds) {
        if (fd != ring->fds.items)
            ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fds.items[0]);
        /* By its edges, since the event of a thread that has ended stays ready. */
        epoll_ctl(wake_fd, EPOLL_CTL_ADD, *fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    }
    if (rings->plan->pid && (rings->enabled || !ring->event))
        enable_ring(ring, true);
}

/* The kernel's records are on the clock of the initial time namespace. */
static uint64_t time_namespace_offset(void)
{
    char line[96], *end;
    file_read_line("/proc/self/timens_offsets", line, sizeof line);
    int64_t seconds = strtoll(line + strcspn(line, " "), &end, 10);
    return (uint64_t)seconds * 1000000000 + strtoull(end, NULL, 10);
}

/* Each event that opened is of no use without the side-band records, and without buffers. */
static int add_side_band_and_buffers(struct rings *rings, const id_list *threads)
{
    struct perf_event_attr attributes = rings_attributes(rings, 0);
    int error = rings_open_event(rings, 0, &attributes, threads);
    struct perf_event_attr of_switches = rings_attributes(rings, SWITCHES);
    rings->has_switches = !error && rings_open_event(rings, SWITCHES, &of_switches, threads) == 0;
    return error || rings_map_largest(rings) ? error : -ENOMEM;
}

/* Launchers that this one knows nothing of may have left too little for every CPU. */
static int start_again_per_thread(struct rings *rings, const id_list *threads)
{
    int error = 0;
    rings_close_from(rings, 0);
    rings->per_thread = true;
    for (uint32_t event = 1; !error && event <= rings->plan->event_count; event++) {
        struct perf_event_attr attributes = rings_attributes(rings, event);
        if (rings->opened >> event & 1)
            error = rings_open_event(rings, event, &attributes, threads);
    }
    return error ? error : add_side_band_and_buffers(rings, threads);
}

static bool complete(struct rings *rings, const id_list *threads)
{
    int error = add_side_band_and_buffers(rings, threads);
    if (error == -ENOMEM && !rings->per_thread)
        error = start_again_per_thread(rings, threads);
    for (uint32_t event = 1; error && event <= rings->plan->event_count; event++)
        if (rings->opened >> event & 1)
            refuse(rings, event, error, true);
    return !error;
}

struct rings *rings_open(const struct plan *plan, const id_list *threads, bool enabled, int wake_fd,
                         struct writer *writer)
{
    struct rings *rings = allocate(sizeof *rings);
    rings->plan = plan;
    rings->writer = writer;
    rings->enabled = rings->switches_enabled = enabled;
    rings->allowance = buffer_allowance();
    rings->per_thread = !rings_fit_every_cpu(rings);
    rings->wake_fd = wake_fd;
    rings->samples_fd = epoll_create1(EPOLL_CLOEXEC);
    rings->clock_offset_ns = time_namespace_offset();
    for (uint32_t event = 1; event <= plan->event_count; event++)
        open_planned(rings, event, threads);
    if (rings->list.count == 0 || !complete(rings, threads)) {
        rings_close(rings);
        return NULL;
    }
    if (rings->has_switches)
        writer_define(writer, SAMPLED_SWITCHES);
    /* The side-band events, which are last in the list, start before the samples that need them. */
    for (size_t i = rings->list.count; i-- > 0;)
        connect_ring(rings, &rings->list.items[i]);
    return rings;
}

/* ---- Buffers for each thread ---- */

bool rings_are_per_thread(const struct rings *rings)
{
    return rings->per_thread;
}

static int open_for_new_thread(struct rings *rings, uint32_t event, pid_t tid)
{
    struct perf_event_attr attributes = rings_attributes(rings, event);
    attributes.enable_on_exec = 0;
    return rings_open_event(rings, event, &attributes, &(id_list){.items = &tid, .count = 1});
}

bool rings_add_thread(struct rings *rings, pid_t tid)
{
    EACH (ring, rings->list)
        if (ring->tid == tid)
            return false;
    size_t first = rings->list.count;
    int error = open_for_new_thread(rings, 0, tid);
    if (!error && rings->has_switches)
        error = open_for_new_thread(rings, SWITCHES, tid);
    for (uint32_t event = 1; !error && event <= rings->plan->event_count; event++)
        error = rings->opened >> event & 1 ? open_for_new_thread(rings, event, tid) : 0;
    if (!error && (rings_size(rings, rings->limit) > rings->allowance || !rings_map(rings, first)))
        error = -ENOMEM;
    if (error)
        rings_close_from(rings, first);
    if (error && error != -ESRCH && !rings->lacks_threads) {
        rings->lacks_threads = true;
        writer_unmeasured(rings->writer, "samples of some threads", !rings->plan->by_default,
                          sampling_problem(error, true));
    }
    for (struct ring *ring = rings->list.items + first;
         ring < rings->list.items + rings->list.count; ring++) {
        connect_ring(rings, ring);
        enable_ring(ring, ring->event == SWITCHES ? rings->switches_enabled
                                                  : rings->enabled || !ring->event);
    }
    return !error;
}

void rings_drop_thread(struct rings *rings, pid_t tid)
{
    size_t kept = 0;
    EACH (ring, rings->list) {
        if (ring->tid != tid) {
            rings->list.items[kept++] = *ring;
            continue;
        }
        ring_add_untold_losses(rings, ring);
        ring_close(ring);
    }
    rings->list.count = kept;
}

/* ---- While they run ---- */

void rings_enable(struct rings *rings, bool enabled)
{
    EACH (ring, rings->list)
        if (is_sampled(ring->event) && enabled != rings->enabled)
            enable_ring(ring, enabled);
    rings->enabled = enabled;
}

void rings_wake_at_each_sample(struct rings *rings, bool wakes)
{
    if (wakes != rings->is_prompt)
        epoll_ctl(rings->wake_fd, wakes ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, rings->samples_fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    rings->is_prompt = wakes;
}

uint64_t rings_longest_sleep_ns(const struct rings *rings, uint64_t longest_ns)
{
    const uint64_t sample_size = rings->plan->stack_size + LARGEST_SAMPLE_HEAD;
    EACH (ring, rings->list) {
        if (!wakes_at_each_sample(rings, ring->event))
            continue;
        const uint64_t half_full_ns =
            (ring->size / sample_size + 1) / 2 * rings->plan->events[ring->event - 1].period;
        longest_ns = half_full_ns < longest_ns ? half_full_ns : longest_ns;
    }
    return longest_ns;
}

void rings_enable_switches(struct rings *rings, bool enabled)
{
    rings->switches_enabled = enabled;
    EACH (ring, rings->list)
        if (ring->event == SWITCHES)
            enable_ring(ring, enabled);
}

bool rings_afford_switches(const struct rings *rings, bool is_recording)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    EACH (ring, rings->list)
        if (!allowance_permits(&ring->allowance, is_recording, now_ns))
            return false;
    return true;
}

void rings_close(struct rings *rings)
{
    EACH (ring, rings->list)
        ring_add_untold_losses(rings, ring);
    rings_close_from(rings, 0);
    file_close(rings->samples_fd);
    free(rings->list.items);
    free(rings);
}
