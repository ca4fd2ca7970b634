/* Reading the entries that describe a process, and those that tell how it was left. */
#include "formats/trace/loading.h"

#define MAX_MODULE_ID 65535
#define MAX_SITE_ID 65535
#define MAX_CONSTANT_SETS 256

struct parser {
    struct run *run;
    struct process *process;
    struct cursor fields;
};

static uint64_t number(struct parser *parser)
{
    return varint_get(&parser->fields);
}

static const char *text(struct parser *parser)
{
    return run_get_text(parser->run, &parser->fields);
}

static void *keep(struct parser *parser, size_t size)
{
    return pool_adopt(&parser->run->pool, allocate(size));
}

static struct bytes keep_bytes(struct parser *parser)
{
    struct bytes bytes = entry_get_bytes(&parser->fields);
    return (struct bytes){memcpy(keep(parser, bytes.size), bytes.data, bytes.size), bytes.size};
}

static bool read_process(struct parser *parser)
{
    struct process *process = parser->process, own = {0};
    own.pid = number(parser);
    own.pid_namespace = number(parser);
    own.birth = entry_get_anchor(&parser->fields);
    own.ppid = (int64_t)number(parser);
    own.host = text(parser);
    process->clock = number(parser) == TRACE_CLOCK_TSC ? TRACE_CLOCK_TSC : TRACE_CLOCK_MONOTONIC;
    const char *boot = text(parser);
    process->clock_domain =
        pool_adopt(&parser->run->pool, format("%s %llu",
                                              boot       ? boot
                                              : own.host ? own.host
                                                         : "",
                                              (unsigned long long)number(parser)));
    uint64_t calls = number(parser), took = number(parser);
    process->call_cost = calls ? (double)took / (double)calls : 0;
    own.program = run_get_base_name(parser->run, &parser->fields);
    if (!process->host) {
        process->pid = own.pid;
        process->pid_namespace = own.pid_namespace;
        process->birth = own.birth;
        process->ppid = own.ppid;
        process->host = own.host ? own.host : "";
        process->program = own.program;
    }
    return true;
}

static struct constant_set *constant_set(struct parser *parser, struct span name)
{
    struct process *process = parser->process;
    EACH (set, process->constant_sets)
        if (span_is(name, (*set)->name))
            return *set;
    if (name.size == 0 || process->constant_sets.count == MAX_CONSTANT_SETS)
        return NULL;
    struct constant_set *set = keep(parser, sizeof *set);
    set->name = pool_adopt(&parser->run->pool, strndup(name.data, name.size));
    return *PUSH(process->constant_sets) = set;
}

static bool read_function(struct parser *parser)
{
    struct function function = {0};
    uint64_t id = number(parser);
    function.fact = number(parser);
    function.category = (uint32_t)number(parser);
    function.api = text(parser);
    if (id > LIVE_MAX_FUNCTIONS || !function.api ||
        !prototype_parse(span_of(text(parser)), &function.prototype))
        return false;
    struct span name = function.prototype.result.name;
    function.name = pool_adopt(&parser->run->pool, strndup(name.data, name.size));
    function.result_names = constant_set(parser, function.prototype.result.set);
    for (unsigned i = 0; i < function.prototype.count; i++)
        function.parameter_names[i] = constant_set(parser, function.prototype.parameters[i].set);
    VECTOR_REACH(parser->process->functions, id + 1);
    parser->process->functions.items[id] =
        memcpy(keep(parser, sizeof function), &function, sizeof function);
    return true;
}

static bool read_module(struct parser *parser)
{
    struct module *module = keep(parser, sizeof *module);
    uint64_t id = number(parser);
    module->bias = number(parser);
    module->start = number(parser);
    module->end = number(parser);
    module->build_id = keep_bytes(parser);
    module->path = run_get_path(parser->run, &parser->fields);
    uint64_t loaded = number(parser);
    if (id == 0 || id > MAX_MODULE_ID)
        return false;
    VECTOR_REACH(parser->process->modules, id + 1);
    if (!module->path || parser->process->modules.items[id])
        return true;
    if (loaded)
        *PUSH(module->changes) = loaded;
    parser->process->modules.items[id] = module;
    return true;
}

static const struct function *get_function(struct parser *parser)
{
    uint64_t id = number(parser);
    return id < parser->process->functions.count ? parser->process->functions.items[id] : NULL;
}

static struct module *get_module(struct parser *parser)
{
    uint64_t id = number(parser);
    return id < parser->process->modules.count ? parser->process->modules.items[id] : NULL;
}

static bool read_module_change(struct parser *parser)
{
    struct module *module = get_module(parser);
    bool loaded = number(parser);
    uint64_t time = number(parser);
    if (!module)
        return true;
    if (module->changes.count == 0)
        *PUSH(module->changes) = 0;
    if (loaded == (module->changes.count % 2 == 0))
        *PUSH(module->changes) = time;
    return true;
}

static bool read_module_copy(struct parser *parser)
{
    struct module *module = get_module(parser);
    const char *name = text(parser);
    if (!name || strchr(name, '/'))
        return false;
    if (module)
        module->copy = pool_adopt(&parser->run->pool, format("%s/" BINARIES_DIRECTORY "/%s",
                                                             parser->run->directory, name));
    return true;
}

static const struct call_stack *get_stack(struct parser *parser)
{
    uint64_t kind = number(parser), count = number(parser);
    if (kind == STACK_NONE || count > (size_t)(parser->fields.end - parser->fields.at))
        return NULL;
    struct call_stack *stack = keep(parser, sizeof *stack + count * sizeof *stack->callers);
    *stack = (struct call_stack){kind == STACK_WHOLE, kind == STACK_NEAR, count};
    for (struct site *caller = stack->callers; caller < stack->callers + count; caller++) {
        caller->module = get_module(parser);
        caller->address = number(parser) + (caller->module ? caller->module->start : 0);
    }
    return stack;
}

static const char *get_blob_text(struct parser *parser)
{
    const struct blob *blob = process_blob(parser->process, number(parser));
    return blob && blob->text ? blob->text : "?";
}

static bool read_managed_stack(struct parser *parser)
{
    uint64_t id = number(parser), language = number(parser), kind = number(parser),
             count = number(parser);
    if (id == 0 || count == 0 || count > (size_t)(parser->fields.end - parser->fields.at))
        return false;
    /* A site of a language that a later version adds stays native. */
    if (language >= LANGUAGE_COUNT)
        return true;
    struct managed_stack *stack = keep(parser, sizeof *stack + count * sizeof *stack->frames);
    *stack = (struct managed_stack){(enum language)language, kind == STACK_WHOLE, count};
    for (struct managed_line *frame = stack->frames; frame < stack->frames + count; frame++) {
        frame->function = get_blob_text(parser);
        frame->file = get_blob_text(parser);
        uint64_t place = number(parser);
        frame->line = (int)(place >> 1 & INT32_MAX);
        frame->is_entry = place & 1;
    }
    map_set(&parser->process->managed_stacks, id, stack);
    return true;
}

static bool read_site(struct parser *parser)
{
    struct process *process = parser->process;
    uint64_t id = number(parser);
    struct site site = {.function = get_function(parser)};
    site.module = get_module(parser);
    site.address = number(parser);
    site.stack = get_stack(parser);
    site.managed = map_get(&process->managed_stacks, number(parser));
    uint64_t plain = number(parser);
    if (plain < id && plain < process->sites.count && process->sites.items[plain].function)
        site.plain = (uint32_t)plain;
    /* Pending calls point into the sites, which must not move afterwards. */
    if (id > MAX_SITE_ID || !site.function || process->pending.count > 0)
        return false;
    VECTOR_REACH(process->sites, id + 1);
    process->sites.items[id] = site;
    return true;
}

static bool is_ascii(struct bytes bytes)
{
    size_t at = 0;
    while (at < bytes.size && bytes.data[at] > 0 && bytes.data[at] < 0x80)
        at++;
    return at == bytes.size;
}

static bool read_blob(struct parser *parser)
{
    struct pool *pool = &parser->run->pool;
    const uint64_t id = number(parser);
    struct cursor again = parser->fields;
    const struct bytes raw = entry_get_bytes(&parser->fields);
    struct blob *blob = pool_take(pool, offsetof(struct blob, bytes) + raw.size + 1);
    const char *copy = memcpy(blob->bytes, raw.data, raw.size);
    blob->size = (uint32_t)raw.size;
    blob->text = is_ascii(raw) ? copy : run_get_text(parser->run, &again);
    const struct blob **page = map_get(&parser->process->blobs, id / BLOBS_IN_PAGE);
    if (!page) {
        page = pool_take(pool, sizeof(const struct blob *[BLOBS_IN_PAGE]));
        map_set(&parser->process->blobs, id / BLOBS_IN_PAGE, page);
    }
    page[id % BLOBS_IN_PAGE] = blob;
    return true;
}

static bool read_constant(struct parser *parser)
{
    struct bytes name = entry_get_bytes(&parser->fields);
    struct constant_set *set =
        constant_set(parser, (struct span){(const char *)name.data, name.size});
    uint64_t value = unzigzag(number(parser));
    if (set && !map_get(&set->by_value, value)) {
        const char *constant = text(parser);
        if (constant)
            map_set(&set->by_value, value, (void *)constant);
    }
    return true;
}

static bool read_thread(struct parser *parser)
{
    struct process *process = parser->process;
    struct thread *thread = keep(parser, sizeof *thread);
    uint64_t id = number(parser);
    thread->tid = (int64_t)number(parser);
    thread->start = number(parser);
    thread->name = text(parser);
    thread->number = (uint32_t)id;
    thread->cpu_ns = thread->sleeps = thread->preemptions = UNKNOWN;
    thread->handle = number(parser);
    thread->routine.module = get_module(parser);
    thread->routine.address = number(parser);
    map_set(&process->threads_by_handle, thread->handle, thread);
    map_set(&process->threads, id, thread);
    map_set(&process->threads_by_tid, (uint64_t)thread->tid, thread);
    *PUSH(process->thread_list) = thread;
    return true;
}

/* The kernel's name is cut short, and Java 8 does not set it. */
static void rename_thread(struct thread *thread, const char *name, bool at_end, bool by_language)
{
    if (thread->is_named_by_language && !by_language &&
        (at_end || strncmp(thread->name, name, strlen(name)) == 0))
        return;
    thread->name = name;
    thread->is_named_by_language = by_language;
}

static bool read_thread_change(struct parser *parser, bool end)
{
    struct process *process = parser->process;
    struct thread *thread =
        map_get(end ? &process->threads : &process->threads_by_tid, number(parser));
    if (thread && end) {
        thread->end = number(parser);
        int64_t cpu_ns = (int64_t)number(parser);
        thread->cpu_ns = cpu_ns > 0 ? cpu_ns : thread->cpu_ns;
    }
    const char *name = thread ? text(parser) : NULL;
    if (name)
        rename_thread(thread, name, end, !end && number(parser));
    int64_t sleeps = entry_get_optional(&parser->fields);
    if (thread && end && sleeps != UNKNOWN) {
        thread->sleeps = sleeps;
        thread->preemptions = entry_get_optional(&parser->fields);
    }
    return true;
}

static bool read_rank(struct parser *parser)
{
    parser->process->rank = (int32_t)number(parser);
    parser->process->world_size = (int32_t)number(parser);
    parser->process->job_name = text(parser);
    return true;
}

static bool read_communicator(struct parser *parser)
{
    struct communicator *communicator = keep(parser, sizeof *communicator);
    map_set(&parser->process->communicators, number(parser), communicator);
    communicator->identity = number(parser);
    *PUSH(parser->process->communicator_list) = communicator;
    return true;
}

static bool read_tally(struct parser *parser)
{
    struct function_tally tally = {.function = get_function(parser)};
    tally.count = number(parser);
    tally.errors = number(parser);
    tally.total = number(parser);
    tally.shortest = number(parser);
    tally.longest = number(parser);
    if (!tally.function || tally.count >> 48 || tally.errors >> 48)
        return false;
    *PUSH(parser->process->tallies) = tally;
    return true;
}

static bool read_pending(struct parser *parser)
{
    struct process *process = parser->process;
    struct pending_call call = {.thread = (uint32_t)number(parser)};
    call.depth = (uint32_t)number(parser);
    uint64_t site = number(parser);
    call.start = number(parser);
    call.waits_for = number(parser);
    for (uint64_t i = 0, count = number(parser); i < count && i < RECORD_MAX_VALUES; i++)
        call.values[i] = number(parser);
    if (site >= process->sites.count || !process->sites.items[site].function)
        return false;
    call.site = &process->sites.items[site];
    *PUSH(process->pending) = call;
    return true;
}

static bool read_held(struct parser *parser)
{
    struct held_lock *held = PUSH(parser->process->held);
    held->thread = (uint32_t)number(parser);
    held->address = number(parser);
    return true;
}

static bool read_end(struct parser *parser)
{
    struct process *process = parser->process;
    process->has_state = true;
    process->overhead = number(parser);
    process->write_error = (int)number(parser);
    /* A cause that this version does not know is still a loss. */
    for (uint64_t why = 0, count = number(parser); why < count && !parser->fields.overrun; why++)
        process->omitted[why < OMISSION_COUNT ? why : OMITTED_UNCOUNTED] += number(parser);
    return true;
}

static bool read_entry(struct parser *parser, unsigned kind)
{
    switch (kind) {
    case DEFINE_PROCESS:
        return read_process(parser);
    case DEFINE_FUNCTION:
        return read_function(parser);
    case DEFINE_MODULE:
        return read_module(parser);
    case DEFINE_MODULE_CHANGE:
        return read_module_change(parser);
    case DEFINE_MODULE_COPY:
        return read_module_copy(parser);
    case DEFINE_MANAGED_STACK:
        return read_managed_stack(parser);
    case DEFINE_SITE:
        return read_site(parser);
    case DEFINE_BLOB:
        return read_blob(parser);
    case DEFINE_CONSTANT:
        return read_constant(parser);
    case DEFINE_THREAD:
        return read_thread(parser);
    case DEFINE_THREAD_NAME:
    case DEFINE_THREAD_END:
        return read_thread_change(parser, kind == DEFINE_THREAD_END);
    case DEFINE_RANK:
        return read_rank(parser);
    case DEFINE_COMMUNICATOR:
        return read_communicator(parser);
    case STATE_TALLY:
        return read_tally(parser);
    case STATE_PENDING:
        return read_pending(parser);
    case STATE_HELD:
        return read_held(parser);
    case STATE_END:
        return read_end(parser);
    default:
        return true;
    }
}

bool definitions_parse(struct run *run, struct process *process, struct bytes entries)
{
    struct cursor rest = {.at = entries.data, .end = entries.data + entries.size};
    struct parser parser = {.run = run, .process = process};
    bool whole = true;
    for (unsigned kind; entry_next(&rest, &kind, &parser.fields);)
        whole &= read_entry(&parser, kind);
    return whole && !rest.overrun;
}
