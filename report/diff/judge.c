/*
 * Telling a change from noise. The spread is the range of the base's costs plus that of the new
 * ones. With fewer than three runs a side, and always for parts of the wall time, it is at least:
 *
 * - for the wall time and things on the path, a tenth of each side's time;
 * - for waits and efficiencies, a twentieth of each side's wall time;
 * - for anything with a median, what keeps the sides' middle thirds from overlapping;
 * - for locks, totals, and calls or kernels that ran under five times, 75% of the lower cost;
 * - for those locks and calls also 25% of the wall time, since a holder may lose its CPU and a
 * first call may load libraries;
 * - for sampled functions, a quarter of each side's time, and twice the error of counting samples.
 *
 * Signs of a busy machine widen it there:
 *
 * - One side waited longer for a CPU. 1.5 times the difference is added, and for calls, locks and
 *   functions that much for each busy thread. Sleeps, kernels and regions are spared, and so are
 * the functions of a program with one thread.
 * - A job took longer to start and end. That is added for the wall time, MPI_Init and MPI_Finalize.
 * - The fastest tenth of the calls has under a quarter of the median's change. This is not asked
 *   where they take under half the median, and so are calls of another kind.
 * - A region spent more time off the CPU. That is added, up to 20 ms for each context switch and
 * ten times its CPU time. A sleep or a read that got longer passes those bounds. It needs the
 * default counters.
 */
#include "report/diff/diff.h"

#include <math.h>

#define FEW_RUNS 3          /* fewer than this a side say little of their spread */
#define FEW_CALLS 5         /* and fewer than this of theirs */
#define MEDIAN_ERROR 0.02   /* of the histograms */
#define UNSTEADY_SHARE 0.75 /* by how much a time may differ, where nothing says otherwise */
#define START_UP_SHARE 0.25 /* of the run, likewise */

#define FLOOR_SHARE 0.25   /* of a change, that the fastest calls must have too */
#define PREEMPTION_NS 20e6 /* how long a thread may wait for a CPU, each time */
#define MAX_RIVALS 10      /* and how many times its own CPU time in all */

#define CROWDING 1.5 /* a wait for a CPU costs more than itself, in cold caches and wake-ups */
#define FOLLOWED_SHARE 0.5 /* of a part's change, that the wall time must have too */

/* A figure of each of one side's runs. */
struct figures {
    double *items;
    size_t count, capacity;
};

static int compare_figures(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static int64_t whole(double figure)
{
    return (int64_t)(figure < MAX_TIME_NS ? figure + 0.5 : MAX_TIME_NS);
}

/* It frees them. UNKNOWN when there are none. `range` may be NULL. */
static int64_t take_median(struct figures *figures, int64_t *range)
{
    const double *items OWNED = figures->items;
    size_t count = figures->count;
    SORT(*figures, compare_figures);
    if (range)
        *range = count ? whole(items[count - 1] - items[0]) : 0;
    return count ? whole((items[(count - 1) / 2] + items[count / 2]) / 2) : UNKNOWN;
}

static size_t first_run(const struct diff *diff, enum side side)
{
    return side == SIDE_BASE ? 0 : diff->runs[SIDE_BASE];
}

static void measure_whole_runs(struct diff *diff, enum side side)
{
    struct figures walls = {0}, cpu_waits = {0}, launches = {0}, busy = {0}, threads = {0};
    for (size_t i = 0; i < diff->runs[side]; i++) {
        struct report *report = &diff->reports[first_run(diff, side) + i];
        struct disturbance disturbance = disturbance_of(report);
        *PUSH(walls) = (double)wall_ns_of(report);
        *PUSH(cpu_waits) = (double)disturbance.cpu_wait_ns;
        *PUSH(launches) = (double)disturbance.launch_ns;
        *PUSH(busy) = (double)disturbance.busy_threads;
        *PUSH(threads) = (double)disturbance.threads;
    }
    diff->wall_ns[side] = take_median(&walls, NULL);
    diff->disturbances[side] =
        (struct disturbance){take_median(&cpu_waits, NULL), take_median(&launches, NULL),
                             take_median(&busy, NULL), take_median(&threads, NULL)};
}

/* How far a side's cost may be from the true one. */
struct doubt {
    int64_t between_runs, below, above;
    int64_t floor_cost_ns;                 /* had all calls been like the fastest; or UNKNOWN */
    int64_t off_cpu_ns, most_preempted_ns; /* likewise */
    bool unsteady;
};

static struct doubt sum_side(const struct diff *diff, struct difference *row, enum side side,
                             bool by_medians)
{
    struct figures counts = {0}, medians = {0}, totals = {0}, costs = {0}, below = {0}, above = {0};
    struct figures floors = {0}, off_cpu = {0}, preempted = {0}, permilles = {0};
    struct doubt doubt = {0};
    for (size_t i = 0; i < diff->runs[side]; i++) {
        const struct measure *measure = &row->measures[first_run(diff, side) + i];
        double count = (double)measure->count;
        double cost = by_medians ? count * (double)measure->median_ns : (double)measure->total_ns;
        double error =
            measure->error_ns == UNKNOWN ? cost * MEDIAN_ERROR : (double)measure->error_ns;
        row->sides[side].present |= measure->count > 0;
        doubt.unsteady |= measure->count > 0 && measure->error_ns == UNKNOWN &&
                          (!by_medians || (measure->count < FEW_CALLS && !row->named_by_user));
        *PUSH(counts) = count;
        *PUSH(totals) = (double)measure->total_ns;
        *PUSH(costs) = cost;
        *PUSH(below) = error + (by_medians ? cost - count * (double)measure->low_ns : 0);
        *PUSH(above) = error + (by_medians ? count * (double)measure->high_ns - cost : 0);
        if (measure->count > 0 && measure->permille != UNKNOWN)
            *PUSH(permilles) = (double)measure->permille;
        if (measure->count > 0 && by_medians) {
            *PUSH(medians) = (double)measure->median_ns;
            *PUSH(floors) = count * (double)measure->floor_ns;
        }
        if (measure->count > 0 && measure->cpu_ns >= 0 && measure->switches >= 0) {
            *PUSH(off_cpu) = fmax(0, cost - (double)measure->cpu_ns);
            *PUSH(preempted) = fmin(PREEMPTION_NS * (double)measure->switches,
                                    MAX_RIVALS * (double)measure->cpu_ns);
        }
    }
    row->sides[side].count = take_median(&counts, NULL);
    row->sides[side].median_ns = take_median(&medians, NULL);
    row->sides[side].total_ns = take_median(&totals, NULL);
    row->sides[side].cost_ns = take_median(&costs, &doubt.between_runs);
    row->sides[side].permille = take_median(&permilles, NULL);
    doubt.below = take_median(&below, NULL);
    doubt.above = take_median(&above, NULL);
    doubt.floor_cost_ns = take_median(&floors, NULL);
    doubt.off_cpu_ns = take_median(&off_cpu, NULL);
    doubt.most_preempted_ns = take_median(&preempted, NULL);
    return doubt;
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* A busy machine slows some calls and spares others. Slower code slows the fastest too. */
static int64_t unshared_change(const struct difference *row, enum side cheaper,
                               const struct doubt doubts[SIDES])
{
    double cost = (double)row->sides[cheaper].cost_ns;
    double floors[] = {(double)doubts[cheaper].floor_cost_ns,
                       (double)doubts[!cheaper].floor_cost_ns};
    /* Where they are far faster than the rest, the fastest calls are of another kind. */
    if (floors[0] <= cost / 2 || floors[1] < 0)
        return 0;
    double shared = fmax(0, cost * (floors[1] / floors[0] - 1));
    return whole(fmax(0, (double)llabs(row->change_ns) - shared) / (1 - FLOOR_SHARE));
}

/* As much of the growth in the time off the CPU as may have been spent waiting for one. */
static int64_t preemption(const struct doubt *cheaper, const struct doubt *dearer)
{
    if (cheaper->off_cpu_ns == UNKNOWN || dearer->off_cpu_ns == UNKNOWN)
        return 0;
    int64_t growth = larger(0, dearer->off_cpu_ns - cheaper->off_cpu_ns);
    return growth < dearer->most_preempted_ns ? growth : dearer->most_preempted_ns;
}

/*
 * How much of a change the machine may have made. Threads that lack a CPU meet less often, so a
 * cost over all threads may also rise on the side that had more of them.
 */
static int64_t disturbed_ns(const struct diff *diff, const struct difference *row,
                            enum side cheaper)
{
    const struct disturbance *less = &diff->disturbances[cheaper],
                             *more = &diff->disturbances[!cheaper];
    const double crowding_ns = CROWDING * (double)(more->cpu_wait_ns - less->cpu_wait_ns),
                 launch_ns =
                     row->has_launch ? fmax(0, (double)(more->launch_ns - less->launch_ns)) : 0;
    /* Samples are of the time on a CPU, which grows only where one thread spins for another. */
    if (row->sleeps || row->named_by_user || row->table == DIFF_KERNELS ||
        (row->table == DIFF_FUNCTIONS && more->threads == 1))
        return 0;
    return whole(row->table >= DIFF_RUN
                     ? fmax(0, crowding_ns) + launch_ns
                     : (fabs(crowding_ns) + launch_ns) * (double)more->busy_threads);
}

static int64_t spread_of(const struct diff *diff, const struct difference *row,
                         const struct doubt doubts[SIDES])
{
    enum side cheaper = row->change_ns >= 0 ? SIDE_BASE : SIDE_NEW;
    int64_t spread = doubts[SIDE_BASE].between_runs + doubts[SIDE_NEW].between_runs;
    bool unsteady = doubts[SIDE_BASE].unsteady || doubts[SIDE_NEW].unsteady;
    /* The parts of the wall time are many, and each would be a further chance of a false alarm. */
    if (diff->runs[SIDE_BASE] >= FEW_RUNS && diff->runs[SIDE_NEW] >= FEW_RUNS &&
        row->table <= DIFF_RUN)
        return spread;
    if (unsteady)
        spread = larger(spread, whole(UNSTEADY_SHARE * (double)row->sides[cheaper].cost_ns));
    /* A call that is made once may load libraries, and a lock's holder may lose its CPU. */
    if (unsteady && (row->table == DIFF_CALLS || row->table == DIFF_LOCKS))
        spread = larger(spread, whole(START_UP_SHARE * (double)diff->wall_ns[cheaper]));
    spread = larger(spread, doubts[cheaper].above + doubts[!cheaper].below +
                                disturbed_ns(diff, row, cheaper));
    return larger(spread + preemption(&doubts[cheaper], &doubts[!cheaper]),
                  unshared_change(row, cheaper, doubts));
}

static int64_t wall_change_ns(const struct diff *diff)
{
    return diff->wall_ns[SIDE_NEW] - diff->wall_ns[SIDE_BASE];
}

/* A rank that gets faster waits longer. A user who names a part means that part alone. */
static bool has_only_moved(const struct diff *diff, const struct difference *row)
{
    return row->table > DIFF_RUN && diff->tables & 1U << DIFF_RUN && !diff->include &&
           (double)wall_change_ns(diff) / (double)row->change_ns < FOLLOWED_SHARE;
}

static enum verdict verdict_of(const struct diff *diff, const struct difference *row)
{
    if (!row->sides[SIDE_BASE].present || !row->sides[SIDE_NEW].present)
        return row->sides[SIDE_NEW].present ? VERDICT_ADDED : VERDICT_REMOVED;
    if (row->change_ns == 0 || llabs(row->change_ns) < diff->min_change_ns)
        return VERDICT_SAME;
    if (row->idle)
        return VERDICT_IDLE;
    if (llabs(row->change_ns) <= row->spread_ns)
        return VERDICT_NOISE;
    if (has_only_moved(diff, row))
        return VERDICT_MOVED;
    if (row->change_ns < 0)
        return VERDICT_FASTER;
    return row->percent > diff->fail_above ? VERDICT_REGRESSION : VERDICT_SLOWER;
}

static void judge(const struct diff *diff, struct difference *row)
{
    bool by_medians = true;
    for (size_t run = 0; run < diff->runs[SIDE_BASE] + diff->runs[SIDE_NEW]; run++)
        by_medians &= row->measures[run].median_ns != UNKNOWN;
    struct doubt doubts[SIDES] = {sum_side(diff, row, SIDE_BASE, by_medians),
                                  sum_side(diff, row, SIDE_NEW, by_medians)};
    int64_t base_ns = row->sides[SIDE_BASE].cost_ns;
    row->change_ns = row->sides[SIDE_NEW].cost_ns - base_ns;
    row->percent = base_ns          ? 100 * (double)row->change_ns / (double)base_ns
                   : row->change_ns ? INFINITY
                                    : 0;
    row->spread_ns = spread_of(diff, row, doubts);
    row->verdict = verdict_of(diff, row);
}

static int compare_changes(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    if (llabs(a->change_ns) != llabs(b->change_ns))
        return COMPARE(llabs(b->change_ns), llabs(a->change_ns));
    return a->table != b->table ? COMPARE(a->table, b->table) : strcmp(a->name, b->name);
}

/* Any two runs have a wall time, so that is no sign that they are of one program. */
static bool is_a_match(const struct diff *diff, const struct difference *row)
{
    return row->sides[SIDE_BASE].present && row->sides[SIDE_NEW].present &&
           (row->table != DIFF_RUN || diff->tables != ~0U || diff->include) &&
           (row->table != DIFF_PATH || !span_is(span_of(row->name), "off the CPU"));
}

/* Most of MPI's functions never wait, and most of the path's rows are next to nothing. */
static bool is_news(const struct diff *diff, const struct difference *row)
{
    int64_t most_ns = larger(row->sides[SIDE_BASE].cost_ns, row->sides[SIDE_NEW].cost_ns);
    return (row->table != DIFF_WAITS && row->table != DIFF_PATH) ||
           most_ns >= larger(1, diff->min_change_ns);
}

void diff_judge(struct diff *diff)
{
    size_t kept = 0;
    for (int side = 0; side < SIDES; side++)
        measure_whole_runs(diff, side);
    diff->min_change_ns = larger(diff->min_change_ns, whole(diff->min_change_percent / 100 *
                                                            (double)diff->wall_ns[SIDE_BASE]));
    EACH (row, diff->rows) {
        judge(diff, row);
        diff->matched += is_a_match(diff, row);
        diff->regressions += row->verdict == VERDICT_REGRESSION;
        if (is_news(diff, row))
            diff->rows.items[kept++] = *row;
        else
            difference_free(row);
    }
    diff->rows.count = kept;
    SORT(diff->rows, compare_changes);
}

const struct difference *diff_next_cause(const struct diff *diff, const struct difference *previous)
{
    const double whole_ns = (double)wall_change_ns(diff);
    for (size_t i = previous ? (size_t)(previous - diff->rows.items) + 1 : 0;
         i < diff->rows.count && whole_ns != 0; i++) {
        const struct difference *row = &diff->rows.items[i];
        if (row->table == DIFF_PATH && (double)row->change_ns / whole_ns >= CAUSE_SHARE)
            return row;
    }
    return NULL;
}
