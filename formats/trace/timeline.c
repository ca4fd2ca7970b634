/* Putting the processes of a run in order, and their clocks on one timeline. */
#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/loading.h"

#include <stdio.h>
#include <unistd.h>

/* /proc gives a process's start in clock ticks, and a wall clock may be slewed meanwhile. */
#define START_SLACK_NS 1000000000

/* Processes whose raw times can be compared: the same boot, and the same time namespace. */
struct domain {
    struct anchor first, last;
};

bool process_is_alive(const struct process *process)
{
    char host[HOST_NAME_SIZE], path[48], line[1024], state;
    unsigned long long started;
    host_name(host);
    if (!process->host || strcmp(host, process->host) != 0 ||
        process->pid_namespace != namespace_id("/proc/self/ns/pid"))
        return false;
    snprintf(path, sizeof path, "/proc/%llu/stat", (unsigned long long)process->pid);
    int fd = file_open(path, 0);
    ssize_t size = file_read_at(fd, line, sizeof line - 1, 0);
    file_close(fd);
    line[size > 0 ? size : 0] = '\0';
    struct span fields = span_of(strrchr(line, ')')), field = {0};
    long threads = 0;
    state = 'X';
    for (int place = 2; place <= 22 && span_next(&fields, " ", &field); place++) {
        if (place == 3)
            state = field.data[0];
        if (place == 20)
            threads = strtol(field.data, NULL, 10);
    }
    /* A main thread that has ended shows as a zombie, while the others run on. */
    if (state == 'X' || (state == 'Z' && threads <= 1))
        return false;
    /* A later process with the same pid started after this one was recorded. */
    started =
        strtoull(field.data, NULL, 10) * (1000000000ULL / (unsigned long)sysconf(_SC_CLK_TCK));
    return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + started <=
           process->birth.realtime_ns + START_SLACK_NS;
}

static int compare_births(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return a->birth.realtime_ns != b->birth.realtime_ns
               ? COMPARE(a->birth.realtime_ns, b->birth.realtime_ns)
               : COMPARE(a->pid, b->pid);
}

/* Numbers keys from 1, as they first come. */
static int64_t number_of(struct map *numbers, uint64_t key)
{
    if (!map_get(numbers, key))
        map_set(numbers, key, (void *)(numbers->count + 1));
    return (int64_t)(uintptr_t)map_get(numbers, key);
}

static void number_jobs(struct run *run)
{
    struct map jobs = {0}, communicators = {0};
    EACH (row, run->processes) {
        struct process *process = *row;
        if (process->job_name)
            process->job =
                number_of(&jobs, trace_hash(process->job_name, strlen(process->job_name)));
        EACH (communicator, process->communicator_list)
            if ((*communicator)->identity)
                (*communicator)->number =
                    number_of(&communicators, (*communicator)->identity + (uint64_t)process->job);
    }
    EACH (row, run->processes)
        (*row)->run_has_ranks = jobs.count > 0;
    map_clear(&jobs, NULL);
    map_clear(&communicators, NULL);
}

/* Rows that turned out to be no process go last, where only run_close looks. */
static void number_processes(struct run *run)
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
    SORT(run->processes, compare_births);
    for (size_t i = 0; i < kept; i++)
        run->processes.items[i]->number = (unsigned)i + 1;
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

static struct domain *domain_of(struct map *domains, const struct process *process)
{
    uint64_t key = trace_hash(process->clock_domain, strlen(process->clock_domain));
    if (!map_get(domains, key))
        map_set(domains, key, allocate(sizeof(struct domain)));
    return map_get(domains, key);
}

int64_t run_time_ns(const struct run *run, uint64_t realtime_ns)
{
    const struct timebase wall = {run->start_realtime_ns, 0, 1};
    return timebase_ns(&wall, realtime_ns);
}

static void place_process(const struct run *run, struct process *process,
                          const struct domain *domain)
{
    process->start_ns = run_time_ns(run, process->birth.realtime_ns);
    process->end_ns =
        process->death.realtime_ns ? run_time_ns(run, process->death.realtime_ns) : UNKNOWN;
    if (!domain)
        return;
    const struct anchor *first = &domain->first, *last = &domain->last;
    struct timebase monotonic = {first->monotonic_ns, run_time_ns(run, first->realtime_ns), 1};
    process->timebase = monotonic;
    if (process->clock == TRACE_CLOCK_TSC) {
        process->timebase.origin = first->ticks;
        process->timebase.scale = last->ticks > first->ticks
                                      ? (double)(last->monotonic_ns - first->monotonic_ns) /
                                            (double)(last->ticks - first->ticks)
                                      : 0;
    }
    /* Unlike the wall clock, this one is never set, and so agrees with the events. */
    process->start_ns = timebase_ns(&monotonic, process->birth.monotonic_ns);
    if (process->death.realtime_ns && !process->death_by_parent)
        process->end_ns = timebase_ns(&monotonic, process->death.monotonic_ns);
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
    run->start_realtime_ns =
        run->processes.count ? run->processes.items[0]->birth.realtime_ns : UINT64_MAX;
    EACH (launch, run->launches)
        if (launch->start.realtime_ns < run->start_realtime_ns)
            run->start_realtime_ns = launch->start.realtime_ns;
}

void timeline_build(struct run *run)
{
    struct map domains = {0};
    number_processes(run);
    number_jobs(run);
    find_start(run);
    EACH (row, run->processes) {
        struct process *process = *row;
        if (!process->clock_domain)
            continue;
        struct domain *domain = domain_of(&domains, process);
        widen(domain, &process->birth);
        widen(domain, &process->last_anchor);
        if (!process->death_by_parent)
            widen(domain, &process->death);
    }
    EACH (row, run->processes) {
        struct process *process = *row;
        /* In another pid namespace, the lock on its buffers is all that shows a process lives. */
        if (process->status == STATUS_UNKNOWN && process->has_writer &&
            (process->pid_namespace != namespace_id("/proc/self/ns/pid") ||
             process_is_alive(process)))
            process->status = STATUS_RUNNING;
        run->running |= process->status == STATUS_RUNNING || process->has_writer;
        place_process(run, process, process->clock_domain ? domain_of(&domains, process) : NULL);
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
    /* A launcher that was killed has left only the time when it last looked. */
    EACH (launch, run->launches)
        if (!launch->end.realtime_ns && run->control.watched_ns &&
            run_time_ns(run, run->control.watched_ns) > run->end_ns)
            run->end_ns = run_time_ns(run, run->control.watched_ns);
    map_clear(&domains, free);
}
