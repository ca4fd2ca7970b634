/* Calls that block, and what they turn out to have waited for: a futex, a pipe's other end, a
 * child. */
#include "analysis/path/builder.h"

#include <unistd.h>

#define JUST_BEFORE_NS 2000000
#define ENDS_SOON_NS 100000000

enum { BLOCKED = 1, WOKE };
enum { FIELD_KIND, FIELD_OBJECT, FIELD_WAKER };

static const struct fact_kind kinds[] = {
    [BLOCKED] = {WAIT_API, "blocked", {"kind", "object", "waker"}},
    [WOKE] = {WAIT_API, "woke", {NULL, "futex"}},
    {0},
};

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    (void)request;
    role->layout = fact_layout_of(function, kinds);
    if (!role->layout.kind)
        return false;
    role->action = role->layout.kind;
    role->relevance = ALWAYS;
    role->kind = role->action == BLOCKED ? ACTIVITY_BLOCKED : ACTIVITY_CALL;
    return true;
}

/* ---- Pipes ---- */

static bool has_standard_pipe(const struct process *process, uint64_t pipe)
{
    return process->pipes[STDIN_FILENO] == pipe || process->pipes[STDOUT_FILENO] == pipe ||
           process->pipes[STDERR_FILENO] == pipe;
}

static bool has_other_end(const struct process *process, uint64_t pipe, bool writes)
{
    return writes ? process->pipes[STDOUT_FILENO] == pipe || process->pipes[STDERR_FILENO] == pipe
                  : process->pipes[STDIN_FILENO] == pipe;
}

static bool awaits_child(const struct process_state *state)
{
    return state->is_alive && (acting_thread(state)->blocking == BLOCKED_ON_CHILD ||
                               acting_thread(state)->blocking == BLOCKED_ON_SIGNAL);
}

/* A shell shares its pipes with its commands, so it is the youngest that has the other end. */
static struct process_state *holder_of(struct builder *builder, const struct thread_line *thread,
                                       int64_t since_ns)
{
    const struct process *own = thread->state->process;
    struct process_state *holder = NULL;
    EACH (item, builder->piped) {
        const struct process *process = (*item)->process;
        if (process != own &&
            has_other_end(process, thread->blocked_on, thread->blocking == BLOCKED_READING) &&
            ((*item)->is_alive || process->last_known_ns >= since_ns) &&
            strcmp(process->host, own->host) == 0 && (!holder || !awaits_child(*item)))
            holder = *item;
    }
    return holder;
}

/* Of a pipe between forks: the only relative, or else the one that has just been seen to act. */
static struct process_state *relative_of(struct builder *builder, const struct thread_line *thread)
{
    const struct process *own = thread->state->process;
    struct process_state *found = own->forked ? state_of(builder, own->parent) : NULL;
    size_t count = found != NULL;
    EACH (child, thread->state->children) {
        if (!(*child)->is_alive || !(*child)->process->forked)
            continue;
        count++;
        if (!found || acting_thread(*child)->active_ns > acting_thread(found)->active_ns)
            found = *child;
    }
    return count == 1 ||
                   (found && thread->call.end_ns - acting_thread(found)->active_ns < JUST_BEFORE_NS)
               ? found
               : NULL;
}

/*
 * Nothing records a quick call at the other end. It was made just before the wait ended. A slow one
 * that is still going, such as one fread of all the input, has itself been waiting for this end.
 */
static struct point *other_ends_call(struct builder *builder, struct thread_line *other,
                                     const struct thread_line *thread)
{
    const bool is_in_it =
        other->blocked_on == thread->blocked_on &&
        (other->blocking == BLOCKED_READING || other->blocking == BLOCKED_WRITING);
    return line_post(&builder->lines, &other->line,
                     is_in_it ? other->line.now_ns : thread->call.end_ns);
}

static void join_other_end(struct builder *builder, const struct thread_line *thread,
                           struct wait *wait)
{
    struct process_state *other = holder_of(builder, thread, thread->call.start_ns);
    if (!other && !has_standard_pipe(thread->state->process, thread->blocked_on))
        other = relative_of(builder, thread);
    if (!other)
        return;
    struct point *point = other->is_alive ? other_ends_call(builder, acting_thread(other), thread)
                                          : point_share(other->end);
    wait_join(&builder->lines, wait, point);
    point_release(&builder->lines, point);
}

/* ---- Children ---- */

static void join_child(struct builder *builder, struct process_state *parent,
                       struct process_state *child, struct wait *wait)
{
    wait_join(&builder->lines, wait, child->end);
    child->is_joined = true;
    EACH (item, parent->children) {
        if (*item == child) {
            *item = parent->children.items[--parent->children.count];
            break;
        }
    }
}

static bool is_awaited(const struct thread_line *thread, const struct process_state *child)
{
    return thread->blocking == BLOCKED_ON_CHILD &&
           (!thread->blocked_on || thread->blocked_on == child->process->pid);
}

static void join_children(struct builder *builder, struct thread_line *thread, struct wait *wait)
{
    struct process_state *parent = thread->state;
    for (size_t i = parent->children.count; i-- > 0;) {
        struct process_state *child = parent->children.items[i];
        bool was_reaped =
            child->process->reaped_ns == UNKNOWN || child->process->reaped_ns <= wait->end_ns;
        if (child->has_ended && is_awaited(thread, child) && (thread->blocked_on || was_reaped))
            join_child(builder, parent, child, wait);
    }
}

/* Whether the child's end is what ended the line's latest polls or naps. */
static bool polled_for(const struct line *line, const struct point *end, int64_t time_ns)
{
    const struct polling *polling = &line->polling;
    int64_t nap_ns = polling->latest_end_ns - polling->latest_start_ns;
    if (!end || polling->count == 0 || polling->tests ||
        time_ns - polling->latest_end_ns > PROMPT_NS)
        return false;
    return polling->only_sleeps
               ? polling->count >= NAPS_OF_A_POLL && time_ns - end->time_ns < 2 * nap_ns + PROMPT_NS
               : time_ns - end->time_ns < PROMPT_NS;
}

/* Where no waits were recorded, an idle parent that reaps at once has been waiting. */
static bool idled_for(const struct process_state *parent, const struct point *end, int64_t time_ns)
{
    const struct process *process = parent->process;
    return end && !parent->has_blocked_facts && !parent->has_switches &&
           time_ns - end->time_ns < PROMPT_NS &&
           2 * (process->main_thread_cpu_ns == UNKNOWN ? 0 : process->main_thread_cpu_ns) <
               process->last_known_ns - process->start_ns;
}

void child_reaped(struct builder *builder, struct process_state *parent,
                  struct process_state *child, int64_t time_ns)
{
    EACH (thread, parent->threads)
        if (is_awaited(*thread, child))
            return;
    struct thread_line *thread = map_get(&parent->threads_by_tid, (uint64_t)child->starter);
    if (!thread || thread->waits_for_threads)
        thread = acting_thread(parent);
    struct line *line = &thread->line;
    const struct polling *polling = &line->polling;
    /* A child on another host is not reaped: its ssh simply ends. */
    bool is_remote = child->process->reaped_ns == UNKNOWN && child->end;
    bool polled = polled_for(
        line, child->end,
        is_remote && polling->latest_end_ns > child->end->time_ns ? child->end->time_ns : time_ns);
    if (!polled && !idled_for(parent, child->end, is_remote ? child->end->time_ns : time_ns))
        line_advance(&builder->lines, line, time_ns);
    struct wait wait = {line,
                        call_activity(&builder->lines, line, ACTIVITY_BLOCKED,
                                      polled && polling->name ? polling->name : "wait",
                                      polled ? polling->site : NULL),
                        time_ns, .ends_polls = polled};
    join_child(builder, parent, child, &wait);
    if (wait.has_cause)
        wait_end(&builder->lines, &wait);
    else
        line_advance(&builder->lines, line, time_ns);
}

/* An idle worker that ends soon after a signal has waited for the parent that sent it. */
static void join_parent(struct builder *builder, const struct thread_line *thread,
                        struct wait *wait)
{
    const struct process *process = thread->state->process;
    struct process_state *parent = state_of(builder, process->parent);
    if (!parent || thread->state->children.count > 0 ||
        process->last_known_ns - wait->end_ns > ENDS_SOON_NS)
        return;
    struct point *point = line_post(&builder->lines, &acting_thread(parent)->line, wait->end_ns);
    wait_join(&builder->lines, wait, point);
    point_release(&builder->lines, point);
}

/* ---- Futexes ---- */

static void wake(struct lines *lines, struct thread_line *thread, uint64_t futex)
{
    threads_note_waking(thread);
    point_release(lines, map_take(&thread->state->futexes, futex));
    map_set(&thread->state->futexes, futex, line_post(lines, &thread->line, thread->line.now_ns));
}

/* The thread whose wake ended this wait, if the process ended before that could record it. */
static struct thread_line *cut_off_waker(const struct thread_line *thread)
{
    struct thread_line *waker = NULL;
    EACH (record, thread->call.records)
        if (record->role->topic == &blocking_path_topic && record_field(record, FIELD_WAKER))
            waker = map_get(&thread->state->threads_by_tid, record_field(record, FIELD_WAKER));
    return waker && !waker->has_call && waker->end_ns == UNKNOWN ? waker : NULL;
}

static void join_waker(struct lines *lines, const struct thread_line *thread, struct wait *wait)
{
    struct thread_line *waker = cut_off_waker(thread);
    if (waker) {
        line_advance(lines, &waker->line, wait->end_ns);
        wake(lines, waker, thread->blocked_on);
    }
    const struct point *woken = map_get(&thread->state->futexes, thread->blocked_on);
    if (wait_covers(wait, woken))
        wait_join(lines, wait, woken);
}

/* ---- Calls ---- */

static void enter(struct builder *builder, struct thread_line *thread)
{
    struct lines *lines = &builder->lines;
    EACH (record, thread->call.records) {
        if (record->role->topic != &blocking_path_topic)
            continue;
        uint64_t object = record_field(record, FIELD_OBJECT);
        if (record->role->action == WOKE) {
            wake(lines, thread, object);
            continue;
        }
        thread->blocking = (enum blocking)record_field(record, FIELD_KIND);
        thread->blocked_on = object;
        thread->waits_for_threads = thread->blocking == BLOCKED_ON_FUTEX;
        thread->sleeps++;
        line_poll(lines, &thread->line, thread->call.end_ns, false,
                  thread->blocking == BLOCKED_SLEEPING);
        if (thread->blocking == BLOCKED_SLEEPING)
            threads_note_nap(thread);
    }
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    struct wait wait = call_wait(thread);
    const enum blocking blocking = thread->blocking;
    if (blocking == BLOCKED_SLEEPING)
        return;
    wait.ends_polls = true;
    wait.sleeps = wait.skips_timers = blocking == BLOCKED_ON_FUTEX;
    if (blocking == BLOCKED_ON_FUTEX)
        join_waker(&builder->lines, thread, &wait);
    else if (blocking == BLOCKED_ON_CHILD)
        join_children(builder, thread, &wait);
    else if (blocking == BLOCKED_ON_SIGNAL)
        join_parent(builder, thread, &wait);
    else if ((blocking == BLOCKED_READING || blocking == BLOCKED_WRITING) && thread->blocked_on)
        join_other_end(builder, thread, &wait);
    if (!wait.has_cause && (blocking == BLOCKED_READING || blocking == BLOCKED_OTHER))
        threads_join_stopper(builder, thread, &wait);
    if (wait.has_cause)
        wait_end(&builder->lines, &wait);
}

const struct path_topic blocking_path_topic = {classify, enter, .leave = leave};
