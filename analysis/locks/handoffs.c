#include "analysis/locks/handoffs.h"

#include "analysis/mpi/traffic.h"
#include "analysis/records/walk.h"
#include "formats/trace/wait_facts.h"
#include "support/dictionary.h"

#define ADDRESS_BITS 47
#define LONGEST_LOOK_NS 5000000

const char *const handoff_kind_names[HANDOFF_KINDS] = {
    [HANDOFF_PYTHON_GIL] = "python gil",
    [HANDOFF_PYTHON_LOCK] = "python lock",
    [HANDOFF_JAVA_MONITOR] = "java monitor",
    [HANDOFF_JAVA_LOCK] = "java lock",
    [HANDOFF_FUTEX] = "futex",
};

enum { WAITED = 1, RELEASED, BLOCKED, WOKE };
enum { FIELD_LOCK, FIELD_KIND, FIELD_WOKEN, FIELD_HELD };

const struct fact_kind handoff_facts[] = {
    [WAITED] = {"pthread", "waited", {"lock", "kind", "woken"}},
    [RELEASED] = {"pthread", "released", {"lock", "kind", NULL, "held"}},
    [BLOCKED] = {WAIT_API, "blocked", {"object", "kind"}},
    [WOKE] = {WAIT_API, "woke", {"futex", NULL, NULL, "held"}},
    {0},
};

static uint64_t field_of(const struct fact_layout *layout, const uint64_t *values, int field)
{
    return layout->indexes[field] < 0 ? 0 : values[layout->indexes[field]];
}

bool handoff_read(const struct process *process, const struct fact_layout *layout,
                  const uint64_t *values, int64_t start_ns, struct handoff *handoff)
{
    const uint64_t kind = field_of(layout, values, FIELD_KIND);
    const uint64_t lock = field_of(layout, values, FIELD_LOCK);
    const int64_t held_ns = timebase_duration(
        &process->timebase, (int64_t)(field_of(layout, values, FIELD_HELD) & INT64_MAX));
    if (!layout->kind || (layout->kind == BLOCKED && kind != BLOCKED_ON_FUTEX) ||
        (layout->kind < BLOCKED && (kind == HANDOFF_NONE || kind >= HANDOFF_FUTEX)))
        return false;
    *handoff = (struct handoff){
        layout->kind < BLOCKED ? (enum handoff_kind)kind : HANDOFF_FUTEX,
        layout->kind == RELEASED || layout->kind == WOKE,
        layout->kind != WAITED || field_of(layout, values, FIELD_WOKEN),
        lock & SHARED_LOCK ? lock
                           : (lock ^ (uint64_t)process->number << ADDRESS_BITS) & ~SHARED_LOCK,
        start_ns - held_ns};
    return true;
}

struct handoff_thread {
    const struct fact_layout *layouts; /* by site */
    struct handoff next;
    struct handoff_use *use; /* of its latest wait, unless it has released a lock since */
    uint64_t lock;
    int64_t waited_ns, until_ns; /* a wait that starts by then is more of the same */
};

struct pass {
    const struct selection *selection;
    handoff_uses *uses;
    struct map layouts; /* by the process's number */
    struct dictionary uses_by_key;
    struct map waits;
};

static const struct fact_layout *layouts_of(struct pass *pass, const struct process *process)
{
    struct fact_layout *layouts = map_get(&pass->layouts, process->number);
    if (layouts)
        return layouts;
    map_set(&pass->layouts, process->number,
            layouts = allocate((process->sites.count + 1) * sizeof *layouts));
    EACH (site, process->sites)
        if (site->function && site->function->fact)
            layouts[site - process->sites.items] = fact_layout_of(site->function, handoff_facts);
    return layouts;
}

static bool step(void *context, struct walk_thread *walked)
{
    struct thread_cursor *cursor = &walked->cursor;
    struct handoff_thread *thread = walked->state;
    if (!thread) {
        thread = walked->state = allocate(sizeof *thread);
        thread->layouts = layouts_of(context, cursor->process);
    }
    while (cursor_next(cursor, false)) {
        const struct event *event = &cursor->event;
        walked->time = event->start_ns;
        if (thread->layouts[event->site_id].kind &&
            handoff_read(cursor->process, &thread->layouts[event->site_id], event->values,
                         event->start_ns, &thread->next))
            return true;
    }
    free(thread);
    return false;
}

/* A futex is waited for inside a library, and has its user's line only in a slow call's stack. */
static uint32_t site_of(const struct thread_cursor *cursor)
{
    return (uint32_t)(event_stack_site(cursor->process, &cursor->event) -
                      cursor->process->sites.items);
}

static struct handoff_use *use_of(struct pass *pass, const struct thread_cursor *cursor,
                                  enum handoff_kind kind)
{
    const uint32_t key[] = {cursor->process->number, cursor->thread, site_of(cursor), kind};
    struct dictionary_entry *entry = dictionary_add(&pass->uses_by_key, KEY_OF(key));
    if (!entry->value) {
        struct handoff_use *use = entry->value = *PUSH(*pass->uses) = allocate(sizeof *use);
        *use = (struct handoff_use){cursor->process, cursor->thread, site_of(cursor), .kind = kind};
    }
    return entry->value;
}

/* Times may be negative, where a span's are not. */
static struct lock_span span_between(uint64_t lock, int64_t from_ns, int64_t until_ns)
{
    return (struct lock_span){lock, (uint64_t)from_ns + (1ULL << 62),
                              (uint64_t)until_ns + (1ULL << 62), false};
}

/* Such a wait cannot be given up. Its thread only wakes now and then, and may spin for a while. */
static bool wakes_to_look(const struct handoff *wait)
{
    return !wait->was_woken &&
           (wait->kind == HANDOFF_JAVA_MONITOR || wait->kind == HANDOFF_PYTHON_GIL);
}

static void add_wait(struct pass *pass, struct handoff_thread *thread,
                     const struct thread_cursor *cursor)
{
    const struct event *event = &cursor->event;
    const int64_t end_ns = event->start_ns + event->duration_ns;
    if (!selection_has_time(pass->selection, event->start_ns))
        return;
    struct handoff_use *use = use_of(pass, cursor, thread->next.kind);
    if (use != thread->use || thread->lock != thread->next.lock ||
        event->start_ns > thread->until_ns) {
        use->waits++;
        thread->waited_ns = 0;
    }
    thread->use = use;
    thread->lock = thread->next.lock;
    thread->until_ns = end_ns + (wakes_to_look(&thread->next) ? LONGEST_LOOK_NS : SAME_WAIT_NS);
    thread->waited_ns = sum_known(thread->waited_ns, event->duration_ns);
    use->wait_ns = sum_known(use->wait_ns, event->duration_ns);
    use->longest_ns = thread->waited_ns > use->longest_ns ? thread->waited_ns : use->longest_ns;
    holders_add_wait(&pass->waits, span_between(thread->lock, event->start_ns, end_ns),
                     &use->holders);
}

static void add_release(struct pass *pass, struct handoff_thread *thread,
                        const struct thread_cursor *cursor)
{
    thread->use = NULL;
    holders_add_hold(
        &pass->waits,
        span_between(thread->next.lock, thread->next.held_from_ns, cursor->event.start_ns),
        (struct holder){cursor->process, site_of(cursor), .thread = cursor->thread});
}

void handoffs_analyse(const struct process *const *processes, size_t count,
                      const struct selection *selection, handoff_uses *uses)
{
    struct pass pass = {selection, .uses = uses};
    struct scan scan = scan_of_categories(CATEGORY_THREADS);
    struct walk walk = walk_begin(&scan, processes[0], step, &pass);
    for (size_t i = 1; i < count; i++)
        walk_add(&walk, &scan, processes[i]);
    for (struct walk_thread *walked; (walked = walk_next(&walk));) {
        struct handoff_thread *thread = walked->state;
        (thread->next.is_release ? add_release : add_wait)(&pass, thread, &walked->cursor);
    }
    walk_end(&walk);
    scan_end(&scan);
    holders_finish(&pass.waits);
    dictionary_clear(&pass.uses_by_key, NULL);
    map_clear(&pass.layouts, free);
}

void handoff_uses_free(handoff_uses *uses)
{
    EACH (use, *uses) {
        free((*use)->holders.items);
        free(*use);
    }
    free(uses->items);
}
