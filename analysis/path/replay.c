/*
 * Replaying the steps with some activities shortened. Each line and each point has a clock for each
 * change. A wait ends at the later of its own start and its causes, plus the latency that it had.
 */
#include "analysis/path/steps.h"

#define MANY_LINES 256
#define STEPS_AHEAD 48

/* Clocks come in groups of this many, for which the compiler uses vector instructions. */
#define LANES 4
#define EACH_LANE(i, replay) \
    for (size_t i##_first = 0, i##_end = (replay)->width; i##_first < i##_end; i##_first += LANES) \
    _Pragma("GCC unroll 4") for (size_t i##_lane = 0, i = i##_first; i##_lane < LANES; \
                                 i##_lane++, i++)

struct replay {
    struct graph *graph;
    const struct change *changes;
    size_t count, width;             /* the second is rounded up to LANES */
    double *clocks, *marks, *points; /* `width` for each line, or point */
    double *scales;                  /* likewise for each activity */
    double *waits;                   /* likewise: 0 where it never waits, else 1 */
    double *work_scales;             /* likewise for each line: what balancing does to its phase */
    double *ones;
    bool *evens;
    double *latest, *sums; /* of the `gathered` points, for each change */
    size_t gathered;
    const struct change *observer; /* or NULL */
    bool *is_work;                 /* by activity: it would be shared out */
    bool is_selected;              /* the time of the latest step */
    size_t share_block;
    struct span unread_shares;
};

static void add_effects(struct replay *replay, const struct activity *activity)
{
    size_t first = activity->id * replay->width;
    for (size_t i = 0; i < replay->count; i++) {
        const struct change *change = &replay->changes[i];
        struct effect effect = {.scale = 1};
        if (change->apply)
            change->apply(change->context, activity, &effect);
        replay->scales[first + i] = effect.scale;
        replay->waits[first + i] = !effect.never_waits;
        replay->evens[first + i] = effect.evens;
    }
}

static void find_effects(struct replay *replay)
{
    EACH (item, replay->graph->activities) {
        enum activity_kind kind = (*item)->key.kind;
        replay->is_work[(*item)->id] =
            kind == ACTIVITY_CODE || kind == ACTIVITY_CALL || kind == ACTIVITY_BLOCKED;
        memcpy(&replay->waits[(*item)->id * replay->width], replay->ones,
               replay->width * sizeof *replay->ones);
        if ((*item)->parts.count == 0)
            add_effects(replay, *item);
    }
    EACH (item, replay->graph->activities)
        EACH (part, (*item)->parts)
            for (size_t i = 0; i < replay->count; i++)
                replay->scales[(*item)->id * replay->width + i] +=
                    part->share * replay->scales[part->activity->id * replay->width + i];
}

static void begin_phase(struct replay *replay, uint32_t line, struct work_share share)
{
    for (size_t i = 0; i < replay->count; i++) {
        const bool balances = replay->changes[i].balances & share.balances;
        replay->work_scales[line * replay->width + i] = balances ? share.scale : 1;
        if (balances && replay->is_selected)
            replay->clocks[line * replay->width + i] += share.extra_ns;
    }
}

static struct work_share pop_share(struct replay *replay)
{
    struct work_share share = {0};
    if (replay->unread_shares.size == 0 && replay->share_block > 0)
        replay->unread_shares = spool_block(&replay->graph->shares, --replay->share_block);
    if (replay->unread_shares.size >= sizeof share) {
        replay->unread_shares.size -= sizeof share;
        memcpy(&share, replay->unread_shares.data + replay->unread_shares.size, sizeof share);
    }
    return share;
}

static inline void add_scaled(const struct replay *replay, double *restrict clocks, double duration,
                              const double *restrict scales, const double *restrict more_scales)
{
    EACH_LANE (i, replay)
        clocks[i] += duration * scales[i] * more_scales[i];
}

static inline void run(struct replay *replay, const struct step *step, double *clocks)
{
    const struct window window = replay->graph->window;
    const int64_t inside_ns = window_overlap(window, step->end - step->duration, step->end);
    const bool is_work = (step->kind == STEP_RUN) & replay->is_work[step->activity];
    replay->is_selected = step->end >= window.from_ns && step->end <= window.until_ns;
    if (inside_ns < step->duration)
        add_scaled(replay, clocks, (double)(step->duration - inside_ns), replay->ones,
                   replay->ones);
    add_scaled(replay, clocks, (double)inside_ns, &replay->scales[step->activity * replay->width],
               is_work ? &replay->work_scales[step->line * replay->width] : replay->ones);
}

/* Moves each clock up to the other, times its factor. */
static inline void raise_to(const struct replay *replay, double *restrict clocks,
                            const double *restrict others, const double *restrict factors)
{
    EACH_LANE (i, replay) {
        const double other = others[i] * factors[i];
        clocks[i] = other > clocks[i] ? other : clocks[i];
    }
}

static void join(struct replay *replay, const struct step *step, double *clocks, double *marks)
{
    const double *point = &replay->points[step->point * replay->width];
    const double *waits =
        replay->is_selected ? &replay->waits[step->activity * replay->width] : replay->ones;
    raise_to(replay, clocks, point, waits);
    raise_to(replay, marks, point, waits);
}

static void gather(struct replay *replay, const struct step *step)
{
    const double *point = &replay->points[step->point * replay->width];
    for (size_t i = 0; i < replay->count; i++) {
        const bool is_first = replay->gathered == 0;
        replay->latest[i] = is_first || point[i] > replay->latest[i] ? point[i] : replay->latest[i];
        replay->sums[i] = (is_first ? 0 : replay->sums[i]) + point[i];
    }
    replay->gathered++;
}

static void meet(struct replay *replay, const struct step *step)
{
    const struct window window = replay->graph->window;
    const bool may_even = step->line && step->end >= window.from_ns && step->end <= window.until_ns;
    double *point = &replay->points[step->point * replay->width];
    for (size_t i = 0; i < replay->count; i++)
        point[i] = may_even && replay->evens[step->activity * replay->width + i]
                       ? replay->sums[i] / (double)replay->gathered - (double)step->duration
                       : replay->latest[i];
    replay->gathered = 0;
}

static void take(struct replay *replay, const struct step *step)
{
    if (step->kind == STEP_MEET)
        meet(replay, step);
    if (step->kind >= STEP_BALANCE)
        return;
    double *clocks = &replay->clocks[step->line * replay->width];
    double *marks = &replay->marks[step->line * replay->width];
    switch (step->kind) {
    case STEP_POST:
        memcpy(&replay->points[step->point * replay->width], clocks,
               replay->width * sizeof *clocks);
        break;
    case STEP_MERGE:
        raise_to(replay, &replay->points[step->point * replay->width], clocks, replay->ones);
        break;
    case STEP_MARK:
        memcpy(marks, clocks, replay->width * sizeof *marks);
        break;
    case STEP_REWIND:
        memcpy(marks, &replay->points[step->point * replay->width], replay->width * sizeof *marks);
        break;
    case STEP_JOIN:
        join(replay, step, clocks, marks);
        break;
    case STEP_FOLLOW:
        memmove(&replay->work_scales[step->line * replay->width],
                &replay->work_scales[step->point * replay->width], replay->width * sizeof *clocks);
        break;
    case STEP_GATHER:
        gather(replay, step);
        break;
    case STEP_ARRIVE:
        begin_phase(replay, step->line, pop_share(replay));
        break;
    case STEP_REPOLL:
        memcpy(clocks, marks, replay->width * sizeof *clocks);
        __attribute__((fallthrough));
    default:
        run(replay, step, clocks);
        if (replay->observer && (step->kind != STEP_RUN || !replay->is_work[step->activity]))
            replay->observer->observe(replay->observer->context,
                                      replay->graph->activities.items[step->activity], step->end,
                                      clocks[replay->observer - replay->changes]);
    }
}

/* With thousands of lines, their numbers are not in the CPU's caches. */
static void prefetch(const struct replay *replay, const struct step *step)
{
    if (step->kind >= STEP_BALANCE)
        return;
    __builtin_prefetch(&replay->clocks[step->line * replay->width]);
    if (step->kind == STEP_POST || step->kind == STEP_JOIN)
        __builtin_prefetch(&replay->points[step->point * replay->width]);
    if (step->kind == STEP_POST || step->kind == STEP_MERGE)
        return;
    __builtin_prefetch(&replay->work_scales[step->line * replay->width]);
    if (step->kind == STEP_JOIN) {
        __builtin_prefetch(&replay->marks[step->line * replay->width]);
        __builtin_prefetch(&replay->waits[step->activity * replay->width]);
        return;
    }
    __builtin_prefetch(&replay->scales[step->activity * replay->width]);
    if (replay->observer)
        __builtin_prefetch(&replay->graph->activities.items[step->activity]);
}

/* Once the pointer to it has come. */
static void prefetch_observed(const struct replay *replay, const struct step *step)
{
    if (!replay->observer || (step->kind != STEP_RESUME && step->kind != STEP_REPOLL))
        return;
    const struct activity *activity = replay->graph->activities.items[step->activity];
    __builtin_prefetch(&activity->key.region);
    __builtin_prefetch(&activity->id);
}

static void take_block(struct replay *replay, const struct step *steps, size_t count)
{
    const bool has_many_lines = replay->graph->lines.count > MANY_LINES;
    for (size_t i = 0; i < count; i++) {
        if (has_many_lines && i + STEPS_AHEAD < count) {
            prefetch(replay, &steps[i + STEPS_AHEAD]);
            prefetch_observed(replay, &steps[i + STEPS_AHEAD / 2]);
        }
        take(replay, &steps[i]);
    }
}

int graph_replay(struct graph *graph, struct change *changes, size_t count)
{
    const size_t lines = graph->lines.count, activities = graph->activities.count;
    const size_t width = (count + LANES - 1) / LANES * LANES;
    double *clocks OWNED = allocate((2 * lines + graph->point_count) * width * sizeof *clocks);
    double *effects OWNED = allocate(2 * activities * width * sizeof *effects);
    double *ones OWNED = allocate((1 + lines) * width * sizeof *ones);
    bool *flags OWNED = allocate(activities * (width + 1));
    double *gathering OWNED = allocate(2 * count * sizeof *gathering);
    struct step *steps OWNED = allocate(STEPS_IN_BLOCK * sizeof *steps);
    struct replay replay = {graph,
                            changes,
                            count,
                            width,
                            clocks,
                            .marks = clocks + lines * width,
                            .points = clocks + 2 * lines * width,
                            .scales = effects,
                            .waits = effects + activities * width,
                            .work_scales = ones + width,
                            .ones = ones,
                            .evens = flags + activities,
                            .latest = gathering,
                            .sums = gathering + count,
                            .is_work = flags,
                            .share_block = graph->shares.ends.count};
    for (size_t i = 0; i < (1 + lines) * width; i++)
        ones[i] = 1;
    for (size_t i = 0; i < count; i++)
        replay.observer = changes[i].observe ? &changes[i] : replay.observer;
    find_effects(&replay);
    for (size_t block = 0; block < graph->steps.ends.count; block++)
        take_block(&replay, steps, steps_read(&graph->steps, block, steps));
    for (size_t i = 0; i < count; i++)
        changes[i].predicted_ns = (int64_t)(clocks[graph->last_line * width + i] + 0.5);
    return graph->steps.error ? graph->steps.error : graph->shares.error;
}
