/* One process's OpenCL records, in the order of time, each passed to the steps that need it. */
#include "analysis/device/steps.h"
#include "analysis/records/walk.h"

#define NAME(fact, id, type, name) #name,
#define KIND(kind, name) [OPENCL_##kind] = {"opencl", #name, {OPENCL_##kind##_FIELDS(NAME, NAME)}},
static const struct fact_kind opencl_facts[OPENCL_FACT_KINDS + 1] = {OPENCL_FACTS(KIND)};

/* What the records of one site are. */
struct role {
    bool is_opencl;
    struct fact_layout layout;
    struct lifetime_role lifetime;
    enum wait_role wait;
};

const char *device_keep(struct device_analysis *analysis, const char *text)
{
    return text ? pool_adopt(&analysis->state->pool, format("%s", text)) : NULL;
}

struct call_site *call_site_of(struct device_analysis *analysis, const struct event *event)
{
    const struct site *with_stack = event_stack_site(analysis->process, event);
    const size_t id = (size_t)(with_stack - analysis->process->sites.items);
    VECTOR_REACH(analysis->state->call_sites, id + 1);
    struct call_site **cached = &analysis->state->call_sites.items[id];
    if (*cached)
        return *cached;
    const char *site = symbols_site(analysis->symbols, event->site);
    /* A slow call's stack may lead out of a library, and for a wait out of the user's own wrapper.
     */
    if (with_stack->stack && (wait_role_of(event->site->function) == FINISHES ||
                              site != symbols_site(analysis->symbols, with_stack)))
        site = symbols_wait_site(analysis->symbols, with_stack);
    const struct function *function = event->site->function;
    char *name OWNED = format("%s %s", function->name, site ? site : "");
    *cached = dictionary_value(&analysis->call_sites, span_of(name), sizeof **cached);
    if (!(*cached)->function)
        **cached =
            (struct call_site){.function = function->name, .site = device_keep(analysis, site)};
    return *cached;
}

struct call_site *call_site_of_fact(struct device_analysis *analysis,
                                    const struct host_thread *thread, const struct fact *fact)
{
    bool follows = thread->latest.site && thread->latest.start_ns == fact->event->start_ns;
    return call_site_of(analysis, follows ? &thread->latest : fact->event);
}

const char *fact_text(struct device_analysis *analysis, const struct fact *fact, int field)
{
    struct text text = {0};
    if (!fact_field(fact, field))
        return NULL;
    text_add_parameter(&text, fact->process, fact->event->site->function,
                       (unsigned)fact->layout->indexes[field], fact_field(fact, field));
    const char *kept = text.size ? device_keep(analysis, text_string(&text)) : NULL;
    text_free(&text);
    return kept;
}

static void take_fact(struct device_analysis *analysis, struct host_thread *thread,
                      const struct fact *fact)
{
    struct command *command;
    switch (fact->layout->kind) {
    case OPENCL_ENQUEUED:
        command = command_enqueued(analysis, fact, call_site_of_fact(analysis, thread, fact));
        command->call_index = thread->calls;
        patterns_follow_command(analysis, thread, command, fact_field(fact, ENQUEUED_IN_ORDER));
        if (fact_field(fact, ENQUEUED_TO_QUEUED))
            command_completed(analysis, fact);
        break;
    case OPENCL_COMPLETED:
        command_completed(analysis, fact);
        break;
    case OPENCL_COUNTED:
        command_counted(analysis, fact);
        break;
    case OPENCL_SAMPLED:
        command_sampled(analysis, fact);
        break;
    case OPENCL_DEVICE:
        device_describe(analysis, fact);
        break;
    case OPENCL_LOGGED:
        build_logged(analysis, thread, fact);
        break;
    case OPENCL_BUILT:
        build_add(analysis, thread, fact);
        break;
    case OPENCL_MISSED:
        analysis->has_all_commands &= !fact_field(fact, MISSED_COMMAND);
        analysis->has_all_calls = false;
        break;
    default:
        break;
    }
}

static void take(struct device_analysis *analysis, const struct role *role,
                 const struct thread_cursor *cursor)
{
    const struct event *event = &cursor->event;
    struct host_thread *thread =
        map_value(&analysis->state->threads, cursor->thread, sizeof *thread);
    if (event->site->function->fact) {
        take_fact(analysis, thread,
                  &(struct fact){cursor->process, cursor->tid, &role->layout, event});
        return;
    }
    thread->calls++;
    thread->latest = *event;
    patterns_follow_call(analysis, thread,
                         event->flags & RECORD_FAILED ? MAY_NEED_WAIT : role->wait, event);
    if (event->flags & RECORD_FAILED)
        failure_of_call(analysis, event);
    else if (!(event->flags & RECORD_UNWOUND))
        objects_follow(analysis, &role->lifetime, event);
}

bool function_is_opencl(const struct function *function)
{
    return function && strcmp(function->api, "opencl") == 0;
}

bool process_uses_opencl(const struct process *process)
{
    EACH (function, process->functions)
        if (function_is_opencl(*function))
            return true;
    return false;
}

struct fact_layout opencl_layout_of(const struct function *function)
{
    return fact_layout_of(function, opencl_facts);
}

bool function_has_command_counters(const struct function *function)
{
    return function && fact_layout_of(function, opencl_facts).kind == OPENCL_COUNTED;
}

static void read_records(struct device_analysis *analysis)
{
    const struct process *process = analysis->process;
    struct role *roles OWNED = allocate((process->sites.count + 1) * sizeof *roles);
    EACH (site, process->sites)
        if (function_is_opencl(site->function))
            roles[site - process->sites.items] =
                (struct role){true, fact_layout_of(site->function, opencl_facts),
                              lifetime_role_of(site->function), wait_role_of(site->function)};
    struct scan scan = scan_of_categories(CATEGORY_GPU_TRACE | CATEGORY_GPU_PROFILE);
    struct walk walk = walk_begin(&scan, process, NULL, NULL);
    for (const struct walk_thread *walked; (walked = walk_next(&walk));)
        if (roles[walked->cursor.event.site_id].is_opencl)
            take(analysis, &roles[walked->cursor.event.site_id], &walked->cursor);
    walk_end(&walk);
    scan_end(&scan);
}

void device_read(struct device_analysis *analysis, const struct run *run)
{
    const struct process *process = analysis->process;
    analysis->state = allocate(sizeof *analysis->state);
    bool whole = run->damage.count == 0 && process_saw_every_call(process, CATEGORY_GPU_TRACE);
    analysis->has_all_commands = whole && !process->omitted[OMITTED_FACT];
    analysis->has_all_calls = whole && !process->omitted[OMITTED_UNCOUNTED];
    EACH (tally, process->tallies)
        analysis->has_all_calls &= !function_is_opencl(tally->function);
    read_records(analysis);
    commands_finish(analysis);
    objects_finish(analysis);
}

static void free_thread(void *thread)
{
    text_free(&((struct host_thread *)thread)->log);
    free(thread);
}

void device_free(struct device_analysis *analysis)
{
    struct device_state *state = analysis->state;
    dictionary_clear(&analysis->call_sites, free);
    dictionary_clear(&analysis->shapes, free);
    dictionary_clear(&analysis->failures, free);
    free(analysis->devices.items);
    dictionary_clear(&state->sources, NULL);
    map_clear(&state->threads, free_thread);
    map_clear(&state->queues, free);
    map_clear(&state->objects, free);
    free(state->call_sites.items);
    free(state->batch.items);
    free(state->builds.items);
    text_free(&state->key);
    pool_free(&state->pool);
    free(state);
}
