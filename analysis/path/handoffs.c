/*
 * Python's and Java's locks, and futexes. A wait depends on the release that ends it. Taking such a
 * lock makes no call, so a second cursor reads ahead to each thread's next release, which says
 * since when the thread has had it.
 */
#include "analysis/path/builder.h"

#include "analysis/locks/handoffs.h"

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    (void)request;
    if (strcmp(function->api, WAIT_API) == 0)
        return false;
    const struct fact_layout layout = fact_layout_of(function, handoff_facts);
    if (layout.kind) {
        role->layout = layout;
        role->relevance = ALWAYS;
    }
    return layout.kind;
}

/* ---- Waits and releases ---- */

static bool handoff_of(const struct thread_line *thread, struct handoff *handoff)
{
    EACH (record, thread->call.records)
        if (record->role->topic == &handoffs_path_topic)
            return handoff_read(thread->state->process, &record->role->layout, record->values,
                                thread->call.start_ns, handoff);
    return false;
}

static void enter(struct builder *builder, struct thread_line *thread)
{
    struct lines *lines = &builder->lines;
    struct handoff handoff;
    if (!handoff_of(thread, &handoff))
        return;
    thread->waits_for_threads = !handoff.is_release;
    if (handoff.is_release) {
        threads_note_lock(builder, thread);
        point_release(lines, map_take(&builder->releases, handoff.lock));
        map_set(&builder->releases, handoff.lock,
                line_post(lines, &thread->line, thread->line.now_ns));
    } else {
        thread->sleeps++;
        line_poll(lines, &thread->line, thread->call.end_ns, false, false);
    }
}

static bool may_wait_again(const struct thread_line *thread)
{
    const struct call_reader *reader = &thread->reader;
    if (reader->next == reader->calls.count)
        return reader->has_next_record;
    const struct path_call *next = &reader->calls.items[reader->next];
    return is_same_place(next->site, thread->call.site) &&
           next->start_ns - thread->call.end_ns < SAME_WAIT_NS;
}

/* A wait that has timed out may have done so just after the release. */
static void leave(struct builder *builder, struct thread_line *thread)
{
    struct handoff handoff;
    if (!handoff_of(thread, &handoff) || handoff.is_release)
        return;
    struct wait wait = call_wait(thread);
    const struct point *release = map_get(&builder->releases, handoff.lock);
    wait.ends_polls = wait.sleeps = true;
    if (wait_covers(&wait, release) && (handoff.was_woken || !may_wait_again(thread))) {
        wait_join(&builder->lines, &wait, release);
        wait_end(&builder->lines, &wait);
    } else if (handoff.was_woken) {
        threads_path_topic.leave(builder, thread);
    }
}

const struct path_topic handoffs_path_topic = {classify, enter, .leave = leave};

/* ---- Holds ---- */

struct holding {
    struct actor actor;
    struct process_state *state;
    struct fact_layout *layouts; /* by site */
    struct handoff release;      /* at which the cursor is */
    bool has_begun;
    struct thread_cursor cursor;
};

static bool find_release(struct holding *holding)
{
    struct thread_cursor *cursor = &holding->cursor;
    while (cursor_next(cursor, false)) {
        const struct event *event = &cursor->event;
        if (holding->layouts[event->site_id].kind &&
            handoff_read(cursor->process, &holding->layouts[event->site_id], event->values,
                         event->start_ns, &holding->release) &&
            holding->release.is_release && holding->release.held_from_ns < event->start_ns) {
            holding->actor.due = due_at(holding->release.held_from_ns, true);
            return true;
        }
    }
    text_free(&cursor->copy);
    free(holding);
    return false;
}

static bool act(struct builder *builder, struct actor *actor)
{
    struct holding *holding = (struct holding *)actor;
    const struct event *event = &holding->cursor.event;
    const struct site *site = event_stack_site(holding->cursor.process, event);
    struct thread_line *thread = holding->state->is_alive ? map_get(&holding->state->threads_by_tid,
                                                                    (uint64_t)holding->cursor.tid)
                                                          : NULL;
    if (thread && thread->line.lock == (holding->has_begun ? site : NULL)) {
        if (!thread->in_call)
            line_advance(&builder->lines, &thread->line, actor->due / 2);
        thread->line.lock = holding->has_begun ? NULL : site;
        thread->line.lock_address = 0;
        /* It may be a wait, which must not be cut short, so all of a call counts as held. */
        const struct activity *call = thread->line.current;
        if (call && !holding->has_begun && !thread->waits_for_threads)
            thread->line.current = call_activity(&builder->lines, &thread->line, call->key.kind,
                                                 call->key.name, call->key.site);
    }
    holding->has_begun = !holding->has_begun;
    actor->due = due_at(event->start_ns, false);
    return holding->has_begun || find_release(holding);
}

static void schedule_holds(struct builder *builder, struct process_state *state)
{
    const struct process *process = state->process;
    struct fact_layout *layouts = NULL;
    uint64_t sites = 0;
    EACH (site, process->sites) {
        const size_t id = (size_t)(site - process->sites.items);
        if (!site->function || !site->function->fact ||
            function_parameter(site->function, "held") < 0)
            continue;
        if (!layouts)
            layouts = pool_adopt(&builder->pool, allocate(process->sites.count * sizeof *layouts));
        layouts[id] = fact_layout_of(site->function, handoff_facts);
        sites |= site_bit(id);
    }
    if (!layouts)
        return;
    EACH_THREAD_RANGE (chunks, process) {
        struct holding *holding = allocate(sizeof *holding);
        *holding = (struct holding){
            {.act = act}, state, layouts, .cursor = cursor_begin(&builder->scan, process, chunks)};
        holding->cursor.interleaved = true;
        holding->cursor.dull_sites = ~sites;
        if (find_release(holding))
            builder_schedule(builder, &holding->actor);
    }
}

void handoffs_schedule(struct builder *builder)
{
    EACH (process, builder->request->run->processes)
        if (builder->states[(*process)->number].is_selected)
            schedule_holds(builder, &builder->states[(*process)->number]);
}
