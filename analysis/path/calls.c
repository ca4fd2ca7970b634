/* A thread as an actor: it goes from the start of one relevant call to its end, and on to the next.
 */
#include "analysis/path/builder.h"

#include "analysis/records/values.h"

/* A shorter call that depends on nothing counts as its caller's own code. */
#define LONG_CALL_NS 1000

#define MAX_CLOCK_ERROR_NS 1000000

/* So does a run of polls that have this much between them: the thread works, and only looks in. */
#define WORK_BETWEEN_POLLS_NS 3000

static const struct path_topic *const topics[] = {&threads_path_topic, &mpi_path_topic,
                                                  &device_path_topic, &blocking_path_topic,
                                                  &regions_path_topic};

static struct role role_of(const struct graph_request *request, const struct function *function)
{
    struct role role = {.relevance = function->fact ? NEVER : IF_LONG, .kind = ACTIVITY_CALL};
    for (size_t i = 0; i < LENGTH(topics) && !role.topic; i++)
        if (topics[i]->classify(request, function, &role))
            role.topic = topics[i];
    if (!function->fact && role.topic != &regions_path_topic && request->wanted &&
        span_matches_any(span_of(function->name), request->wanted))
        role.relevance = ALWAYS;
    return role;
}

void roles_find(const struct graph_request *request, struct process_state *state)
{
    const struct process *process = state->process;
    struct map by_function = {0};
    state->roles = pool_adopt(&state->pool, allocate(process->sites.count * sizeof *state->roles));
    EACH (site, process->sites) {
        struct role *role = map_get(&by_function, (uintptr_t)site->function);
        if (site->function && !role) {
            role = pool_adopt(&state->pool, allocate(sizeof *role));
            *role = role_of(request, site->function);
            map_set(&by_function, (uintptr_t)site->function, role);
            state->has_blocked_facts |= role->topic == &blocking_path_topic;
        }
        state->roles[site - process->sites.items] = role;
    }
    map_clear(&by_function, NULL);
}

static bool has_work_between(const struct event *run)
{
    double between =
        run->polls.span > run->polls.total ? 1 - (double)run->polls.total / run->polls.span : 0;
    return between > 0.5 &&
           between * (double)run->duration_ns > (double)WORK_BETWEEN_POLLS_NS * run->polls.count;
}

static inline __attribute__((always_inline)) bool is_relevant(void *context,
                                                              const struct event *event)
{
    const struct process_state *state = context;
    const struct role *role = state->roles[event->site_id];
    if (event->flags & RECORD_POLLS)
        return !has_work_between(event);
    if (role->relevance == IF_ORDERED)
        return address_set_has(&state->ordered, role->parameter < 0
                                                    ? UNNAMED_CRITICAL_SECTION
                                                    : event->values[role->parameter]);
    return role->relevance == ALWAYS ||
           (role->relevance == IF_LONG && event->duration_ns >= LONG_CALL_NS);
}

static void find_record(struct thread_line *thread)
{
    thread->has_next_record = cursor_visit(&thread->cursor, true, is_relevant, thread->state);
}

static void add_record(struct thread_line *thread)
{
    const struct event *event = &thread->cursor.event;
    const struct role *role = thread->state->roles[event->site_id];
    struct path_call *call = &thread->call;
    if (call->records.count == call->records.capacity) {
        (void)PUSH(call->records);
        call->records.count--;
    }
    struct call_record *record = &call->records.items[call->records.count++];
    record->role = role;
    memcpy(record->values, event->values, sizeof record->values);
    call->topic = role->topic ? role->topic : call->topic;
    call->flags |= event->flags;
    const struct site *site = event_stack_site(thread->state->process, event);
    if (!call->site || (!call->site->stack && site->stack))
        call->site = site;
    if (!call->name && !event->site->function->fact)
        call->name = event->site->function->name;
}

/* A fact that comes without its call may name that in its first field. */
static const char *name_in_fact(const struct thread_line *thread)
{
    const struct function *function = thread->call.site->function;
    const struct declaration *first = &function->prototype.parameters[0];
    const char *name =
        function->prototype.count > 0 && span_is(first->name, "function")
            ? blob_text(thread->state->process, thread->call.records.items[0].values[0])
            : NULL;
    return name ? name : function->name;
}

static void read_call(struct thread_line *thread)
{
    const struct event *event = &thread->cursor.event;
    struct path_call *call = &thread->call;
    thread->has_call = thread->has_next_record;
    thread->line.next_site = NULL;
    if (!thread->has_call)
        return;
    *call = (struct path_call){.start_ns = event->start_ns,
                               .end_ns = event->start_ns + event->duration_ns,
                               .records = call->records};
    call->records.count = 0;
    do {
        add_record(thread);
        find_record(thread);
    } while (thread->has_next_record && event->site->function->fact &&
             event->start_ns == call->start_ns &&
             event->start_ns + event->duration_ns == call->end_ns);
    if (!call->name)
        call->name = name_in_fact(thread);
    thread->line.next_site = call->site;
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
    line->current = NULL;
    line->sampled = NULL;
    line->previous_site = call->site;
    thread->in_call = thread->waits_for_threads = false;
    thread->blocking = BLOCKED_OTHER;
    thread->code_since_ns = thread->active_ns = line->now_ns;
    read_call(thread);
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
    if (thread->in_call)
        leave(builder, thread);
    else
        enter(builder, thread);
    return set_due(thread);
}

uint64_t find_dull_sites(const struct process_state *state)
{
    uint64_t relevant = 0;
    for (size_t i = 0; i < state->process->sites.count; i++) {
        enum relevance relevance = state->roles[i] ? state->roles[i]->relevance : NEVER;
        if (relevance != NEVER && (relevance != IF_ORDERED || state->ordered.bits))
            relevant |= site_bit(i);
    }
    return ~relevant;
}

void thread_begin_calls(struct builder *builder, struct thread_line *thread)
{
    const struct process *process = thread->state->process;
    thread->cursor = cursor_begin(&builder->scan, process,
                                  thread->thread ? chunks_of_thread(process, thread->thread->number)
                                                 : (struct chunk_range){0});
    thread->cursor.interleaved = true;
    thread->cursor.dull_sites = thread->state->dull_sites;
    thread->code_since_ns = thread->active_ns = thread->line.now_ns;
    thread->actor.act = act;
    find_record(thread);
    read_call(thread);
    if (set_due(thread))
        builder_schedule(builder, &thread->actor);
}
