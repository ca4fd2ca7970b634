#include "launcher/sampler/timers.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/hash.h"
#include "common/timer_samples.h"
#include "launcher/sampler/unwind.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS_PER_CPU 32
#define FEWEST_SLOTS 256
#define DRAIN_EVERY_PERIODS 8
#define PROMPT_SLEEP_NS 2000000
#define MOST_PERIODS 100000 /* of one sample, whatever a process has written there */

/* A program of a process that has sent something. */
struct sender {
    uint64_t birth_ns;
    struct text maps;    /* the parts so far */
    struct map mappings; /* a hash of each that the tracker has */
};

/* The program can write to the memory, so its layout is kept here too. */
struct timers {
    const struct plan *plan;
    struct timer_memory *memory;
    uint32_t event, slot_count, data_size;
    struct writer *writer;
    struct map senders; /* by pid */
    uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/* ---- Starting ---- */

static bool is_forbidden(const struct event_code *code)
{
    int fd = event_open(code);
    file_close(fd);
    return event_is_forbidden(fd);
}

static struct timer_memory *make_memory(const struct timers *timers)
{
    size_t size = timer_slot_offset(timers->data_size, timers->slot_count);
    int fd = memfd_create(TIMER_MEMORY_NAME, MFD_CLOEXEC);
    /* Reserving fails with no signal where truncating would raise SIGXFSZ. */
    struct timer_memory *memory =
        fd >= 0 && file_reserve(fd, size - 1, 1) == 0 && ftruncate(fd, (off_t)size) == 0
            ? file_map(fd, 0, size)
            : NULL;
    if (!memory) {
        file_close(fd);
        return NULL;
    }
    char *path OWNED = format("/proc/%d/fd/%d", getpid(), fd);
    setenv(TIMER_VARIABLE, path, true);
    return memory;
}

/* The pthread agent tells of new threads, also when its calls are not recorded. */
static void add_agent(struct recording *recording, struct arguments *arguments)
{
    const char *libraries = recording->injection.libraries, *here = recording->library_directory;
    bool has_pthread = strstr(libraries, "/" LIBRARY_PREFIX ".so") ||
                       strstr(libraries, "/" LIBRARY_PREFIX "-pthread.so");
    char *pthread OWNED = format(":%s/" LIBRARY_PREFIX "-pthread.so", here);
    recording->injection.libraries =
        pool_adopt(&arguments->pool, format("%s%s:%s/" LIBRARY_PREFIX "-timer.so", libraries,
                                            has_pthread ? "" : pthread, here));
}

void timers_prepare(struct plan *plan, struct recording *recording, struct arguments *arguments)
{
    struct planned_event *clock = plan->events, *past = plan->events + plan->event_count;
    while (clock < past && (!event_is_clock(&clock->code) || clock->code.exclusions))
        clock++;
    if (plan->by_default || plan->pid || clock == past || !is_forbidden(&clock->code))
        return;
    uint32_t stack_size = plan->stack_size ? plan->stack_size : DEFAULT_STACK_SIZE;
    long slots = FEWEST_SLOTS + SLOTS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
    struct timers *timers = pool_adopt(&arguments->pool, allocate(sizeof *timers));
    timers->plan = plan;
    timers->event = (uint32_t)(clock - plan->events) + 1;
    timers->slot_count = (uint32_t)(slots < TIMER_MAX_SLOTS ? slots : TIMER_MAX_SLOTS);
    timers->data_size = stack_size > 2 * TIMER_LONGEST_READ ? stack_size : 2 * TIMER_LONGEST_READ;
    if (!(timers->memory = make_memory(timers)))
        return;
    /* A CPU clock's timers are looked at only on the kernel's tick. */
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    if (clock->period < (uint64_t)tick.tv_nsec)
        clock->period = (uint64_t)tick.tv_nsec;
    *timers->memory = (struct timer_memory){
        TIMER_MAGIC,        clock->period,     namespace_id("/proc/self/ns/pid"),
        timers->slot_count, timers->data_size, .stack_size = stack_size};
    plan->stack_size = stack_size;
    plan->timers = timers;
    add_agent(recording, arguments);
}

void timers_start(struct timers *timers, struct writer *writer, bool enabled)
{
    const struct plan *plan = timers->plan;
    const struct planned_event *clock = &plan->events[timers->event - 1];
    timers->writer = writer;
    struct entry *entry = writer_define(writer, SAMPLED_EVENT);
    entry_number(entry, timers->event);
    entry_text(entry, clock->name);
    entry_number(entry, clock->period);
    entry_number(entry, true);
    entry_number(entry, false);
    for (const struct planned_event *other = plan->events; other < plan->events + plan->event_count;
         other++) {
        char *what OWNED = format("samples of %s", other->name);
        if (other == clock)
            continue;
        say("%s is not sampled: %s", other->name, sampling_problem(-EACCES, true));
        writer_unmeasured(writer, what, true, sampling_problem(-EACCES, true));
    }
    char *reason OWNED =
        format("a timer took the samples, every %s, as %s",
               brief_duration((double)clock->period).text, sampling_problem(-EACCES, true));
    writer_unmeasured(writer, "time off the CPU, and the kernel's functions", false, reason);
    timers_enable(timers, enabled);
}

void timers_enable(struct timers *timers, bool enabled)
{
    __atomic_store_n(&timers->memory->state, enabled ? TIMER_SAMPLING : TIMER_PAUSED,
                     __ATOMIC_RELAXED);
}

uint64_t timers_longest_sleep_ns(const struct timers *timers, uint64_t longest_ns, bool promptly)
{
    uint64_t period_ns = timers->plan->events[timers->event - 1].period;
    uint64_t sleep_ns = promptly ? PROMPT_SLEEP_NS : period_ns * DRAIN_EVERY_PERIODS;
    return sleep_ns < longest_ns ? sleep_ns : longest_ns;
}

/* ---- Taking samples in ---- */

static void sender_free(void *item)
{
    struct sender *sender = item;
    if (!sender)
        return;
    text_free(&sender->maps);
    map_clear(&sender->mappings, NULL);
    free(sender);
}

static struct sender *sender_of(struct timers *timers, struct tracker *tracker,
                                const struct timer_slot *slot)
{
    struct sender *sender = map_get(&timers->senders, slot->pid);
    if (sender && sender->birth_ns == slot->birth_ns)
        return sender;
    sender_free(sender);
    sender = allocate(sizeof *sender);
    sender->birth_ns = slot->birth_ns;
    map_set(&timers->senders, slot->pid, sender);
    tracker_find(tracker, slot->pid, slot->time_ns);
    return sender;
}

static void take_maps(struct sender *sender, struct tracker *tracker, const struct timer_slot *slot)
{
    struct pool pool = {0};
    struct map present = {0};
    region_list regions = procfs_parse_regions(&sender->maps, &pool);
    EACH (region, regions) {
        const uint64_t facts[] = {region->start, region->end, region->offset, region->inode,
                                  hash_text(region->path)};
        uint64_t key = hash_bytes(facts, sizeof facts);
        if (!region->is_executable)
            continue;
        if (!map_get(&sender->mappings, key))
            tracker_map(tracker, slot->pid, region, slot->time_ns);
        map_set(&present, key, sender);
    }
    map_clear(&sender->mappings, NULL);
    sender->mappings = present;
    sender->maps.size = 0;
    pool_free(&pool);
}

/* As the kernel would have recorded it for ring_events.c, with no frame of its own. */
static void take_sample(struct timers *timers, struct tracker *tracker,
                        const struct timer_slot *slot, const uint8_t *stack)
{
    struct unwinding unwinding;
    uint64_t *word = timers->record + 1, *address = word++;
    uint64_t size = slot->size & ~(uint64_t)(sizeof *word - 1);
    *word++ = (uint64_t)slot->tid << 32 | slot->pid;
    *word++ = slot->time_ns;
    *word++ = 0;
    *word++ = PERF_SAMPLE_REGS_ABI_64;
    const uint64_t *registers = word;
    for (uint64_t left = unwind_register_mask(); left; left &= left - 1)
        *word++ = slot->registers[__builtin_ctzll(left)];
    unwind_begin(&unwinding, registers, (struct bytes){0});
    *address = unwind_address(&unwinding);
    *word++ = size;
    word = mempcpy(word, stack, size);
    *word++ = size;
    const struct perf_event_header header = {
        PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
        (uint16_t)((size_t)(word - timers->record) * sizeof *word)};
    memcpy(timers->record, &header, sizeof header);
    for (uint32_t i = 0; i < slot->periods && i < MOST_PERIODS; i++)
        tracker_visit(tracker, &(struct perf_record){(const void *)timers->record, timers->event,
                                                     slot->time_ns});
}

static const struct timer_slot *slot_at(const struct timers *timers, size_t index)
{
    return (const void *)((const uint8_t *)timers->memory +
                          timer_slot_offset(timers->data_size, index));
}

static void take_slot(struct timers *timers, struct tracker *tracker, size_t index)
{
    const struct timer_slot slot = *slot_at(timers, index);
    const uint8_t *data = slot_at(timers, index)->data;
    if (slot.size > timers->data_size)
        return;
    if (slot.kind == TIMER_END) {
        sender_free(map_take(&timers->senders, slot.pid));
        tracker_end(tracker, slot.pid, slot.time_ns);
        return;
    }
    struct sender *sender = sender_of(timers, tracker, &slot);
    if (slot.kind == TIMER_SAMPLE)
        take_sample(timers, tracker, &slot, data);
    else
        text_add_span(&sender->maps, (struct span){(const char *)data, slot.size});
    if (slot.kind == TIMER_LAST_MAPS)
        take_maps(sender, tracker, &slot);
}

struct full_slot {
    uint64_t time_ns;
    size_t index;
};

static int compare_times(const void *left, const void *right)
{
    const struct full_slot *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

/* A sample's mappings were handed over before it, so this looks again until it finds no more. */
void timers_drain(struct timers *timers, struct tracker *tracker)
{
    VECTOR(struct full_slot) full = {0};
    uint8_t *states = timers->memory->slot_states;
    bool found[TIMER_MAX_SLOTS] = {0};
    for (size_t before = SIZE_MAX; full.count != before;) {
        before = full.count;
        for (size_t i = 0; i < timers->slot_count; i++)
            if (!found[i] &&
                (found[i] = __atomic_load_n(&states[i], __ATOMIC_ACQUIRE) == SLOT_FULL))
                *PUSH(full) = (struct full_slot){slot_at(timers, i)->time_ns, i};
    }
    SORT(full, compare_times);
    EACH (slot, full) {
        take_slot(timers, tracker, slot->index);
        __atomic_store_n(&states[slot->index], SLOT_FREE, __ATOMIC_RELEASE);
    }
    free(full.items);
    writer_lose(timers->writer, LOSS_OVERRUN,
                __atomic_exchange_n(&timers->memory->lost, 0, __ATOMIC_RELAXED));
}

void timers_close(struct timers *timers)
{
    __atomic_store_n(&timers->memory->state, TIMER_CLOSED, __ATOMIC_RELAXED);
    map_clear(&timers->senders, sender_free);
}
