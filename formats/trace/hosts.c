#include "common/hash.h"
#include "formats/trace/loading.h"

uint64_t host_key(const char *host)
{
    return hash_text(host);
}

static void read_clock(struct run *run, const char *observer, const struct journal_subject *subject,
                       struct cursor *fields)
{
    struct clock_reading reading = {observer, run_get_text(run, fields), subject->when.realtime_ns,
                                    0};
    reading.ahead_ns = (int64_t)unzigzag(varint_get(fields));
    if (reading.host && strcmp(reading.host, observer) != 0 && !fields->overrun)
        *PUSH(run->hosts.readings) = reading;
}

static void read_problem(struct run *run, struct cursor *fields)
{
    const char *topic = run_get_text(run, fields), *text = run_get_text(run, fields);
    if (!topic)
        return;
    EACH (problem, run->hosts.problems) {
        if (strcmp(problem->topic, topic) == 0) {
            problem->text = text;
            return;
        }
    }
    *PUSH(run->hosts.problems) = (struct host_problem){topic, text};
}

void hosts_read_entry(struct run *run, const char *observer, unsigned kind,
                      const struct journal_subject *subject, struct cursor *fields)
{
    if (kind == JOURNAL_CLOCK)
        read_clock(run, observer, subject, fields);
    else if (kind == JOURNAL_HOST)
        read_problem(run, fields);
    else
        run->hosts.has_first_rank = true;
}

struct host_clock *host_clock(struct run *run, const char *host)
{
    struct host_clock *clock = dictionary_value(&run->hosts.clocks, span_of(host), sizeof *clock);
    if (!clock->host)
        *clock = (struct host_clock){.host = host, .group = SIZE_MAX};
    return clock;
}

struct host_clock *host_clock_by_key(const struct run *run, uint64_t key)
{
    EACH (entry, run->hosts.clocks)
        if (host_key(entry->key.data) == key)
            return entry->value;
    return NULL;
}

uint64_t host_realtime_ns(const struct run *run, const char *host, uint64_t realtime_ns)
{
    const struct host_clock *clock = dictionary_get(&run->hosts.clocks, span_of(host));
    if (!clock)
        return realtime_ns;
    const struct timebase gain = {clock->realtime_ns, 0, clock->drift};
    return realtime_ns - (uint64_t)clock->ahead_ns - (uint64_t)timebase_ns(&gain, realtime_ns);
}

static uint64_t observed_ns(const struct clock_reading *reading)
{
    return reading->realtime_ns + (uint64_t)reading->ahead_ns;
}

static uint64_t ahead_of_run_ns(const struct run *run, const struct clock_reading *reading)
{
    return observed_ns(reading) - host_realtime_ns(run, reading->observer, reading->realtime_ns);
}

/* The line through a reading and the last that the same observer took of that host. */
static void align_by(struct run *run, const struct clock_reading *first)
{
    const struct clock_reading *last = run->hosts.readings.items + run->hosts.readings.count - 1;
    while (last->observer != first->observer || strcmp(last->host, first->host) != 0)
        last--;
    struct host_clock *clock = host_clock(run, first->host);
    double span = (double)(int64_t)(observed_ns(last) - observed_ns(first));
    double gain = (double)(int64_t)(ahead_of_run_ns(run, last) - ahead_of_run_ns(run, first));
    clock->realtime_ns = observed_ns(first);
    clock->ahead_ns = (int64_t)ahead_of_run_ns(run, first);
    clock->drift = gain < span * MAX_DRIFT && -gain < span * MAX_DRIFT ? gain / span : 0;
    clock->aligned = true;
}

/* A host that was reached has gone on to reach others. */
static void align_observed(struct run *run)
{
    for (bool progress = true; progress;) {
        progress = false;
        EACH (reading, run->hosts.readings) {
            if (host_clock(run, reading->observer)->aligned &&
                !host_clock(run, reading->host)->aligned) {
                align_by(run, reading);
                progress = true;
            }
        }
    }
}

static void align_compared(struct run *run)
{
    struct dictionary observed = {0};
    EACH (reading, run->hosts.readings)
        dictionary_add(&observed, span_of(reading->host))->value = reading;
    /* The launching host was observed by nobody, unless a remote program came back to it. */
    for (int any = 0; any < 2; any++) {
        EACH (reading, run->hosts.readings) {
            struct host_clock *observer = host_clock(run, reading->observer);
            if (!observer->aligned &&
                (any || !dictionary_get(&observed, span_of(reading->observer)))) {
                observer->aligned = true;
                align_observed(run);
            }
        }
    }
    dictionary_clear(&observed, NULL);
}

/* From the start of the first srun to the end of the last, on the run's clock. */
struct steps {
    const char *host;
    uint64_t start_ns, end_ns;
    bool outlived; /* one was killed, or still runs, so its tasks may have gone on */
};

/* False unless all that is on other hosts was started by an srun of one host. */
static bool find_steps(const struct run *run, struct steps *steps)
{
    *steps = (struct steps){.start_ns = UINT64_MAX};
    EACH (row, run->processes) {
        const struct process *process = *row;
        if (span_is(span_of(process->program), "sbatch"))
            return false;
        if (!span_is(span_of(process->program), "srun"))
            continue;
        if (steps->host && strcmp(steps->host, process->host) != 0)
            return false;
        steps->host = process->host;
        uint64_t start_ns = host_realtime_ns(run, process->host, process->birth.realtime_ns);
        uint64_t end_ns = host_realtime_ns(run, process->host, process->death.realtime_ns);
        steps->start_ns = start_ns < steps->start_ns ? start_ns : steps->start_ns;
        if (process->status != STATUS_EXIT || !process->death.realtime_ns)
            steps->outlived = true;
        else if (end_ns > steps->end_ns)
            steps->end_ns = end_ns;
    }
    return steps->host &&
           (run->launches.count == 0 ||
            (run->launches.count == 1 && strcmp(run->launches.items[0].host, steps->host) == 0));
}

/* A clock that could be right is left alone. Else the task is put in the middle of the steps. */
static void align_within(struct host_clock *clock, uint64_t birth_ns, uint64_t death_ns,
                         const struct steps *steps)
{
    int64_t most_ns = (int64_t)(birth_ns - steps->start_ns);
    bool bounded = !steps->outlived && death_ns;
    int64_t least_ns = bounded ? (int64_t)(death_ns - steps->end_ns) : INT64_MIN;
    if (least_ns <= most_ns && (least_ns > 0 || most_ns < 0))
        clock->ahead_ns = bounded ? least_ns / 2 + most_ns / 2 : most_ns;
}

/* Nodes that write straight into the run are never visited, but a task lives while srun does. */
static void align_tasks(struct run *run)
{
    struct steps steps;
    struct dictionary firsts = {0};
    if (!find_steps(run, &steps))
        return;
    EACH (row, run->processes) {
        const struct process *first = dictionary_get(&firsts, span_of((*row)->host));
        if (!first || (*row)->birth.realtime_ns < first->birth.realtime_ns)
            dictionary_add(&firsts, span_of((*row)->host))->value = *row;
    }
    EACH (row, run->processes) {
        const struct process *first = dictionary_get(&firsts, span_of((*row)->host));
        struct host_clock *clock = host_clock(run, first->host);
        if ((*row)->pid != first->pid || (*row)->status == STATUS_EXEC || clock->aligned ||
            strcmp(first->host, steps.host) == 0)
            continue;
        align_within(clock, first->birth.realtime_ns, (*row)->death.realtime_ns, &steps);
        clock->aligned = true;
    }
    dictionary_clear(&firsts, NULL);
}

void hosts_align_clocks(struct run *run)
{
    align_compared(run);
    align_tasks(run);
}

void hosts_free(struct hosts *hosts)
{
    free(hosts->readings.items);
    free(hosts->problems.items);
    dictionary_clear(&hosts->clocks, free);
}
