/* The starts and ends of processes and threads, and who had to wait for each. */
#include "analysis/path/builder.h"

#define MAX_ENDED_PIPED 64
#define STILL_RUNNING_NS 50000000

enum event_kind { PROCESS_STARTS, THREAD_STARTS, PROCESS_ENDS, PROCESS_IS_REAPED };

struct life_event {
    int64_t time_ns;
    struct process_state *state;
    enum event_kind kind;
    const struct thread *thread;
};

struct lives {
    struct actor actor;
    VECTOR(struct life_event) events;
    size_t next;
};

struct thread_line *acting_thread(const struct process_state *state)
{
    struct thread_line *best = state->threads.items[0];
    EACH (item, state->threads) {
        struct thread_line *thread = *item;
        if (thread->waits_for_threads != best->waits_for_threads
                ? best->waits_for_threads
                : thread->active_ns > best->active_ns)
            best = thread;
    }
    return best;
}

/* ---- Threads ---- */

static struct thread_line *add_thread(struct builder *builder, struct process_state *state,
                                      const struct thread *known, int64_t tid)
{
    struct thread_line *thread = *PUSH(state->threads) = allocate(sizeof *thread);
    thread->line = line_new(&builder->lines, state->process, tid);
    thread->state = state;
    thread->thread = known;
    thread->tid = tid;
    thread->end_ns = UNKNOWN;
    map_set(&state->threads_by_tid, (uint64_t)tid, thread);
    return thread;
}

/* It releases the cause. */
static void begin_line(struct builder *builder, struct thread_line *thread, struct point *cause,
                       const char *call, int64_t time_ns)
{
    struct lines *lines = &builder->lines;
    struct wait wait = {
        &thread->line,
        call_activity(lines, &thread->line, call ? ACTIVITY_CALL : ACTIVITY_BLOCKED, call, NULL),
        time_ns, .sleeps = thread != thread->state->main_thread};
    if (!call)
        wait.activity = find_activity(
            lines, &(struct activity_key){.line = thread->line.id, .kind = ACTIVITY_BLOCKED});
    wait_join(lines, &wait, cause);
    wait_end(lines, &wait);
    point_release(lines, cause);
    thread_begin_calls(builder, thread);
}

static void start_thread(struct builder *builder, struct process_state *state,
                         const struct thread *known, int64_t time_ns)
{
    struct thread_line *creator = acting_thread(state);
    struct thread_line *thread = add_thread(builder, state, known, known->tid);
    struct point *cause = threads_start(builder, thread);
    if (known->end)
        thread->end_ns = timebase_ns(&state->process->timebase, known->end);
    begin_line(builder, thread, cause ? cause : line_post(&builder->lines, &creator->line, time_ns),
               "pthread_create", time_ns);
}

static void note_cpu_time(struct builder *builder, const struct thread_line *thread)
{
    const struct process *process = thread->state->process;
    const struct thread *known = thread->thread;
    bool is_main = thread == thread->state->main_thread;
    /* The kernel's counts go on across exec. */
    int64_t before_ns = is_main && process->replaced ? process->replaced->main_thread_cpu_ns : 0;
    int64_t cpu_ns = is_main ? process->main_thread_cpu_ns : known->cpu_ns;
    int64_t sleeps = is_main ? process->main_thread_sleeps : known->sleeps;
    bool has_every_switch = thread->state->has_switches && !builder->lines.graph->lacks_switches;
    if (has_every_switch || cpu_ns == UNKNOWN || before_ns == UNKNOWN || before_ns > cpu_ns)
        return;
    VECTOR_REACH(builder->cpu_times, thread->line.id + 1);
    builder->cpu_times.items[thread->line.id] =
        (struct cpu_time){true, cpu_ns - before_ns,
                          sleeps == UNKNOWN         ? UNKNOWN
                          : sleeps > thread->sleeps ? sleeps - thread->sleeps
                                                    : 0,
                          is_main ? process->main_thread_preemptions : known->preemptions};
}

void thread_end(struct builder *builder, struct thread_line *thread, int64_t time_ns)
{
    struct process_state *state = thread->state;
    openmp_dismiss_worker(builder, thread, time_ns);
    threads_end(builder, thread, time_ns);
    openmp_end_thread(builder, thread);
    line_advance(&builder->lines, &thread->line, time_ns);
    note_cpu_time(builder, thread);
    thread->has_ended = true;
    if (map_get(&state->threads_by_tid, (uint64_t)thread->tid) == thread)
        map_take(&state->threads_by_tid, (uint64_t)thread->tid);
    for (size_t i = state->threads.count; i-- > 0;) {
        if (state->threads.items[i] == thread) {
            state->threads.items[i] = state->threads.items[--state->threads.count];
            break;
        }
    }
}

void thread_free(struct thread_line *thread)
{
    reader_free(&thread->reader);
    free(thread);
}

/* ---- Processes ---- */

/* The live row of the process that started this one, or of its connection from another host. */
static struct process_state *parent_of(struct builder *builder, const struct process *process)
{
    while (process->replaced)
        process = process->replaced;
    struct process_state *parent =
        process->parent ? &builder->states[process->parent->number] : NULL;
    while (parent && !parent->is_alive)
        parent = parent->successor;
    return process->parent ? parent : connection_to(builder, process->host);
}

static void remove_state(struct process_state **items, size_t *count,
                         const struct process_state *state)
{
    size_t at = 0;
    while (at < *count && items[at] != state)
        at++;
    if (at < *count)
        memmove(items + at, items + at + 1, (--*count - at) * sizeof(struct process_state *));
}

static void add_piped(struct builder *builder, struct process_state *state)
{
    size_t ended = 0, kept = 0;
    if (!state->process->pipes[0] && !state->process->pipes[1] && !state->process->pipes[2])
        return;
    *PUSH(builder->piped) = state;
    if (builder->piped.count < builder->alive.count + 2 * MAX_ENDED_PIPED)
        return;
    EACH (item, builder->piped)
        ended += !(*item)->is_alive;
    EACH (item, builder->piped)
        if ((*item)->is_alive || ended-- <= MAX_ENDED_PIPED)
            builder->piped.items[kept++] = *item;
    builder->piped.count = kept;
}

/* A program that exec started takes over its predecessor's parent and children. */
static void take_over(struct process_state *state, struct process_state *replaced)
{
    state->parent = replaced->parent;
    state->live_ranks = replaced->live_ranks;
    state->starter = replaced->starter;
    state->children_since_ns = replaced->children_since_ns;
    EACH (child, replaced->children)
        (*PUSH(state->children) = *child)->parent = state;
    replaced->children.count = 0;
    if (state->parent)
        EACH (sibling, state->parent->children)
            *sibling = *sibling == replaced ? state : *sibling;
}

static void end_process(struct builder *builder, struct process_state *state, int64_t time_ns);

static void start_process(struct builder *builder, struct process_state *state, int64_t time_ns)
{
    const struct process *process = state->process;
    struct process_state *replaced =
        process->replaced ? &builder->states[process->replaced->number] : NULL;
    struct point *cause = NULL;
    if (replaced && replaced->is_alive)
        end_process(builder, replaced, time_ns);
    if (replaced && replaced->has_ended) {
        take_over(state, replaced);
        cause = point_share(replaced->end);
    } else if ((state->parent = parent_of(builder, process))) {
        if (state->parent->children.count == 0)
            state->parent->children_since_ns = time_ns;
        *PUSH(state->parent->children) = state;
        struct thread_line *starter = acting_thread(state->parent);
        state->starter = starter->tid;
        cause = line_post(&builder->lines, &starter->line, time_ns);
    }
    const char *call = !cause ? NULL : replaced ? "exec" : "fork";
    /* One of several that were recorded into a run, one after another. */
    if (!cause && builder->alive.count == 0)
        cause = point_share(builder->run_end);

    state->is_alive = true;
    *PUSH(builder->alive) = state;
    add_piped(builder, state);
    supervisors_add(builder, state);
    state->main_thread = add_thread(builder, state, map_get(&process->threads_by_tid, process->pid),
                                    (int64_t)process->pid);
    begin_line(builder, state->main_thread, cause, call, time_ns);
}

static const struct pending_call *pending_of(const struct thread_line *thread)
{
    EACH (call, thread->state->process->pending)
        if (thread->thread && call->thread == thread->thread->number)
            return call;
    return NULL;
}

/* The end of recording also ends each time off the CPU, which is no sign of work. */
static int64_t last_worked_ns(const struct thread_line *thread)
{
    const struct pending_call *call = pending_of(thread);
    const struct polling *polling = &thread->line.polling;
    if (call)
        return timebase_ns(&thread->line.process->timebase, call->start);
    return polling->count > 0 && polling->latest_end_ns >= thread->active_ns
               ? polling->latest_start_ns
               : thread->active_ns;
}

/* The main thread where that called exit, and else the one that was last seen to run. */
static struct thread_line *ending_thread(const struct process_state *state)
{
    struct thread_line *best = state->main_thread;
    enum process_status status = state->process->status;
    bool main_has_left = best->thread && best->thread->end;
    if ((status == STATUS_EXIT || status == STATUS_EXEC) && !pending_of(best) && !main_has_left)
        return best;
    EACH (item, state->threads)
        if (!pending_of(*item) && (pending_of(best) || (*item)->active_ns > best->active_ns))
            best = *item;
    return best;
}

static void enter_pending_call(struct builder *builder, struct thread_line *thread)
{
    const struct pending_call *call = pending_of(thread);
    struct line *line = &thread->line;
    if (!call)
        return;
    line_advance(&builder->lines, line, timebase_ns(&line->process->timebase, call->start));
    line->current = call_activity(&builder->lines, line, ACTIVITY_BLOCKED,
                                  call->site->function->name, call->site);
}

/* Nobody has waited for the work of a process that was idle until it was killed. */
static bool was_killed_idle(const struct process_state *state, const struct thread_line *last,
                            int64_t time_ns)
{
    enum process_status status = state->process->status;
    return state->parent && status != STATUS_EXIT && status != STATUS_EXEC &&
           time_ns - last->active_ns > STILL_RUNNING_NS &&
           (pending_of(last) || state->has_switches || state->has_blocked_facts);
}

/* Nothing has waited for the end of a run that is still going. Its path ends where work goes on. */
static void end_open_run(struct builder *builder, struct thread_line *last)
{
    EACH (state, builder->alive)
        EACH (thread, (*state)->threads)
            if ((*state)->process->status == STATUS_RUNNING &&
                last_worked_ns(*thread) > last_worked_ns(last))
                last = *thread;
    enter_pending_call(builder, last);
    line_post_to(&builder->lines, &last->line, builder->lines.graph->end_ns, &builder->run_end);
    builder->has_open_end = true;
}

static void end_process(struct builder *builder, struct process_state *state, int64_t time_ns)
{
    struct lines *lines = &builder->lines;
    const bool is_running = state->process->status == STATUS_RUNNING;
    if (is_running && !builder->has_open_end)
        end_open_run(builder, state->main_thread);
    for (size_t i = state->children.count; !state->successor && i-- > 0;)
        if (state->children.items[i]->has_ended &&
            state->children.items[i]->process->reaped_ns == UNKNOWN)
            child_reaped(builder, state, state->children.items[i], time_ns);
    struct thread_line *last = ending_thread(state);
    EACH (thread, state->threads)
        enter_pending_call(builder, *thread);
    if (!was_killed_idle(state, last, time_ns))
        state->end = line_post(lines, &last->line, time_ns);
    /* Whether anything waited for a child that was reaped is for its parent to tell. */
    if (state->end && !state->successor && !is_running &&
        !(state->parent && state->process->reaped_ns != UNKNOWN && state->parent->is_alive))
        line_post_to(lines, &last->line, time_ns, &builder->run_end);
    state->is_alive = false;
    supervisors_remove(builder, state, &last->line);
    point_replace(lines, &state->dependents_end, NULL);
    while (state->threads.count > 0) {
        struct thread_line *thread = state->threads.items[state->threads.count - 1];
        thread_end(builder, thread, time_ns);
        if (!thread->is_scheduled)
            thread_free(thread);
    }
    threads_free_process(builder, state);

    map_clear(&state->threads_by_tid, NULL);
    map_clear(&state->teams, NULL);
    free(state->threads.items);
    pool_free(&state->pool);
    remove_state(builder->alive.items, &builder->alive.count, state);
    remove_state(builder->connections.items, &builder->connections.count, state);
    state->has_ended = true;
}

/* ---- Their order ---- */

static void take(struct builder *builder, const struct life_event *event)
{
    struct process_state *state = event->state;
    if (event->kind == PROCESS_STARTS)
        start_process(builder, state, event->time_ns);
    else if (event->kind == THREAD_STARTS && state->is_alive)
        start_thread(builder, state, event->thread, event->time_ns);
    else if (event->kind == PROCESS_ENDS && state->is_alive)
        end_process(builder, state, event->time_ns);
    else if (event->kind == PROCESS_IS_REAPED && !state->is_joined && state->parent &&
             state->parent->is_alive)
        child_reaped(builder, state->parent, state, event->time_ns);
}

static bool set_due(struct lives *lives)
{
    if (lives->next == lives->events.count) {
        free(lives->events.items);
        free(lives);
        return false;
    }
    const struct life_event *event = &lives->events.items[lives->next];
    /* An end comes after the calls that end at the same instant. */
    lives->actor.due = due_at(event->time_ns, true) + (event->kind >= PROCESS_ENDS);
    return true;
}

static bool act(struct builder *builder, struct actor *actor)
{
    struct lives *lives = (struct lives *)actor;
    take(builder, &lives->events.items[lives->next++]);
    return set_due(lives);
}

static int compare_events(const void *left, const void *right)
{
    const struct life_event *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
           : a->state != b->state   ? COMPARE(a->state, b->state)
                                    : COMPARE(a->kind, b->kind);
}

static int64_t at_least(int64_t time_ns, int64_t earliest_ns)
{
    return time_ns > earliest_ns ? time_ns : earliest_ns;
}

static void add_events(struct lives *lives, struct process_state *state)
{
    const struct process *process = state->process;
    int64_t start_ns = at_least(process->start_ns, 0),
            end_ns = at_least(process->last_known_ns, start_ns);
    *PUSH(lives->events) = (struct life_event){start_ns, state, PROCESS_STARTS, NULL};
    *PUSH(lives->events) = (struct life_event){end_ns, state, PROCESS_ENDS, NULL};
    if (process->reaped_ns != UNKNOWN && !state->successor)
        *PUSH(lives->events) = (struct life_event){at_least(process->reaped_ns, end_ns), state,
                                                   PROCESS_IS_REAPED, NULL};
    EACH (thread, process->thread_list)
        if (*thread != map_get(&process->threads_by_tid, process->pid))
            *PUSH(lives->events) = (struct life_event){
                at_least(timebase_ns(&process->timebase, (*thread)->start), start_ns), state,
                THREAD_STARTS, *thread};
}

void processes_schedule(struct builder *builder)
{
    struct lives *lives = allocate(sizeof *lives);
    lives->actor.act = act;
    EACH (process, builder->request->run->processes)
        if (builder->states[(*process)->number].is_selected)
            add_events(lives, &builder->states[(*process)->number]);
    SORT(lives->events, compare_events);
    if (set_due(lives))
        builder_schedule(builder, &lives->actor);
}
