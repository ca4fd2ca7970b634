/* Allocations by site, and by stack. A function's parameters say what it does. */
#include "analysis/os/heap.h"
#include "common/hash.h"
#include "report/calls/call_stacks.h"
#include "report/os/os.h"

/* Calls on one line are one site, whatever their addresses. */
struct row {
    struct heap_group group;
    const struct site *site;
    bool of_stack;
};

struct place {
    int freed, size, count, block; /* among the parameters, or -1 */
    bool lapse;
    struct heap_owner owner;
};

struct memory {
    struct report *report;
    const struct process *process;
    struct place *places; /* by site */
    struct map rows;
    struct heap heap;
    bool lapsed; /* blocks were freed while the recording was off */
};

static struct heap_group *group_of(struct memory *memory, const struct site *site, const char *text,
                                   bool of_stack)
{
    struct span name = span_of(text);
    uint64_t key = hash_bytes(name.data, name.size) + of_stack;
    struct row *row = map_get(&memory->rows, key);
    if (!row) {
        map_set(&memory->rows, key, row = allocate(sizeof *row));
        *row = (struct row){.site = site, .of_stack = of_stack};
    }
    return &row->group;
}

static struct place place_of(struct memory *memory, const struct site *site)
{
    const struct function *function = site->function;
    struct symbols *symbols = memory->report->symbols;
    struct place place = {function_parameter(function, "ptr"), function_parameter(function, "size"),
                          function_parameter(function, "count"),
                          function_parameter(function, "block"),
                          .lapse = strcmp(function->name, "lapsed") == 0};
    if (place.size < 0)
        return place;
    char *stack OWNED = call_stack_text(symbols, site);
    place.owner.groups[0] = group_of(memory, site, symbols_site(symbols, site), false);
    place.owner.groups[1] = stack ? group_of(memory, site, stack, true) : NULL;
    return place;
}

static void *begin(struct report *report, const struct process *process)
{
    struct memory *memory = allocate(sizeof *memory);
    *memory = (struct memory){report, process,
                              .places = allocate(process->sites.count * sizeof *memory->places)};
    EACH (site, process->sites)
        if (site->function && strcmp(site->function->api, memory_part.api) == 0)
            memory->places[site - process->sites.items] = place_of(memory, site);
    return memory;
}

/* A block that was allocated in the selected time has not leaked if it is freed later. */
static void take(void *state, const struct step *step)
{
    struct memory *memory = state;
    const struct event *event = &step->event;
    const struct place *place = &memory->places[event->site_id];
    const uint64_t *values = event->values;
    if (place->lapse) {
        memory->lapsed = true;
        heap_forget(&memory->heap);
    }
    if (event->flags & (RECORD_FAILED | RECORD_UNWOUND))
        return;
    if (place->freed >= 0)
        heap_free(&memory->heap, values[place->freed], event->start_ns);
    uint64_t address = place->block < 0 ? event->result : values[place->block] - 1;
    if (place->size >= 0 && address &&
        selection_has_call(&memory->report->translation.selection, memory->process, event))
        heap_allocate(&memory->heap, &place->owner, address,
                      values[place->size] * (place->count < 0 ? 1 : values[place->count]),
                      event->start_ns + event->duration_ns);
}

static void add_row(struct memory *memory, sqlite3_stmt *parts, struct row *row)
{
    const struct process *process = memory->process;
    struct symbols *symbols = memory->report->symbols;
    const struct heap_group *group = &row->group;
    bool whole = process_has_every_call(process) && !process->omitted[OMITTED_FACT];
    heap_settle(&memory->heap, &row->group);
    INSERT(&memory->report->database, parts, integer_cell(process->number),
           text_cell(symbols_site(symbols, row->site)),
           count_cell((uint64_t)(row->site - process->sites.items), row->of_stack),
           count_cell(group->allocations, true), count_cell(group->bytes, true),
           count_cell(group->peak, whole), count_cell(group->in_use, whole && !memory->lapsed),
           count_cell(group->blocks_in_use, whole && !memory->lapsed),
           count_cell(group->at_heap_peak, whole));
}

static void end(void *state)
{
    struct memory *memory = state;
    sqlite3_stmt *parts = database_inserter(&memory->report->database, "memory_parts");
    for (size_t i = 0; i < memory->rows.capacity; i++) {
        struct row *row = memory->rows.slots[i].value;
        if (row && row->group.allocations > 0)
            add_row(memory, parts, row);
    }
    sqlite3_finalize(parts);
    heap_finish(&memory->heap);
    map_clear(&memory->rows, free);
    free(memory->places);
    free(memory);
}

const struct os_part memory_part = {
    "memory",
    "CREATE TABLE memory_parts (process INTEGER, site TEXT, site_id INTEGER, allocations INTEGER,"
    " bytes INTEGER, peak_bytes INTEGER, leaked_bytes INTEGER, leaked_blocks INTEGER,"
    " at_peak_bytes INTEGER)",
    begin, take, end};
