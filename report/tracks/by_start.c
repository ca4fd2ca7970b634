/*
 * A call is recorded when it returns, and so after the calls inside it. Sorting a chunk restores
 * the order of starts, but for the few calls that began before their chunk: those are collected
 * first.
 */
#include "report/tracks/visiting.h"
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
    bool wants_early;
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

static bool has_no_early_call(const struct chunk_header *header)
{
    return header->earliest >= header->base;
}

static inline bool keep_selected(void *context, const struct event *event)
{
    struct sorter *sorter = context;
    const struct scan *scan = &sorter->visit->scan;
    bool is_early = event->start < scan->reader->header.base;
    if (is_early == sorter->wants_early &&
        selection_has_call(&scan->selection, sorter->process, event))
        keep(is_early ? &sorter->early : &sorter->current, event, false);
    return false;
}

/* Keeps either the calls that began before their chunks did, or the others. */
static void read_chunks(struct sorter *sorter, struct chunk_range chunks, bool early)
{
    struct thread_cursor cursor = cursor_begin(&sorter->visit->scan, sorter->process, chunks);
    sorter->visit->scan.skips = early ? has_no_early_call : NULL;
    sorter->wants_early = early;
    cursor_visit(&cursor, true, keep_selected, sorter);
}

static void keep_cut(struct sorter *sorter, struct chunk_range chunks)
{
    struct selection edge = sorter->visit->scan.selection, until_then = edge;
    until_then.from_ns = INT64_MIN;
    edge.until_ns = until_then.until_ns = edge.from_ns;
    struct scan scan = scan_begin(&edge);
    struct thread_cursor cursor = cursor_begin(&scan, sorter->process, chunks);
    while (cursor_next(&cursor, true))
        if (selection_has_call(&until_then, sorter->process, &cursor.event) &&
            cursor.event.start_ns + cursor.event.duration_ns > edge.from_ns)
            keep(&sorter->early, &cursor.event, false);
    scan_end(&scan);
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

static void keep_unfinished(void *context, const struct event *event)
{
    keep(&((struct sorter *)context)->early, event, true);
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

                    void (*call)(void *context, const struct event *event, bool pending),
                    void *context)
{
    struct sorter sorter = {visit, process, .call = call, .context = context};
    struct calls *current = &sorter.current;
    struct chunk_range chunks = chunks_of_thread(process, thread);
    read_chunks(&sorter, chunks, true);
    if (visit->visitor->wants_cut_calls && visit->scan.selection.from_ns > process->start_ns)
        keep_cut(&sorter, chunks);
    keep_pending(&sorter, thread);
    EACH_TOPIC (topic)
        if (chunks.first != chunks.end && topic->tracks && topic->tracks->unfinished)
            topic->tracks->unfinished(visit->report, process, thread, keep_unfinished, &sorter);
    SORT(sorter.early, compare_calls);
    for (const struct chunk *chunk = chunks.first; chunk != chunks.end && !visit_stopped(visit);
         chunk++) {
        current->count = current->values.count = current->unsorted = 0;
        read_chunks(&sorter, (struct chunk_range){chunk, chunk + 1}, false);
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
