/*
 * Most calls concern their own thread alone, and a thread's are read in one tight loop. It stops
 * only at what other threads bear on, and those stops are taken in the order of time.
 */
#include "analysis/locks/locks.h"

#include "analysis/locks/calls.h"
#include "support/heap.h"

#include <errno.h>

#define MAX_HELD 48
#define MAX_VARIABLE_USES 100000
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A site, and its last use, which serves `width` addresses from `from` for one thread. */
struct place {
    struct lock_call call;
    const struct track *track;
    uint64_t from, width;
    struct lock_use *use;
};

struct hold {
    uint64_t from;
    uint64_t counted;     /* of its time, already, by the same thread taking the lock again */
    struct lock_use *use; /* NULL outside the selection */
};

/* A record, in raw times. */
struct lock_event {
    uint32_t site, flags;
    uint64_t address, start, end, result;
};

/* One thread. */
struct track {
    uint32_t thread;
    const struct chunk *next, *end;
    struct decoder decoder;
    struct record_history history;
    struct text unpacked;
    struct map uses;
    size_t held_count;
    struct taken_lock held[MAX_HELD];
    struct hold holds[MAX_HELD];
    struct lock_event stop;
    bool contended;       /* the stop is that fact, with the site of its call */
    uint32_t inner_site;  /* of the last lock that a library took inside a traced call */
    uint64_t inner_start; /* likewise */
};

struct pass {
    struct lock_analysis *analysis;
    const struct process *process;
    uint64_t from, width; /* the selected time */
    struct chunk_reader *reader;
    struct place *places; /* by site */
    VECTOR(struct track *) heap;
    struct map waits;
    struct lock_order *order; /* NULL where it cannot be told */
};

/* Raw times wrap around, so only their differences mean anything. */
static uint64_t timebase_raw(const struct timebase *timebase, int64_t time_ns)
{
    double raw = ((double)time_ns - (double)timebase->origin_ns) / timebase->scale;
    raw = raw < 0x1p61 ? raw : 0x1p61;
    return timebase->origin + (uint64_t)(int64_t)(raw > -0x1p61 ? raw : -0x1p61);
}

/* ---- Uses ---- */

/* Sets the addresses that share a use with this one: itself, or all between two modules. */
static uint64_t find_variable(const struct pass *pass, struct place *place, uint64_t address)
{
    uint64_t from = UNNAMED_CRITICAL_SECTION + 1, until = UINT64_MAX;
    place->from = address;
    place->width = 1;
    if (address == UNNAMED_CRITICAL_SECTION || module_holding(pass->process, address))
        return pass->analysis->uses.count < MAX_VARIABLE_USES ? address : 0;
    EACH (module, pass->process->modules) {
        if (*module && (*module)->end <= address && (*module)->end > from)
            from = (*module)->end;
        if (*module && (*module)->start > address && (*module)->start < until)
            until = (*module)->start;
    }
    place->from = from;
    place->width = until - from;
    return 0;
}

__attribute__((noinline)) static struct lock_use *find_use(struct pass *pass, struct track *track,
                                                           uint32_t site, uint64_t address)
{
    struct place *place = &pass->places[site];
    uint64_t variable = place->use && address - place->from < place->width
                            ? place->use->variable
                            : find_variable(pass, place, address);
    uint64_t key = variable << 16 ^ site;
    place->track = track;
    place->use = map_get(&track->uses, key);
    if (!place->use) {
        place->use = *PUSH(pass->analysis->uses) = allocate(sizeof *place->use);
        *place->use = (struct lock_use){track->thread, site, .variable = variable};
        map_set(&track->uses, key, place->use);
    }
    return place->use;
}

/* NULL for a call outside the selected time. */
ALWAYS_INLINE struct lock_use *use_of(struct pass *pass, struct track *track,
                                      const struct lock_event *event)
{
    const struct place *place = &pass->places[event->site];
    if (event->start - pass->from >= pass->width)
        return NULL;
    return __builtin_expect(place->track == track && event->address - place->from < place->width, 1)
               ? place->use
               : find_use(pass, track, event->site, event->address);
}

static void add_wait(struct lock_use *use, const struct lock_event *event, bool inner)
{
    uint64_t wait = event->end - event->start;
    use->wait += wait;
    use->own_wait += inner ? 0 : wait;
    use->longest_wait = wait > use->longest_wait ? wait : use->longest_wait;
}

/* ---- Holds ---- */

ALWAYS_INLINE void begin_hold(struct track *track, struct taken_lock lock, struct lock_use *use,
                              uint64_t now)
{
    track->held[track->held_count] = lock;
    track->holds[track->held_count++] = (struct hold){now, 0, use};
    if (use)
        use->acquisitions++;
}

ALWAYS_INLINE uint64_t count_hold(const struct hold *hold, uint64_t now)
{
    uint64_t time = now > hold->from ? now - hold->from : 0;
    if (hold->use) {
        hold->use->holds++;
        hold->use->hold += time > hold->counted ? time - hold->counted : 0;
    }
    return time;
}

static void forget_hold(struct track *track, size_t index)
{
    size_t after = --track->held_count - index;
    memmove(&track->held[index], &track->held[index + 1], after * sizeof *track->held);
    memmove(&track->holds[index], &track->holds[index + 1], after * sizeof *track->holds);
}

/* The place of the innermost hold of the lock before `before`, or -1. */
static int find_hold(const struct track *track, uint64_t address, size_t before)
{
    int index = (int)before - 1;
    while (index >= 0 && track->held[index].address != address)
        index--;
    return index;
}

static void end_hold(struct pass *pass, struct track *track, size_t index, uint64_t now)
{
    const struct taken_lock *lock = &track->held[index];
    uint64_t time = count_hold(&track->holds[index], now);
    int outer = find_hold(track, lock->address, index);
    if (outer >= 0)
        track->holds[outer].counted += time;
    else
        holders_add_hold(&pass->waits,
                         (struct lock_span){lock->address, now - time, now, lock->shared},
                         lock->site, track->thread);
    forget_hold(track, index);
}

static void take(struct pass *pass, struct track *track, struct taken_lock lock,
                 struct lock_use *use, uint64_t now, bool waits)
{
    if (pass->order && use && waits && track->held_count > 0)
        lock_order_take(pass->order, track->thread, track->held, track->held_count, lock);
    if (track->held_count == MAX_HELD)
        forget_hold(track, 0);
    begin_hold(track, lock, use, now);
}

/* ---- The stops ---- */

static void add_contention(struct pass *pass, struct track *track, const struct lock_event *event)
{
    struct lock_use *use = use_of(pass, track, event);
    if (!use)
        return;
    use->contended++;
    add_wait(use, event, event->site == track->inner_site && event->start == track->inner_start);
    if (process_has_every_call(pass->process))
        holders_add_wait(&pass->waits,
                         (struct lock_span){event->address, event->start, event->end,
                                            pass->places[event->site].call.shared},
                         &use->holders);
}

static void add_take(struct pass *pass, struct track *track, const struct lock_event *event)
{
    const struct lock_call *call = &pass->places[event->site].call;
    struct lock_use *use = use_of(pass, track, event);
    if (event->flags & RECORD_INNER) {
        track->inner_site = event->site;
        track->inner_start = event->start;
    }
    if (!(event->flags & (RECORD_FAILED | RECORD_UNWOUND)) || event->result == EOWNERDEAD)
        take(pass, track, (struct taken_lock){event->address, event->site, call->shared}, use,
             event->end, !call->gives_up);
    else if (use && call->tries)
        use->failed_tries++;
}

static void add_release(struct pass *pass, struct track *track, const struct lock_event *event)
{
    int index = find_hold(track, event->address, track->held_count);
    if (index >= 0)
        end_hold(pass, track, (size_t)index, event->start);
    else if (pass->order)
        lock_order_distrust(pass->order, event->address);
}

/* The hold goes on afterwards as another acquisition, from the site that first took the lock. */
static void add_condition(struct pass *pass, struct track *track, const struct lock_event *event)
{
    int index = find_hold(track, event->address, track->held_count);
    if (index < 0)
        return;
    struct lock_event again = *event;
    struct taken_lock lock = track->held[index];
    again.site = lock.site;
    struct lock_use *use = use_of(pass, track, &again);
    end_hold(pass, track, (size_t)index, event->start);
    if (use)
        use->condition_wait += event->end - event->start;
    /* A wait that was cancelled has no end, and so the hold after it has no start. */
    if (!(event->flags & RECORD_UNWOUND))
        take(pass, track, lock, use, event->end, true);
}

static void add_barrier(struct pass *pass, struct track *track, const struct lock_event *event)
{
    struct lock_event arrival = *event;
    arrival.address = pass->places[event->site].call.place < 0 ? 0 : event->address;
    struct lock_use *use = use_of(pass, track, &arrival);
    if (use) {
        use->acquisitions++;
        add_wait(use, event, event->flags & RECORD_INNER);
    }
}

static void take_stop(struct pass *pass, struct track *track)
{
    const struct lock_event *event = &track->stop;
    enum lock_action action = pass->places[event->site].call.action;
    bool failed = event->flags & RECORD_FAILED;
    if (track->contended)
        add_contention(pass, track, event);
    else if (action == LOCK_TAKE)
        add_take(pass, track, event);
    else if (action == LOCK_RELEASE && !failed)
        add_release(pass, track, event);
    else if (action == LOCK_CONDITION)
        add_condition(pass, track, event);
    else if (action == LOCK_BARRIER)
        add_barrier(pass, track, event);
    else if (action == LOCK_CREATE && pass->order && !failed)
        lock_order_create(pass->order, event->address);
    else if (action == LOCK_DESTROY && pass->order && !failed)
        lock_order_destroy(pass->order, event->address);
}

/* ---- Reading a thread ---- */

static void load(struct pass *pass, struct track *track, const struct chunk *chunk)
{
    struct chunk_reader *reader = pass->reader;
    track->decoder = (struct decoder){0};
    if (chunk_reader_load(reader, pass->process, chunk) == 0 &&
        (reader->header.categories & CATEGORY_THREADS) && chunk_reader_unpack(reader) == 0)
        track->decoder =
            decoder_begin_apart(reader, &track->history, pass->process, &track->unpacked);
}

/* Whether the event is an outermost lock or its unlock that no other thread bears on. */
ALWAYS_INLINE bool add_alone(struct pass *pass, struct track *track, const struct lock_call *call,
                             const struct lock_event *event)
{
    if (call->action == LOCK_TAKE && !event->flags && track->held_count == 0) {
        begin_hold(track, (struct taken_lock){event->address, event->site, call->shared},
                   use_of(pass, track, event), event->end);
        return true;
    }
    if (call->action == LOCK_RELEASE && !event->flags && track->held_count == 1 &&
        track->held[0].address == event->address &&
        !address_set_has(&pass->analysis->contended, event->address)) {
        count_hold(&track->holds[0], event->start);
        track->held_count = 0;
        return true;
    }
    return false;
}

/* False at the chunk's end. */
static bool read_to_stop(struct pass *pass, struct track *track)
{
    struct decoder decoder = track->decoder;
    struct event record;
    while (decoder_next(&decoder, &record, true)) {
        const struct lock_call *call = &pass->places[record.site_id].call;
        if (!call->action)
            continue;
        struct lock_event event = {record.site_id, record.flags, lock_address(call, record.values),
                                   decoder.start,  decoder.end,  record.result};
        if (__builtin_expect(add_alone(pass, track, call, &event), 1))
            continue;
        track->contended = call->action == LOCK_CONTENDED;
        if (track->contended) {
            if (record.values[1] >= decoder.site_count ||
                pass->places[record.values[1]].call.action != LOCK_TAKE)
                continue;
            event.site = (uint32_t)record.values[1];
        }
        track->stop = event;
        track->decoder = decoder;
        return true;
    }
    return false;
}

/* False after the thread's last record. */
static bool advance(struct pass *pass, struct track *track)
{
    while (!read_to_stop(pass, track)) {
        if (track->next == track->end)
            return false;
        load(pass, track, track->next++);
    }
    return true;
}

/* When a lock that the thread never let go stopped being held, or 0 if that is not known. */
static uint64_t last_hold_end(const struct process *process, uint32_t thread, uint64_t address)
{
    bool held = false;
    EACH (call, process->pending)
        if (call->thread == thread && call->values[1] == address &&
            lock_call_of(call->site->function).action == LOCK_CONDITION)
            return call->start;
    EACH (lock, process->held)
        held |= lock->thread == thread && lock->address == address;
    return held ? timebase_raw(&process->timebase, process->last_known_ns) : 0;
}

/* Its holds are put off to the very end, when all waits for them are known. */
static void end_track(struct track *track)
{
    text_free(&track->unpacked);
    map_clear(&track->uses, NULL);
}

static void free_track(struct pass *pass, struct track *track)
{
    while (track->held_count > 0) {
        size_t last = track->held_count - 1;
        uint64_t end = last_hold_end(pass->process, track->thread, track->held[last].address);
        if (end) {
            end_hold(pass, track, last, end);
            continue;
        }
        /* It may have been let go while the recording was paused. */
        if (pass->order)
            lock_order_distrust(pass->order, track->held[last].address);
        forget_hold(track, last);
    }
    free(track);
}

/* ---- Merging the threads ---- */

static bool stops_before(const struct track *a, const struct track *b)
{
    return a->stop.start < b->stop.start;
}

/* A thread that has ended goes behind the heap. */
static void advance_in_heap(struct pass *pass, size_t place)
{
    struct track **heap = pass->heap.items, *track = heap[place];
    if (!advance(pass, track)) {
        end_track(track);
        heap[place] = heap[--pass->heap.count];
        heap[pass->heap.count] = track;
    }
    HEAP_SINK(pass->heap, place, stops_before);
}

static void merge(struct pass *pass)
{
    struct track *track = NULL;
    EACH (chunk, pass->process->chunks) {
        if (!track || track->thread != chunk->thread) {
            track = *PUSH(pass->heap) = allocate(sizeof *track);
            track->thread = chunk->thread;
            track->next = chunk;
        }
        track->end = chunk + 1;
    }
    size_t count = pass->heap.count;
    for (size_t place = count; place-- > 0;)
        advance_in_heap(pass, place);
    while (pass->heap.count > 0) {
        take_stop(pass, pass->heap.items[0]);
        advance_in_heap(pass, 0);
    }
    for (size_t i = 0; i < count; i++)
        free_track(pass, pass->heap.items[i]);
    free(pass->heap.items);
}

/* False when no site has to do with locks. */
static bool find_places(struct pass *pass, bool *releases)
{
    bool any = false;
    EACH (site, pass->process->sites) {
        struct lock_call *call = &pass->places[site - pass->process->sites.items].call;
        if (site->function)
            *call = lock_call_of(site->function);
        any |= call->action == LOCK_TAKE || call->action == LOCK_BARRIER;
        *releases |= call->action == LOCK_RELEASE;
    }
    return any;
}

void locks_analyse(struct lock_analysis *analysis, const struct selection *selection)
{
    const struct process *process = analysis->process;
    struct place *places OWNED = allocate(process->sites.count * sizeof *places);
    struct pass pass = {analysis, process, .places = places};
    bool releases = false;
    if (!find_places(&pass, &releases))
        return;
    pass.from = timebase_raw(&process->timebase, selection->from_ns);
    pass.width = timebase_raw(&process->timebase, selection->until_ns) - pass.from;
    pass.reader = chunk_reader_new();
    if (releases && process->thread_list.count > 1 && process_has_every_call(process))
        pass.order = lock_order_new(process);
    merge(&pass);
    if (pass.order)
        analysis->too_many_pairs = !lock_order_finish(pass.order, &analysis->inversions);
    holders_finish(&pass.waits);
    chunk_reader_free(pass.reader);
}

void locks_free(struct lock_analysis *analysis)
{
    EACH (use, analysis->uses) {
        free((*use)->holders.items);
        free(*use);
    }
    free(analysis->uses.items);
    free(analysis->inversions.items);
    free(analysis->contended.bits);
}
