#include "analysis/records/aggregate.h"

#include "analysis/records/histogram.h"
#include "support/messages.h"

#include <pthread.h>

/* Small enough that threads finish together, also when one traced thread made all the calls. */
#define CHUNKS_IN_BATCH 16
#define MAX_CELL_COUNT (1U << 30)
#define UNUSUAL (RECORD_FAILED | RECORD_UNWOUND | RECORD_POLLS | RECORD_INNER)

/* The sums for one site. A call that starts in `width` from `from_ns` needs no other check. */
struct cell {
    int64_t from_ns;
    uint64_t width;
    uint64_t count, total_ns, min_ns, max_ns;
    uint32_t *histogram;
    uint64_t errors, inner_ns, merged_polls;
    int64_t interval;
    bool in_use;
    struct fact_layout layout;
    size_t listener; /* of a fact that has one */
};

struct batch {
    const struct process *process;
    const struct chunk *first;
    size_t count;
};

struct shared {
    const struct aggregation *aggregation;
    VECTOR(struct batch) batches;
    size_t next_batch;
    pthread_mutex_t lock;
    struct map unreadable; /* a count for each process */
};

/* Facts that are taken one at a time are handed over a chunk at a time, to take the lock seldom. */
struct kept_fact {
    struct event event;
    uint64_t values[RECORD_MAX_VALUES];
};

struct part {
    void *memory;
    bool in_use;
};

struct worker {
    struct shared *shared;
    const struct aggregation *aggregation;
    struct chunk_reader *reader;
    struct thread_place place;
    uint32_t traced_thread;
    VECTOR(struct cell) cells; /* by site */
    VECTOR(uint32_t) in_use;
    VECTOR(struct part) parts; /* by listener */
    VECTOR(struct kept_fact) facts;
    struct text packed;
};

static void emit_cell(struct worker *worker, uint32_t site)
{
    struct cell *cell = &worker->cells.items[site];
    bool timed = cell->min_ns <= cell->max_ns;
    worker->packed.size = 0;
    if (timed)
        histogram_pack(cell->histogram, histogram_bucket(cell->min_ns),
                       histogram_bucket(cell->max_ns), &worker->packed);
    struct call_part part = {
        .site = site,
        .interval = cell->interval,
        .count = (int64_t)cell->count,
        .errors = (int64_t)cell->errors,
        .total_ns = timed ? (int64_t)cell->total_ns : UNKNOWN,
        .min_ns = timed ? (int64_t)cell->min_ns : UNKNOWN,
        .max_ns = timed ? (int64_t)cell->max_ns : UNKNOWN,
        .inner_ns = (int64_t)cell->inner_ns,
        .records = (int64_t)(cell->count - cell->merged_polls),
        .histogram = {(const uint8_t *)text_string(&worker->packed), worker->packed.size},
    };
    if (cell->count > 0) {
        pthread_mutex_lock(&worker->shared->lock);
        worker->aggregation->calls(worker->aggregation->context, &worker->place, &part);
        pthread_mutex_unlock(&worker->shared->lock);
    }
    cell->count = cell->errors = cell->total_ns = cell->inner_ns = cell->max_ns = cell->width = 0;
    cell->merged_polls = 0;
    cell->min_ns = UINT64_MAX;
}

static void emit_part(struct worker *worker, size_t listener)
{
    const struct listening *listening = &worker->aggregation->audience.items[listener];
    struct part *part = &worker->parts.items[listener];
    if (!part->in_use)
        return;
    pthread_mutex_lock(&worker->shared->lock);
    listening->listener->merge(listening->state, part->memory, &worker->place);
    pthread_mutex_unlock(&worker->shared->lock);
    part->in_use = false;
}

static void emit_facts(struct worker *worker)
{
    if (worker->facts.count == 0)
        return;
    pthread_mutex_lock(&worker->shared->lock);
    EACH (kept, worker->facts) {
        kept->event.values = kept->values;
        const struct cell *cell = &worker->cells.items[kept->event.site_id];
        const struct listening *listening = &worker->aggregation->audience.items[cell->listener];
        listening->listener->take(
            listening->state,
            &(struct fact){worker->place.process, worker->place.tid, &cell->layout, &kept->event});
    }
    pthread_mutex_unlock(&worker->shared->lock);
    worker->facts.count = 0;
}

static void emit_all(struct worker *worker)
{
    EACH (site, worker->in_use) {
        emit_cell(worker, *site);
        worker->cells.items[*site].in_use = false;
    }
    worker->in_use.count = 0;
    for (size_t i = 0; i < worker->parts.count; i++)
        emit_part(worker, i);
}

static void find_listener(const struct worker *worker, struct cell *cell,
                          const struct function *function)
{
    EACH (listening, worker->aggregation->audience) {
        cell->listener = (size_t)(listening - worker->aggregation->audience.items);
        cell->layout = fact_layout_of(function, listening->listener->kinds);
        if (cell->layout.kind)
            return;
    }
}

static void add_fact(struct worker *worker, const struct cell *cell, const struct event *event)
{
    const struct listening *listening = &worker->aggregation->audience.items[cell->listener];
    struct part *part = &worker->parts.items[cell->listener];
    if (listening->listener->take) {
        struct kept_fact *kept = PUSH(worker->facts);
        kept->event = *event;
        memcpy(kept->values, event->values, sizeof kept->values);
        return;
    }
    if (!part->memory)
        part->memory = allocate(listening->listener->part_size);
    part->in_use = true;
    if (listening->listener->fold(
            listening->state, part->memory,
            &(struct fact){worker->place.process, worker->place.tid, &cell->layout, event}))
        emit_part(worker, cell->listener);
}

static inline void add_duration(struct cell *cell, uint64_t duration_ns)
{
    cell->count++;
    cell->total_ns += duration_ns;
    cell->min_ns = duration_ns < cell->min_ns ? duration_ns : cell->min_ns;
    cell->max_ns = duration_ns > cell->max_ns ? duration_ns : cell->max_ns;
    cell->histogram[histogram_bucket(duration_ns)]++;
}

/* For the percentiles, each poll of a run counts as the run's mean. */
static uint64_t add_polls(struct cell *cell, const struct timebase *timebase,
                          const struct poll_run *run)
{
    uint64_t count = run->count ? run->count : 1;
    uint64_t total_ns = (uint64_t)timebase_duration(timebase, run->total), mean = total_ns / count;
    uint64_t shortest = (uint64_t)timebase_duration(timebase, run->shortest);
    uint64_t longest = (uint64_t)timebase_duration(timebase, run->longest);
    shortest = shortest < mean ? shortest : mean;
    longest = longest > mean ? longest : mean;
    cell->count += count;
    cell->merged_polls += count - 1;
    cell->total_ns += total_ns;
    cell->min_ns = shortest < cell->min_ns ? shortest : cell->min_ns;
    cell->max_ns = longest > cell->max_ns ? longest : cell->max_ns;
    cell->histogram[histogram_bucket(mean)] += (uint32_t)count;
    return total_ns;
}

/* Makes the cell that of the call's interval, and opens the short way for the calls after it. */
static void move_cell(struct worker *worker, struct cell *cell, const struct event *event)
{
    const struct aggregation *aggregation = worker->aggregation;
    const struct selection *selection = aggregation->selection;
    int64_t interval = interval_at(aggregation->interval_ns, event->start_ns);
    if (cell->interval != interval || cell->count >= MAX_CELL_COUNT)
        emit_cell(worker, event->site_id);
    cell->interval = interval;
    int64_t from = interval * aggregation->interval_ns;
    int64_t until = aggregation->interval_ns ? from + aggregation->interval_ns : INT64_MAX;
    cell->from_ns = from > selection->from_ns ? from : selection->from_ns;
    until = until < selection->until_ns ? until : selection->until_ns;
    if (!filter_restricts(selection->filter, FILTER_CALLS) && until > cell->from_ns)
        cell->width = (uint64_t)(until - cell->from_ns);
}

__attribute__((noinline)) static void add_unusual(struct worker *worker, struct event event)
{
    const struct process *process = worker->place.process;
    struct cell *cell = &worker->cells.items[event.site_id];
    if (!cell->in_use) {
        *PUSH(worker->in_use) = event.site_id;
        *cell = (struct cell){.min_ns = UINT64_MAX, .histogram = cell->histogram, .in_use = true};
        find_listener(worker, cell, event.site->function);
    }
    if (cell->layout.kind)
        add_fact(worker, cell, &event);
    if (!selection_has_call(worker->aggregation->selection, process, &event))
        return;
    if (!cell->histogram)
        cell->histogram = allocate(HISTOGRAM_BUCKETS * sizeof *cell->histogram);
    if ((uint64_t)(event.start_ns - cell->from_ns) >= cell->width || cell->count >= MAX_CELL_COUNT)
        move_cell(worker, cell, &event);
    uint64_t spent = (uint64_t)event.duration_ns;
    if (event.flags & RECORD_UNWOUND)
        cell->count++;
    else if (event.flags & RECORD_POLLS)
        spent = add_polls(cell, &process->timebase, &event.polls);
    else
        add_duration(cell, spent);
    cell->errors += (event.flags & RECORD_FAILED) != 0;
    cell->inner_ns += event.flags & RECORD_INNER ? spent : 0;
}

static bool fold_chunk(struct worker *worker, const struct chunk *chunk)
{
    const struct process *process = worker->place.process;
    struct record_history history;
    struct event event = {0};
    if (chunk_reader_load(worker->reader, process, chunk) != 0)
        return false;
    if (!selection_has_chunk(worker->aggregation->selection, process, &worker->reader->header))
        return true;
    if (chunk_reader_unpack(worker->reader) != 0)
        return false;
    struct decoder decoder = decoder_begin(worker->reader, &history, process);
    struct cell *cells = worker->cells.items;
    while (decoder_next(&decoder, &event, false)) {
        struct cell *cell = &cells[event.site_id];
        if (__builtin_expect((uint64_t)(event.start_ns - cell->from_ns) < cell->width &&
                                 !(event.flags & UNUSUAL),
                             1))
            add_duration(cell, (uint64_t)event.duration_ns);
        else
            add_unusual(worker, event);
    }
    emit_facts(worker);
    return decoder_succeeded(&decoder);
}

static void fold_batch(struct worker *worker, const struct batch *batch)
{
    struct shared *shared = worker->shared;
    uint32_t thread = batch->first->thread;
    uintptr_t unreadable = 0;
    if (batch->process != worker->place.process || thread != worker->traced_thread) {
        emit_all(worker);
        worker->place = (struct thread_place){batch->process, process_tid(batch->process, thread)};
        worker->traced_thread = thread;
        VECTOR_REACH(worker->cells, batch->process->sites.count);
    }
    for (const struct chunk *chunk = batch->first; chunk < batch->first + batch->count; chunk++)
        unreadable += !fold_chunk(worker, chunk);
    /* A bucket has 32 bits. */
    EACH (site, worker->in_use)
        if (worker->cells.items[*site].count >= MAX_CELL_COUNT)
            emit_cell(worker, *site);
    if (unreadable) {
        pthread_mutex_lock(&shared->lock);
        unreadable += (uintptr_t)map_get(&shared->unreadable, batch->process->number);
        map_set(&shared->unreadable, batch->process->number, (void *)unreadable);
        pthread_mutex_unlock(&shared->lock);
    }
}

static void *work(void *argument)
{
    struct shared *shared = argument;
    struct worker worker = {
        .shared = shared, .aggregation = shared->aggregation, .reader = chunk_reader_new()};
    VECTOR_REACH(worker.parts, shared->aggregation->audience.count);
    for (size_t index; (index = __atomic_fetch_add(&shared->next_batch, 1, __ATOMIC_RELAXED)) <
                       shared->batches.count;) {
        fold_batch(&worker, &shared->batches.items[index]);
        progress_update(index, shared->batches.count);
    }
    emit_all(&worker);
    EACH (cell, worker.cells)
        free(cell->histogram);
    EACH (part, worker.parts)
        free(part->memory);
    free(worker.parts.items);
    free(worker.cells.items);
    free(worker.in_use.items);
    free(worker.facts.items);
    text_free(&worker.packed);
    chunk_reader_free(worker.reader);
    return NULL;
}

static void plan_batches(struct shared *shared, const struct process *process)
{
    struct batch *batch = NULL;
    EACH (chunk, process->chunks) {
        if (!batch || batch->count == CHUNKS_IN_BATCH || batch->first->thread != chunk->thread)
            *(batch = PUSH(shared->batches)) = (struct batch){process, chunk, 0};
        batch->count++;
    }
}

void aggregate(struct run *run, const struct aggregation *aggregation)
{
    struct shared shared = {.aggregation = aggregation, .lock = PTHREAD_MUTEX_INITIALIZER};
    EACH (process, run->processes)
        if (selection_has_process(aggregation->selection, *process))
            plan_batches(&shared, *process);

    VECTOR(pthread_t) helpers = {0};
    pthread_t helper;
    while (helpers.count + 1 < aggregation->jobs && helpers.count + 1 < shared.batches.count &&
           pthread_create(&helper, NULL, work, &shared) == 0)
        *PUSH(helpers) = helper;
    log_line("folding %zu batches of chunks on %zu threads", shared.batches.count,
             helpers.count + 1);
    work(&shared);
    EACH (thread, helpers)
        pthread_join(*thread, NULL);

    EACH (process, run->processes) {
        uintptr_t unreadable = (uintptr_t)map_get(&shared.unreadable, (*process)->number);
        if (unreadable)
            run_add_unreadable(run, *process, unreadable);
    }
    map_clear(&shared.unreadable, NULL);
    free(helpers.items);
    free(shared.batches.items);
}
