/* Which records of a thread are steps of the graph, and putting those together into calls. */
#include "analysis/path/builder.h"

#include "analysis/mpi/facts.h"
#include "analysis/openmp/records.h"
#include "analysis/records/values.h"

#define CALLS_AT_ONCE 16
#define MAX_CALLS_AT_ONCE 128 /* while they are inside a call, which is recorded after them */

/* A shorter call that depends on nothing counts as its caller's own code. */
#define LONG_CALL_NS 1000

static const struct path_topic *const topics[] = {&handoffs_path_topic, &threads_path_topic,
                                                  &mpi_path_topic,      &device_path_topic,
                                                  &blocking_path_topic, &regions_path_topic};

/* Where the regions were not recorded, OpenMP's barriers are like any others. */
static struct role role_of(const struct graph_request *request, const struct function *function,
                           bool has_regions)
{
    struct role role = {.relevance = function->fact ? NEVER : IF_LONG, .kind = ACTIVITY_CALL};
    if (has_regions && openmp_path_topic.classify(request, function, &role))
        role.topic = &openmp_path_topic;
    for (size_t i = 0; i < LENGTH(topics) && !role.topic; i++)
        if (topics[i]->classify(request, function, &role))
            role.topic = topics[i];
    if (!function->fact && role.topic != &regions_path_topic && !role.spans_code &&
        request->wanted && span_matches_any(span_of(function->name), request->wanted))
        role.relevance = ALWAYS;
    return role;
}

static const struct role *shared_role(struct builder *builder, const struct role role)
{
    struct dictionary_entry *entry = dictionary_add(&builder->roles, KEY_OF(role));
    if (!entry->value)
        entry->value = memcpy(allocate(sizeof role), &role, sizeof role);
    return entry->value;
}

void roles_find(struct builder *builder, struct process_state *state)
{
    const struct process *process = state->process;
    const bool has_regions = process_has_regions(process);
    struct map by_function = {0};
    state->roles = pool_adopt(&state->pool, allocate(process->sites.count * sizeof *state->roles));
    EACH (site, process->sites) {
        const struct role *role = map_get(&by_function, (uintptr_t)site->function);
        if (site->function && !role) {
            role = shared_role(builder, role_of(builder->request, site->function, has_regions));
            map_set(&by_function, (uintptr_t)site->function, (void *)role);
            state->has_blocked_facts |= role->topic == &blocking_path_topic;
        }
        state->roles[site - process->sites.items] = role;
    }
    map_clear(&by_function, NULL);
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

static inline __attribute__((always_inline)) bool is_relevant(void *context,
                                                              const struct event *event)
{
    const struct process_state *state = context;
    const struct role *role = state->roles[event->site_id];
    if (event->flags & RECORD_POLLS)
        return !polls_have_work_between(event);
    if (role->relevance == IF_ORDERED)
        return address_set_has(&state->ordered, role->parameter < 0
                                                    ? UNNAMED_CRITICAL_SECTION
                                                    : event->values[role->parameter]);
    return role->relevance == ALWAYS ||
           (role->relevance == IF_LONG && event->duration_ns >= LONG_CALL_NS);
}

/* Relevant records mostly come in a row, or else are rare. Each way of reading is best at one. */
static bool find_record(struct call_reader *reader)
{
    struct thread_cursor *cursor = &reader->cursor;
    void *state = (void *)reader->state;
    return cursor_next(cursor, true) &&
           (is_relevant(state, &cursor->event) || cursor_visit(cursor, true, is_relevant, state));
}

static void add_record(struct call_reader *reader, struct path_call *call)
{
    const struct event *event = &reader->cursor.event;
    const struct role *role = reader->state->roles[event->site_id];
    const struct function *function = event->site->function;
    VECTOR_RESERVE(reader->records, 1);
    reader->records.items[reader->records.count++].role = role;
    call->records.count++;

    VECTOR_RESERVE(reader->values, 1 + RECORD_MAX_VALUES);
    uint64_t *values = &reader->values.items[reader->values.count];
    reader->values.count += 1 + (values[0] = function->prototype.count);
    for (unsigned i = 0; i < function->prototype.count; i++)
        values[1 + i] = event->values[i];

    call->topic = role->topic ? role->topic : call->topic;
    call->flags |= event->flags;
    const struct site *site = event_stack_site(reader->cursor.process, event);
    if (!call->site || (!call->site->stack && site->stack))
        call->site = site;
    if (!call->name && !function->fact)
        call->name = function->name;
}

/* A fact that comes without its call may name that in its first field. */
static const char *name_in_fact(const struct process *process, const struct path_call *call)
{
    const struct function *function = call->site->function;
    const struct declaration *first = &function->prototype.parameters[0];
    const char *name = function->prototype.count > 0 && span_is(first->name, "function")
                           ? blob_text(process, call->records.items[0].values[0])
                           : NULL;
    return name ? name : function->name;
}

/*
 * The last call is a library's, and callbacks or signal handlers made calls inside it. The time
 * before each of those becomes a call with its name and no records, or else would be own code.
 */
static void add_stretches(struct call_reader *reader)
{
    const struct path_call outer = reader->calls.items[reader->calls.count - 1];
    size_t first = reader->calls.count - 1;
    while (first > 0 && reader->calls.items[first - 1].start_ns >= outer.start_ns &&
           reader->calls.items[first - 1].end_ns <= outer.end_ns)
        first--;
    struct path_call stretch = {.name = outer.name, .site = outer.site, .start_ns = outer.start_ns};
    for (size_t i = first; i < reader->calls.count - 1; i++) {
        stretch.end_ns = reader->calls.items[i].start_ns;
        if (stretch.end_ns > stretch.start_ns) {
            VECTOR_RESERVE(reader->calls, 1);
            struct path_call *inner = &reader->calls.items[i];
            memmove(inner + 1, inner, (reader->calls.count++ - i++) * sizeof *inner);
            *inner = stretch;
        }
        if (reader->calls.items[i].end_ns > stretch.start_ns)
            stretch.start_ns = reader->calls.items[i].end_ns;
    }
}

static void add_call(struct call_reader *reader)
{
    const struct event *event = &reader->cursor.event;
    const struct function *function = event->site->function;
    VECTOR_RESERVE(reader->calls, 1);
    struct path_call *call = &reader->calls.items[reader->calls.count++];
    *call = (struct path_call){.start_ns = event->start_ns,
                               .end_ns = event->start_ns + event->duration_ns,
                               .is_nested = event->depth > 0};
    const bool spans_code = reader->state->roles[event->site_id]->spans_code;
    do {
        add_record(reader, call);
        reader->has_next_record = find_record(reader);
    } while (reader->has_next_record && event->site->function->fact &&
             event->start_ns == call->start_ns &&
             event->start_ns + event->duration_ns == call->end_ns);
    if (spans_code)
        call->start_ns = call->end_ns;
    if (reader->calls.count > 1 && call[-1].start_ns > call->start_ns && !function->fact &&
        !(call->flags & RECORD_POLLS) && function->category & (CATEGORY_MPI | CATEGORY_GPU_TRACE))
        add_stretches(reader);
}

static bool wants_more(const struct call_reader *reader)
{
    if (!reader->has_next_record || reader->calls.count < CALLS_AT_ONCE)
        return reader->has_next_record;
    const struct path_call *last = &reader->calls.items[reader->calls.count - 1];
    return reader->calls.count < MAX_CALLS_AT_ONCE &&
           (last->is_nested || reader->cursor.event.start_ns < last->start_ns);
}

/* Once the vectors have stopped moving. Each record's values follow their count. */
static void link_calls(struct call_reader *reader)
{
    const uint64_t *values = reader->values.items;
    const struct call_record *records = reader->records.items;
    EACH (record, reader->records) {
        record->values = values + 1;
        values += 1 + values[0];
    }
    EACH (call, reader->calls) {
        call->records.items = records;
        records += call->records.count;
        if (!call->name)
            call->name = name_in_fact(reader->cursor.process, call);
    }
}

/*
 * A call that never returned may still have woken another thread: a wait on a condition lets its
 * mutex go, and the thread that a post wakes may end the process before the post is back.
 */
static const struct pending_call *find_pending(const struct thread_line *thread)
{
    const struct process_state *state = thread->state;
    const struct pending_call *innermost = NULL;
    if (!thread->thread || thread->thread->end)
        return NULL;
    EACH (call, state->process->pending)
        if (call->thread == thread->thread->number)
            innermost = call;
    if (!innermost)
        return NULL;
    const uint32_t site = (uint32_t)(innermost->site - state->process->sites.items);
    const struct event event = {.site_id = site, .values = innermost->values};
    const bool orders_threads = state->roles[site]->topic == &threads_path_topic;
    return orders_threads && is_relevant((void *)state, &event) ? innermost : NULL;
}

static void add_pending(struct call_reader *reader)
{
    const struct process *process = reader->state->process;
    const struct pending_call *pending = reader->pending;
    const struct role *role = reader->state->roles[pending->site - process->sites.items];
    const int64_t start_ns = timebase_ns(&process->timebase, pending->start);
    *PUSH(reader->records) = (struct call_record){role, pending->values};
    *PUSH(reader->calls) = (struct path_call){.topic = role->topic,
                                              .name = pending->site->function->name,
                                              .site = pending->site,
                                              .start_ns = start_ns,
                                              .end_ns = start_ns,
                                              .is_pending = true,
                                              .records = {reader->records.items, 1}};
    reader->pending = NULL;
}

void reader_begin(struct call_reader *reader, struct scan *scan, const struct thread_line *thread)
{
    const struct process *process = thread->state->process;
    reader->state = thread->state;
    reader->cursor = cursor_begin(scan, process,
                                  thread->thread ? chunks_of_thread(process, thread->thread->number)
                                                 : (struct chunk_range){0});
    reader->cursor.interleaved = true;
    reader->cursor.dull_sites = thread->state->dull_sites;
    reader->has_next_record = find_record(reader);
    reader->pending = find_pending(thread);
}

const struct path_call *reader_next(struct call_reader *reader)
{
    if (reader->next == reader->calls.count) {
        if (!reader->has_next_record && !reader->pending)
            return NULL;
        reader->next = reader->calls.count = reader->records.count = reader->values.count = 0;
        VECTOR_RESERVE(reader->calls, CALLS_AT_ONCE);
        while (wants_more(reader))
            add_call(reader);
        link_calls(reader);
        if (reader->calls.count == 0)
            add_pending(reader);
    }
    return &reader->calls.items[reader->next++];
}

void reader_free(struct call_reader *reader)
{
    text_free(&reader->cursor.copy);
    free(reader->calls.items);
    free(reader->records.items);
    free(reader->values.items);
}
