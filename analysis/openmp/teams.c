#include "analysis/openmp/teams.h"

#include "analysis/records/aggregate.h"

struct member {
    enum member_state state;
    int64_t since_ns, busy_ns; /* when it took that state, and the team's `busy_ns` then */
    int64_t work_ns, imbalance_ns, lock_ns, tasks;
};

struct team {
    uint64_t address, level;
    size_t references, size, working;
    bool is_open, is_nested, is_selected;
    int64_t start_ns, now_ns;
    int64_t busy_ns; /* the time so far in which some member worked */
    struct stage_sum stage;
    struct member members[];
};

/* Time stands still outside the window. */
static int64_t clamped(const struct teams *teams, int64_t time_ns)
{
    return time_ns < teams->window.from_ns    ? teams->window.from_ns
           : time_ns > teams->window.until_ns ? teams->window.until_ns
                                              : time_ns;
}

static void set_state(struct teams *teams, struct team *team, struct member *member,
                      enum member_state state, int64_t time_ns)
{
    time_ns = clamped(teams, time_ns);
    team->busy_ns += team->working > 0 ? time_ns - team->now_ns : 0;
    team->now_ns = time_ns;
    if (member->state == WORKING) {
        member->work_ns += time_ns - member->since_ns;
    } else if (member->state == LOCKED_OUT) {
        member->lock_ns += time_ns - member->since_ns;
    } else if (member->state == WAITING) {
        member->imbalance_ns += team->busy_ns - member->busy_ns;
        team->stage.imbalance_ns += team->busy_ns - member->busy_ns;
    }
    team->working += (size_t)((state == WORKING) - (member->state == WORKING));
    teams->members[member->state]--;
    teams->members[state]++;
    member->state = state;
    member->since_ns = time_ns;
    member->busy_ns = team->busy_ns;
}

/* All have arrived by the time that the first leaves. */
static void end_stage(struct teams *teams, struct team *team, const struct site *barrier,
                      int64_t time_ns)
{
    struct stage_sum *stage = &team->stage;
    for (struct member *member = team->members; member < team->members + team->size; member++)
        if (member->state == WAITING)
            set_state(teams, team, member, IN_RUNTIME, time_ns);
    stage->key.barrier = barrier;
    if (stage->imbalance_ns > 0 || (stage->key.loop && time_ns == clamped(teams, time_ns))) {
        struct stage_sum *sum = dictionary_value(&teams->stages, KEY_OF(stage->key), sizeof *sum);
        sum->key = stage->key;
        sum->imbalance_ns += stage->imbalance_ns;
        sum->iterations = stage->iterations > sum->iterations ? stage->iterations : sum->iterations;
    }
    *stage = (struct stage_sum){.key.region = stage->key.region};
}

static void add_member(struct teams *teams, const struct team *team, size_t number)
{
    const struct member *member = &team->members[number];
    const struct region_sum_key key = {
        team->stage.key.region, interval_at(teams->interval_ns, team->start_ns), (int64_t)number};
    struct region_sum *sum = dictionary_value(&teams->regions, KEY_OF(key), sizeof *sum);
    sum->key = key;
    sum->count += team->is_selected;
    sum->threads = (int64_t)team->size > sum->threads ? (int64_t)team->size : sum->threads;
    sum->level = (int64_t)team->level + 1;
    sum->tasks += member->tasks;
    sum->wall_ns += team->now_ns - team->start_ns;
    sum->work_ns += member->work_ns;
    sum->imbalance_ns += member->imbalance_ns;
    sum->lock_ns += member->lock_ns;
}

static void close_team(struct teams *teams, struct team *team, int64_t time_ns)
{
    end_stage(teams, team, NULL, time_ns);
    for (size_t number = 0; number < team->size; number++) {
        set_state(teams, team, &team->members[number], IN_RUNTIME, time_ns);
        if (team->is_selected || team->now_ns > team->start_ns)
            add_member(teams, team, number);
    }
    teams->members[IN_RUNTIME] -= (int64_t)team->size;
    teams->open--;
    teams->nested -= team->is_nested;
    team->is_open = false;
    if (map_get(&teams->by_address, team->address) == team)
        map_take(&teams->by_address, team->address);
}

/* Leaves the teams of this level and deeper. */
static void leave_teams(struct teams *teams, struct team_thread *thread, uint64_t level,
                        int64_t time_ns)
{
    while (thread->memberships.count > 0) {
        const struct membership *last = &thread->memberships.items[thread->memberships.count - 1];
        if (last->level < level && last->team->is_open)
            return;
        if (last->number == 0)
            close_team(teams, last->team, time_ns);
        if (--last->team->references == 0)
            free(last->team);
        thread->memberships.count--;
    }
}

/* NULL outside all regions. */
static const struct membership *innermost(const struct team_thread *thread)
{
    const struct membership *last = thread->memberships.count
                                        ? &thread->memberships.items[thread->memberships.count - 1]
                                        : NULL;
    return last && last->team->is_open ? last : NULL;
}

bool thread_is_working(const struct team_thread *thread)
{
    const struct membership *own = innermost(thread);
    return own && own->team->members[own->number].state == WORKING;
}

static void fork_team(struct teams *teams, struct team_thread *thread,
                      const struct team_event *event)
{
    const uint64_t level = event->values[OPENMP_LEVEL], size = event->values[OPENMP_THREADS];
    const int64_t start_ns = clamped(teams, event->time_ns);
    leave_teams(teams, thread, level, event->time_ns);
    if (size == 0 || size > MAX_TEAM_SIZE || level > MAX_TEAM_LEVEL)
        return;
    struct team *team = allocate(sizeof *team + size * sizeof *team->members);
    *team = (struct team){event->values[OPENMP_TEAM],
                          level,
                          .references = 1,
                          .size = size,
                          .is_open = true,
                          .is_nested = thread_is_working(thread),
                          .is_selected = start_ns == event->time_ns,
                          .start_ns = start_ns,
                          .now_ns = start_ns,
                          .stage.key.region = event->site};
    teams->members[IN_RUNTIME] += (int64_t)size;
    teams->open++;
    teams->nested += team->is_nested;
    map_set(&teams->by_address, team->address, team);
    *PUSH(thread->memberships) = (struct membership){team, level, 0};
}

static void enter_team(struct teams *teams, struct team_thread *thread,
                       const struct team_event *event)
{
    const uint64_t level = event->values[OPENMP_LEVEL], number = event->values[OPENMP_THREADS];
    leave_teams(teams, thread, level, event->time_ns);
    struct team *team = map_get(&teams->by_address, event->values[OPENMP_TEAM]);
    if (!team || number == 0 || number >= team->size)
        return;
    team->references++;
    *PUSH(thread->memberships) = (struct membership){team, level, number};
    set_state(teams, team, &team->members[number], WORKING, event->time_ns);
}

static void take_in_team(struct teams *teams, const struct membership *own,
                         const struct team_event *event)
{
    struct team *team = own->team;
    struct member *member = &team->members[own->number];
    enum member_state state = member->state;
    switch (event->kind) {
    case OPENMP_NONE:
        state = event->is_end ? WORKING : LOCKED_OUT;
        break;
    case OPENMP_BARRIER:
        if (event->is_end && state == WAITING)
            end_stage(teams, team, event->site, event->time_ns);
        state = event->is_end ? WORKING : WAITING;
        break;
    case OPENMP_TASKWAIT:
    case OPENMP_TASK_TAKEN:
        state = event->is_end ? WORKING : WAITING;
        break;
    case OPENMP_FORK:
        state = WORKING;
        break;
    case OPENMP_IMPLICIT_TASK:
        state = event->values[OPENMP_LEVEL] == own->level ? WAITING : state;
        break;
    case OPENMP_TASK:
        member->tasks += event->time_ns == clamped(teams, event->time_ns);
        team->stage.key.has_tasks = true;
        state = event->values[0] ? WAITING : state;
        break;
    case OPENMP_LOOP:
        if (own->number > 0)
            return;
        team->stage.key.loop = event->site;
        team->stage.key.schedule = (uint32_t)event->values[OPENMP_SCHEDULE];
        team->stage.key.chunk = (int64_t)(event->values[OPENMP_CHUNK] & INT64_MAX);
        team->stage.iterations = (int64_t)(event->values[OPENMP_ITERATIONS] & INT64_MAX);
        return;
    default:
        return;
    }
    if (state != member->state)
        set_state(teams, team, member, state, event->time_ns);
}

void teams_take(struct teams *teams, struct team_thread *thread, const struct team_event *event)
{
    const struct membership *own = innermost(thread);
    if (event->kind == OPENMP_FORK && !event->is_end) {
        fork_team(teams, thread, event);
    } else if (event->kind == OPENMP_IDLE) {
        enter_team(teams, thread, event);
    } else if (event->kind == OPENMP_JOIN) {
        thread->ended =
            own && own->level == event->values[OPENMP_LEVEL] ? own->team->stage.key.region : NULL;
        leave_teams(teams, thread, event->values[OPENMP_LEVEL], event->time_ns);
    } else if (event->kind == OPENMP_PARALLEL && thread->ended) {
        map_set(&teams->callers, (uintptr_t)thread->ended, (void *)event->site);
    } else if (own) {
        take_in_team(teams, own, event);
    }
}

void teams_end_thread(struct teams *teams, struct team_thread *thread, int64_t time_ns)
{
    leave_teams(teams, thread, 0, time_ns);
    free(thread->memberships.items);
}

void teams_free(struct teams *teams)
{
    dictionary_clear(&teams->regions, free);
    dictionary_clear(&teams->stages, free);
    map_clear(&teams->callers, NULL);
    map_clear(&teams->by_address, NULL);
}
