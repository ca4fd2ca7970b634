/*
 * Clocks are fitted one by one, each in the middle of the room that those before it leave. Where
 * that leaves a loop of clocks at odds, the offsets are settled as shortest paths; and where that
 * is not enough, offsets and drifts move together until every cause is first.
 */
#include "analysis/clocks/clock_fit.h"

#include <float.h>
#include <string.h>

#define LEAST_DELAY_NS 4.0   /* more than rounding takes away */
#define TYPICAL_DELAY_NS 5e4 /* in more room than this, the middle is no better than the clock */
#define FIRST_TOLERANCE_NS 1e3
#define SEARCH_STEPS 50
#define RELAXING_BUDGET 100000000
#define OVERSHOOT 1.8

struct point {
    double cause_ns, delay_ns;
};

/* Only the points on the lower convex hull can bind a straight line. */
struct clock_pair {
    size_t from, to;
    VECTOR(struct point) points;
    size_t on_hull;
};

static double least(double a, double b)
{
    return a < b ? a : b;
}

static double most(double a, double b)
{
    return a > b ? a : b;
}

static int compare_points(const void *left, const void *right)
{
    const struct point *a = left, *b = right;
    return a->cause_ns != b->cause_ns ? COMPARE(a->cause_ns, b->cause_ns)
                                      : COMPARE(a->delay_ns, b->delay_ns);
}

static bool turns_upward(const struct point *a, const struct point *b, const struct point *c)
{
    return (b->cause_ns - a->cause_ns) * (c->delay_ns - a->delay_ns) >
           (b->delay_ns - a->delay_ns) * (c->cause_ns - a->cause_ns);
}

static void keep_hull(struct clock_pair *pair)
{
    struct point *hull = pair->points.items;
    size_t kept = 0;
    SORT(pair->points, compare_points);
    EACH (point, pair->points) {
        if (kept > 0 && hull[kept - 1].cause_ns == point->cause_ns)
            continue;
        while (kept >= 2 && !turns_upward(&hull[kept - 2], &hull[kept - 1], point))
            kept--;
        hull[kept++] = *point;
    }
    pair->points.count = pair->on_hull = kept;
}

void causes_add(struct causes *causes, size_t from, int64_t cause_ns, size_t to, int64_t effect_ns)
{
    uint64_t key = (uint64_t)from << 32 | to;
    struct clock_pair *pair = map_get(&causes->by_pair, key);
    if (!pair) {
        pair = *PUSH(causes->pairs) = allocate(sizeof *pair);
        *pair = (struct clock_pair){.from = from, .to = to};
        map_set(&causes->by_pair, key, pair);
    }
    *PUSH(pair->points) = (struct point){(double)cause_ns, (double)effect_ns - (double)cause_ns};
    if (pair->points.count >= 2 * pair->on_hull + 16)
        keep_hull(pair);
}

void causes_free(struct causes *causes)
{
    EACH (pair, causes->pairs)
        free((*pair)->points.items);
    free(causes->pairs.items);
    map_clear(&causes->by_pair, free);
}

struct clock {
    VECTOR(const struct clock_pair *) pairs;
    size_t root; /* the first of the clocks that it is joined to */
    bool queued, fitted;
    double first_ns, last_ns; /* of its causes and effects */
};

struct fit {
    const struct causes *causes;
    struct correction *corrections;
    struct clock *clocks;
    size_t count;
};

static double added(const struct correction *correction, double time_ns)
{
    return correction->offset_ns + correction->drift * time_ns;
}

/* By how much the effect is later than it must be. */
static double slack_of(const struct fit *fit, const struct clock_pair *pair,
                       const struct point *point)
{
    return point->delay_ns + added(&fit->corrections[pair->to], point->cause_ns + point->delay_ns) -
           added(&fit->corrections[pair->from], point->cause_ns) - LEAST_DELAY_NS;
}

static double least_slack(const struct fit *fit, const struct clock_pair *pair)
{
    double slack = DBL_MAX;
    EACH (point, pair->points)
        slack = least(slack, slack_of(fit, pair, point));
    return slack;
}

/* ---- Placing one clock against those that are fitted ---- */

struct room {
    double lowest, highest; /* offsets */
};

static struct room room_at(struct fit *fit, size_t own, double drift)
{
    struct room room = {-DBL_MAX, DBL_MAX};
    fit->corrections[own] = (struct correction){0, drift};
    EACH (entry, fit->clocks[own].pairs) {
        const struct clock_pair *pair = *entry;
        if (pair->to == own && fit->clocks[pair->from].fitted)
            room.lowest = most(room.lowest, -least_slack(fit, pair));
        else if (pair->from == own && fit->clocks[pair->to].fitted)
            room.highest = least(room.highest, least_slack(fit, pair));
    }
    return room;
}

static double width_at(struct fit *fit, size_t own, double drift)
{
    struct room room = room_at(fit, own, drift);
    return room.highest - room.lowest;
}

/* The width is concave in the drift. */
static double widest_drift(struct fit *fit, size_t own)
{
    double low = -MAX_DRIFT, high = MAX_DRIFT;
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double third = (high - low) / 3;
        if (width_at(fit, own, low + third) < width_at(fit, own, high - third))
            low += third;
        else
            high -= third;
    }
    return low;
}

/* The least drift that leaves nearly the most room. Messages that say little so change little. */
static double choose_drift(struct fit *fit, size_t own)
{
    struct room room = room_at(fit, own, 0);
    if (room.lowest == -DBL_MAX || room.highest == DBL_MAX)
        return 0;
    double enough = widest_drift(fit, own), short_of = 0, widest = width_at(fit, own, enough);
    double wanted = widest > 0 ? widest * 0.9 : widest * 1.1;
    /* All effects one way came before all the other way, and more drift always makes more room. */
    if (widest > 0 && most(enough, -enough) > MAX_DRIFT * 0.99)
        wanted = 0;
    wanted = least(wanted, 2 * TYPICAL_DELAY_NS);
    if (room.highest - room.lowest >= wanted)
        return 0;
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double middle = (enough + short_of) / 2;
        *(width_at(fit, own, middle) >= wanted ? &enough : &short_of) = middle;
    }
    return enough;
}

static void fit_clock(struct fit *fit, size_t own)
{
    struct clock *clock = &fit->clocks[own];
    double drift = choose_drift(fit, own);
    struct room room = room_at(fit, own, drift);
    double low = least(room.lowest, room.highest), high = most(room.lowest, room.highest);
    double margin = least(high / 2 - low / 2, TYPICAL_DELAY_NS);
    double unmoved = -drift * (clock->first_ns + clock->last_ns) / 2;
    fit->corrections[own].offset_ns = least(most(unmoved, low + margin), high - margin);
    clock->fitted = true;
}

static void fit_clocks(struct fit *fit)
{
    size_t *queue OWNED = allocate(fit->count * sizeof *queue), next = 0, end = 0;
    for (size_t root = 0; root < fit->count; root++) {
        if (fit->clocks[root].queued)
            continue;
        fit->clocks[root].queued = true;
        for (queue[end++] = root; next < end; next++) {
            size_t own = queue[next];
            fit->clocks[own].root = root;
            fit_clock(fit, own);
            EACH (pair, fit->clocks[own].pairs) {
                size_t other = (*pair)->from == own ? (*pair)->to : (*pair)->from;
                if (!fit->clocks[other].queued)
                    queue[end++] = other;
                fit->clocks[other].queued = true;
            }
        }
    }
}

/* ---- Settling loops ---- */

/* Bellman and Ford's. False, with nothing changed, where no offsets are within the tolerance. */
static bool settle_offsets(struct fit *fit, double tolerance_ns)
{
    const size_t pairs = fit->causes->pairs.count;
    double *slacks OWNED = allocate((pairs + 1) * sizeof *slacks);
    double *raised OWNED = allocate(fit->count * sizeof *raised);
    for (size_t i = 0; i < pairs; i++)
        slacks[i] = least_slack(fit, fit->causes->pairs.items[i]) + tolerance_ns;
    bool moved = true;
    for (size_t round = 0; moved && round <= fit->count; round++) {
        moved = false;
        for (size_t i = 0; i < pairs; i++) {
            const struct clock_pair *pair = fit->causes->pairs.items[i];
            if (raised[pair->to] < raised[pair->from] - slacks[i] - 0.5) {
                raised[pair->to] = raised[pair->from] - slacks[i];
                moved = true;
            }
        }
    }
    for (size_t i = 0; i < fit->count && !moved; i++)
        fit->corrections[i].offset_ns += raised[i];
    return !moved;
}

/* Moves a clock's line by `step_ns` at that time, and as little as it can at others. */
static void nudge(struct fit *fit, size_t own, double time_ns, double step_ns)
{
    const struct clock *clock = &fit->clocks[own];
    double middle = (clock->first_ns + clock->last_ns) / 2;
    double half = most((clock->last_ns - clock->first_ns) / 2, 1),
           position = (time_ns - middle) / half;
    double shift = step_ns / (1 + position * position), drift = shift * position / half;
    fit->corrections[own].offset_ns += shift - drift * middle;
    fit->corrections[own].drift += drift;
}

/* Agmon's relaxation: each effect that is early pushes its two clocks apart. */
static bool relax_once(struct fit *fit, size_t *work)
{
    bool moved = false;
    EACH (entry, fit->causes->pairs) {
        const struct clock_pair *pair = *entry;
        EACH (point, pair->points) {
            double slack = slack_of(fit, pair, point);
            if (slack >= -1)
                continue;
            nudge(fit, pair->to, point->cause_ns + point->delay_ns, -slack * OVERSHOOT / 2);
            nudge(fit, pair->from, point->cause_ns, slack * OVERSHOOT / 2);
            moved = true;
        }
        *work += pair->points.count;
    }
    return moved;
}

/* False, with nothing changed, where that finds no lines that real clocks could have. */
static bool relax(struct fit *fit)
{
    size_t size = fit->count * sizeof *fit->corrections, work = 0;
    struct correction *before OWNED = memcpy(allocate(size), fit->corrections, size);
    bool failed = true;
    for (size_t round = 0; failed && work < RELAXING_BUDGET && round < 10000 * fit->count; round++)
        failed = relax_once(fit, &work);
    for (size_t i = 0; i < fit->count; i++)
        failed |= most(fit->corrections[i].drift, -fit->corrections[i].drift) > 4 * MAX_DRIFT;
    if (failed)
        memcpy(fit->corrections, before, size);
    return !failed;
}

/* Only differences matter, so each root is put back where it was, and its clocks with it. */
static void restore_roots(struct fit *fit)
{
    for (size_t i = fit->count; i-- > 0;) {
        struct correction *own = &fit->corrections[i], root = fit->corrections[fit->clocks[i].root];
        *own = (struct correction){(own->offset_ns - root.offset_ns) / (1 + root.drift),
                                   (own->drift - root.drift) / (1 + root.drift)};
    }
}

static void join(struct clock *clock, const struct clock_pair *pair, bool as_effect)
{
    if (clock->pairs.count == 0) {
        clock->first_ns = DBL_MAX;
        clock->last_ns = -DBL_MAX;
    }
    *PUSH(clock->pairs) = pair;
    EACH (point, pair->points) {
        double time_ns = point->cause_ns + (as_effect ? point->delay_ns : 0);
        clock->first_ns = least(clock->first_ns, time_ns);
        clock->last_ns = most(clock->last_ns, time_ns);
    }
}

double causes_fit(struct causes *causes, struct correction *corrections, size_t count)
{
    struct clock *clocks OWNED = allocate(count * sizeof *clocks);
    struct fit fit = {causes, corrections, clocks, count};
    EACH (pair, causes->pairs) {
        keep_hull(*pair);
        join(&clocks[(*pair)->from], *pair, false);
        join(&clocks[(*pair)->to], *pair, true);
    }
    fit_clocks(&fit);
    double tolerance_ns = 0;
    while (!settle_offsets(&fit, tolerance_ns))
        tolerance_ns = most(2 * tolerance_ns, FIRST_TOLERANCE_NS);
    if (tolerance_ns > 0 && relax(&fit))
        tolerance_ns = 0;
    restore_roots(&fit);
    for (size_t i = 0; i < count; i++)
        free(clocks[i].pairs.items);
    return tolerance_ns;
}
