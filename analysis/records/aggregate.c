#include "analysis/records/aggregate.h"

#include "analysis/records/cursor.h"
#include "analysis/records/histogram.h"
#include "support/messages.h"
#include "support/parallel.h"

#include <pthread.h>

/* Small enough that threads finish together, also when one traced thread made all the calls. */
#define CHUNKS_IN_BATCH 16
#define FACTS_IN_BATCH 4096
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
    struct fact_layout *layouts; /* for each listener; NULL unless one has the site's fact */
};

struct batch {
    const struct process *process;
    struct chunk_range chunks;
    size_t damaged;
};

/* Facts are handed over in batches, to take the lock seldom. */
struct kept_fact {
    struct event event;
    uint64_t values[RECORD_MAX_VALUES];
};

struct worker {
    const struct aggregation *aggregation;
    pthread_mutex_t *lock; /* for the callbacks */
    struct scan scan;
    const struct process *process;
    uint32_t thread;
    uint64_t sites; /* of its batch, as in a chunk */
    int64_t tid;
    VECTOR(struct cell) cells; /* by site */
    VECTOR(uint32_t) in_use;
    VECTOR(struct kept_fact) facts;
    struct text packed;
};

struct shared {
    const struct aggregation *aggregation;
    VECTOR(struct batch) batches;
    VECTOR(struct worker *) workers; /* each is made by its own thread */
    pthread_mutex_t lock;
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
        .process = worker->process,
        .tid = worker->tid,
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
    if (cell->count > 0 && worker->aggregation->calls) {
        pthread_mutex_lock(worker->lock);
        worker->aggregation->calls(worker->aggregation->context, &part);
        pthread_mutex_unlock(worker->lock);
    }
    cell->count = cell->errors = cell->total_ns = cell->inner_ns = cell->max_ns = cell->width = 0;
    cell->merged_polls = 0;
    cell->min_ns = UINT64_MAX;
}

static void emit_facts(struct worker *worker)
{
    pthread_mutex_lock(worker->lock);
    EACH (kept, worker->facts) {
        const struct fact_layout *layout = worker->cells.items[kept->event.site_id].layouts;
        kept->event.values = kept->values;
        EACH (listening, worker->aggregation->listeners) {
            struct fact fact = {worker->process, worker->tid, layout++, &kept->event};
            if (fact.layout->kind)
                listening->listener->take(listening->state, &fact);
        }
    }
    pthread_mutex_unlock(worker->lock);
    worker->facts.count = 0;
}

static void emit_all(struct worker *worker)
{
    emit_facts(worker);
    EACH (site, worker->in_use) {
        emit_cell(worker, *site);
        worker->cells.items[*site].in_use = false;
        free(worker->cells.items[*site].layouts);
    }
    worker->in_use.count = 0;
}

static struct fact_layout *find_layouts(const struct aggregation *aggregation,
                                        const struct function *function)
{
    struct fact_layout *layouts = NULL;
    for (size_t i = 0; i < aggregation->listeners.count; i++) {
        struct fact_layout layout =
            fact_layout_of(function, aggregation->listeners.items[i].listener->kinds);
        if (!layout.kind)
            continue;
        layouts = layouts ? layouts : allocate(aggregation->listeners.count * sizeof *layouts);
        layouts[i] = layout;
    }
    return layouts;
}

static void add_fact(struct worker *worker, const struct event *event)
{
    struct kept_fact *kept = PUSH(worker->facts);
    kept->event = *event;
    memcpy(kept->values, event->values, sizeof kept->values);
    if (worker->facts.count == FACTS_IN_BATCH)
        emit_facts(worker);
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

/* Makes the cell that of the call's interval, and lets the calls after it take the fast path. */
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

__attribute__((noinline)) static void add_unusual(struct worker *worker, const struct event *copy)
{
    const struct event event = *copy;
    const struct process *process = worker->process;
    struct cell *cell = &worker->cells.items[event.site_id];
    worker->sites |= site_bit(event.site_id);
    if (!cell->in_use) {
        *PUSH(worker->in_use) = event.site_id;
        *cell = (struct cell){.min_ns = UINT64_MAX, .histogram = cell->histogram, .in_use = true};
        cell->layouts = find_layouts(worker->aggregation, event.site->function);
    }
    if (cell->layouts)
        add_fact(worker, &event);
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

struct summing {
    struct worker *worker;
    struct cell *cells;
};

static inline __attribute__((always_inline)) bool add_record(void *context,
                                                             const struct event *event)
{
    const struct summing *summing = context;
    struct cell *cell = &summing->cells[event->site_id];
    if (__builtin_expect((uint64_t)(event->start_ns - cell->from_ns) < cell->width &&
                             !(event->flags & UNUSUAL),
                         1))
        add_duration(cell, (uint64_t)event->duration_ns);
    else {
        const struct event copy = *event;
        add_unusual(summing->worker, &copy);
    }
    return false;
}

static struct worker *worker_new(struct shared *shared)
{
    struct worker *worker = allocate(sizeof *worker);
    *worker = (struct worker){shared->aggregation, &shared->lock,
                              .scan = scan_begin(shared->aggregation->selection)};
    return worker;
}

static void worker_finish(struct worker *worker)
{
    emit_all(worker);
    EACH (cell, worker->cells)
        free(cell->histogram);
    free(worker->cells.items);
    free(worker->in_use.items);
    free(worker->facts.items);
    text_free(&worker->packed);
    scan_end(&worker->scan);
    free(worker);
}

/* Where the selection has skipped chunks, their sites are not known. */
static void note_sites(const struct worker *worker, const struct batch *batch)
{
    const struct selection *selection = worker->aggregation->selection;
    struct chunk *all = batch->process->chunks.items;
    if (selection->categories == CATEGORY_ALL && selection->from_ns == INT64_MIN &&
        selection->until_ns == INT64_MAX)
        for (const struct chunk *chunk = batch->chunks.first; chunk < batch->chunks.end; chunk++)
            all[chunk - all].sites = worker->sites;
}

static void sum_batch(void *context, size_t worker_number, size_t index)
{
    struct shared *shared = context;
    struct batch *batch = &shared->batches.items[index];
    struct worker *worker = shared->workers.items[worker_number];
    if (!worker)
        worker = shared->workers.items[worker_number] = worker_new(shared);
    struct thread_cursor cursor = cursor_begin(&worker->scan, batch->process, batch->chunks);
    if (cursor.process != worker->process || cursor.thread != worker->thread) {
        emit_all(worker);
        worker->process = cursor.process;
        worker->thread = cursor.thread;
        worker->tid = cursor.tid;
        VECTOR_REACH(worker->cells, cursor.process->sites.count);
    }
    /* Each site's first record then takes the slow path, which notes it. */
    worker->sites = 0;
    EACH (site, worker->in_use)
        worker->cells.items[*site].width = 0;
    cursor_visit(&cursor, false, add_record, &(struct summing){worker, worker->cells.items});
    note_sites(worker, batch);
    batch->damaged = cursor.damaged;
    /* A bucket has 32 bits. */
    EACH (site, worker->in_use)
        if (worker->cells.items[*site].count >= MAX_CELL_COUNT)
            emit_cell(worker, *site);
}

static void plan_batches(struct shared *shared, const struct process *process)
{
    EACH_THREAD_RANGE (chunks, process) {
        for (const struct chunk *first = chunks.first, *end; first < chunks.end; first = end) {
            end = chunks.end - first > CHUNKS_IN_BATCH ? first + CHUNKS_IN_BATCH : chunks.end;
            *PUSH(shared->batches) = (struct batch){process, {first, end}, 0};
        }
    }
}

static void add_damage(struct run *run, const struct batch *batches, size_t count)
{
    size_t damaged = 0;
    for (size_t i = 0; i < count; i++) {
        damaged += batches[i].damaged;
        if (damaged && (i + 1 == count || batches[i + 1].process != batches[i].process)) {
            run_add_unreadable(run, batches[i].process, damaged);
            damaged = 0;
        }
    }
}

void aggregate(struct run *run, const struct aggregation *aggregation)
{
    struct shared shared = {.aggregation = aggregation, .lock = PTHREAD_MUTEX_INITIALIZER};
    EACH (process, run->processes)
        if (selection_has_process(aggregation->selection, *process))
            plan_batches(&shared, *process);
    VECTOR_REACH(shared.workers, parallel_workers(aggregation->jobs, shared.batches.count));
    log_line("summing %zu batches of chunks on %zu threads", shared.batches.count,
             shared.workers.count);
    in_parallel(aggregation->jobs, shared.batches.count, sum_batch, &shared);
    EACH (worker, shared.workers)
        if (*worker)
            worker_finish(*worker);
    add_damage(run, shared.batches.items, shared.batches.count);
    free(shared.workers.items);
    free(shared.batches.items);
}
