/*
 * The dependencies in OpenMP's teams: forks, barriers, joins and tasks.
 *
 * Tasks have no names here. A thread that has waited for one depends on the latest that was created
 * or ended meanwhile, which also covers their `depend` clauses.
 */
#include "analysis/path/builder.h"

#include "analysis/openmp/records.h"

/* A shorter wait found its task ready. */
#define TASK_WAIT_NS 5000

/* Of the spread of a team's arrivals. Beyond it, locks or messages explain that, and not the work.
 */
#define FOREIGN_WAITS 0.25

/* What a member has done in the stage that the team's next barrier ends. */
struct member {
    int64_t work_from_ns, waited_from_ns; /* its line's sums at the start */
    int64_t work_ns, foreign_waits_ns, task_waits_ns;
};

struct team {
    uint64_t address;
    size_t references;
    struct line *primary; /* NULL until its fork is read, which may be after a worker's start */
    const struct region_scope *scope;
    const struct activity *forking;
    struct point *forked, *met, *latest_task;
    uint64_t stage;
    int awaiting_tasks;
    VECTOR(struct member) members; /* these two by thread number */
    VECTOR(struct point *) arrivals;
};

struct membership {
    struct team *team;
    uint64_t level, number, stage;
    const struct region_scope *outer;
    bool has_ended; /* its implicit task, so that it is in the region's last barrier */
};

struct memberships {
    struct membership *items;
    size_t count, capacity;
    struct activity *idling;
    int64_t primary_tid; /* of the latest team that it worked in */
};

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    (void)request;
    const enum openmp_record kind = openmp_record_of(function);
    if (kind == OPENMP_NONE)
        return false;
    role->action = (int)kind;
    role->spans_code =
        kind == OPENMP_IMPLICIT_TASK || kind == OPENMP_TASK || kind == OPENMP_PARALLEL;
    role->relevance =
        kind == OPENMP_LOOP || kind == OPENMP_PLACED || kind == OPENMP_PARALLEL ? NEVER : ALWAYS;
    return true;
}

/* ---- Teams ---- */

static struct membership *innermost(const struct thread_line *thread)
{
    const struct memberships *teams = thread->teams;
    return teams && teams->count ? &teams->items[teams->count - 1] : NULL;
}

static void forget_team(struct process_state *state, struct team *team)
{
    if (map_get(&state->teams, team->address) == team)
        map_take(&state->teams, team->address);
    team->primary = NULL;
}

static void leave_teams(struct lines *lines, struct thread_line *thread, uint64_t level)
{
    for (struct membership *own; (own = innermost(thread)) && own->level >= level;
         thread->teams->count--) {
        struct team *team = own->team;
        thread->line.region = own->outer;
        if (own->number == 0 || team->references == 1)
            forget_team(thread->state, team);
        if (--team->references > 0)
            continue;
        EACH (arrival, team->arrivals)
            point_release(lines, *arrival);
        point_release(lines, team->forked);
        point_release(lines, team->met);
        point_release(lines, team->latest_task);
        free(team->arrivals.items);
        free(team->members.items);
        free(team);
    }
}

/* Where ranks are balanced, a rank's threads all do more or less. */
static void begin_stage(struct lines *lines, struct thread_line *thread, struct membership *own)
{
    struct team *team = own->team;
    own->stage = team->stage;
    team->members.items[own->number] =
        (struct member){thread->line.work_ns, .waited_from_ns = thread->line.waited_ns};
    if (own->number > 0 && team->primary && thread->state->process->rank != UNKNOWN)
        line_follow(lines, &thread->line, team->primary);
}

static struct membership *enter_team(struct lines *lines, struct thread_line *thread,
                                     const uint64_t *values, uint64_t number)
{
    leave_teams(lines, thread, values[OPENMP_LEVEL]);
    struct team *team = map_get(&thread->state->teams, values[OPENMP_TEAM]);
    if (!team || (number == 0 && team->primary)) {
        map_set(&thread->state->teams, values[OPENMP_TEAM], team = allocate(sizeof *team));
        team->address = values[OPENMP_TEAM];
    }
    if (!thread->teams)
        thread->teams = allocate(sizeof *thread->teams);
    team->references++;
    VECTOR_REACH(team->members, number + 1);
    VECTOR_REACH(team->arrivals, number + 1);
    *PUSH(*thread->teams) =
        (struct membership){team, values[OPENMP_LEVEL], number, .outer = thread->line.region};
    return innermost(thread);
}

static const struct region_scope *scope_of(struct lines *lines, const struct thread_line *thread,
                                           uint64_t threads)
{
    const struct region_scope *outer = thread->line.region;
    threads *= outer && outer->parallel ? (uint64_t)outer->threads : 1;
    return graph_scope(lines->graph,
                       (struct region_scope){.outer = outer,
                                             .parallel = thread->call.site,
                                             .threads = threads < 1               ? 1
                                                        : threads < MAX_TEAM_SIZE ? (int64_t)threads
                                                                                  : MAX_TEAM_SIZE});
}

static void fork_team(struct lines *lines, struct thread_line *thread, const uint64_t *values)
{
    struct line *line = &thread->line;
    struct membership *own = enter_team(lines, thread, values, 0);
    struct team *team = own->team;
    team->primary = line;
    team->scope = line->region = scope_of(lines, thread, (uint32_t)values[OPENMP_THREADS]);
    team->forking = line->current =
        call_activity(lines, line, ACTIVITY_CALL, thread->call.name, thread->call.site);
    point_replace(lines, &team->forked, line_post(lines, line, line->now_ns));
    begin_stage(lines, thread, own);
    lines->graph->has_teams |= team->scope->threads > 1;
}

/* The wait has no other cause, so it ends early where the point comes early. */
static void wait_for(struct lines *lines, struct thread_line *thread, const struct point *point)
{
    struct wait wait = call_wait(thread);
    wait.sleeps = true;
    if (point && point->time_ns >= thread->line.now_ns)
        wait_rewind(lines, &wait, point);
    else
        wait_join(lines, &wait, point);
    wait_end(lines, &wait);
}

static void start_worker(struct lines *lines, struct thread_line *thread, const uint64_t *values)
{
    struct line *line = &thread->line;
    const uint64_t number = (uint32_t)values[OPENMP_THREADS];
    if (number == 0 || number >= MAX_TEAM_SIZE || values[OPENMP_LEVEL] > MAX_TEAM_LEVEL)
        return;
    struct membership *own = enter_team(lines, thread, values, number);
    struct team *team = own->team;
    struct thread_line *acting = team->forked ? NULL : acting_thread(thread->state);
    struct point *forked = !acting            ? point_share(team->forked)
                           : acting != thread ? line_post(lines, &acting->line, acting->line.now_ns)
                                              : NULL;
    if (team->primary)
        thread->teams->primary_tid = lines->graph->lines.items[team->primary->id].tid;
    line->region = team->scope ? team->scope : scope_of(lines, thread, number + 1);
    line->current = call_activity(lines, line, ACTIVITY_CALL, thread->call.name, thread->call.site);
    wait_for(lines, thread, forked);
    point_release(lines, forked);
    begin_stage(lines, thread, own);
}

/* ---- Barriers ---- */

/* A member that runs tasks as it waits arrives again after each. */
static void arrive(struct lines *lines, struct thread_line *thread, const struct membership *own)
{
    const struct line *line = &thread->line;
    struct member *member = &own->team->members.items[own->number];
    member->work_ns =
        line->work_ns - (line->work_ns < member->work_from_ns ? 0 : member->work_from_ns);
    member->foreign_waits_ns = line->waited_ns - member->waited_from_ns - member->task_waits_ns;
    point_replace(lines, &own->team->arrivals.items[own->number],
                  line_post(lines, &thread->line, line->now_ns));
}

/*
 * All have arrived by the time that the first leaves. A rank's work in a region is its threads'
 * mean, so that a slow thread does not make a slow rank.
 */
static void end_stage(struct lines *lines, struct team *team)
{
    struct member sum = {0};
    int64_t count = 0, last_ns = 0, spread_ns = 0;
    EACH (arrival, team->arrivals)
        last_ns = *arrival && (*arrival)->time_ns > last_ns ? (*arrival)->time_ns : last_ns;
    EACH (member, team->members) {
        const struct point *arrival = team->arrivals.items[member - team->members.items];
        if (!arrival)
            continue;
        count++;
        spread_ns +=
            (last_ns - arrival->time_ns + member->task_waits_ns) / (int64_t)team->members.count;
        sum.work_ns += member->work_ns / (int64_t)team->members.count;
        sum.foreign_waits_ns += member->foreign_waits_ns / (int64_t)team->members.count;
        sum.task_waits_ns += member->task_waits_ns / (int64_t)team->members.count;
    }
    const bool is_whole = team->primary && count == (int64_t)team->members.count;
    const bool can_even =
        is_whole && (double)sum.foreign_waits_ns <= FOREIGN_WAITS * (double)spread_ns;
    point_replace(lines, &team->met,
                  points_meet(lines, team->arrivals.items, team->arrivals.count,
                              can_even ? team->forking : NULL, sum.task_waits_ns));
    if (is_whole && team->primary->work_ns >= team->members.items[0].work_ns)
        team->primary->work_ns += sum.work_ns - team->members.items[0].work_ns;
    EACH (arrival, team->arrivals)
        point_replace(lines, arrival, NULL);
    point_replace(lines, &team->latest_task, NULL);
    team->stage++;
}

static void pass_barrier(struct lines *lines, struct thread_line *thread, struct membership *own)
{
    if (own->stage == own->team->stage)
        end_stage(lines, own->team);
    wait_for(lines, thread, own->team->met);
    begin_stage(lines, thread, own);
}

/* ---- Tasks ---- */

static void note_task(struct lines *lines, struct thread_line *thread, struct team *team)
{
    if (team->awaiting_tasks > 0)
        point_replace(lines, &team->latest_task,
                      line_post(lines, &thread->line, thread->line.now_ns));
}

static void end_task_wait(struct lines *lines, struct thread_line *thread, struct membership *own)
{
    struct team *team = own->team;
    struct wait wait = call_wait(thread);
    const int64_t waited_ns = thread->line.waited_ns;
    team->awaiting_tasks--;
    if (wait.end_ns - thread->line.now_ns < TASK_WAIT_NS || !wait_covers(&wait, team->latest_task))
        return;
    wait.sleeps = true;
    wait_join(lines, &wait, team->latest_task);
    wait_end(lines, &wait);
    team->members.items[own->number].task_waits_ns += thread->line.waited_ns - waited_ns;
}

/* ---- Calls ---- */

/* A worker's wait is recorded as it ends, and its last one never does. */
static struct activity *idling(struct lines *lines, struct thread_line *thread)
{
    if (!thread->teams->idling)
        thread->teams->idling = find_activity(
            lines, &(struct activity_key){thread->state->process, "omp_idle",
                                          .line = thread->line.id, .kind = ACTIVITY_BLOCKED});
    return thread->teams->idling;
}

static void enter(struct builder *builder, struct thread_line *thread)
{
    const struct call_record *record = thread->call.records.items;
    const struct membership *own = innermost(thread);
    const int kind = record->role->topic == &openmp_path_topic ? record->role->action : OPENMP_NONE;
    const bool awaits_tasks = kind == OPENMP_TASKWAIT || kind == OPENMP_TASK_TAKEN;
    thread->waits_for_threads =
        awaits_tasks || kind == OPENMP_IDLE || kind == OPENMP_JOIN || kind == OPENMP_BARRIER;
    if (kind == OPENMP_FORK && record->values[OPENMP_LEVEL] <= MAX_TEAM_LEVEL)
        fork_team(&builder->lines, thread, record->values);
    else if (kind == OPENMP_BARRIER && own)
        arrive(&builder->lines, thread, own);
    else if (awaits_tasks && own)
        own->team->awaiting_tasks++;
}

static void leave_in_team(struct lines *lines, struct thread_line *thread, struct membership *own,
                          int kind, const uint64_t *values)
{
    if (kind == OPENMP_TASKWAIT || kind == OPENMP_TASK_TAKEN) {
        end_task_wait(lines, thread, own);
    } else if (kind == OPENMP_TASK_CREATED || kind == OPENMP_TASK) {
        note_task(lines, thread, own->team);
        if (kind == OPENMP_TASK && values[0] && own->has_ended)
            arrive(lines, thread, own);
    } else if (kind == OPENMP_IMPLICIT_TASK && values[OPENMP_LEVEL] == own->level) {
        own->has_ended = true;
        arrive(lines, thread, own);
    } else if (kind == OPENMP_BARRIER) {
        pass_barrier(lines, thread, own);
    } else if (kind == OPENMP_JOIN) {
        if (values[OPENMP_LEVEL] == own->level)
            pass_barrier(lines, thread, own);
        leave_teams(lines, thread, values[OPENMP_LEVEL]);
    }
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    struct lines *lines = &builder->lines;
    EACH (record, thread->call.records) {
        const int kind =
            record->role->topic == &openmp_path_topic ? record->role->action : OPENMP_NONE;
        struct membership *own = innermost(thread);
        if (kind == OPENMP_IDLE)
            start_worker(lines, thread, record->values);
        else if (own && (record == thread->call.records.items || kind == OPENMP_TASK_CREATED))
            leave_in_team(lines, thread, own, kind, record->values);
        if (kind == OPENMP_IDLE || kind == OPENMP_TASK_TAKEN)
            thread->between_calls = NULL;
        else if (kind == OPENMP_IMPLICIT_TASK || (kind == OPENMP_TASK && record->values[0]))
            thread->between_calls =
                own && own->number > 0 && own->has_ended ? idling(lines, thread) : NULL;
    }
}

/* An idle worker ends when its primary thread tells it to. One that spins gets no signal for that.
 */
void openmp_dismiss_worker(struct builder *builder, struct thread_line *thread, int64_t time_ns)
{
    struct lines *lines = &builder->lines;
    if (!thread->teams || !thread->between_calls || thread->end_ns == UNKNOWN)
        return;
    struct thread_line *primary =
        map_get(&thread->state->threads_by_tid, (uint64_t)thread->teams->primary_tid);
    if (!primary || primary == thread)
        return;
    struct point *told =
        line_post(lines, &primary->line, primary->in_call ? primary->line.now_ns : time_ns);
    line_restart(lines, &thread->line, told);
    point_release(lines, told);
}

void openmp_end_thread(struct builder *builder, struct thread_line *thread)
{
    if (!thread->teams)
        return;
    /* Workers are started together too, but it is their regions that may be uneven. */
    struct path_line *line = &builder->lines.graph->lines.items[thread->line.id];
    if (thread->teams->idling && line->peers == PEERS_STARTED_TOGETHER)
        line->peers = PEERS_NONE;
    leave_teams(&builder->lines, thread, 0);
    free(thread->teams->items);
    free(thread->teams);
    thread->teams = NULL;
}

const struct path_topic openmp_path_topic = {classify, enter, .leave = leave};
