#include "analysis/records/walk.h"

#include "support/heap.h"

static bool step_to_each_end(void *context, struct walk_thread *thread)
{
    (void)context;
    if (!cursor_next(&thread->cursor, true))
        return false;
    thread->time = thread->cursor.event.start_ns + thread->cursor.event.duration_ns;
    return true;
}

void walk_add(struct walk *walk, struct scan *scan, const struct process *process)
{
    EACH_THREAD_RANGE (chunks, process) {
        struct walk_thread *thread = *PUSH(walk->heap) = allocate(sizeof *thread);
        thread->cursor = cursor_begin(scan, process, chunks);
        thread->cursor.interleaved = true;
    }
}

struct walk walk_begin(struct scan *scan, const struct process *process, walk_step *step,
                       void *context)
{
    struct walk walk = {step ? step : step_to_each_end, .context = context};
    walk_add(&walk, scan, process);
    return walk;
}

static void free_thread(struct walk_thread *thread)
{
    text_free(&thread->cursor.copy);
    free(thread);
}

void walk_end(struct walk *walk)
{
    EACH (thread, walk->heap)
        free_thread(*thread);
    free(walk->heap.items);
}

static bool is_before(const struct walk_thread *a, const struct walk_thread *b)
{
    return a->time < b->time;
}

static void advance(struct walk *walk, size_t index)
{
    struct walk_thread **heap = walk->heap.items;
    if (!walk->step(walk->context, heap[index])) {
        walk->damaged += heap[index]->cursor.damaged;
        free_thread(heap[index]);
        heap[index] = heap[--walk->heap.count];
    }
    HEAP_SINK(walk->heap, index, is_before);
}

struct walk_thread *walk_next(struct walk *walk)
{
    /* At first every thread moves, from the last, which builds the heap. */
    for (size_t index = walk->begun && walk->heap.count ? 1 : walk->heap.count; index > 0;)
        advance(walk, --index);
    walk->begun = true;
    return walk->heap.count ? walk->heap.items[0] : NULL;
}
