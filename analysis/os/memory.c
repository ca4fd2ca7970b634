/* Allocations by site, and by stack. A function's parameters say what it does. */

#include "analysis/os/os.h"
#include "analysis/symbols/stacks.h"

struct layout {
    int freed, size, count, block; /* among the parameters, or -1 */
    bool lapse;
};

struct memory {
    struct os_analysis *analysis;
    const struct process *process;
    struct layout *layouts;    /* by site */
    struct heap_owner *owners; /* likewise */
    struct heap heap;
};

/* Calls on one line are one site, whatever their addresses, so the names are the key. */
static struct heap_group *group_of(struct memory *memory, const struct site *site, bool of_stack)
{
    struct symbols *symbols = memory->analysis->symbols;
    struct text key = {0};
    if (of_stack)
        text_add_stack(&key, stack_of_site(symbols, site));
    else
        text_add(&key, symbols_site(symbols, site));
    text_add_char(&key, of_stack ? 's' : 'c');
    struct allocation_sums *sums = dictionary_value(
        &memory->analysis->allocations, (struct span){key.data, key.size}, sizeof *sums);
    if (!sums->site)
        *sums = (struct allocation_sums){.site = site, .of_stack = of_stack};
    text_free(&key);
    return &sums->group;
}

static struct layout layout_of(struct memory *memory, const struct site *site)
{
    const struct function *function = site->function;
    struct layout layout = {
        function_parameter(function, "ptr"), function_parameter(function, "size"),
        function_parameter(function, "count"), function_parameter(function, "block"),
        .lapse = strcmp(function->name, "lapsed") == 0};
    if (layout.size < 0)
        return layout;
    struct heap_owner *owner = &memory->owners[site - memory->process->sites.items];
    owner->groups[0] = group_of(memory, site, false);
    owner->groups[1] = site->stack ? group_of(memory, site, true) : NULL;
    return layout;
}

static void *begin(struct os_analysis *analysis)
{
    const struct process *process = analysis->process;
    struct memory *memory = allocate(sizeof *memory);
    *memory = (struct memory){analysis, process,
                              .layouts = allocate(process->sites.count * sizeof *memory->layouts),
                              .owners = allocate(process->sites.count * sizeof *memory->owners)};
    memory->heap.owners = memory->owners;
    EACH (site, process->sites)
        if (site->function && strcmp(site->function->api, memory_reader.api) == 0)
            memory->layouts[site - process->sites.items] = layout_of(memory, site);
    return memory;
}

/* A block that was allocated in the selected time has not leaked if it is freed later. */
static void take(void *state, const struct thread_cursor *cursor)
{
    struct memory *memory = state;
    const struct event *event = &cursor->event;
    const struct layout *layout = &memory->layouts[event->site_id];
    const uint64_t *values = event->values;
    if (layout->lapse) {
        memory->analysis->lapsed = true;
        heap_forget(&memory->heap);
    }
    if (event->flags & (RECORD_FAILED | RECORD_UNWOUND))
        return;
    if (layout->freed >= 0)
        heap_free(&memory->heap, values[layout->freed], event->start_ns);
    uint64_t address = layout->block < 0 ? event->result : values[layout->block] - 1;
    if (layout->size >= 0 && address &&
        selection_has_call(memory->analysis->selection, memory->process, event))
        heap_allocate(&memory->heap, event->site_id, address,
                      values[layout->size] * (layout->count < 0 ? 1 : values[layout->count]),
                      event->start_ns + event->duration_ns);
}

static void end(void *state)
{
    struct memory *memory = state;
    EACH (entry, memory->analysis->allocations)
        heap_settle(&memory->heap, &((struct allocation_sums *)entry->value)->group);
    heap_finish(&memory->heap);
    free(memory->layouts);
    free(memory->owners);
    free(memory);
}

const struct os_reader memory_reader = {"memory", begin, take, end};
