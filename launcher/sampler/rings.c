#include "launcher/sampler/rings.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/sampler/allowance.h"
#include "launcher/sampler/unwind.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIDE_BAND_BYTES (256 << 10)
#define SAMPLE_BYTES (256 << 10)
#define STACK_SAMPLE_BYTES (8 << 20)
#define QUIET_SAMPLE_BYTES (1 << 20)
#define LEAF_STACK_BYTES \
    256 /* without stacks, for the frame of one of Java's interpreted methods */
#define LARGEST_SAMPLE_HEAD 1536 /* all but the user's stack */
#define SHORTEST_PROMPT_PERIOD_NS 500000
#define SMALLEST_RING_BYTES (32 << 10)
#define SMALLEST_THREAD_RING_BYTES (8 << 10)
#define EXPECTED_THREADS 8    /* of a launcher whose share is too small for buffers on every CPU */
#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, since Linux 6.0 */
#define NO_RECORD UINT64_MAX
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

static bool is_sampled(uint32_t event)
{
    return event && event != SWITCHES;
}

/* A clock's samples come no faster than its period, and at this one each can afford a wake-up. */
static bool wakes_at_each_sample(const struct rings *rings, uint32_t event)
{
    const struct planned_event *planned =
        is_sampled(event) ? &rings->plan->events[event - 1] : NULL;
    return planned && event_is_clock(&planned->code) &&
           planned->period >= SHORTEST_PROMPT_PERIOD_NS;
}

static struct perf_event_attr attributes_of(const struct rings *rings, uint32_t event)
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

static void close_ring(struct ring *ring)
{
    if (ring->page)
        munmap(ring->page, ring->size + (size_t)getpagesize());
    EACH (fd, ring->fds)
        close(*fd);
    free(ring->fds.items);
}

static void close_rings_from(struct rings *rings, size_t first)
{
    while (rings->list.count > first)
        close_ring(&rings->list.items[--rings->list.count]);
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
        close_ring(&ring);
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
            close_rings_from(rings, first);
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
        close_rings_from(rings, first);
    return rings->list.count > first ? 0 : error;
}

/* On each kind of core that has the event. */
static int open_everywhere(struct rings *rings, uint32_t event, struct perf_event_attr *attributes,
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
    struct perf_event_attr attributes = attributes_of(rings, event);
    int error = open_everywhere(rings, event, &attributes, threads);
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

/* Gives each its size. Returns the memory of all. */
static uint64_t size_rings(struct rings *rings, uint64_t limit)
{
    uint64_t total = 0;
    EACH (ring, rings->list) {
        ring->size = ring_size(rings->plan, ring->event, limit);
        total += ring->size + (uint64_t)getpagesize();
    }
    return total;
}

/* All from the first, or none of those. */
static bool map_rings(struct rings *rings, size_t first)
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
static bool map_largest_rings(struct rings *rings)
{
    uint64_t least = least_limit(rings->plan, rings->per_thread);
    uint64_t room = rings->allowance / (rings->per_thread ? EXPECTED_THREADS : 1);
    rings->limit = STACK_SAMPLE_BYTES;
    while (size_rings(rings, rings->limit) > room && rings->limit > least)
        rings->limit /= 2;
    for (; rings->limit >= least; rings->limit /= 2) {
        size_rings(rings, rings->limit);
        if (map_rings(rings, 0))
            return true;
    }
    return false;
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
    struct perf_event_attr attributes = attributes_of(rings, 0);
    int error = open_everywhere(rings, 0, &attributes, threads);
    struct perf_event_attr of_switches = attributes_of(rings, SWITCHES);
    rings->has_switches = !error && open_everywhere(rings, SWITCHES, &of_switches, threads) == 0;
    return error || map_largest_rings(rings) ? error : -ENOMEM;
}

/* Launchers that this one knows nothing of may have left too little for every CPU. */
static int start_again_per_thread(struct rings *rings, const id_list *threads)
{
    int error = 0;
    close_rings_from(rings, 0);
    rings->per_thread = true;
    for (uint32_t event = 1; !error && event <= rings->plan->event_count; event++) {
        struct perf_event_attr attributes = attributes_of(rings, event);
        if (rings->opened >> event & 1)
            error = open_everywhere(rings, event, &attributes, threads);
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
    rings->per_thread =
        memory_of_set(plan, least_limit(plan, false)) * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) >
        rings->allowance;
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
static void add_untold_losses(struct rings *rings, struct ring *ring)
{
    uint64_t lost = 0, values[2];
    EACH (fd, ring->fds)
        if (read(*fd, values, sizeof values) == sizeof values)
            lost += values[1];
    if (lost > ring->lost)
        add_lost(rings, ring, lost - ring->lost);
}

/* ---- Buffers for each thread ---- */

bool rings_are_per_thread(const struct rings *rings)
{
    return rings->per_thread;
}

static int open_for_new_thread(struct rings *rings, uint32_t event, pid_t tid)
{
    struct perf_event_attr attributes = attributes_of(rings, event);
    attributes.enable_on_exec = 0;
    return open_everywhere(rings, event, &attributes, &(id_list){.items = &tid, .count = 1});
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
    if (!error && (size_rings(rings, rings->limit) > rings->allowance || !map_rings(rings, first)))
        error = -ENOMEM;
    if (error)
        close_rings_from(rings, first);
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
        add_untold_losses(rings, ring);
        close_ring(ring);
    }
    rings->list.count = kept;
}

/* ---- Reading ---- */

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

void rings_close(struct rings *rings)
{
    EACH (ring, rings->list)
        add_untold_losses(rings, ring);
    close_rings_from(rings, 0);
    file_close(rings->samples_fd);
    free(rings->list.items);
    free(rings);
}
