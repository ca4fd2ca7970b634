/*
 * Replaying the steps with some activities shortened. Each line and each point has a clock for each
 * change. A wait ends at the later of its own start and its causes, plus the latency that it had.
 */
#include "analysis/path/steps.h"

struct replay {
    struct graph *graph;
    const struct change *changes;
    size_t count;
    double *clocks, *marks, *points; /* `count` for each line, or point */
    double *scales;                  /* likewise for each activity */
    bool *never_waits, *evens;
    double *latest, *sums; /* of the `gathered` points, for each change */
    size_t gathered;
    const struct change *observer; /* or NULL */
    bool *is_work;                 /* by activity: it would be shared out */
    struct work_share *shares;     /* by line, for its current phase */
    bool is_selected;              /* the time of the latest step */
    size_t share_block;
    struct span unread_shares;
};

static void add_effects(struct replay *replay, const struct activity *activity)
{
    size_t first = activity->id * replay->count;
    for (size_t i = 0; i < replay->count; i++) {
        const struct change *change = &replay->changes[i];
        struct effect effect = {.scale = 1};
        if (change->apply)
            change->apply(change->context, activity, &effect);
        replay->scales[first + i] = effect.scale;
        replay->never_waits[first + i] = effect.never_waits;
        replay->evens[first + i] = effect.evens;
    }
}

static void find_effects(struct replay *replay)
{
    EACH (item, replay->graph->activities) {
        enum activity_kind kind = (*item)->key.kind;
        replay->is_work[(*item)->id] =
            kind == ACTIVITY_CODE || kind == ACTIVITY_CALL || kind == ACTIVITY_BLOCKED;
        if ((*item)->parts.count == 0)
            add_effects(replay, *item);
    }
    EACH (item, replay->graph->activities)
        EACH (part, (*item)->parts)
            for (size_t i = 0; i < replay->count; i++)
                replay->scales[(*item)->id * replay->count + i] +=
                    part->share * replay->scales[part->activity->id * replay->count + i];
}

static void begin_phase(struct replay *replay, uint32_t line, struct work_share share)
{
    replay->shares[line] = share;
    for (size_t i = 0; share.extra_ns != 0 && replay->is_selected && i < replay->count; i++)
        if (replay->changes[i].balances & share.balances)
            replay->clocks[line * replay->count + i] += share.extra_ns;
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

static inline void run(struct replay *replay, const struct step *step, double *restrict clocks)
{
    const size_t count = replay->count;
    const double *restrict scales = &replay->scales[step->activity * count];
    const struct work_share *share = &replay->shares[step->line];
    const struct window window = replay->graph->window;
    const int64_t inside_ns = window_overlap(window, step->end - step->duration, step->end);
    const double duration = (double)inside_ns;
    replay->is_selected = step->end >= window.from_ns && step->end <= window.until_ns;
    if (inside_ns < step->duration)
        for (size_t i = 0; i < count; i++)
            clocks[i] += (double)(step->duration - inside_ns);
    if (!share->balances || step->kind != STEP_RUN || !replay->is_work[step->activity]) {
        for (size_t i = 0; i < count; i++)
            clocks[i] += duration * scales[i];
        return;
    }
    for (size_t i = 0; i < count; i++)
        clocks[i] += duration * scales[i] *
                     (replay->changes[i].balances & share->balances ? share->scale : 1);
}

static void join(struct replay *replay, const struct step *step, double *clocks, double *marks)
{
    const double *point = &replay->points[step->point * replay->count];
    const bool *never_waits = &replay->never_waits[step->activity * replay->count];
    for (size_t i = 0; i < replay->count; i++) {
        double cause = never_waits[i] && replay->is_selected ? 0 : point[i];
        clocks[i] = cause > clocks[i] ? cause : clocks[i];
        marks[i] = cause > marks[i] ? cause : marks[i];
    }
}

static void post(const struct replay *replay, const struct step *step, const double *clocks)
{
    double *point = &replay->points[step->point * replay->count];
    for (size_t i = 0; i < replay->count; i++)
        point[i] = step->kind == STEP_POST || clocks[i] > point[i] ? clocks[i] : point[i];
}

static void gather(struct replay *replay, const struct step *step)
{
    const double *point = &replay->points[step->point * replay->count];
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
    double *point = &replay->points[step->point * replay->count];
    for (size_t i = 0; i < replay->count; i++)
        point[i] = may_even && replay->evens[step->activity * replay->count + i]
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
    double *clocks = &replay->clocks[step->line * replay->count];
    double *marks = &replay->marks[step->line * replay->count];
    switch (step->kind) {
    case STEP_POST:
    case STEP_MERGE:
        post(replay, step, clocks);
        break;
    case STEP_MARK:
        memcpy(marks, clocks, replay->count * sizeof *marks);
        break;
    case STEP_REWIND:
        memcpy(marks, &replay->points[step->point * replay->count], replay->count * sizeof *marks);
        break;
    case STEP_JOIN:
        join(replay, step, clocks, marks);
        break;
    case STEP_FOLLOW:
        replay->shares[step->line] = replay->shares[step->point];
        break;
    case STEP_GATHER:
        gather(replay, step);
        break;
    case STEP_ARRIVE:
        begin_phase(replay, step->line, pop_share(replay));
        break;
    case STEP_REPOLL:
        memcpy(clocks, marks, replay->count * sizeof *clocks);
        __attribute__((fallthrough));
    default:
        run(replay, step, clocks);
        if (replay->observer && (step->kind != STEP_RUN || !replay->is_work[step->activity]))
            replay->observer->observe(replay->observer->context,
                                      replay->graph->activities.items[step->activity], step->end,
                                      clocks[replay->observer - replay->changes]);
    }
}

int graph_replay(struct graph *graph, struct change *changes, size_t count)
{
    const size_t lines = graph->lines.count, activities = graph->activities.count;
    double *clocks OWNED =
        allocate((2 * lines + graph->point_count + activities) * count * sizeof *clocks);
    bool *flags OWNED = allocate(activities * (2 * count + 1));
    double *gathering OWNED = allocate(2 * count * sizeof *gathering);
    struct work_share *shares OWNED = allocate(lines * sizeof *shares);
    struct step *steps OWNED = allocate(STEPS_IN_BLOCK * sizeof *steps);
    struct replay replay = {graph,
                            changes,
                            count,
                            clocks,
                            .marks = clocks + lines * count,
                            .points = clocks + 2 * lines * count,
                            .scales = clocks + (2 * lines + graph->point_count) * count,
                            .never_waits = flags + activities,
                            .evens = flags + activities * (count + 1),
                            .latest = gathering,
                            .sums = gathering + count,
                            .is_work = flags,
                            .shares = shares,
                            .share_block = graph->shares.ends.count};
    for (size_t i = 0; i < count; i++)
        replay.observer = changes[i].observe ? &changes[i] : replay.observer;
    find_effects(&replay);
    for (size_t block = 0; block < graph->steps.ends.count; block++)
        for (size_t i = 0, read = steps_read(&graph->steps, block, steps); i < read; i++)
            take(&replay, &steps[i]);
    for (size_t i = 0; i < count; i++)
        changes[i].predicted_ns = (int64_t)(clocks[graph->last_line * count + i] + 0.5);
    return graph->steps.error ? graph->steps.error : graph->shares.error;
}
