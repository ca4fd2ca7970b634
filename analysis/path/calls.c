/* A thread as an actor: it goes from the start of one relevant call to its end, and on to the next.
 */
#include "analysis/path/builder.h"

#define MAX_CLOCK_ERROR_NS 1000000

static void read_call(struct thread_line *thread)
{
    const struct path_call *next = reader_next(&thread->reader);
    thread->has_call = next != NULL;
    thread->line.next_site = next ? next->site : NULL;
    if (next)
        thread->call = *next;
}

struct wait call_wait(struct thread_line *thread)
{
    return (struct wait){&thread->line, thread->line.current, .end_ns = thread->call.end_ns};
}

static void enter(struct builder *builder, struct thread_line *thread)
{
    struct line *line = &thread->line;
    const struct path_call *call = &thread->call;
    enum activity_kind kind = ACTIVITY_CALL;
    line_advance(&builder->lines, line, call->start_ns);
    EACH (record, call->records)
        kind = record->role->kind > kind ? record->role->kind : kind;
    line->current = call_activity(&builder->lines, line, kind, call->name, call->site);
    line->preempted_from_ns = line->preempted_until_ns = 0;
    thread->in_call = true;
    thread->active_ns = line->now_ns;
    if (call->topic && call->topic->enter)
        call->topic->enter(builder, thread);
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    struct line *line = &thread->line;
    const struct path_call *call = &thread->call;
    if (call->topic && call->topic->leave)
        call->topic->leave(builder, thread);
    if (line->preempted_until_ns > line->now_ns && line->current) {
        line_advance(&builder->lines, line, line->preempted_from_ns);
        line_spend(&builder->lines, line,
                   call_activity(&builder->lines, line, ACTIVITY_CPU_WAIT, call->name, call->site),
                   line->preempted_until_ns < call->end_ns ? line->preempted_until_ns
                                                           : call->end_ns);
    }
    line_advance(&builder->lines, line, call->end_ns);
    line->current = thread->between_calls;
    line->sampled = NULL;
    line->previous_site = call->site;
    thread->in_call = false;
    thread->waits_for_threads = thread->between_calls != NULL;
    thread->blocking = BLOCKED_OTHER;
    thread->code_since_ns = thread->active_ns = line->now_ns;
    read_call(thread);
}

/* The thread stays in the call, but what is known of that time comes from its samples. */
static void stay(struct thread_line *thread)
{
    thread->line.current = thread->between_calls;
    thread->in_call = thread->has_call = false;
}

/* A call is recorded after those inside it, so its start may have passed. False if nothing is left.
 */
static bool set_due(struct thread_line *thread)
{
    int64_t time_ns = thread->in_call    ? thread->call.end_ns
                      : thread->has_call ? thread->call.start_ns
                                         : thread->end_ns;
    thread->is_scheduled = time_ns != UNKNOWN;
    if (thread->is_scheduled)
        thread->actor.due =
            due_at(time_ns > thread->line.now_ns ? time_ns : thread->line.now_ns, thread->in_call);
    return thread->is_scheduled;
}

/* By the clocks of two hosts, a wait may end just before its cause. It then lets that go first. */
static bool is_put_off(struct builder *builder, struct thread_line *thread)
{
    const struct path_topic *topic = thread->call.topic;
    if (!topic || !topic->lacks_cause)
        return false;
    int64_t late_ns = thread->actor.due / 2 - thread->call.end_ns;
    if (late_ns >= MAX_CLOCK_ERROR_NS || !topic->lacks_cause(builder, thread))
        return false;
    thread->actor.due = due_at(thread->call.end_ns + 2 * late_ns + MAX_CLOCK_ERROR_NS / 1000, true);
    return true;
}

static bool act(struct builder *builder, struct actor *actor)
{
    struct thread_line *thread = (struct thread_line *)actor;
    if (!thread->has_ended && !thread->has_call)
        thread_end(builder, thread, thread->end_ns);
    if (thread->has_ended) {
        thread_free(thread);
        return false;
    }
    if (thread->in_call && is_put_off(builder, thread))
        return true;
    if (thread->in_call && thread->call.is_pending)
        stay(thread);
    else if (thread->in_call)
        leave(builder, thread);
    else
        enter(builder, thread);
    return set_due(thread);
}

static void prefetch(const struct actor *actor, unsigned depth)
{
    const struct thread_line *thread = (const struct thread_line *)actor;
    const struct path_call *call = &thread->call;
    if (!thread->has_call)
        return;
    if (depth == 1) {
        prefetch_bytes(call->records.items, call->records.count * sizeof *call->records.items);
        __builtin_prefetch(&thread->state->mpi);
        prefetch_bytes(thread->reader.calls.items + thread->reader.next, sizeof *call);
        for (size_t i = 0; i < RECENT_ACTIVITIES; i++)
            if (thread->line.recent[i])
                prefetch_bytes(thread->line.recent[i], offsetof(struct activity, sampled_ns));
        return;
    }
    if (depth == 2)
        EACH (record, call->records)
            prefetch_bytes(record->values, CACHE_LINE);
    if (thread->state->mpi)
        mpi_prefetch(thread->state->mpi, depth);
}

void thread_begin_calls(struct builder *builder, struct thread_line *thread)
{
    reader_begin(&thread->reader, &builder->scan, thread);
    thread->code_since_ns = thread->active_ns = thread->line.now_ns;
    thread->actor.act = act;
    thread->actor.prefetch = prefetch;
    read_call(thread);
    if (set_due(thread))
        builder_schedule(builder, &thread->actor);
}
