#include "analysis/records/walk.h"

#include "support/heap.h"
#include "support/messages.h"

/* The chunks of one thread. It keeps its own copy of the one that it is in. */
struct source {
    struct step step;
    const struct chunk *next, *end;
    struct decoder decoder;
    struct record_history history;
    struct text unpacked;
};

struct walk {
    struct selection selection;
    enum walk_order order;
    struct chunk_reader *reader;
    VECTOR(struct source *) sources; /* BY_END, a heap once the walk has begun */
    size_t current;
    bool begun;
    uint64_t chunks, chunks_done;
};

struct walk *walk_new(const struct selection *selection, enum walk_order order)
{
    struct walk *walk = allocate(sizeof *walk);
    *walk = (struct walk){*selection, order, .reader = chunk_reader_new()};
    return walk;
}

static void source_free(struct source *source)
{
    text_free(&source->unpacked);
    free(source);
}

void walk_free(struct walk *walk)
{
    for (size_t i = walk->current; i < walk->sources.count; i++)
        source_free(walk->sources.items[i]);
    free(walk->sources.items);
    chunk_reader_free(walk->reader);
    free(walk);
}

void walk_add_process(struct walk *walk, const struct process *process)
{
    struct source *source = NULL;
    EACH (chunk, process->chunks) {
        if (!source || source->step.thread != chunk->thread) {
            source = *PUSH(walk->sources) = allocate(sizeof *source);
            source->step =
                (struct step){process, chunk->thread, .tid = process_tid(process, chunk->thread)};
            source->next = chunk;
        }
        source->end = chunk + 1;
    }
    walk->chunks += process->chunks.count;
}

void walk_add_run(struct walk *walk, const struct run *run)
{
    EACH (process, run->processes)
        if (selection_has_process(&walk->selection, *process))
            walk_add_process(walk, *process);
}

static void load(struct walk *walk, struct source *source, const struct chunk *chunk)
{
    const struct process *process = source->step.process;
    struct chunk_reader *reader = walk->reader;
    const struct chunk_header *header = &reader->header;
    progress_update(walk->chunks_done++, walk->chunks);
    source->decoder = (struct decoder){0};
    if (chunk_reader_load(reader, process, chunk) ||
        !selection_has_chunk(&walk->selection, process, header) || chunk_reader_unpack(reader))
        return;
    source->decoder = decoder_begin_apart(reader, &source->history, process, &source->unpacked);
}

/* False after the thread's last record. */
static bool advance(struct walk *walk, struct source *source)
{
    while (!decoder_next(&source->decoder, &source->step.event, true)) {
        if (source->next == source->end)
            return false;
        load(walk, source, source->next++);
    }
    return true;
}

static bool ends_before(const struct source *a, const struct source *b)
{
    const struct event *first = &a->step.event, *second = &b->step.event;
    return first->start_ns + first->duration_ns < second->start_ns + second->duration_ns;
}

/* Moves a source to its next record, or else gives its place to the last. */
static void advance_in_heap(struct walk *walk, size_t place)
{
    struct source **heap = walk->sources.items;
    if (!advance(walk, heap[place])) {
        source_free(heap[place]);
        heap[place] = heap[--walk->sources.count];
    }
    HEAP_SINK(walk->sources, place, ends_before);
}

const struct step *walk_next(struct walk *walk)
{
    struct source **sources = walk->sources.items;
    if (walk->order == BY_THREAD) {
        while (walk->current < walk->sources.count && !advance(walk, sources[walk->current]))
            source_free(sources[walk->current++]);
    } else {
        for (size_t place = walk->begun && walk->sources.count ? 1 : walk->sources.count;
             place > 0;)
            advance_in_heap(walk, --place);
        walk->begun = true;
    }
    return walk->current < walk->sources.count ? &sources[walk->current]->step : NULL;
}
