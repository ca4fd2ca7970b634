#include "analysis/device/gpu_counters.h"

#include <math.h>

/* How far the two clocks may be apart: activity so near to a launch, with no other, is its own. */
#define SLACK_NS 100000

/* Samples that were decoded at different times may be this far from touching. */
#define SEAM_NS 5000

struct running {
    struct launch_counts counts;
    int64_t covered_ns;
    int64_t inside_ns; /* of the current sample; negative where it lies apart */
};

/* The sums of the samples in which only one shape ran. */
struct alone {
    double time_ns, values[GPU_COUNTERS];
};

struct sweep {
    struct gpu_counting *counting;
    bool is_learning; /* in the first of the two, which only fills `alone` */
    struct map alone; /* by shape */
    VECTOR(struct running) running;
    struct gpu_command next;
    bool has_next;
    int64_t sampled_until_ns;
};

/* Negative where they lie apart. */
static int64_t overlap_ns(const struct gpu_command *command, int64_t start_ns, int64_t end_ns)
{
    return (command->end_ns < end_ns ? command->end_ns : end_ns) -
           (command->start_ns > start_ns ? command->start_ns : start_ns);
}

static void retire(struct sweep *sweep, int64_t before_ns)
{
    size_t kept = 0;
    EACH (running, sweep->running) {
        const struct gpu_command *command = &running->counts.command;
        if (command->end_ns >= before_ns)
            sweep->running.items[kept++] = *running;
        else if (!sweep->is_learning && command->id &&
                 running->covered_ns >= command->end_ns - command->start_ns)
            sweep->counting->counted(sweep->counting->context, &running->counts);
    }
    sweep->running.count = kept;
}

static void admit(struct sweep *sweep, int64_t from_ns, int64_t until_ns)
{
    while (sweep->has_next && sweep->next.start_ns < until_ns) {
        if (sweep->next.end_ns >= from_ns)
            *PUSH(sweep->running) = (struct running){.counts.command = sweep->next};
        sweep->has_next = sweep->counting->next_command(sweep->counting->context, &sweep->next);
    }
}

/* What its shape counts in that much time by itself, or -1 where that is not known. */
static double expected(const struct sweep *sweep, const struct running *running, int counter)
{
    const struct alone *alone = map_get(&sweep->alone, (uint64_t)running->counts.command.shape);
    return alone ? alone->values[counter] * (double)running->inside_ns / alone->time_ns : -1;
}

/* Commands with no known rates share what the others leave, by their times. */
static void divide(struct sweep *sweep, int counter, double value, double busy_ns)
{
    double known = 0, unknown_ns = 0;
    EACH (running, sweep->running) {
        if (running->inside_ns <= 0)
            continue;
        const double own = expected(sweep, running, counter);
        known += fmax(own, 0);
        unknown_ns += own < 0 ? (double)running->inside_ns : 0;
    }
    const double for_known = unknown_ns > 0 ? fmin(known, value) : value;
    EACH (running, sweep->running) {
        if (running->inside_ns <= 0)
            continue;
        const double own = expected(sweep, running, counter), own_ns = (double)running->inside_ns;
        running->counts.values[counter] += own < 0     ? (value - for_known) * own_ns / unknown_ns
                                           : known > 0 ? for_known * own / known
                                                       : for_known * own_ns / busy_ns;
    }
}

static void learn(struct sweep *sweep, int64_t shape, const double *values, double busy_ns)
{
    struct alone *alone = map_value(&sweep->alone, (uint64_t)shape, sizeof *alone);
    alone->time_ns += busy_ns;
    for (int counter = 0; counter < GPU_COUNTERS; counter++)
        alone->values[counter] += values[counter];
}

static void attribute(struct sweep *sweep, const struct gpu_sample *sample)
{
    const double values[GPU_COUNTERS] = {(double)sample->active_ns, (double)sample->read_bytes,
                                         (double)sample->written_bytes};
    struct running *nearest = NULL, *first = NULL;
    double busy_ns = 0;
    bool is_shared = false;
    EACH (running, sweep->running) {
        if (running->inside_ns > (nearest ? nearest->inside_ns : -SLACK_NS))
            nearest = running;
        if (running->inside_ns <= 0)
            continue;
        first = first ? first : running;
        is_shared |= running->counts.command.shape != first->counts.command.shape;
        busy_ns += (double)running->inside_ns;
    }
    if (sweep->is_learning) {
        if (first && !is_shared && first->counts.command.shape)
            learn(sweep, first->counts.command.shape, values, busy_ns);
        return;
    }
    sweep->counting->active_ns += values[GPU_ACTIVE_NS];
    sweep->counting->foreign_active_ns += nearest ? 0 : values[GPU_ACTIVE_NS];
    for (int counter = 0; nearest && counter < GPU_COUNTERS; counter++)
        if (first)
            divide(sweep, counter, values[counter], busy_ns);
        else
            nearest->counts.values[counter] += values[counter];
    EACH (running, sweep->running)
        running->counts.shared_ns += is_shared && running->inside_ns > 0 ? running->inside_ns : 0;
}

static void add_sample(void *context, const struct gpu_sample *sample)
{
    struct sweep *sweep = context;
    const int64_t end_ns = (int64_t)sample->end_ns;
    int64_t start_ns = end_ns - (int64_t)sample->duration_ns;
    if (end_ns <= sweep->sampled_until_ns)
        return;
    if (start_ns < sweep->sampled_until_ns + SEAM_NS)
        start_ns = sweep->sampled_until_ns;
    sweep->sampled_until_ns = end_ns;
    retire(sweep, start_ns - SLACK_NS);
    admit(sweep, start_ns - SLACK_NS, end_ns + SLACK_NS);
    EACH (running, sweep->running) {
        running->inside_ns = overlap_ns(&running->counts.command, start_ns, end_ns);
        running->covered_ns += running->inside_ns > 0 ? running->inside_ns : 0;
    }
    /* No kernel ran in one that has no activity, whatever the clocks say. */
    if (sample->active_ns > 0)
        attribute(sweep, sample);
}

static void go_through(struct sweep *sweep, const struct sample_file *file)
{
    struct gpu_counting *counting = sweep->counting;
    sweep->sampled_until_ns = 0;
    sweep->has_next = counting->next_command(counting->context, &sweep->next);
    counting->unreadable_chunks =
        samples_walk(file, &(struct sample_visitor){.gpu_sample = add_sample, .context = sweep});
    retire(sweep, INT64_MAX);
    while (sweep->has_next)
        sweep->has_next = counting->next_command(counting->context, &sweep->next);
}

void gpu_count_launches(struct gpu_counting *counting, const struct sample_file *file)
{
    struct sweep sweep = {.counting = counting, .is_learning = true};
    go_through(&sweep, file);
    sweep.is_learning = false;
    go_through(&sweep, file);
    map_clear(&sweep.alone, free);
    free(sweep.running.items);
}
