/*
 * The counters agent. Faults, context switches and CPU time come from getrusage and the CPU clock,
 * which cost a process nothing to set up and need no permission. All else is a perf event.
 */
#include "agents/counters/counters.h"

#include "common/files.h"
#include "preload/agent.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/perf_event.h>

#define MAX_THREAD_EVENTS 64 /* of all threads together: each takes a descriptor */
#define WHOLE_TIME 10000     /* running time is recorded in hundredths of a percent */

struct counter {
    char name[EVENT_NAME_SIZE];
    struct event_code code;
    enum event_source source;
    bool is_partial; /* it counts on only some kinds of core */
    struct perf_handle event;
};

static struct counter counters[MAX_COUNTERS] AT_START;
static unsigned counter_count AT_START;
static bool chosen AT_START, requested AT_START, prepared AT_START;
static bool follows_children AT_START, missed_threads, reads_every_one;
static long childrens_faults_before;
static int thread_events;

/* The program may have closed the descriptor, and opened a file of its own under that number. */
static bool is_open(const struct perf_handle *event, unsigned part)
{
    uint64_t id;
    return event->fds[part] > 0 &&
           syscall(SYS_ioctl, event->fds[part], PERF_EVENT_IOC_ID, &id) == 0 &&
           (uint32_t)id == event->ids[part];
}

static void close_event(struct perf_handle *event)
{
    for (unsigned part = 0; part < MAX_CORE_KINDS; part++)
        if (is_open(event, part))
            file_close(event->fds[part]);
    *event = (struct perf_handle){0};
}

static int open_event(struct counter *counter, struct perf_handle *event, enum event_scope scope)
{
    struct opened_event opened;
    int error = event_open_all(&counter->code, 0, scope, &opened);
    for (unsigned part = 0; part < opened.count; part++) {
        uint64_t id = 0;
        event->fds[part] = calltap_keep_descriptor(opened.fds[part]);
        syscall(SYS_ioctl, event->fds[part], PERF_EVENT_IOC_ID, &id);
        event->ids[part] = (uint32_t)id;
    }
    counter->is_partial |= opened.is_partial;
    return error;
}

static long childrens_faults(void)
{
    struct rusage children;
    return getrusage(RUSAGE_CHILDREN, &children) == 0 ? children.ru_minflt : 0;
}

/* Before Linux 5.13, an event that follows new threads follows new processes too. */
static int open_counter(struct counter *counter)
{
    int error = open_event(counter, &counter->event, SCOPE_LATER_THREADS);
    if (error != -EINVAL || (error = open_event(counter, &counter->event, SCOPE_DESCENDANTS)))
        return error;
    follows_children = true;
    childrens_faults_before = childrens_faults();
    return 0;
}

static bool has_counted_children(void)
{
    siginfo_t child;
    return follows_children &&
           (childrens_faults() != childrens_faults_before ||
            syscall(SYS_waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL, NULL) == 0);
}

static bool parse_code(struct span text, struct event_code *code)
{
    uint64_t *fields[] = {&code->type, &code->config, &code->config1, &code->config2,
                          &code->exclusions};
    struct span field;
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (!span_next(&text, ":", &field))
            return false;
        *fields[i] = strtoull(field.data, NULL, 16);
    }
    return true;
}

/* The code that the launcher found for this name, which saves each process starting libpfm4. */
static bool find_code(const char *codes, struct span name, struct event_code *code)
{
    struct span list = span_of(codes), item;
    while (span_next(&list, ",", &item))
        if (item.size > name.size && item.data[name.size] == '=' &&
            span_equal((struct span){item.data, name.size}, name))
            return parse_code((struct span){item.data + name.size + 1, item.size - name.size - 1},
                              code);
    return false;
}

static bool is_chosen(struct span name)
{
    for (unsigned i = 0; i < counter_count; i++)
        if (span_is_keyword(name, counters[i].name))
            return true;
    return span_is_keyword(name, "none");
}

static void choose(const struct settings *settings)
{
    struct span list = span_of(settings->count ? settings->count : DEFAULT_EVENTS), name;
    chosen = true;
    requested = settings->count != NULL;
    while (span_next(&list, ",", &name)) {
        if (is_chosen(name))
            continue;
        if (counter_count == MAX_COUNTERS || name.size >= EVENT_NAME_SIZE) {
            calltap_unmeasured("some events of CALLTAP_COUNT", true,
                               "there are over 10, or a name is too long");
            continue;
        }
        struct counter *counter = &counters[counter_count];
        *(char *)mempcpy(counter->name, name.data, name.size) = '\0';
        int error = find_code(settings->count_codes, name, &counter->code)
                        ? 0
                        : event_resolve(name, &counter->code);
        if (error) {
            calltap_unmeasured(counter->name, requested,
                               error == -ENOENT
                                   ? "no event has that name; see `calltap info --events`"
                                   : event_problem(error));
            continue;
        }
        counter->source = event_source(&counter->code);
        counter_count++;
    }
}

static void start(const struct settings *settings)
{
    if (!chosen)
        choose(settings);
    unsigned kept = 0;
    for (unsigned i = 0; i < counter_count; i++) {
        struct counter *counter = &counters[i];
        /* In a forked child, it is still the parent's. */
        close_event(&counter->event);
        int error = counter->source == SOURCE_PERF ? open_counter(counter) : 0;
        if (error)
            calltap_unmeasured(counter->name, requested, event_problem(error));
        else
            counters[kept++] = *counter;
    }
    counter_count = kept;
    prepared = false;
}

/*
 * The CPU clock lags by up to a tick for other threads that are running. A perf event does not, but
 * the first on a machine takes milliseconds to open, so only a process that needs one gets one.
 */
void calltap_counters_prepare(void)
{
    int saved_errno = errno;
    if (!chosen || __atomic_exchange_n(&prepared, true, __ATOMIC_ACQ_REL))
        return;
    for (unsigned i = 0; i < counter_count; i++)
        if (counters[i].source == SOURCE_CPU_CLOCK)
            open_counter(&counters[i]);
    errno = saved_errno;
}

void calltap_counters_missed_threads(void)
{
    if (!__atomic_exchange_n(&prepared, true, __ATOMIC_ACQ_REL))
        missed_threads = true;
}

unsigned calltap_counters_count(void)
{
    return counter_count;
}

bool calltap_counters_may_thin(void)
{
    return !requested && !reads_every_one;
}

void calltap_counters_read_every_one(void)
{
    reads_every_one = true;
}

const char *calltap_counter_name(unsigned index)
{
    return counters[index].name;
}

/* The parts are enabled together, and each runs while a thread is on its kind of core. */
static struct counter_reading read_perf(const struct perf_handle *event)
{
    struct counter_reading sum = {0};
    uint64_t words[3];
    for (unsigned part = 0; part < MAX_CORE_KINDS && event->fds[part] > 0; part++) {
        if (!is_open(event, part) ||
            syscall(SYS_read, event->fds[part], words, sizeof words) != sizeof words)
            return (struct counter_reading){0};
        sum = (struct counter_reading){sum.value + words[0], part ? sum.enabled_ns : words[1],
                                       sum.running_ns + words[2], true};
    }
    return sum;
}

/* One call to getrusage serves all the counters of a reading. */
struct usage {
    int who;
    bool known;
    struct rusage sums;
};

static struct counter_reading read_without_perf(enum event_source source, struct usage *usage)
{
    const struct rusage *sums = &usage->sums;
    if (source == SOURCE_CPU_CLOCK)
        return (struct counter_reading){clock_ns(usage->who == RUSAGE_SELF
                                                     ? CLOCK_PROCESS_CPUTIME_ID
                                                     : CLOCK_THREAD_CPUTIME_ID),
                                        .known = true};
    usage->known = usage->known || getrusage(usage->who, &usage->sums) == 0;
    long value = source == SOURCE_FAULTS         ? sums->ru_minflt + sums->ru_majflt
                 : source == SOURCE_MINOR_FAULTS ? sums->ru_minflt
                 : source == SOURCE_MAJOR_FAULTS ? sums->ru_majflt
                                                 : sums->ru_nvcsw + sums->ru_nivcsw;
    return (struct counter_reading){(uint64_t)value, .known = usage->known};
}

/* For `totals`, an event that was opened late is passed over for the source that has it all. */
static void read_all(struct counter_readings *readings, bool totals)
{
    int saved_errno = errno;
    struct usage usage = {.who = RUSAGE_SELF};
    for (unsigned i = 0; i < counter_count; i++) {
        const struct counter *counter = &counters[i];
        if (counter->source != SOURCE_PERF && (totals || !counter->event.fds[0]))
            readings->counters[i] = read_without_perf(counter->source, &usage);
        else if (totals || !missed_threads)
            readings->counters[i] = read_perf(&counter->event);
        else
            readings->counters[i] = (struct counter_reading){0};
    }
    errno = saved_errno;
}

void calltap_counters_read(struct counter_readings *readings)
{
    readings->began_ns = clock_ns(CLOCK_MONOTONIC);
    read_all(readings, false);
    readings->ended = recorder_now();
}

static void open_for_thread(struct counter *counter, struct perf_handle *event)
{
    if (__atomic_add_fetch(&thread_events, 1, __ATOMIC_RELAXED) > MAX_THREAD_EVENTS)
        NOTE_ONCE("its threads needed over 64 perf events at once; the others have no counts");
    else if (open_event(counter, event, SCOPE_THREAD) == 0)
        return;
    __atomic_sub_fetch(&thread_events, 1, __ATOMIC_RELAXED);
    event->fds[0] = -1;
}

void calltap_counters_read_thread(struct thread_counters *own, struct counter_readings *readings)
{
    int saved_errno = errno;
    struct usage usage = {.who = RUSAGE_THREAD};
    for (unsigned i = 0; i < counter_count; i++) {
        struct counter *counter = &counters[i];
        if (counter->source == SOURCE_PERF && own->events[i].fds[0] == 0)
            open_for_thread(counter, &own->events[i]);
        readings->counters[i] = counter->source == SOURCE_PERF
                                    ? read_perf(&own->events[i])
                                    : read_without_perf(counter->source, &usage);
    }
    errno = saved_errno;
}

void calltap_counters_close_thread(struct thread_counters *own)
{
    int saved_errno = errno;
    for (struct perf_handle *event = own->events; event < own->events + MAX_COUNTERS; event++) {
        if (event->fds[0] > 0)
            __atomic_sub_fetch(&thread_events, 1, __ATOMIC_RELAXED);
        close_event(event);
    }
    errno = saved_errno;
}

static uint64_t difference(const struct counter *counter, const struct counter_reading *before,
                           const struct counter_reading *after)
{
    uint64_t enabled = after->enabled_ns - before->enabled_ns;
    /* The time that it did not run was spent on other cores, of which it tells nothing. */
    uint64_t running = counter->is_partial ? enabled : after->running_ns - before->running_ns;
    if (!before->known || !after->known || after->value < before->value || (enabled && !running))
        return 0;
    uint64_t value = after->value - before->value;
    return 1 + (running < enabled ? (uint64_t)((double)value * (double)enabled / (double)running)
                                  : value);
}

void calltap_counters_between(const struct counter_readings *before,
                              const struct counter_readings *after, uint64_t *values)
{
    for (unsigned i = 0; i < counter_count; i++)
        values[i] = difference(&counters[i], &before->counters[i], &after->counters[i]);
}

static void write_counters(struct entry *entry)
{
    struct counter_readings readings = {0};
    read_all(&readings, true);
    if (has_counted_children()) {
        calltap_note("its perf counters are left empty: before Linux 5.13, they include its "
                     "children's");
        for (unsigned i = 0; i < counter_count; i++)
            readings.counters[i].known &= counters[i].source != SOURCE_PERF;
    }
    entry_number(entry, counter_count);
    for (unsigned i = 0; i < counter_count; i++) {
        const struct counter_reading *reading = &readings.counters[i];
        entry_text(entry, counters[i].name);
        entry_number(entry,
                     difference(&counters[i], &(struct counter_reading){.known = true}, reading));
        entry_number(entry, reading->running_ns < reading->enabled_ns
                                ? reading->running_ns * WHOLE_TIME / reading->enabled_ns
                                : WHOLE_TIME);
        /* The kernel's own sums go on across exec, and the reader takes the earlier part off. */
        entry_number(entry, counters[i].source != SOURCE_PERF);
    }
}

static struct agent agent = {
    .name = "counters",
    .start = start,
    .write_counters = write_counters,
};

__attribute__((constructor)) static void load(void)
{
    calltap_register(&agent);
}
