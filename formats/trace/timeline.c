/* Putting the processes of a run in order, and their clocks on one timeline. */
#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/loading.h"
#include "support/dictionary.h"

#include <stdio.h>
#include <unistd.h>

/* /proc gives a process's start in clock ticks, and a wall clock may be slewed meanwhile. */
#define START_SLACK_NS 1000000000

/* Processes whose raw times can be compared: the same boot, and the same time namespace. */
struct domain {
    struct anchor first, last;
    const char *host; /* whose wall clock puts it on the run's */
};

uint64_t pid_started_ns(uint64_t pid)
{
    char path[48], line[1024], state = 'X';
    snprintf(path, sizeof path, "/proc/%llu/stat", (unsigned long long)pid);
    int fd = file_open(path, 0);
    ssize_t size = file_read_at(fd, line, sizeof line - 1, 0);
    file_close(fd);
    line[size > 0 ? size : 0] = '\0';
    struct span fields = span_of(strrchr(line, ')')), field = {0};
    long threads = 0;
    for (int column = 2; column <= 22 && span_next(&fields, " ", &field); column++) {
        if (column == 3)
            state = field.data[0];
        if (column == 20)
            threads = strtol(field.data, NULL, 10);
    }
    /* A main thread that has ended shows as a zombie, while the others run on. */
    if (state == 'X' || (state == 'Z' && threads <= 1))
        return 0;
    return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
           strtoull(field.data, NULL, 10) * (1000000000ULL / (unsigned long)sysconf(_SC_CLK_TCK));
}

bool process_is_in_sight(const struct process *process)
{
    char host[HOST_NAME_SIZE];
    host_name(host);
    return process->host && strcmp(host, process->host) == 0 &&
           process->pid_namespace == namespace_id("/proc/self/ns/pid");
}

bool process_is_alive(const struct process *process)
{
    /* A later process with the same pid started after this one was recorded. */
    uint64_t started_ns = process_is_in_sight(process) ? pid_started_ns(process->pid) : 0;
    return started_ns && started_ns <= process->birth.realtime_ns + START_SLACK_NS;
}

enum launchers run_find_launchers(const struct run *run)
{
    enum launchers found = LAUNCHERS_GONE;
    bool watched = (int64_t)(clock_ns(CLOCK_REALTIME) - run->control.watched_ns) < WATCH_LAPSE_NS;
    EACH (launch, run->launches) {
        const struct process program = {.host = launch->host,
                                        .pid = launch->pid,
                                        .pid_namespace = launch->pid_namespace,
                                        .birth = launch->start};
        if (launch->end.realtime_ns)
            continue;
        if (process_is_alive(&program))
            return LAUNCHERS_AT_WORK;
        if (watched && !process_is_in_sight(&program))
            found = LAUNCHERS_OUT_OF_SIGHT;
    }
    return found;
}

static int compare_starts(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->pid, b->pid);
}

/* The job's number, from 1. Hydra's name for a job can come again: a rank that does is of a later
 * one. */
static int64_t job_number(struct dictionary *jobs, struct dictionary *ranks,
                          const struct process *process)
{
    char *rank OWNED = format("%lld %s", (long long)process->rank, process->job_name);
    size_t *earlier = dictionary_value(ranks, span_of(rank), sizeof *earlier);
    char *job OWNED = format("%zu %s", (*earlier)++, process->job_name);
    return (int64_t)dictionary_index(jobs, span_of(job)) + 1;
}

static void number_jobs(struct run *run)
{
    struct dictionary jobs = {0}, communicators = {0}, ranks = {0};
    EACH (row, run->processes) {
        struct process *process = *row;
        if (process->job_name)
            process->job = job_number(&jobs, &ranks, process);
        EACH (communicator, process->communicator_list) {
            const uint64_t key[] = {(*communicator)->identity, (uint64_t)process->job};
            if ((*communicator)->identity)
                (*communicator)->number =
                    (int64_t)dictionary_index(&communicators, KEY_OF(key)) + 1;
        }
    }
    EACH (row, run->processes)
        (*row)->run_has_ranks = jobs.count > 0;
    dictionary_clear(&jobs, NULL);
    dictionary_clear(&communicators, NULL);
    dictionary_clear(&ranks, free);
}

/* Rows that turned out to be no process go last, where only run_close looks. */
static void discard_rows(struct run *run)
{
    size_t kept = 0;
    EACH (row, run->processes) {
        struct process *process = *row;
        if (!process->cancelled && process->host) {
            *row = run->processes.items[kept];
            run->processes.items[kept++] = process;
        }
    }
    run->discarded = run->processes.count - kept;
    run->processes.count = kept;
}

static uint64_t launch_realtime_ns(const struct run *run, const struct launch *launch)
{
    return host_realtime_ns(run, launch->host, launch->start.realtime_ns);
}

static int compare_launches(const void *left, const void *right, void *run)
{
    return COMPARE(launch_realtime_ns(run, left), launch_realtime_ns(run, right));
}

const struct launch *run_first_launch(const struct run *run)
{
    const struct launch *launch = run->launches.count ? run->launches.items : NULL;
    const struct process *first = run->processes.count ? run->processes.items[0] : NULL;
    bool joined = launch && first && strcmp(launch->host, first->host) != 0 &&
                  first->start_ns < run_time_ns(run, launch_realtime_ns(run, launch));
    return joined ? NULL : launch;
}

static void put_in_order(struct run *run)
{
    SORT(run->processes, compare_starts);
    for (size_t i = 0; i < run->processes.count; i++)
        run->processes.items[i]->number = (unsigned)i + 1;
    number_jobs(run);
    if (run->launches.count > 1)
        qsort_r(run->launches.items, run->launches.count, sizeof(struct launch), compare_launches,
                run);
}

static void widen(struct domain *domain, const struct anchor *anchor)
{
    if (!anchor->monotonic_ns)
        return;
    if (!domain->first.monotonic_ns || anchor->monotonic_ns < domain->first.monotonic_ns)
        domain->first = *anchor;
    if (anchor->monotonic_ns > domain->last.monotonic_ns)
        domain->last = *anchor;
}

static struct domain *domain_of(struct dictionary *domains, const struct process *process)
{
    struct domain *domain =
        dictionary_value(domains, span_of(process->clock_domain), sizeof *domain);
    if (!domain->host)
        domain->host = process->host;
    return domain;
}

int64_t run_time_ns(const struct run *run, uint64_t realtime_ns)
{
    const struct timebase wall = {run->start_realtime_ns, 0, 1};
    return timebase_ns(&wall, realtime_ns);
}

static int64_t host_time_ns(const struct run *run, const char *host, uint64_t realtime_ns)
{
    return run_time_ns(run, host_realtime_ns(run, host, realtime_ns));
}

/* No two crystals have the same rate, so with several clocks each takes the wall clock's. */
static struct timebase monotonic_line(const struct run *run, const struct domain *domain)
{
    const struct anchor *first = &domain->first, *last = &domain->last;
    struct timebase line = {first->monotonic_ns,
                            host_time_ns(run, domain->host, first->realtime_ns), 1};
    double rate = (double)(host_time_ns(run, domain->host, last->realtime_ns) - line.origin_ns) /
                  (double)(last->monotonic_ns - first->monotonic_ns);
    if (run->hosts.group_count > 1 && rate > 1 - MAX_DRIFT && rate < 1 + MAX_DRIFT)
        line.scale = rate;
    return line;
}

static void set_timebase(const struct run *run, struct process *process,
                         const struct domain *domain)
{
    process->start_ns = host_time_ns(run, process->host, process->birth.realtime_ns);
    process->end_ns = process->death.realtime_ns
                          ? host_time_ns(run, process->host, process->death.realtime_ns)
                          : UNKNOWN;
    if (!domain)
        return;
    const struct anchor *first = &domain->first, *last = &domain->last;
    struct timebase monotonic = monotonic_line(run, domain);
    process->timebase = process->monotonic = monotonic;
    if (process->clock == TRACE_CLOCK_TSC) {
        process->timebase.origin = first->ticks;
        process->timebase.scale *= last->ticks > first->ticks
                                       ? (double)(last->monotonic_ns - first->monotonic_ns) /
                                             (double)(last->ticks - first->ticks)
                                       : 0;
    }
    /* Unlike the wall clock, this one is never set, and so agrees with the events. */
    process->start_ns = timebase_ns(&monotonic, process->birth.monotonic_ns);
    if (process->death.realtime_ns && !process->death_by_parent)
        process->end_ns = timebase_ns(&monotonic, process->death.monotonic_ns);
}

/* The wall clock is trusted only for the time since the process's end. */
static int64_t reaped_ns(const struct process *process)
{
    const struct timebase since_end = {process->death.realtime_ns, process->end_ns, 1};
    return process->reaped && process->end_ns != UNKNOWN
               ? timebase_ns(&since_end, process->reaped_realtime_ns)
               : UNKNOWN;
}

static int64_t last_known_ns(const struct run *run, const struct process *process)
{
    if (process->status == STATUS_RUNNING)
        return run_time_ns(run, clock_ns(CLOCK_REALTIME));
    int64_t last = process->end_ns > process->start_ns ? process->end_ns : process->start_ns;
    if (process->last_record_end &&
        timebase_ns(&process->timebase, process->last_record_end) > last)
        last = timebase_ns(&process->timebase, process->last_record_end);
    EACH (call, process->pending)
        if (timebase_ns(&process->timebase, call->start) > last)
            last = timebase_ns(&process->timebase, call->start);
    return last;
}

static void find_start(struct run *run)
{
    run->start_realtime_ns = UINT64_MAX;
    EACH (row, run->processes) {
        uint64_t birth_ns = host_realtime_ns(run, (*row)->host, (*row)->birth.realtime_ns);
        if (birth_ns < run->start_realtime_ns)
            run->start_realtime_ns = birth_ns;
    }
    EACH (launch, run->launches)
        if (launch_realtime_ns(run, launch) < run->start_realtime_ns)
            run->start_realtime_ns = launch_realtime_ns(run, launch);
}

/* A launcher that was killed has left only the time when it last looked. */
static void extend_to_last_look(struct run *run)
{
    EACH (launch, run->launches) {
        int64_t look_ns = host_time_ns(run, launch->host, run->control.watched_ns);
        if (!launch->end.realtime_ns && run->control.watched_ns && look_ns > run->end_ns &&
            (launch == run->launches.items || run->hosts.group_count <= 1))
            run->end_ns = look_ns;
    }
}

/* Hosts with a domain in common, such as containers, are on one clock already. */
static void join_group(struct run *run, const char *host, const struct domain *domain)
{
    struct host_clock *clock = host_clock(run, host), *first = host_clock(run, domain->host);
    if (first->group == SIZE_MAX)
        first->group = run->hosts.group_count++;
    if (clock->group == SIZE_MAX)
        clock->group = first->group;
}

void timeline_build(struct run *run)
{
    struct dictionary domains = {0};
    discard_rows(run);
    hosts_align_clocks(run);
    find_start(run);
    EACH (problem, run->hosts.problems)
        if (problem->text)
            *PUSH(run->losses) = problem->text;
    EACH (row, run->processes) {
        struct process *process = *row;
        if (!process->clock_domain)
            continue;
        struct domain *domain = domain_of(&domains, process);
        join_group(run, process->host, domain);
        widen(domain, &process->birth);
        widen(domain, &process->last_anchor);
        if (!process->death_by_parent)
            widen(domain, &process->death);
    }
    EACH (row, run->processes) {
        struct process *process = *row;
        /* On another host or in another pid namespace, only its buffers show that it lives. */
        if (process->status == STATUS_UNKNOWN && process->has_writer &&
            (!process_is_in_sight(process) || process_is_alive(process)))
            process->status = STATUS_RUNNING;
        run->running |= process->status == STATUS_RUNNING || process->has_writer;
        set_timebase(run, process, process->clock_domain ? domain_of(&domains, process) : NULL);
        process->reaped_ns = reaped_ns(process);
        process->last_known_ns = last_known_ns(run, process);
        if (process->last_known_ns > run->end_ns)
            run->end_ns = process->last_known_ns;
        if (!process->clock_domain && process->chunks.count > 0) {
            run_add_damage(
                run, "%s: its description is missing, so its calls have no times, and are left out",
                process->trace_path);
            process->chunks.count = 0;
        }
    }
    dictionary_clear(&domains, free);
    put_in_order(run);
    extend_to_last_look(run);
}

bool timeline_outlasts_window(const struct run *run)
{
    if (!run->control.restricted || run->control.until_ns == CONTROL_NEVER)
        return false;
    EACH (row, run->processes)
        if (host_time_ns(run, (*row)->host, run->control.until_ns) <= run->end_ns)
            return true;
    return false;
}

/* ---- Corrections, from what the messages show ---- */

static void correct_time(int64_t *time_ns, const struct correction *correction)
{
    const struct timebase drift = {.scale = correction->drift};
    if (*time_ns != UNKNOWN)
        *time_ns += (int64_t)correction->offset_ns + timebase_duration(&drift, *time_ns);
}

static void correct_process(struct process *process, const struct correction *correction)
{
    correct_time(&process->timebase.origin_ns, correction);
    correct_time(&process->monotonic.origin_ns, correction);
    correct_time(&process->start_ns, correction);
    correct_time(&process->end_ns, correction);
    correct_time(&process->reaped_ns, correction);
    correct_time(&process->last_known_ns, correction);
    process->timebase.scale *= 1 + correction->drift;
    process->monotonic.scale *= 1 + correction->drift;
}

static void correct_clock(struct run *run, struct host_clock *clock,
                          const struct correction *correction)
{
    uint64_t realtime_ns = run->start_realtime_ns + (uint64_t)clock->ahead_ns;
    int64_t time_ns = host_time_ns(run, clock->host, realtime_ns);
    correct_time(&time_ns, correction);
    clock->realtime_ns = realtime_ns;
    clock->ahead_ns = (int64_t)(realtime_ns - run->start_realtime_ns - (uint64_t)time_ns);
    clock->drift -= correction->drift;
}

void timeline_correct(struct run *run, const struct correction *by_group)
{
    struct map corrected = {0};
    EACH (row, run->processes) {
        struct host_clock *clock = host_clock(run, (*row)->host);
        if (clock->group == SIZE_MAX)
            continue;
        correct_process(*row, &by_group[clock->group]);
        if (!map_get(&corrected, (uintptr_t)clock))
            correct_clock(run, clock, &by_group[clock->group]);
        map_set(&corrected, (uintptr_t)clock, clock);
    }
    map_clear(&corrected, NULL);

    uint64_t earlier_start_ns = run->start_realtime_ns;
    find_start(run);
    const struct correction shift = {(double)run_time_ns(run, earlier_start_ns), 0};
    run->end_ns = 0;
    EACH (row, run->processes) {
        correct_process(*row, &shift);
        if ((*row)->last_known_ns > run->end_ns)
            run->end_ns = (*row)->last_known_ns;
    }
    put_in_order(run);
    extend_to_last_look(run);
}
