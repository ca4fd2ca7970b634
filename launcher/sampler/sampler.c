#include "launcher/sampler/sampler.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/sampler/following.h"
#include "launcher/sampler/readings.h"
#include "launcher/sampler/timers.h"

#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Soon enough to see a pause, and the files of a process that is about to end. */
#define WAKE_EVERY_NS 50000000
#define FLUSH_EVERY_NS 250000000

/* For so long the program may turn out to be Python, whose first samples would else be too old. */
#define PROMPT_START_NS 100000000
#define SHORTEST_SLICE_NS 100000

struct sampler {
    const struct plan *plan;
    const struct control *control;
    struct writer *writer;
    struct rings *rings; /* with samples there is one of these two, */
    struct timers *timers;
    struct tracker *tracker;   /* this is NULL without samples, */
    struct readings *readings; /* and this without --interval */
    int wake_fd, stop_fd;
    pthread_t thread;
    bool has_thread, recording, stopping;
    bool has_switches;       /* they are being recorded now */
    uint64_t storm_since_ns; /* when they were stopped for coming too fast, or 0 */
    uint64_t next_reading_ns, next_flush_ns, prompt_until_ns;
};

int sampler_by_default(struct arguments *arguments)
{
    if (option_take_variable(arguments, OPTION_NO_SAMPLE))
        return -1;
    if (!arguments->values[OPTION_NO_SAMPLE])
        arguments->values[OPTION_NO_SAMPLE] = SAMPLE_BY_DEFAULT;
    return 0;
}

void sampler_inherit_default(struct arguments *arguments)
{
    char *name OWNED = option_variable(OPTION_NO_SAMPLE);
    if (span_is(span_of(getenv(name)), SAMPLE_BY_DEFAULT))
        arguments->values[OPTION_NO_SAMPLE] = SAMPLE_BY_DEFAULT;
}

int sampler_prepare(struct plan *plan, struct arguments *arguments, struct recording *recording)
{
    *plan = (struct plan){.max_size = recording->settings.max_size};
    if (plan_read(plan, arguments))
        return -1;
    timers_prepare(plan, recording, arguments);
    return 0;
}

/* The program has its own limit by now. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void describe_source(struct sampler *sampler)
{
    char host[HOST_NAME_SIZE];
    host_name(host);
    struct entry *entry = writer_define(sampler->writer, SAMPLED_SOURCE);
    entry_text(entry, host);
    entry_number(entry, namespace_id("/proc/self/ns/pid"));
    entry_number(entry, sampler->plan->stack_size > 0);
    entry_number(entry, sampler->plan->pid != 0);
    entry_number(entry, sampler->plan->by_default);
}

static void start_samples(struct sampler *sampler, pid_t root)
{
    id_list tree = sampler->plan->pid ? procfs_tree(root) : (id_list){0};
    id_list threads = {0}, adopted = {0};
    if (!sampler->plan->pid)
        *PUSH(threads) = root;
    EACH (pid, tree) {
        id_list own = procfs_may_inspect(*pid) ? procfs_threads(*pid) : (id_list){0};
        EACH (tid, own)
            *PUSH(threads) = *tid;
        if (own.count > 0)
            *PUSH(adopted) = *pid;
        free(own.items);
    }
    sampler->rings =
        rings_open(sampler->plan, &threads, sampler->recording, sampler->wake_fd, sampler->writer);
    if (sampler->rings) {
        sampler->tracker = tracker_new(sampler->writer, sampler->plan);
        sampler->has_switches = sampler->recording;
        if (!sampler->recording)
            tracker_stop_switches(sampler->tracker, 0);
        EACH (pid, adopted)
            tracker_adopt(sampler->tracker, *pid);
    }
    free(tree.items);
    free(threads.items);
    free(adopted.items);
}

static void start_timers(struct sampler *sampler)
{
    sampler->timers = sampler->plan->timers;
    sampler->tracker = tracker_new(sampler->writer, sampler->plan);
    timers_start(sampler->timers, sampler->writer, sampler->recording);
}

static void take_readings(struct sampler *sampler, bool counts)
{
    if (sampler->readings)
        readings_take(sampler->readings, counts);
}

static void follow_pauses(struct sampler *sampler, uint64_t now_ns)
{
    if (sampler->recording == control_is_recording(sampler->control))
        return;
    if (sampler->rings)
        rings_enable(sampler->rings, !sampler->recording);
    if (sampler->timers)
        timers_enable(sampler->timers, !sampler->recording);
    take_readings(sampler, sampler->recording);
    sampler->recording = !sampler->recording;
    sampler->next_reading_ns = now_ns + sampler->plan->interval_ns;
}

/* Switches are recorded along with the samples, but not while they come too fast. */
static void follow_switches(struct sampler *sampler, bool wanted)
{
    bool storm = wanted && !rings_afford_switches(sampler->rings, sampler->has_switches);
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    if (sampler->storm_since_ns && !storm)
        writer_lose(sampler->writer, LOSS_SWITCH_TIME, now_ns - sampler->storm_since_ns);
    sampler->storm_since_ns = !storm                    ? 0
                              : sampler->storm_since_ns ? sampler->storm_since_ns
                                                        : now_ns;
    if (sampler->has_switches == (wanted && !storm))
        return;
    sampler->has_switches = !sampler->has_switches;
    if (sampler->has_switches) {
        rings_enable_switches(sampler->rings, true);
        tracker_resume_switches(sampler->tracker, clock_ns(CLOCK_MONOTONIC_RAW));
        return;
    }
    /* They stop after this, so that no interval is ended later than it was still watched. */
    now_ns = drain_and_follow(sampler->rings, sampler->tracker);
    tracker_stop_switches(sampler->tracker, now_ns);
    rings_enable_switches(sampler->rings, false);
}

static void work(struct sampler *sampler)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), interval_ns = sampler->plan->interval_ns;
    follow_pauses(sampler, now_ns);
    if (interval_ns && now_ns >= sampler->next_reading_ns) {
        if (sampler->recording)
            take_readings(sampler, true);
        sampler->next_reading_ns +=
            ((now_ns - sampler->next_reading_ns) / interval_ns + 1) * interval_ns;
    }
    if (sampler->timers)
        timers_drain(sampler->timers, sampler->tracker);
    if (sampler->rings) {
        drain_and_follow(sampler->rings, sampler->tracker);
        follow_switches(sampler, sampler->recording);
        rings_wake_at_each_sample(sampler->rings, now_ns < sampler->prompt_until_ns ||
                                                      tracker_reads_processes(sampler->tracker));
    }
    if (now_ns >= sampler->next_flush_ns) {
        writer_flush(sampler->writer);
        sampler->next_flush_ns = now_ns + FLUSH_EVERY_NS;
    }
}

static int milliseconds_to_sleep(const struct sampler *sampler)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), wall_ns = clock_ns(CLOCK_REALTIME);
    /* An edge of the recording window that has passed wraps around, to a long wait. */
    uint64_t waits_ns[] = {
        sampler->control->from_ns - wall_ns, sampler->control->until_ns - wall_ns,
        sampler->next_reading_ns > now_ns ? sampler->next_reading_ns - now_ns : 0};
    uint64_t shortest_ns =
        sampler->rings ? rings_longest_sleep_ns(sampler->rings, WAKE_EVERY_NS) : WAKE_EVERY_NS;
    if (sampler->timers)
        shortest_ns = timers_longest_sleep_ns(sampler->timers, shortest_ns,
                                              now_ns < sampler->prompt_until_ns ||
                                                  tracker_reads_processes(sampler->tracker));
    for (size_t i = 0; i < LENGTH(waits_ns) - !sampler->readings; i++)
        shortest_ns = waits_ns[i] < shortest_ns ? waits_ns[i] : shortest_ns;
    return (int)((shortest_ns + 999999) / 1000000);
}

/*
 * From Linux 6.12, a thread that wakes takes a busy CPU at once only if it has asked for shorter
 * turns. Before that it does so anyway, and the request is ignored.
 */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run_thread(void *argument)
{
    struct sampler *sampler = argument;
    struct epoll_event ready[64];
    ask_for_short_turns();
    sampler->prompt_until_ns = clock_ns(CLOCK_MONOTONIC) + PROMPT_START_NS;
    while (!__atomic_load_n(&sampler->stopping, __ATOMIC_ACQUIRE)) {
        work(sampler);
        epoll_wait(sampler->wake_fd, ready, LENGTH(ready), milliseconds_to_sleep(sampler));
    }
    return NULL;
}

/* Signals are for the supervisor, whatever it does with its own mask. */
static void start_thread(struct sampler *sampler)
{
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int error = pthread_create(&sampler->thread, NULL, run_thread, sampler);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sampler->has_thread = error == 0;
    if (error)
        say("cannot start the sampler's thread: %s, so samples will be lost (raise `ulimit -u`)",
            strerror(error));
}

struct sampler *sampler_start(const struct plan *plan, const char *run,
                              const struct control *control, pid_t pid)
{
    struct writer *writer =
        plan->event_count > 0 || plan->interval_ns ? writer_open(run, plan->max_size) : NULL;
    if (!writer)
        return NULL;
    struct sampler *sampler = allocate(sizeof *sampler);
    *sampler = (struct sampler){.plan = plan,
                                .control = control,
                                .writer = writer,
                                .wake_fd = epoll_create1(EPOLL_CLOEXEC),
                                .stop_fd = eventfd(0, EFD_CLOEXEC),
                                .recording = control_is_recording(control)};
    epoll_ctl(sampler->wake_fd, EPOLL_CTL_ADD, sampler->stop_fd,
              &(struct epoll_event){.events = EPOLLIN});
    allow_many_descriptors();
    describe_source(sampler);
    if (plan->timers)
        start_timers(sampler);
    else if (plan->event_count > 0)
        start_samples(sampler, pid);
    if (plan->interval_ns)
        sampler->readings = readings_new(plan, pid, writer);
    take_readings(sampler, false);
    sampler->next_reading_ns = clock_ns(CLOCK_MONOTONIC) + plan->interval_ns;
    start_thread(sampler);
    return sampler;
}

bool sampler_works(const struct sampler *sampler)
{
    return sampler && (sampler->rings || sampler->readings);
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler)
        return;
    __atomic_store_n(&sampler->stopping, true, __ATOMIC_RELEASE);
    eventfd_write(sampler->stop_fd, 1);
    if (sampler->has_thread)
        pthread_join(sampler->thread, NULL);
    take_readings(sampler, sampler->recording);
    if (sampler->readings)
        readings_free(sampler->readings);
    if (sampler->rings) {
        rings_enable(sampler->rings, false);
        follow_switches(sampler, false);
        rings_drain(sampler->rings, tracker_visit, sampler->tracker);
        rings_close(sampler->rings);
    }
    if (sampler->timers) {
        timers_drain(sampler->timers, sampler->tracker);
        timers_close(sampler->timers);
    }
    struct anchor end = clock_anchor();
    if (sampler->tracker)
        tracker_finish(sampler->tracker);
    writer_close(sampler->writer, &end);
    file_close(sampler->wake_fd);
    file_close(sampler->stop_fd);
    free(sampler);
}

int sampler_refuse(const struct arguments *arguments)
{
    static const enum option_id own[] = {OPTION_SAMPLE, OPTION_FREQUENCY, OPTION_EVENT,
                                         OPTION_INTERVAL, OPTION_GPU_COUNTERS};
    for (size_t i = 0; i < LENGTH(own); i++)
        if (arguments->values[own[i]])
            return fail("--%s needs the launcher (use `calltap collect`%s)", options[own[i]].name,
                        own[i] == OPTION_GPU_COUNTERS
                            ? ""
                            : ", with --pid for a program that runs already");
    return 0;
}

static void describe_level(struct text *text, const char *name, enum event_exclusion exclusion)
{
    int fd = event_open(
        &(struct event_code){PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, .exclusions = exclusion});
    text_printf(text, "  %-18s %s%s\n", name, fd >= 0 ? "yes" : "no: ",
                fd >= 0 ? "" : sampling_problem(fd, exclusion == EXCLUDE_KERNEL));
    file_close(fd);
}

void sampler_describe(struct text *text)
{
    text_add(text, "\nSamples\n");
    describe_level(text, "in user code", EXCLUDE_KERNEL);
    describe_level(text, "in the kernel", EXCLUDE_USER);
    text_printf(text, "  %-18s yes, with --sample where perf events are forbidden\n", "by a timer");
}
