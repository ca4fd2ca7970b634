/*
 * CPU time, faults and switches come from the CPU clock and /proc, which count from a process's
 * start and need no permission. All else is a perf event on each thread, from when it is found.
 */
#include "launcher/sampler/readings.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/sampler/procfs.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum stat_place { STAT_MINOR_FAULTS = 10, STAT_MAJOR_FAULTS = 12, STAT_START_TIME = 22 };

struct counter {
    char *name;
    struct event_code code;
    bool refused;
};

struct watched {
    pid_t pid;
    uint32_t id;
    uint64_t start_time; /* tells it from a later process with its pid */
    VECTOR(int) fds[MAX_COUNTERS];
    struct map thread_switches; /* the last count of each, plus 1 */
    uint64_t switches;
};

struct readings {
    struct writer *writer;
    bool attached, requested;
    pid_t root;
    VECTOR(struct counter) counters;
    VECTOR(struct watched) processes;
    struct map known; /* pids */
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
                         const id_list *threads)
{
    struct counter *counter = &readings->counters.items[index];
    EACH (tid, *threads) {
        int fd = event_open_for(&counter->code, *tid);
        if (fd >= 0) {
            *PUSH(process->fds[index]) = fd;
        } else if (fd != -ESRCH && !counter->refused) {
            counter->refused = true;
            writer_unmeasured(readings->writer, counter->name, readings->requested,
                              event_problem(fd));
        }
    }
}

static void watch(struct readings *readings, pid_t pid, uint64_t now_ns)
{
    struct text stat = procfs_read(pid, "stat");
    id_list threads = procfs_threads(pid);
    if (stat.size > 0) {
        struct watched *process = PUSH(readings->processes);
        *process =
            (struct watched){.pid = pid, .start_time = procfs_stat_field(&stat, STAT_START_TIME)};
        process->id = procfs_define(readings->writer,
                                    (struct process_description){.origin = ORIGIN_FOUND,
                                                                 .pid = (uint64_t)pid,
                                                                 .start = anchor_at(now_ns)});
        for (size_t i = 0; i < readings->counters.count; i++)
            if (event_source(&readings->counters.items[i].code) == SOURCE_PERF)
                open_counter(readings, process, i, &threads);
        map_set(&readings->known, (uint64_t)pid, readings);
    }
    free(threads.items);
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

static void find_processes(struct readings *readings, uint64_t now_ns)
{
    id_list tree = procfs_tree(readings->attached ? readings->root : getpid());
    EACH (pid, tree)
        if (!map_get(&readings->known, (uint64_t)*pid) && !is_launchers_own(*pid))
            watch(readings, *pid, now_ns);
    free(tree.items);
}

/* /proc has them only by thread, so those of ended threads are kept here. */
static uint64_t count_switches(struct watched *process)
{
    id_list threads = procfs_threads(process->pid);
    struct map counts = {0};
    EACH (tid, threads) {
        char *name OWNED = format("task/%d/status", *tid);
        struct text status = procfs_read(process->pid, name);
        uint64_t count = strtoull(procfs_field(&status, "voluntary_ctxt_switches"), NULL, 10) +
                         strtoull(procfs_field(&status, "nonvoluntary_ctxt_switches"), NULL, 10);
        uint64_t stored = (uintptr_t)map_get(&process->thread_switches, (uint64_t)*tid);
        process->switches += stored && stored - 1 <= count ? count - (stored - 1) : count;
        map_set(&counts, (uint64_t)*tid, (void *)(uintptr_t)(count + 1));
        text_free(&status);
    }
    map_clear(&process->thread_switches, NULL);
    process->thread_switches = counts;
    free(threads.items);
    return process->switches;
}

static bool read_cpu_clock(pid_t pid, uint64_t *value)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 && (*value = clock_ns(clock)) > 0;
}

static bool read_events(const struct watched *process, size_t index, struct counter_state *state)
{
    struct counter_state part;
    EACH (fd, process->fds[index])
        if (read(*fd, &part, sizeof part) == sizeof part)
            *state = (struct counter_state){state->value + part.value,
                                            state->enabled_ns + part.enabled_ns,
                                            state->running_ns + part.running_ns};
    return process->fds[index].count > 0;
}

/* `stat` is NULL for a process that has gone, which leaves only its perf events to be read. */
static bool read_counter(const struct readings *readings, struct watched *process, size_t index,
                         struct text *stat, struct counter_state *state)
{
    enum event_source source = event_source(&readings->counters.items[index].code);
    if (source == SOURCE_PERF)
        return read_events(process, index, state);
    if (!stat)
        return false;
    if (source == SOURCE_CPU_CLOCK)
        return read_cpu_clock(process->pid, &state->value);
    if (source == SOURCE_SWITCHES)
        state->value = count_switches(process);
    if (source == SOURCE_FAULTS || source == SOURCE_MINOR_FAULTS)
        state->value += procfs_stat_field(stat, STAT_MINOR_FAULTS);
    if (source == SOURCE_FAULTS || source == SOURCE_MAJOR_FAULTS)
        state->value += procfs_stat_field(stat, STAT_MAJOR_FAULTS);
    return true;
}

/* False once it has gone. */
static bool read_process(struct readings *readings, struct watched *process, bool counts)
{
    struct text stat = procfs_read(process->pid, "stat");
    bool alive = stat.size > 0 && procfs_stat_field(&stat, STAT_START_TIME) == process->start_time;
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
        EACH (fd, process->fds[i])
            close(*fd);
        free(process->fds[i].items);
    }
    map_clear(&process->thread_switches, NULL);
    map_take(&readings->known, (uint64_t)process->pid);
}

void readings_take(struct readings *readings, bool counts)
{
    size_t kept = 0;
    find_processes(readings, clock_ns(CLOCK_MONOTONIC_RAW));
    EACH (process, readings->processes) {
        if (read_process(readings, process, counts))
            readings->processes.items[kept++] = *process;
        else
            forget(readings, process);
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
