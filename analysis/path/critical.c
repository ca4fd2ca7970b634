/*
 * The walk back from the run's end, which crosses to the other line at each real wait. Going back,
 * it also meets each phase's mean before its members, and so works out their shares for the replay.
 */
#include "analysis/path/steps.h"

#define SHARES_IN_BLOCK 4096

/* Of the phase's mean. Where so little lies in a phase says nothing of where more would. */
#define NEXT_TO_NO_WORK 0.1

struct phase_mean {
    double work_ns;
    uint32_t members, balances;
};

struct walker {
    struct graph *graph;
    uint32_t line;
    int64_t time_ns;
    struct map phases;
    struct work_share *next_shares; /* by line, for the phase that the walk is in */
    struct text shares;
    /* Of a later walk, which changes nothing. */
    void (*visit)(void *context, const struct activity *activity, int64_t from_ns,
                  int64_t until_ns);
    void *context;
};

/* Moves back to `from_ns`. */
static void charge(struct walker *walker, struct activity *activity, int64_t from_ns)
{
    const struct window inside = window_narrowed(walker->graph->window, from_ns, walker->time_ns);
    if (inside.until_ns > inside.from_ns && walker->visit)
        walker->visit(walker->context, activity, inside.from_ns, inside.until_ns);
    else if (inside.until_ns > inside.from_ns)
        activity->path_ns += (double)(inside.until_ns - inside.from_ns);
    walker->time_ns = from_ns;
}

static void follow(struct walker *walker, const struct step *step)
{
    int64_t start_ns = step->end - step->duration;
    /* The path came to this line at an earlier time. */
    if (start_ns > walker->time_ns || (start_ns == walker->time_ns && step->duration > 0))
        return;
    charge(walker, walker->graph->activities.items[step->activity], start_ns);
    if (step->kind != STEP_RUN)
        walker->line = step->point;
}

static void flush_shares(struct walker *walker)
{
    if (walker->shares.size > 0)
        spool_add(&walker->graph->shares, (struct span){walker->shares.data, walker->shares.size});
    walker->shares.size = 0;
}

/* The share of the line's next phase is pushed, for the replay to pop at this step. */
static void begin_phase(struct walker *walker, const struct step *step)
{
    struct work_share *share = &walker->next_shares[step->line];
    struct phase_mean *mean = map_get(&walker->phases, step->point);
    double own_ns = (double)step->duration;
    text_add_span(&walker->shares, KEY_OF(*share));
    if (walker->shares.size == SHARES_IN_BLOCK * sizeof *share)
        flush_shares(walker);
    *share = (struct work_share){0};
    if (!mean)
        return;
    *share = own_ns > NEXT_TO_NO_WORK * mean->work_ns
                 ? (struct work_share){(float)(mean->work_ns / own_ns), 0, mean->balances}
                 : (struct work_share){1, (float)(mean->work_ns - own_ns), mean->balances};
    if (--mean->members == 0)
        free(map_take(&walker->phases, step->point));
}

static void take(struct walker *walker, const struct step *step)
{
    if (step->kind == STEP_ARRIVE && !walker->visit)
        begin_phase(walker, step);
    else if (step->kind == STEP_BALANCE && !walker->visit)
        *(struct phase_mean *)map_value(&walker->phases, step->point, sizeof(struct phase_mean)) =
            (struct phase_mean){(double)step->duration, step->line, step->activity};
    else if (step->line == walker->line &&
             (step->kind == STEP_RUN || step->kind == STEP_RESUME || step->kind == STEP_REPOLL))
        follow(walker, step);
}

static void walk(struct walker *walker)
{
    struct step *steps OWNED = allocate(STEPS_IN_BLOCK * sizeof *steps);
    for (size_t block = walker->graph->steps.ends.count; block-- > 0;)
        for (size_t i = steps_read(&walker->graph->steps, block, steps); i-- > 0;)
            take(walker, &steps[i]);
}

void graph_visit_path(struct graph *graph,
                      void (*visit)(void *, const struct activity *, int64_t, int64_t),
                      void *context)
{
    walk(&(struct walker){graph, graph->last_line, graph->end_ns, .visit = visit,
                          .context = context});
}

void find_critical_path(struct graph *graph, struct activity *outside)
{
    struct work_share *next_shares OWNED = allocate(graph->lines.count * sizeof *next_shares);
    struct walker walker = {graph, graph->last_line, graph->end_ns, .next_shares = next_shares};
    walk(&walker);
    if (walker.time_ns > 0)
        charge(&walker, outside, 0);
    flush_shares(&walker);
    text_free(&walker.shares);
    map_clear(&walker.phases, free);
}
