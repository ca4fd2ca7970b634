/*
 * An uncontended lock that is taken with no other held concerns its own thread alone, so a thread's
 * calls of that kind are summed in one tight loop. All other calls are merged by time.
 */
#include "analysis/locks/pass.h"
#include "analysis/records/walk.h"

#include <errno.h>

#define CHUNKS_AT_ONCE 4 /* after so many with no stop, reading ahead is tried */

/* Raw times wrap around, so only their differences mean anything. */
static uint64_t timebase_raw(const struct timebase *timebase, int64_t time_ns)
{
    double raw = ((double)time_ns - (double)timebase->origin_ns) / timebase->scale;
    raw = raw < 0x1p61 ? raw : 0x1p61;
    return timebase->origin + (uint64_t)(int64_t)(raw > -0x1p61 ? raw : -0x1p61);
}

static void add_wait(struct lock_use *use, const struct lock_event *event, bool inner)
{
    uint64_t wait = event->end - event->start;
    use->wait += wait;
    use->own_wait += inner ? 0 : wait;
    use->longest_wait = wait > use->longest_wait ? wait : use->longest_wait;
}

/* ---- Holds ---- */

static void forget_hold(struct lock_thread *thread, size_t index)
{
    size_t after = --thread->held_count - index;
    memmove(&thread->held[index], &thread->held[index + 1], after * sizeof *thread->held);
    memmove(&thread->holds[index], &thread->holds[index + 1], after * sizeof *thread->holds);
}

/* The index of the innermost hold of the lock before `before`, or -1. */
static int find_hold(const struct lock_thread *thread, uint64_t address, size_t before)
{
    int index = (int)before - 1;
    while (index >= 0 && thread->held[index].address != address)
        index--;
    return index;
}

static void end_hold(struct pass *pass, struct lock_thread *thread, size_t index, uint64_t now)
{
    const struct taken_lock *lock = &thread->held[index];
    uint64_t time = count_hold(&thread->holds[index], now);
    int outer = find_hold(thread, lock->address, index);
    if (outer >= 0)
        thread->holds[outer].counted += time;
    else
        holders_add_hold(&pass->waits,
                         (struct lock_span){lock->address, now - time, now, lock->shared},
                         (struct holder){pass->process, lock->site, .thread = thread->number});
    forget_hold(thread, index);
}

static void take(struct pass *pass, struct lock_thread *thread, struct taken_lock lock,
                 struct lock_use *use, uint64_t now, bool waits)
{
    if (pass->order && use && waits && thread->held_count > 0)
        lock_order_take(pass->order, thread->number, thread->held, thread->held_count, lock, now);
    if (thread->held_count == MAX_HELD) {
        forget_hold(thread, 0);
        pass->analysis->too_many_held = true;
    }
    begin_hold(thread, thread->held_count, lock, use, now);
}

/* ---- The calls that are merged ---- */

static void add_contention(struct pass *pass, struct lock_thread *thread,
                           const struct lock_event *event)
{
    struct lock_use *use = use_of(pass, thread, event);
    if (!use)
        return;
    use->contended++;
    add_wait(use, event, event->site == thread->inner_site && event->start == thread->inner_start);
    if (process_has_every_call(pass->process) &&
        process_saw_every_call(pass->process, CATEGORY_THREADS))
        holders_add_wait(&pass->waits,
                         (struct lock_span){event->address, event->start, event->end,
                                            pass->sites[event->site].call.shared},
                         &use->holders);
}

static void add_take(struct pass *pass, struct lock_thread *thread, const struct lock_event *event)
{
    const struct lock_call *call = &pass->sites[event->site].call;
    struct lock_use *use = use_of(pass, thread, event);
    if (event->flags & RECORD_INNER) {
        thread->inner_site = event->site;
        thread->inner_start = event->start;
    }
    if (!(event->flags & (RECORD_FAILED | RECORD_UNWOUND)) || event->result == EOWNERDEAD)
        take(pass, thread, (struct taken_lock){event->address, event->site, call->shared}, use,
             event->end, !call->gives_up);
    else if (use && call->tries)
        use->failed_tries++;
}

static void add_release(struct pass *pass, struct lock_thread *thread,
                        const struct lock_event *event)
{
    int index = find_hold(thread, event->address, thread->held_count);
    if (index >= 0)
        end_hold(pass, thread, (size_t)index, event->start);
    else if (pass->order)
        lock_order_distrust(pass->order, event->address);
}

/* The hold goes on afterwards as another acquisition, from the site that first took the lock. */
static void add_condition(struct pass *pass, struct lock_thread *thread,
                          const struct lock_event *event)
{
    int index = find_hold(thread, event->address, thread->held_count);
    if (index < 0)
        return;
    struct lock_event again = *event;
    struct taken_lock lock = thread->held[index];
    again.site = lock.site;
    struct lock_use *use = use_of(pass, thread, &again);
    end_hold(pass, thread, (size_t)index, event->start);
    if (use)
        use->condition_wait += event->end - event->start;
    /* A wait that was cancelled has no end, and so the hold after it has no start. */
    if (!(event->flags & RECORD_UNWOUND))
        take(pass, thread, lock, use, event->end, true);
}

static void add_barrier(struct pass *pass, struct lock_thread *thread,
                        const struct lock_event *event)
{
    struct lock_event arrival = *event;
    arrival.address = pass->sites[event->site].call.parameter < 0 ? 0 : event->address;
    struct lock_use *use = use_of(pass, thread, &arrival);
    if (use) {
        use->acquisitions++;
        add_wait(use, event, event->flags & RECORD_INNER);
    }
}

static void add_next(struct pass *pass, struct lock_thread *thread)
{
    const struct lock_event *event = &thread->next;
    enum lock_action action = pass->sites[event->site].call.action;
    bool failed = event->flags & RECORD_FAILED;
    if (thread->contended)
        add_contention(pass, thread, event);
    else if (action == LOCK_TAKE)
        add_take(pass, thread, event);
    else if (action == LOCK_RELEASE && !failed)
        add_release(pass, thread, event);
    else if (action == LOCK_CONDITION)
        add_condition(pass, thread, event);
    else if (action == LOCK_BARRIER)
        add_barrier(pass, thread, event);
    else if (action == LOCK_CREATE && pass->order && !failed)
        lock_order_create(pass->order, event->address);
    else if (action == LOCK_DESTROY && pass->order && !failed)
        lock_order_destroy(pass->order, event->address);
}

/* ---- Reading a thread ---- */

struct reading {
    struct pass *pass;
    struct lock_thread *thread;
};

/* True for a record that has to wait for its turn. */
ALWAYS_INLINE bool read_record(void *context, const struct event *record)
{
    struct pass *pass = ((struct reading *)context)->pass;
    struct lock_thread *thread = ((struct reading *)context)->thread;
    const struct lock_call *call = &pass->sites[record->site_id].call;
    if (!call->action)
        return false;
    struct lock_event event = lock_event_of(pass, thread, call, record);
    if (__builtin_expect(add_alone(pass, thread, call, &event), 1))
        return false;
    thread->contended = call->action == LOCK_CONTENDED;
    if (thread->contended) {
        if (record->values[1] >= pass->process->sites.count ||
            pass->sites[record->values[1]].call.action != LOCK_TAKE)
            return false;
        event.site = event.start == thread->slow_start && thread->slow_site
                         ? thread->slow_site
                         : (uint32_t)record->values[1];
    }
    thread->next = event;
    return true;
}

/* Lets the cursor go on to its next few chunks. False after the thread's last. */
static bool extend(struct pass *pass, struct lock_thread *thread, struct chunk_range *unread)
{
    if (thread->is_quiet)
        unread->first = read_ahead(pass, thread, (struct chunk_range){unread->first, thread->end});
    thread->is_quiet = true;
    unread->end =
        thread->end - unread->first > CHUNKS_AT_ONCE ? unread->first + CHUNKS_AT_ONCE : thread->end;
    return unread->first != unread->end;
}

static bool step(void *context, struct walk_thread *walked)
{
    struct pass *pass = context;
    struct lock_thread *thread = walked->state;
    if (!thread) {
        thread = walked->state = allocate(sizeof *thread);
        thread->number = walked->cursor.thread;
        thread->end = walked->cursor.unread.end;
        walked->cursor.dull_sites = pass->dull_sites;
        extend(pass, thread, &walked->cursor.unread);
    }
    do {
        if (cursor_visit(&walked->cursor, true, read_record, &(struct reading){pass, thread})) {
            walked->time = (int64_t)thread->next.start;
            thread->is_quiet = false;
            return true;
        }
    } while (extend(pass, thread, &walked->cursor.unread));
    dictionary_clear(&thread->uses, NULL);
    *PUSH(pass->ended) = thread;
    return false;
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

/* Ends the holds that a thread was left with. By now, all the waits for them are known. */
static void free_thread(struct pass *pass, struct lock_thread *thread)
{
    while (thread->held_count > 0) {
        size_t last = thread->held_count - 1;
        uint64_t end = last_hold_end(pass->process, thread->number, thread->held[last].address);
        if (end) {
            end_hold(pass, thread, last, end);
            continue;
        }
        /* It may have been let go while the recording was paused. */
        if (pass->order)
            lock_order_distrust(pass->order, thread->held[last].address);
        forget_hold(thread, last);
    }
    free(thread);
}

static void read_threads(struct pass *pass)
{
    struct scan scan = scan_of_categories(CATEGORY_THREADS);
    struct walk walk = walk_begin(&scan, pass->process, step, pass);
    for (struct walk_thread *walked; (walked = walk_next(&walk));)
        add_next(pass, walked->state);
    walk_end(&walk);
    scan_end(&scan);
    free_readers(pass);
    while (pass->ended.count > 0)
        free_thread(pass, pass->ended.items[--pass->ended.count]);
    free(pass->ended.items);
}

/* False when no site has to do with locks. */
static bool find_sites(struct pass *pass, bool *releases)
{
    bool any = false;
    EACH (site, pass->process->sites) {
        struct lock_call *call = &pass->sites[site - pass->process->sites.items].call;
        if (site->function)
            *call = lock_call_of(site->function);
        if (call->action)
            pass->dull_sites &= ~site_bit((size_t)(site - pass->process->sites.items));
        any |= call->action == LOCK_TAKE || call->action == LOCK_BARRIER;
        *releases |= call->action == LOCK_RELEASE;
    }
    return any;
}

void locks_analyse(struct lock_analysis *analysis, const struct selection *selection, unsigned jobs)
{
    const struct process *process = analysis->process;
    struct lock_site *sites OWNED = allocate(process->sites.count * sizeof *sites);
    struct pass pass = {analysis, process, .sites = sites, .dull_sites = ~0ULL, .jobs = jobs};
    bool releases = false;
    if (!find_sites(&pass, &releases))
        return;
    pass.from = timebase_raw(&process->timebase, selection->from_ns);
    pass.width = timebase_raw(&process->timebase, selection->until_ns) - pass.from;

    if (releases && process->thread_list.count > 1 && process_has_every_call(process) &&
        process_saw_every_call(process, CATEGORY_THREADS))
        pass.order = lock_order_new(process);
    read_threads(&pass);
    if (pass.order)
        analysis->too_many_pairs = !lock_order_finish(pass.order, &analysis->inversions);
    holders_finish(&pass.waits);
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
