/*
 * CPU time, faults and switches come from the CPU clock and /proc, which count from a process's
 * start and need no permission. All else is a perf event on each thread, from when it is found.
 */
#include "launcher/sampler/readings.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/sampler/activity.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that is given an orphan has not run for it, so now and then all are asked. */
#define SEARCH_EVERY_NS 1000000000

enum stat_place {
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_THREADS = 20,
    STAT_START_TIME = 22
};

struct counter {
    char *name;
    struct event_code code;
    bool refused;
    bool is_partial;    /* it counts on only some kinds of core */
    bool is_per_thread; /* before Linux 5.13, no event follows new threads alone */
};

struct thread_event {
    int fd;
    bool is_first; /* of its thread's, which has one for each kind of core */
};

struct watched {
    pid_t pid;
    uint32_t id;
    uint64_t start_time; /* tells it from a later process with its pid */
    VECTOR(struct thread_event) events[MAX_COUNTERS];
    struct activity activity;
    bool is_new;
    uint64_t switches;
};

struct readings {
    struct writer *writer;
    bool attached, requested;
    pid_t root;
    VECTOR(struct counter) counters;
    VECTOR(struct watched) processes;
    struct map known; /* pids */
    uint64_t next_search_ns;
};

static void add_counter(struct readings *readings, struct span name)
{
    struct counter counter = {0};
    EACH (other, readings->counters)
        if (span_is_keyword(name, other->name))
            return;
    if (readings->counters.count == MAX_COUNTERS || event_resolve(name, &counter.code))
        return;
    counter.name = must(strndup(name.data, name.size));
    *PUSH(readings->counters) = counter;
    struct entry *entry = writer_define(readings->writer, SAMPLED_COUNTER);
    entry_number(entry, readings->counters.count);
    entry_text(entry, counter.name);
    entry_number(entry, event_source(&counter.code) != SOURCE_PERF);
}

static void open_counter(struct readings *readings, struct watched *process, size_t index,
                         pid_t tid)
{
    struct counter *counter = &readings->counters.items[index];
    struct opened_event opened;
    int error = counter->is_per_thread
                    ? -EINVAL
                    : event_open_all(&counter->code, tid, SCOPE_LATER_THREADS, &opened);
    if (error == -EINVAL && !(error = event_open_all(&counter->code, tid, SCOPE_THREAD, &opened)))
        counter->is_per_thread = true;
    for (unsigned part = 0; part < opened.count; part++)
        *PUSH(process->events[index]) = (struct thread_event){opened.fds[part], part == 0};
    counter->is_partial |= opened.is_partial;
    if (error && error != -ESRCH && !counter->refused) {
        counter->refused = true;
        writer_unmeasured(readings->writer, counter->name, readings->requested,
                          event_problem(error));
    }
}

static void open_counters(struct readings *readings, struct watched *process, pid_t tid)
{
    for (size_t i = 0; i < readings->counters.count; i++) {
        const struct counter *counter = &readings->counters.items[i];
        if (event_source(&counter->code) == SOURCE_PERF &&
            (process->is_new || counter->is_per_thread))
            open_counter(readings, process, i, tid);
    }
}

static void watch(struct readings *readings, pid_t pid)
{
    struct text stat = procfs_read(pid, "stat");
    if (stat.size > 0) {
        struct watched *process = PUSH(readings->processes);
        *process = (struct watched){
            .pid = pid, .start_time = procfs_stat_field(&stat, STAT_START_TIME), .is_new = true};
        process->id = procfs_define(
            readings->writer,
            (struct process_description){.origin = ORIGIN_FOUND,
                                         .pid = (uint64_t)pid,
                                         .start = anchor_at(clock_ns(CLOCK_MONOTONIC_RAW))});
        map_set(&readings->known, (uint64_t)pid, readings);
    }
    text_free(&stat);
}

struct readings *readings_new(const struct plan *plan, pid_t root, struct writer *writer)
{
    struct readings *readings = allocate(sizeof *readings);
    struct span list = span_of(plan->counters ? plan->counters : DEFAULT_EVENTS), name;
    *readings = (struct readings){
        .writer = writer, .attached = plan->pid, .requested = plan->counters, .root = root};
    while (span_next(&list, ",", &name))
        add_counter(readings, name);
    return readings;
}

/* Orphans come to the launcher, whose own helper is a child that cannot be waited for. */
static bool is_launchers_own(pid_t pid)
{
    siginfo_t info;
    return pid == getpid() ||
           waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WCLONE) == 0;
}

/* It frees the list. */
static void watch_new(struct readings *readings, id_list pids)
{
    EACH (pid, pids)
        if (!map_get(&readings->known, (uint64_t)*pid) && !is_launchers_own(*pid))
            watch(readings, *pid);
    free(pids.items);
}

static void find_processes(struct readings *readings, uint64_t now_ns)
{
    id_list pids = {0};
    if (now_ns >= readings->next_search_ns) {
        pids = procfs_tree(readings->attached ? readings->root : getpid());
        readings->next_search_ns = now_ns + SEARCH_EVERY_NS;
    } else if (!readings->attached) {
        procfs_add_children(&pids, getpid(), getpid());
    }
    watch_new(readings, pids);
}

/* /proc has them only by thread, so those of ended threads are kept here. */
static uint64_t count_switches(struct watched *process)
{
    EACH (thread, process->activity.threads) {
        if (!thread->has_run)
            continue;
        char *name OWNED = format("task/%d/status", thread->tid);
        struct text status = procfs_read(process->pid, name);
        uint64_t count = strtoull(procfs_field(&status, "voluntary_ctxt_switches"), NULL, 10) +
                         strtoull(procfs_field(&status, "nonvoluntary_ctxt_switches"), NULL, 10);
        process->switches += count >= thread->switches ? count - thread->switches : count;
        thread->switches = count;
        text_free(&status);
    }
    return process->switches;
}

/* A thread's events are enabled together, and each runs while it is on that kind of core. */
static bool read_events(const struct counter *counter, const struct watched *process, size_t index,
                        struct counter_state *state)
{
    struct counter_state part;
    EACH (event, process->events[index])
        if (read(event->fd, &part, sizeof part) == sizeof part)
            *state =
                (struct counter_state){state->value + part.value,
                                       state->enabled_ns + (event->is_first ? part.enabled_ns : 0),
                                       state->running_ns + part.running_ns};
    if (counter->is_partial || state->running_ns > state->enabled_ns)
        state->running_ns = state->enabled_ns;
    return process->events[index].count > 0;
}

/* `stat` is NULL for a process that has gone, which leaves only its perf events to be read. */
static bool read_counter(const struct readings *readings, struct watched *process, size_t index,
                         struct text *stat, struct counter_state *state)
{
    enum event_source source = event_source(&readings->counters.items[index].code);
    if (source == SOURCE_PERF)
        return read_events(&readings->counters.items[index], process, index, state);
    if (!stat)
        return false;
    if (source == SOURCE_CPU_CLOCK)
        return (state->value = activity_cpu_ns(process->pid)) > 0;
    if (source == SOURCE_SWITCHES)
        state->value = count_switches(process);
    if (source == SOURCE_FAULTS || source == SOURCE_MINOR_FAULTS)
        state->value += procfs_stat_field(stat, STAT_MINOR_FAULTS);
    if (source == SOURCE_FAULTS || source == SOURCE_MAJOR_FAULTS)
        state->value += procfs_stat_field(stat, STAT_MAJOR_FAULTS);
    return true;
}

static void follow_threads(struct readings *readings, struct watched *process, struct text *stat,
                           id_list *children)
{
    activity_update(&process->activity, process->pid, procfs_stat_field(stat, STAT_THREADS));
    EACH (thread, process->activity.threads) {
        if (thread->is_new)
            open_counters(readings, process, thread->tid);
        if (thread->has_run)
            procfs_add_children(children, process->pid, thread->tid);
    }
    process->is_new = false;
}

/* False once it has gone. */
static bool read_process(struct readings *readings, struct watched *process, bool counts,
                         id_list *children)
{
    struct text stat = procfs_read(process->pid, "stat");
    bool alive = stat.size > 0 && procfs_stat_field(&stat, STAT_START_TIME) == process->start_time;
    if (alive)
        follow_threads(readings, process, &stat, children);
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    for (uint32_t i = 0; i < readings->counters.count; i++) {
        struct counter_state state = {0};
        if (read_counter(readings, process, i, alive ? &stat : NULL, &state))
            writer_reading(readings->writer, process->id, i + 1, now_ns, &state, counts);
    }
    text_free(&stat);
    return alive;
}

static void forget(struct readings *readings, struct watched *process)
{
    for (size_t i = 0; i < MAX_COUNTERS; i++) {
        EACH (event, process->events[i])
            close(event->fd);
        free(process->events[i].items);
    }
    activity_free(&process->activity);
    map_take(&readings->known, (uint64_t)process->pid);
}

void readings_take(struct readings *readings, bool counts)
{
    size_t kept = 0;
    find_processes(readings, clock_ns(CLOCK_MONOTONIC_RAW));
    /* Children that are found meanwhile are read in the same pass. */
    for (size_t i = 0; i < readings->processes.count; i++) {
        struct watched *process = &readings->processes.items[i];
        id_list children = {0};
        if (read_process(readings, process, counts, &children))
            readings->processes.items[kept++] = *process;
        else
            forget(readings, process);
        watch_new(readings, children);
    }
    readings->processes.count = kept;
}

void readings_free(struct readings *readings)
{
    EACH (process, readings->processes)
        forget(readings, process);
    EACH (counter, readings->counters)
        free(counter->name);
    map_clear(&readings->known, NULL);
    free(readings->processes.items);
    free(readings->counters.items);
    free(readings);
}
