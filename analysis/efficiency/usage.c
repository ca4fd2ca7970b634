#include "analysis/efficiency/usage.h"

#include "analysis/efficiency/stretches.h"
#include "analysis/records/aggregate.h"
#include "analysis/records/values.h"
#include "analysis/records/walk.h"

/* Of those with no record in them: a damaged time must not make rows without end. */
#define MAX_EMPTY_INTERVALS 100000

enum mpi_caller { CALLS_NOTHING, MAIN_THREAD, TEAM_MEMBER, PARKED_MEMBER, MPI_CALLERS };

struct swept_thread {
    struct stretch_reader reader;
    struct stretch stretch;
    bool is_at_start, is_main, is_parked, was_in_team;
    enum mpi_caller caller; /* as what it counts in its current call */
    struct team_thread teams;
    struct thread_waits waits;
    const char *cpus;
    int64_t now_ns;
};

struct sweep {
    struct usage *usage;
    struct stretch_roles roles;
    VECTOR(struct swept_thread *) threads;
    int64_t in_mpi[MPI_CALLERS];
    bool main_is_in_mpi, is_paused;
    double between_polls;         /* the share of the main thread's current stretch */
    VECTOR(const char *) regions; /* that the main thread is in, by depth; some may be NULL */

    int64_t now_ns, interval, interval_end_ns, empty_intervals;
    struct usage_times times; /* since the interval or the regions changed */
};

/* ---- Sums ---- */

/* It may wrap around, with the times of a damaged trace. */
static void add_threads(int64_t *sum_ns, int64_t threads, int64_t time_ns)
{
    *sum_ns = (int64_t)((uint64_t)*sum_ns + (uint64_t)threads * (uint64_t)time_ns);
}

static void add_times(struct sweep *sweep, const char *region)
{
    const struct usage_key key = {sweep->interval, region};
    const struct usage_times *part = &sweep->times;
    struct usage_times *sum = dictionary_value(&sweep->usage->times, KEY_OF(key), sizeof *sum);
    sum->wall_ns += part->wall_ns;
    sum->mpi_ns += part->mpi_ns;
    sum->main_mpi_ns += part->main_mpi_ns;
    sum->between_polls_ns += part->between_polls_ns;
    add_threads(&sum->useful_ns, 1, part->useful_ns);
    add_threads(&sum->imbalance_ns, 1, part->imbalance_ns);
    add_threads(&sum->overhead_ns, 1, part->overhead_ns);
}

/* A region that recurs counts once. */
static void flush(struct sweep *sweep)
{
    if (sweep->times.wall_ns == 0)
        return;
    add_times(sweep, NULL);
    EACH (region, sweep->regions) {
        const char **first = sweep->regions.items;
        while (*first != *region)
            first++;
        if (*region && first == region)
            add_times(sweep, *region);
    }
    sweep->times = (struct usage_times){0};
}

static void spend(struct sweep *sweep, int64_t time_ns)
{
    const struct teams *teams = &sweep->usage->teams;
    const int64_t *in_mpi = sweep->in_mpi, *members = teams->members;
    const int64_t working =
        teams->open ? members[WORKING] - teams->nested - in_mpi[TEAM_MEMBER] - in_mpi[PARKED_MEMBER]
                    : !in_mpi[MAIN_THREAD];
    struct usage_times *times = &sweep->times;
    times->wall_ns += time_ns;
    times->main_mpi_ns += sweep->main_is_in_mpi ? time_ns : 0;
    times->between_polls_ns += (int64_t)(sweep->between_polls * (double)time_ns);
    if (working <= 0 && in_mpi[MAIN_THREAD] + in_mpi[TEAM_MEMBER] > 0) {
        times->mpi_ns += time_ns;
        return;
    }
    add_threads(&times->useful_ns, working > 0 ? working : 0, time_ns);
    add_threads(working > 0 ? &times->imbalance_ns : &times->overhead_ns,
                members[WAITING] + in_mpi[TEAM_MEMBER], time_ns);
    add_threads(&times->overhead_ns, members[IN_RUNTIME] + members[LOCKED_OUT], time_ns);
}

static void begin_interval(struct sweep *sweep)
{
    const int64_t interval_ns = sweep->usage->interval_ns;
    sweep->interval = interval_at(interval_ns, sweep->now_ns);
    sweep->interval_end_ns = interval_ns ? (sweep->interval + 1) * interval_ns : INT64_MAX;
}

static void advance(struct sweep *sweep, int64_t time_ns)
{
    time_ns = time_ns < sweep->usage->window.until_ns ? time_ns : sweep->usage->window.until_ns;
    for (bool is_first = true; sweep->now_ns < time_ns; is_first = false) {
        sweep->empty_intervals += !is_first;
        const int64_t until_ns = time_ns < sweep->interval_end_ns || sweep->is_paused ||
                                         sweep->empty_intervals > MAX_EMPTY_INTERVALS
                                     ? time_ns
                                     : sweep->interval_end_ns;
        if (!sweep->is_paused)
            spend(sweep, until_ns - sweep->now_ns);
        sweep->now_ns = until_ns;
        if (until_ns >= sweep->interval_end_ns) {
            flush(sweep);
            begin_interval(sweep);
        }
    }
}

/* ---- Stretches ---- */

static void take_mpi(struct sweep *sweep, struct swept_thread *thread)
{
    const struct stretch *stretch = &thread->stretch;
    if (thread->is_main)
        sweep->main_is_in_mpi = thread->is_at_start;
    if (thread->is_at_start)
        thread->caller = thread_is_working(&thread->teams)
                             ? (thread->is_parked ? PARKED_MEMBER : TEAM_MEMBER)
                         : thread->is_main ? MAIN_THREAD
                                           : CALLS_NOTHING;
    sweep->in_mpi[thread->caller] += thread->is_at_start ? 1 : -1;
    if (thread->is_main)
        sweep->between_polls =
            thread->is_at_start && stretch->between_ns > 0
                ? (double)stretch->between_ns / (double)(stretch->end_ns - stretch->start_ns)
                : 0;
}

static void take_openmp(struct sweep *sweep, struct swept_thread *thread)
{
    struct usage *usage = sweep->usage;
    const struct stretch *stretch = &thread->stretch;
    if (stretch->openmp == OPENMP_PLACED)
        thread->cpus = blob_text(usage->process, stretch->values[0]);
    teams_take(&usage->teams, &thread->teams,
               &(struct team_event){stretch->openmp, stretch->site, stretch->values, thread->now_ns,
                                    !thread->is_at_start});
    if (!thread->is_at_start)
        waits_take(&thread->waits, usage->selection, stretch);
    thread->was_in_team |= thread->teams.memberships.count > 0;
    if (stretch->openmp != OPENMP_FORK)
        return;
    sweep->is_paused &= !usage->awaits_fork;
    usage->awaits_fork = false;
    int64_t threads = -usage->teams.nested;
    for (int state = 0; state < MEMBER_STATES; state++)
        threads += usage->teams.members[state];
    usage->threads = threads > usage->threads ? threads : usage->threads;
}

static void take_trace_point(struct sweep *sweep, const struct stretch *stretch)
{
    const uint64_t depth = (uint32_t)stretch->values[1];
    flush(sweep);
    if (depth < sweep->regions.count)
        sweep->regions.count = depth;
    if (stretch->kind != STRETCH_REGION_BEGINS || depth >= REGION_DEPTH)
        return;
    while (sweep->regions.count < depth)
        *PUSH(sweep->regions) = NULL;
    *PUSH(sweep->regions) = blob_text(sweep->usage->process, stretch->values[0]);
}

static void take_pause(struct sweep *sweep, bool resumes)
{
    sweep->usage->has_pauses = true;
    sweep->is_paused = !resumes;
}

static void take(struct sweep *sweep, struct swept_thread *thread)
{
    const struct stretch *stretch = &thread->stretch;
    advance(sweep, thread->now_ns);
    if (stretch->kind == STRETCH_MPI)
        take_mpi(sweep, thread);
    else if (stretch->kind == STRETCH_OPENMP)
        take_openmp(sweep, thread);
    else if (stretch->kind == STRETCH_PAUSE)
        take_pause(sweep, stretch->values[0]);
    else if (thread->is_main)
        take_trace_point(sweep, stretch);
}

static struct swept_thread *add_thread(struct sweep *sweep, struct thread_cursor *cursor)
{
    struct swept_thread *thread = *PUSH(sweep->threads) = allocate(sizeof *thread);
    thread->reader.roles = &sweep->roles;
    thread->is_main = cursor->tid == sweep->usage->main_tid;
    thread->is_parked = map_get(&sweep->usage->parked, (uint64_t)cursor->tid);
    thread->waits.tid = cursor->tid;
    thread->now_ns = INT64_MIN;
    cursor->dull_sites = sweep->roles.dull_sites;
    return thread;
}

/* A call is recorded after those inside it, so its start may have passed. */
static bool step(void *sweep, struct walk_thread *walked)
{
    struct swept_thread *thread = walked->state =
        walked->state ? walked->state : add_thread(sweep, &walked->cursor);
    if (!thread->is_at_start && !stretch_next(&thread->reader, &walked->cursor, &thread->stretch))
        return false;
    thread->is_at_start = !thread->is_at_start && thread->stretch.has_start;
    int64_t time_ns = thread->is_at_start ? thread->stretch.start_ns : thread->stretch.end_ns;
    thread->now_ns = time_ns > thread->now_ns ? time_ns : thread->now_ns;
    /* At one instant, a wait begins before another ends. */
    walked->time = 2 * thread->now_ns + !thread->is_at_start;
    return true;
}

static void end_thread(struct usage *usage, struct swept_thread *thread)
{
    const cpu_set_t cpus = parse_cpus(thread->cpus);
    CPU_OR(&usage->cpus, &usage->cpus, &cpus);
    usage->threads -= thread->is_parked && thread->was_in_team && usage->threads > 1;
    usage->sends += thread->reader.sends;
    usage->receives += thread->reader.receives;
    usage->wildcards += thread->reader.wildcards;
    waits_end(&thread->waits, &usage->waits);
    teams_end_thread(&usage->teams, &thread->teams, INT64_MAX);
    free(thread);
}

void usage_analyse(struct usage *usage)
{
    struct sweep sweep = {usage, stretch_roles_of(usage->process, usage->follows_pauses),
                          .is_paused = usage->starts_paused || usage->awaits_fork,
                          .now_ns = usage->window.from_ns};
    struct scan scan = scan_of_categories(CATEGORY_MPI | CATEGORY_THREADS | CATEGORY_USER);
    struct walk walk = walk_begin(&scan, usage->process, step, &sweep);
    usage->teams = (struct teams){usage->window, .interval_ns = usage->interval_ns};
    usage->threads = 1;
    begin_interval(&sweep);
    for (struct walk_thread *walked; (walked = walk_next(&walk));)
        take(&sweep, walked->state);
    advance(&sweep, INT64_MAX);
    flush(&sweep);
    EACH (thread, sweep.threads)
        end_thread(usage, *thread);
    walk_end(&walk);
    scan_end(&scan);
    free(sweep.threads.items);
    free(sweep.regions.items);
    free(sweep.roles.by_site);
}

void usage_free(struct usage *usage)
{
    dictionary_clear(&usage->times, free);
    teams_free(&usage->teams);
    free(usage->waits.items);
    map_clear(&usage->parked, NULL);
}
