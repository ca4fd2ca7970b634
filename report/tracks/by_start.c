/*
 * A call is recorded when it returns, and so after the calls inside it. Sorting a chunk restores
 * the order of starts, but for the few calls that began before their chunk: those are collected
 * first.
 */
#include "report/export/visiting.h"
#include "support/messages.h"

struct call {
    struct event event;
    size_t first_value;
    uint64_t order;
    bool pending;
};

struct calls {
    struct call *items;
    size_t count, capacity;
    VECTOR(uint64_t) values;
    bool unsorted;
};

struct sorter {
    struct visit *visit;
    const struct process *process;
    struct calls early, current;
    size_t early_done;
    void (*call)(void *context, const struct event *event, bool pending);
    void *context;
};

/* Of two with the same times, the one that was written later is the outer one. */
static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    if (a->event.start_ns != b->event.start_ns)
        return COMPARE(a->event.start_ns, b->event.start_ns);
    if (a->event.duration_ns != b->event.duration_ns)
        return COMPARE(b->event.duration_ns, a->event.duration_ns);
    return a->event.duration_ns ? COMPARE(b->order, a->order) : COMPARE(a->order, b->order);
}

/* The vectors are grown by hand: this runs for every call, and PUSH would clear each item first. */
static inline void keep(struct calls *calls, const struct event *event, bool pending)
{
    size_t count = calls->count, first = calls->values.count;
    unsigned values = event->site->function->prototype.count;
    if (count == calls->capacity)
        VECTOR_REACH(*calls, count + 1);
    if (first + RECORD_MAX_VALUES > calls->values.capacity)
        VECTOR_REACH(calls->values, first + RECORD_MAX_VALUES);
    calls->items[count] = (struct call){*event, first, count, pending};
    for (unsigned i = 0; i < values; i++)
        calls->values.items[first + i] = event->values[i];
    calls->unsorted |= count > 0 && calls->items[count - 1].event.start_ns >= event->start_ns;
    calls->count = count + 1;
    calls->values.count = first + values;
}

/* Keeps either the calls that began before the chunk did, or the others. */
static void read_chunk(struct sorter *sorter, const struct chunk *chunk, bool early)
{
    const struct selection *selection = &sorter->visit->report->translation.selection;
    const struct process *process = sorter->process;
    struct chunk_reader *reader = sorter->visit->reader;
    struct record_history history;
    struct event event = {0};
    /* The database's notes already tell of the chunks that cannot be read. */
    if (chunk_reader_load(reader, process, chunk) ||
        (early && reader->header.earliest >= reader->header.base) ||
        !selection_has_chunk(selection, process, &reader->header) || chunk_reader_unpack(reader))
        return;
    struct decoder decoder = decoder_begin(reader, &history, process);
    while (decoder_next(&decoder, &event, true))
        if (early == (decoder.start < reader->header.base) &&
            selection_has_call(selection, process, &event))
            keep(early ? &sorter->early : &sorter->current, &event, false);
}

static void keep_pending(struct sorter *sorter, uint32_t thread)
{
    const struct process *process = sorter->process;
    struct selection until_then = sorter->visit->report->translation.selection;
    until_then.from_ns = INT64_MIN;
    EACH (call, process->pending) {
        int64_t start_ns = timebase_ns(&process->timebase, call->start);
        struct event event = {.site_id = (uint32_t)(call->site - process->sites.items),
                              .site = call->site,
                              .start_ns = start_ns,
                              .duration_ns = process->last_known_ns - start_ns,
                              .values = call->values};
        if (call->thread == thread && selection_has_call(&until_then, process, &event))
            keep(&sorter->early, &event, true);
    }
}

/* The site of a region that never ended is that of the fact of its beginning. */
static void keep_unfinished(struct sorter *sorter, uint32_t thread)
{
    const struct process *process = sorter->process;
    struct report *report = sorter->visit->report;
    EACH_ROW (row, &report->database,
              "SELECT site_id, name_blob, depth, start_ns, duration_ns FROM unfinished_regions"
              " WHERE process = %u AND thread = %u AND site_id BETWEEN 0 AND %lld"
              " AND abs(start_ns) < %!.0f AND duration_ns BETWEEN 0 AND %!.0f",
              process->number, thread, (long long)process->sites.count - 1, MAX_TIME_NS,
              MAX_TIME_NS) {
        const struct site *site = &process->sites.items[row_integer(row, 0)];
        if (!site->function)
            continue;
        uint64_t values[RECORD_MAX_VALUES] = {(uint64_t)row_integer(row, 1),
                                              (uint64_t)row_integer(row, 2)};
        struct function region = *site->function;
        struct site as_call = *site;
        struct event event = {(uint32_t)row_integer(row, 0), .site = &as_call,
                              .start_ns = row_integer(row, 3), .duration_ns = row_integer(row, 4),
                              .values = values};
        region.fact = false;
        region.name = "region";
        as_call.function = &region;
        bool is_selected = selection_has_call(&report->translation.selection, process, &event);
        event.site = site;
        if (is_selected)
            keep(&sorter->early, &event, true);
    }
}

static inline void give(struct sorter *sorter, const struct calls *calls, struct call *call)
{
    call->event.values = calls->values.items + call->first_value;
    sorter->call(sorter->context, &call->event, call->pending);
}

/* Those that are not inside or after `next`; for NULL, all. */
static inline void give_early(struct sorter *sorter, const struct call *next)
{
    while (sorter->early_done < sorter->early.count) {
        struct call *call = &sorter->early.items[sorter->early_done];
        if (next && call->event.start_ns > next->event.start_ns)
            return;
        give(sorter, &sorter->early, call);
        sorter->early_done++;
    }
}

void calls_by_start(struct visit *visit, const struct process *process, uint32_t thread,
                    const struct chunk *chunks, size_t count,
                    void (*call)(void *context, const struct event *event, bool pending),
                    void *context)
{
    struct sorter sorter = {visit, process, .call = call, .context = context};
    struct calls *current = &sorter.current;
    for (size_t i = 0; i < count; i++)
        read_chunk(&sorter, &chunks[i], true);
    keep_pending(&sorter, thread);
    if (count > 0)
        keep_unfinished(&sorter, thread);
    SORT(sorter.early, compare_calls);
    for (size_t i = 0; i < count && !visit_stopped(visit); i++) {
        current->count = current->values.count = current->unsorted = 0;
        read_chunk(&sorter, &chunks[i], false);
        if (current->unsorted)
            SORT(*current, compare_calls);
        EACH (next, *current) {
            give_early(&sorter, next);
            give(&sorter, current, next);
        }
        progress_update(visit->chunks_done++, visit->chunks);
    }
    give_early(&sorter, NULL);
    free(sorter.early.items);
    free(sorter.early.values.items);
    free(current->items);
    free(current->values.items);
}
