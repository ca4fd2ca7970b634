/*
 * Reading one thread's locks on several cores. Each batch of chunks is summed on the guess that the
 * thread takes only one lock at a time there, for which nobody waits. The batches are then added in
 * order, until one for which the guess was wrong.
 */
#include "analysis/locks/pass.h"
#include "support/parallel.h"

#define CHUNKS_IN_BATCH 4
#define MOST_BATCHES_PER_JOB 32 /* in one round */
#define MAX_BATCH_USES 1024     /* with more, adding them takes as long as reading */

struct ahead_reader {
    struct scan scan;
    struct lock_site sites[];
};

struct batch {
    struct chunk_range chunks;
    bool is_quiet, has_calls;
    struct lock_event first; /* its first call, which may release a lock from before it */
    struct lock_analysis sums;
    struct lock_thread thread;
};

struct round {
    struct pass *pass;
    struct batch *batches;
    size_t failed; /* a batch that is not quiet, so that later ones are of no use */
};

struct guess {
    struct pass pass;
    struct lock_thread *thread;
};

static bool is_lock_call(void *guess, const struct event *record)
{
    return ((struct guess *)guess)->pass.sites[record->site_id].call.action;
}

ALWAYS_INLINE bool refutes(void *context, const struct event *record)
{
    struct guess *guess = context;
    const struct lock_call *call = &guess->pass.sites[record->site_id].call;
    if (!call->action)
        return false;
    const struct lock_event event = lock_event_of(&guess->pass, guess->thread, call, record);
    return !add_alone(&guess->pass, guess->thread, call, &event);
}

static struct ahead_reader *reader_new(const struct pass *pass)
{
    const size_t count = pass->process->sites.count;
    struct ahead_reader *reader = allocate(sizeof *reader + count * sizeof *reader->sites);
    reader->scan = scan_of_categories(CATEGORY_THREADS);
    for (size_t i = 0; i < count; i++)
        reader->sites[i].call = pass->sites[i].call;
    return reader;
}

static bool is_quiet(struct guess *guess, struct batch *batch, struct thread_cursor *cursor)
{
    batch->has_calls = cursor_visit(cursor, true, is_lock_call, guess);
    if (!batch->has_calls)
        return true;
    const struct lock_call *call = &guess->pass.sites[cursor->event.site_id].call;
    batch->first = lock_event_of(&guess->pass, guess->thread, call, &cursor->event);
    return (call->action == LOCK_RELEASE || !refutes(guess, &cursor->event)) &&
           !cursor_visit(cursor, true, refutes, guess) && batch->sums.uses.count <= MAX_BATCH_USES;
}

static void read_batch(void *context, size_t worker, size_t index)
{
    struct round *round = context;
    const struct pass *pass = round->pass;
    struct batch *batch = &round->batches[index];
    if (index > __atomic_load_n(&round->failed, __ATOMIC_RELAXED))
        return;
    struct ahead_reader *reader = pass->readers.items[worker];
    if (!reader)
        reader = pass->readers.items[worker] = reader_new(pass);
    struct guess guess = {
        {&batch->sums, pass->process, pass->from, pass->width, .sites = reader->sites},
        &batch->thread};
    struct thread_cursor cursor = cursor_begin(&reader->scan, pass->process, batch->chunks);
    cursor.dull_sites = pass->dull_sites;
    batch->sums.contended = pass->analysis->contended;
    batch->is_quiet = is_quiet(&guess, batch, &cursor);
    batch->sums.contended = (struct address_set){0};
    if (!batch->is_quiet)
        __atomic_store_n(&round->failed, index, __ATOMIC_RELAXED);
    /* The next batch has uses of its own. */
    EACH (use, batch->sums.uses)
        reader->sites[(*use)->site] = (struct lock_site){.call = reader->sites[(*use)->site].call};
    dictionary_clear(&batch->thread.uses, NULL);
}

/* False, with nothing changed, if the guess was wrong. */
static bool add_batch(struct pass *pass, struct lock_thread *thread, const struct batch *batch)
{
    if (!batch->is_quiet || !batch->has_calls)
        return batch->is_quiet;
    const struct lock_call *first = &pass->sites[batch->first.site].call;
    if (first->action == LOCK_RELEASE ? !add_alone(pass, thread, first, &batch->first)
                                      : thread->held_count > 0)
        return false;
    thread->held_count = batch->thread.held_count;
    thread->held[0] = batch->thread.held[0];
    thread->holds[0] = (struct hold){.from = batch->thread.holds[0].from};
    if (batch->thread.slow_site) {
        thread->slow_site = batch->thread.slow_site;
        thread->slow_start = batch->thread.slow_start;
    }
    EACH (part, batch->sums.uses) {
        struct lock_use *use = use_like(pass, thread, *part);
        use->acquisitions += (*part)->acquisitions;
        use->holds += (*part)->holds;
        use->hold += (*part)->hold;
        if (*part == batch->thread.holds[0].use)
            thread->holds[0].use = use;
    }
    return true;
}

/* Moves `chunks` past what it has added. False if a guess was wrong. */
static bool read_round(struct pass *pass, struct lock_thread *thread, struct chunk_range *chunks,
                       size_t most)
{
    struct batch *batches OWNED = allocate(most * sizeof *batches);
    size_t count = 0;
    for (const struct chunk *first = chunks->first, *end; first < chunks->end && count < most;
         first = end) {
        end = chunks->end - first > CHUNKS_IN_BATCH ? first + CHUNKS_IN_BATCH : chunks->end;
        batches[count++].chunks = (struct chunk_range){first, end};
    }
    in_parallel_quietly(pass->jobs, count, read_batch, &(struct round){pass, batches, count});
    bool holds = true;
    for (struct batch *batch = batches; batch < batches + count; batch++) {
        holds = holds && add_batch(pass, thread, batch);
        chunks->first = holds ? batch->chunks.end : chunks->first;
        locks_free(&batch->sums);
    }
    return holds;
}

/* The rounds grow, so a wrong guess never wastes much more than the right ones have saved. */
const struct chunk *read_ahead(struct pass *pass, struct lock_thread *thread,
                               struct chunk_range chunks)
{
    VECTOR_REACH(pass->readers, pass->jobs);
    for (size_t per_job = 1; pass->jobs > 1 && chunks.first != chunks.end &&
                             read_round(pass, thread, &chunks, per_job * pass->jobs);)
        per_job *= per_job < MOST_BATCHES_PER_JOB ? 2 : 1;
    return chunks.first;
}

void free_readers(struct pass *pass)
{
    EACH (reader, pass->readers) {
        if (*reader)
            scan_end(&(*reader)->scan);
        free(*reader);
    }
    free(pass->readers.items);
}
