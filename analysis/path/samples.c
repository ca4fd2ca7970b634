/*
 * What own code was, by its samples; and when it was off the CPU.
 *
 * A long stretch of own code is cut at its samples. Short ones, between calls that come fast, have
 * few or none each. So all those between the same two sites are one activity, whose parts are the
 * samples that fell into any of them. That activity also has the start of a long stretch whose
 * thread lost its CPU before the first sample, and so that sample is among its parts.
 */
#include "analysis/path/builder.h"

#include "analysis/mpi/traffic.h"
#include "formats/trace/samples.h"

#define LONG_STRETCH_PERIODS 3
#define NOTABLY_OFF_CPU 0.1
#define MOSTLY_OFF_CPU 0.9
#define STAYS_CROWDED_NS 100000000
#define LONGEST_PREEMPTION_NS 1e7 /* on average: a few turns of others */

/* A sample, or without a stack an interval off the CPU. */
struct sighting {
    const struct process *process;
    int64_t tid, start_ns, end_ns;
    struct stack *stack;
    bool preempted;
};

struct sample_source {
    struct actor actor;
    struct builder *builder;
    const struct sampled_event *clock;
    struct tape sightings;
    const struct sighting *next;
};

struct short_samples {
    struct activity *stretches, *sampled;
    double count, sampled_ns;
};

static void keep(struct sample_source *source, struct sighting sighting)
{
    tape_add(&source->sightings, KEY_OF(sighting));
}

static void keep_sample(void *context, const struct sample *sample)
{
    struct sample_source *source = context;
    if (!source->clock && sample->event->is_clock)
        source->clock = sample->event;
    if (sample->event == source->clock &&
        source->builder->states[sample->process->number].is_selected)
        keep(source, (struct sighting){sample->process, sample->tid, .end_ns = sample->time_ns,
                                       .stack = stack_of_sample(source->builder->request->symbols,
                                                                sample->frame)});
}

static void keep_off_cpu(void *context, const struct off_cpu *interval)
{
    keep(context, (struct sighting){interval->process, interval->tid, interval->start_ns,
                                    interval->end_ns, .preempted = interval->preempted});
}

/* The sample becomes a part of the unsampled code between the line's two sites. */
static void add_to_short(struct builder *builder, struct line *line, struct stack *stack,
                         double sampled_ns)
{
    struct activity *key[] = {code_activity(&builder->lines, line, ACTIVITY_CODE), NULL};
    line->sampled = stack;
    key[1] = code_activity(&builder->lines, line, ACTIVITY_CODE);
    line->sampled = NULL;
    struct short_samples *samples =
        dictionary_value(&builder->short_samples, KEY_OF(key), sizeof *samples);
    *samples = (struct short_samples){key[0], key[1], samples->count + 1,
                                      samples->sampled_ns + sampled_ns};
}

static void add_sample(struct sample_source *source, struct thread_line *thread,
                       const struct sighting *sample)
{
    struct lines *lines = &source->builder->lines;
    struct line *line = &thread->line;
    int64_t until_ns = thread->has_call && !thread->in_call ? thread->call.start_ns : INT64_MAX;
    thread->active_ns = sample->end_ns;
    if (line->current)
        return;
    const bool counts =
        window_overlap(lines->graph->window, sample->end_ns - 1, sample->end_ns) > 0;
    const double period_ns = (double)source->clock->period;
    const bool is_long =
        until_ns - LONG_STRETCH_PERIODS * (int64_t)source->clock->period > thread->code_since_ns;
    if (counts && (!is_long || (!line->sampled && line->now_ns > thread->code_since_ns)))
        add_to_short(source->builder, line, sample->stack, is_long ? 0 : period_ns);
    if (!is_long)
        return;
    line->sampled = sample->stack;
    code_activity(lines, line, ACTIVITY_CODE)->sampled_ns += counts ? period_ns : 0;
    line_advance(lines, line, sample->end_ns);
}

static void note_preemption(const struct thread_line *thread, struct window interval)
{
    struct process_state *state = thread->state;
    if (interval.from_ns > state->crowded_until_ns)
        state->preempted_ns = 0;
    state->preempted_ns = sum_known(state->preempted_ns, interval.until_ns - interval.from_ns);
    state->crowded_until_ns = interval.until_ns + STAYS_CROWDED_NS;
    mpi_note_preemption(thread, interval);
}

static void add_off_cpu(struct lines *lines, struct thread_line *thread,
                        const struct sighting *interval)
{
    struct line *line = &thread->line;
    if (interval->preempted)
        note_preemption(thread, (struct window){interval->start_ns, interval->end_ns});
    else
        thread->resumed_ns = interval->end_ns;
    if (line->current && interval->preempted) {
        /* Several intervals in one call count as one that ends with the last. */
        int64_t earlier_ns = line->preempted_until_ns - line->preempted_from_ns;
        line->preempted_from_ns = interval->start_ns - earlier_ns;
        line->preempted_until_ns = interval->end_ns;
    }
    if (line->current || interval->end_ns <= line->now_ns)
        return;
    line_advance(lines, line, interval->start_ns);
    line->current =
        code_activity(lines, line, interval->preempted ? ACTIVITY_CPU_WAIT : ACTIVITY_BLOCKED);
    if (!interval->preempted)
        line_poll(lines, line, interval->end_ns, false, false);
    else
        line_suspend_polls(line, interval->end_ns);
    line_advance(lines, line, interval->end_ns);
    line->current = NULL;
    thread->active_ns = interval->end_ns;
}

static void read_file(struct sample_source *source, const struct sample_file *file)
{
    const struct sample_visitor visitor = {
        .sample = keep_sample, .off_cpu = keep_off_cpu, .context = source};
    struct sample_walk *walk = samples_begin(file);
    while (samples_step(walk, &visitor))
        continue;
    samples_end(walk);
    tape_rewind(&source->sightings);
}

static bool read_on(struct sample_source *source)
{
    if (!(source->next = tape_take(&source->sightings, sizeof *source->next))) {
        free(source);
        return false;
    }
    source->actor.due = due_at(source->next->end_ns, false);
    return true;
}

static bool act(struct builder *builder, struct actor *actor)
{
    struct sample_source *source = (struct sample_source *)actor;
    const struct sighting *sighting = source->next;
    const struct process_state *state = state_of(builder, sighting->process);
    struct thread_line *thread =
        state ? map_get(&state->threads_by_tid, (uint64_t)sighting->tid) : NULL;
    if (thread && sighting->stack)
        add_sample(source, thread, sighting);
    else if (thread)
        add_off_cpu(&builder->lines, thread, sighting);
    return read_on(source);
}

void samples_schedule(struct builder *builder)
{
    EACH (file, builder->request->run->sample_files) {
        struct sample_source *source = allocate(sizeof *source);
        *source =
            (struct sample_source){{.act = act}, builder, .sightings.spool = &builder->inputs};
        read_file(source, *file);
        EACH (process, (*file)->process_list)
            if ((*process)->row)
                builder->states[(*process)->row->number].has_switches |= (*file)->has_switches;
        builder->lines.graph->has_switches |= (*file)->has_switches;
        builder->lines.graph->lacks_switches |=
            (*file)->losses[LOSS_SWITCH_TIME] || (*file)->losses[LOSS_SWITCHES];
        if (read_on(source))
            builder_schedule(builder, &source->actor);
    }
}

/* ---- Parts ---- */

/* The shares of a line's own code. */
struct cpu_shares {
    double code_ns, cpu_wait, blocked;
};

/*
 * With no record of switches, only a thread's whole CPU time is known. What its own code took
 * beyond that was spent off the CPU, and is divided as its switches were. Where only some switches
 * are missing, the samples say more than that, except of a thread that hardly ran.
 */
static void divide_off_cpu(const struct graph *graph, const struct cpu_time *time,
                           struct cpu_shares *shares)
{
    double off =
        time->known && shares->code_ns > 0 ? 1 - (double)time->cpu_ns / shares->code_ns : 0;
    double preemptions = time->preemptions == UNKNOWN || time->unexplained_sleeps == UNKNOWN
                             ? 0
                             : (double)time->preemptions;
    if (off < (graph->lacks_switches ? MOSTLY_OFF_CPU : NOTABLY_OFF_CPU))
        return;
    shares->cpu_wait =
        preemptions > 0 ? off * preemptions / (preemptions + (double)time->unexplained_sleeps) : 0;
    double most = preemptions * LONGEST_PREEMPTION_NS / shares->code_ns;
    shares->cpu_wait = shares->cpu_wait < most ? shares->cpu_wait : most;
    shares->blocked = off - shares->cpu_wait;
}

/* Adds the code as a part, or as one for each state that its thread was in. */
static void add_parts(struct lines *lines, struct activity *whole, const struct activity *code,
                      double share, const struct cpu_shares *shares)
{
    const double of_kind[] = {1 - shares->cpu_wait - shares->blocked, shares->cpu_wait,
                              shares->blocked};
    const enum activity_kind kinds[] = {ACTIVITY_CODE, ACTIVITY_CPU_WAIT, ACTIVITY_BLOCKED};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        struct activity_key key = code->key;
        key.kind = kinds[i];
        key.is_part = true;
        if (of_kind[i] > 0)
            *PUSH(whole->parts) =
                (struct activity_part){find_activity(lines, &key), share * of_kind[i]};
    }
}

void samples_find_parts(struct builder *builder)
{
    struct graph *graph = builder->lines.graph;
    const size_t count = graph->activities.count;
    struct cpu_shares *shares OWNED = allocate(graph->lines.count * sizeof *shares);
    double *samples OWNED = allocate(count * sizeof *samples);
    EACH (activity, graph->activities)
        if ((*activity)->key.kind == ACTIVITY_CODE)
            shares[(*activity)->key.line].code_ns += (*activity)->total_ns;
    /* A thread's CPU time is that of its whole life. */
    bool is_whole = window_overlap(graph->window, 0, graph->end_ns) == graph->end_ns;
    for (size_t line = 0; is_whole && line < builder->cpu_times.count; line++)
        divide_off_cpu(graph, &builder->cpu_times.items[line], &shares[line]);

    EACH (entry, builder->short_samples)
        samples[((struct short_samples *)entry->value)->stretches->id] +=
            ((struct short_samples *)entry->value)->count;
    EACH (entry, builder->short_samples) {
        const struct short_samples *found = entry->value;
        struct activity_key key = found->sampled->key;
        key.is_part = true;
        find_activity(&builder->lines, &key)->sampled_ns += found->sampled_ns;
        add_parts(&builder->lines, found->stretches, found->sampled,
                  found->count / samples[found->stretches->id], &shares[found->sampled->key.line]);
    }
    for (size_t id = 0; id < count; id++) {
        struct activity *activity = graph->activities.items[id];
        const struct cpu_shares *own = &shares[activity->key.line];
        if (activity->key.kind == ACTIVITY_CODE && activity->parts.count == 0 &&
            own->cpu_wait + own->blocked > 0)
            add_parts(&builder->lines, activity, activity, 1, own);
    }
    dictionary_clear(&builder->short_samples, free);
}
