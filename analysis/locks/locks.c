/*
 * An uncontended lock that is taken with no other held concerns its own thread alone, so a thread's
 * calls of that kind are summed in one tight loop. All other calls are merged by time.
 */
#include "analysis/locks/locks.h"

#include "analysis/locks/calls.h"
#include "analysis/records/walk.h"
#include "support/dictionary.h"

#include <errno.h>

#define MAX_HELD 48
#define MAX_VARIABLE_USES 100000
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/*
 * A site, with its latest use cached. That is for one thread, `width` addresses from `from`, and
 * the selected time in which no module came or went at those addresses.
 */
struct lock_site {
    struct lock_call call;
    const struct lock_thread *thread;
    uint64_t from, width, since, duration;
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

struct lock_thread {
    uint32_t number;
    struct dictionary uses;
    size_t held_count;
    struct taken_lock held[MAX_HELD];
    struct hold holds[MAX_HELD];
    struct lock_event next; /* which waits for its turn */
    bool contended;         /* `next` is that fact, with the site of its call */
    uint32_t inner_site;    /* of the last lock that a library took inside a traced call */
    uint64_t inner_start;   /* likewise */
    uint32_t slow_site;     /* of the last lock that was slow to take, with its stack */
    uint64_t slow_start;
};

struct pass {
    struct lock_analysis *analysis;
    const struct process *process;
    uint64_t from, width; /* the selected time */

    struct lock_site *sites; /* by site */
    VECTOR(struct lock_thread *) ended;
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

/* Narrows the cached time to what lies between two changes of the module, around `now`. */
static void narrow_time(struct lock_site *cached, const struct module *module, uint64_t now)
{
    const uint64_t *changes = module->changes.items;
    size_t low = 0, high = module->changes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (changes[middle] <= now)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0 && changes[low - 1] - cached->since < cached->duration) {
        cached->duration -= changes[low - 1] - cached->since;
        cached->since = changes[low - 1];
    }
    if (low < module->changes.count && changes[low] - cached->since < cached->duration)
        cached->duration = changes[low] - cached->since;
}

/* Sets the addresses and the time that share a use: one in a module, or all between two modules. */
static void find_extent(const struct pass *pass, struct lock_site *cached, uint64_t address,
                        uint64_t now)
{
    uint64_t from = UNNAMED_CRITICAL_SECTION + 1, until = UINT64_MAX;
    bool alone = address == UNNAMED_CRITICAL_SECTION;
    cached->since = pass->from;
    cached->duration = pass->width;
    EACH (entry, pass->process->modules) {
        const struct module *module = *entry;
        if (!module)
            continue;
        if (module->end <= address) {
            from = module->end > from ? module->end : from;
        } else if (module->start > address) {
            until = module->start < until ? module->start : until;
        } else {
            alone = true;
            narrow_time(cached, module, now);
        }
    }
    cached->from = alone ? address : from;
    cached->width = alone ? 1 : until - from;
}

ALWAYS_INLINE bool is_cached(const struct lock_site *cached, uint64_t address, uint64_t now)
{
    return address - cached->from < cached->width && now - cached->since < cached->duration;
}

__attribute__((noinline)) static struct lock_use *find_use(struct pass *pass,
                                                           struct lock_thread *thread,
                                                           uint32_t site, uint64_t address,
                                                           uint64_t now)
{
    struct lock_site *cached = &pass->sites[site];
    struct lock_use wanted = {.thread = thread->number, .site = site};
    if (now - pass->from >= pass->width)
        return NULL;
    if (is_cached(cached, address, now)) {
        wanted.variable = cached->use->variable;
        wanted.module = cached->use->module;
    } else {
        find_extent(pass, cached, address, now);
        wanted.module = cached->width == 1 ? process_module_at(pass->process, address, now) : NULL;
        wanted.variable = wanted.module || address == UNNAMED_CRITICAL_SECTION ? address : 0;
    }
    if (wanted.variable && pass->analysis->uses.count >= MAX_VARIABLE_USES) {
        const uint64_t known[] = {site, wanted.variable, (uintptr_t)wanted.module};
        if (!dictionary_get(&thread->uses, KEY_OF(known))) {
            wanted = (struct lock_use){.thread = thread->number, .site = site};
            pass->analysis->too_many_variables = true;
        }
    }
    const uint64_t key[] = {site, wanted.variable, (uintptr_t)wanted.module};
    struct dictionary_entry *entry = dictionary_add(&thread->uses, KEY_OF(key));
    if (!entry->value)
        entry->value = *PUSH(pass->analysis->uses) =
            memcpy(allocate(sizeof wanted), &wanted, sizeof wanted);
    cached->thread = thread;
    return cached->use = entry->value;
}

/* NULL for a call outside the selected time. */
ALWAYS_INLINE struct lock_use *use_of(struct pass *pass, struct lock_thread *thread,
                                      const struct lock_event *event)
{
    const struct lock_site *cached = &pass->sites[event->site];
    return __builtin_expect(
               cached->thread == thread && is_cached(cached, event->address, event->start), 1)
               ? cached->use
               : find_use(pass, thread, event->site, event->address, event->start);
}

static void add_wait(struct lock_use *use, const struct lock_event *event, bool inner)
{
    uint64_t wait = event->end - event->start;
    use->wait += wait;
    use->own_wait += inner ? 0 : wait;
    use->longest_wait = wait > use->longest_wait ? wait : use->longest_wait;
}

/* ---- Holds ---- */

ALWAYS_INLINE void begin_hold(struct lock_thread *thread, struct taken_lock lock,
                              struct lock_use *use, uint64_t now)
{
    thread->held[thread->held_count] = lock;
    thread->holds[thread->held_count++] = (struct hold){now, 0, use};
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
    begin_hold(thread, lock, use, now);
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

/* Adds an outermost lock, or its unlock where nobody waited for it. False for any other call. */
ALWAYS_INLINE bool add_alone(struct pass *pass, struct lock_thread *thread,
                             const struct lock_call *call, const struct lock_event *event)
{
    if (call->action == LOCK_TAKE && !event->flags && thread->held_count == 0) {
        begin_hold(thread, (struct taken_lock){event->address, event->site, call->shared},
                   use_of(pass, thread, event), event->end);
        return true;
    }
    if (call->action == LOCK_RELEASE && !event->flags && thread->held_count == 1 &&
        thread->held[0].address == event->address &&
        !address_set_has(&pass->analysis->contended, event->address)) {
        count_hold(&thread->holds[0], event->start);
        thread->held_count = 0;
        return true;
    }
    return false;
}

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
    struct lock_event event = {record->site_id, record->flags, lock_address(call, record->values),
                               record->start,   record->end,   record->result};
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
    } else if (call->action == LOCK_TAKE && record->flags & RECORD_STACK) {
        thread->slow_site = event.site =
            (uint32_t)(event_stack_site(pass->process, record) - pass->process->sites.items);
        thread->slow_start = event.start;
    }
    thread->next = event;
    return true;
}

static bool step(void *context, struct walk_thread *walked)
{
    struct pass *pass = context;
    struct lock_thread *thread = walked->state;
    if (!thread) {
        thread = walked->state = allocate(sizeof *thread);
        thread->number = walked->cursor.thread;
    }
    if (cursor_visit(&walked->cursor, true, read_record, &(struct reading){pass, thread})) {
        walked->time = (int64_t)thread->next.start;
        return true;
    }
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
        any |= call->action == LOCK_TAKE || call->action == LOCK_BARRIER;
        *releases |= call->action == LOCK_RELEASE;
    }
    return any;
}

void locks_analyse(struct lock_analysis *analysis, const struct selection *selection)
{
    const struct process *process = analysis->process;
    struct lock_site *sites OWNED = allocate(process->sites.count * sizeof *sites);
    struct pass pass = {analysis, process, .sites = sites};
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
