/*
 * The dependencies between threads: locks, conditions, semaphores, barriers, and starts and joins.
 *
 * ordered_locks.c chooses the locks that come here. One preempted holder is enough for that, so a
 * lock that is brief and mostly free orders only the calls that did wait.
 */
#include "analysis/path/builder.h"

#include "analysis/locks/calls.h"
#include "analysis/path/thread_actions.h"

#define LEAST_ORDERING_HOLD_NS 100000
#define CHANCE_WAITS 16 /* for one lock, and another for each TAKES_PER_CHANCE_WAIT */
#define TAKES_PER_CHANCE_WAIT 100
#define STARTED_TOGETHER_NS 50000000

struct barrier_round {
    struct point *arrivals;
    struct phase phase;
    size_t inside;
};

/* What is at one address, or is known by one thread's handle. */
struct object {
    struct point *released, *written; /* by anybody, and by one who held it alone */
    bool is_held_alone;
    int64_t taken_ns, held_ns; /* of the latest hold */
    uint64_t takes, waits;
    struct barrier_round *round; /* which nobody has left yet */
    struct point_queue posts;
    uint64_t credit; /* what is left of a semaphore's first value */
    bool is_private;
    bool is_lock; /* a semaphore that threads have waited for as one of Python's locks */
    struct point *ended, *joined;
    int64_t woken_ns, leeway_ns; /* of a thread that ended as soon as something woke it */
};

/* Threads that one thread started at about one time, with one routine. */
struct siblings {
    struct phase phase;
    size_t alive, references;
    uint64_t routine;
    const struct site *site; /* where Python or Java started them; else NULL */
    int64_t latest_ns;
};

static enum action action_of(const struct function *function, struct role *role)
{
    static const struct {
        const char *functions;
        enum action action;
        unsigned parameters;
    } others[] = {
        {"pthread_cond_signal,pthread_cond_broadcast,cnd_signal,cnd_broadcast", SIGNAL, 1},
        {"sem_init", SEM_INIT, 3},
        {"sem_post", SEM_POST, 1},
        {"sem_*wait", SEM_WAIT, 1},
        {"pthread_create,thrd_create", CREATE, 3},
        {"pthread_*join*,thrd_join", JOIN, 1},
    };
    struct lock_call lock = lock_call_of(function);
    role->parameter = lock.action ? lock.parameter : 0;
    if (lock.action == LOCK_TAKE)
        return lock.shared ? TAKE_SHARED : strcmp(lock.kind, "spin") == 0 ? TAKE_SPINNING : TAKE;
    if (lock.action)
        return lock.action == LOCK_RELEASE     ? RELEASE
               : lock.action == LOCK_CONDITION ? CONDITION
               : lock.action == LOCK_BARRIER   ? BARRIER
               : lock.action == LOCK_CONTENDED ? CONTENDED
                                               : OTHER;
    for (size_t i = 0; i < LENGTH(others) && !function->fact; i++)
        if (function->prototype.count >= others[i].parameters &&
            span_matches_any(span_of(function->name), others[i].functions))
            return others[i].action;
    return OTHER;
}

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    (void)request;
    if (function->category != CATEGORY_THREADS || strcmp(function->api, WAIT_API) == 0)
        return false;
    enum action action = role->action = action_of(function, role);
    role->relevance = action == OTHER                         ? NEVER
                      : action <= RELEASE || action == SIGNAL ? IF_ORDERED
                                                              : ALWAYS;
    return true;
}

/* ---- Objects ---- */

static struct object *object_at(struct thread_line *thread, uint64_t address)
{
    return map_value(&thread->state->objects, address, sizeof(struct object));
}

/* Forked processes have a shared semaphore at the same address. */
static struct object *shared_semaphore(struct builder *builder, const struct process *process,
                                       uint64_t address)
{
    while (process->forked && process->parent)
        process = process->parent;
    const uint64_t key[] = {process->number, address};
    return dictionary_value(&builder->semaphores, KEY_OF(key), sizeof(struct object));
}

static struct object *semaphore_at(struct builder *builder, struct thread_line *thread,
                                   uint64_t address)
{
    struct object *shared = shared_semaphore(builder, thread->state->process, address);
    return shared->is_private ? object_at(thread, address) : shared;
}

static void object_forget(struct lines *lines, struct object *object)
{
    point_replace(lines, &object->released, NULL);
    point_replace(lines, &object->written, NULL);
    point_replace(lines, &object->ended, NULL);
    point_replace(lines, &object->joined, NULL);
    queue_free(lines, &object->posts);
}

/* ---- Phases ---- */

/* A rank's phases are those of its job. */
static bool has_phases(const struct thread_line *thread)
{
    return thread->state->process->rank == UNKNOWN;
}

static void set_peers(struct builder *builder, const struct thread_line *thread, enum peers peers)
{
    struct path_line *line = &builder->lines.graph->lines.items[thread->line.id];
    line->peers = peers > line->peers ? peers : line->peers;
}

static void release_siblings(struct siblings *siblings)
{
    if (siblings && --siblings->references == 0)
        free(siblings);
}

static void leave_siblings(struct builder *builder, struct siblings *siblings)
{
    if (siblings && --siblings->alive == 0)
        phase_close(&builder->lines, &siblings->phase, BALANCE_THREADS);
    release_siblings(siblings);
}

static void leave_round(struct builder *builder, struct thread_line *thread)
{
    struct barrier_round *round = thread->round;
    thread->round = NULL;
    if (round && --round->inside == 0) {
        point_release(&builder->lines, round->arrivals);
        free(round);
    }
}

/* ---- Starts and ends ---- */

static void create(struct builder *builder, struct thread_line *thread, uint64_t routine)
{
    struct siblings *siblings = thread->started;
    int64_t now_ns = thread->line.now_ns;
    /* Python and Java start all threads with one routine, so there the line tells them apart. */
    const struct site *site = thread->call.site->managed ? thread->call.site : NULL;
    if (!siblings || siblings->routine != routine || !is_same_place(site, siblings->site) ||
        siblings->alive == 0 || now_ns - siblings->latest_ns > STARTED_TOGETHER_NS) {
        release_siblings(siblings);
        siblings = thread->started = allocate(sizeof *siblings);
        *siblings = (struct siblings){.references = 1, .routine = routine, .site = site};
    }
    siblings->alive++;
    siblings->references++;
    siblings->latest_ns = now_ns;
    /* What a thread does before it starts others is not work that they could share. */
    if (has_phases(thread))
        line_arrive(&builder->lines, &thread->line, NULL);
    *PUSH(thread->state->creations) =
        (struct creation){line_post(&builder->lines, &thread->line, now_ns), siblings};
}

struct point *threads_start(struct builder *builder, struct thread_line *thread)
{
    struct process_state *state = thread->state;
    if (state->creations.count == 0)
        return NULL;
    struct creation creation = state->creations.items[0];
    memmove(state->creations.items, state->creations.items + 1,
            --state->creations.count * sizeof creation);
    thread->siblings = creation.siblings;
    if (has_phases(thread))
        line_arrive(&builder->lines, &thread->line, NULL);
    return creation.point;
}

/* A thread that naps until a flag is set has waited for the one that set it, and then joined it. */
static void end_naps(struct builder *builder, struct thread_line *thread,
                     const struct point *joined, int64_t time_ns)
{
    struct line *line = &thread->line;
    const struct polling *polling = &line->polling;
    if (!joined || !line_is_polling(line, time_ns) || polling->count < NAPS_OF_A_POLL ||
        joined->time_ns < polling->latest_start_ns)
        return;
    struct wait wait = {
        line, call_activity(&builder->lines, line, ACTIVITY_BLOCKED, polling->name, polling->site),
        time_ns, .ends_polls = true};
    wait_join(&builder->lines, &wait, joined);
    wait_end(&builder->lines, &wait);
}

/* How near to the end of the line's latest waits a join must be, to be taken for their cause. */
static int64_t leeway_ns(const struct line *line)
{
    int64_t tenth_ns = (line->polling.latest_end_ns - line->polling.since_ns) / 10;
    return tenth_ns < PROMPT_NS ? tenth_ns : PROMPT_NS;
}

static bool joins(const struct thread_line *joiner, const struct thread *joined)
{
    const struct call_record *record = joiner->call.records.items;
    return joiner->has_call && joiner->call.topic && record->role->topic == &threads_path_topic &&
           record->role->action == JOIN && record->values[0] == joined->handle;
}

void threads_join_stopper(struct builder *builder, struct thread_line *thread, struct wait *wait)
{
    const int64_t most_ns = leeway_ns(&thread->line);
    if (!thread->thread || thread->end_ns == UNKNOWN || thread->end_ns - wait->end_ns >= most_ns)
        return;
    EACH (item, thread->state->threads) {
        struct thread_line *other = *item;
        if (!joins(other, thread->thread) || llabs(other->call.start_ns - wait->end_ns) >= most_ns)
            continue;
        struct point *point = line_post(&builder->lines, &other->line,
                                        other->in_call ? other->line.now_ns : wait->end_ns);
        wait_join(&builder->lines, wait, point);
        point_release(&builder->lines, point);
    }
}

static void note_last_wait(struct object *object, const struct line *line, int64_t time_ns)
{
    const struct polling *polling = &line->polling;
    bool was_woken = line_is_polling(line, time_ns) && !polling->only_sleeps;
    object->woken_ns = polling->latest_end_ns;
    object->leeway_ns = was_woken ? leeway_ns(line) : 0;
}

void threads_end(struct builder *builder, struct thread_line *thread, int64_t time_ns)
{
    bool by_itself = thread->end_ns != UNKNOWN && thread->thread;
    if (by_itself) {
        struct object *object = object_at(thread, thread->thread->handle);
        note_last_wait(object, &thread->line, time_ns);
        end_naps(builder, thread, object->joined, time_ns);
        point_replace(&builder->lines, &object->joined, NULL);
        point_replace(&builder->lines, &object->ended,
                      line_post(&builder->lines, &thread->line, time_ns));
    }
    if (by_itself && thread->siblings && has_phases(thread)) {
        line_arrive(&builder->lines, &thread->line, &thread->siblings->phase);
        set_peers(builder, thread, PEERS_STARTED_TOGETHER);
    }
    leave_siblings(builder, thread->siblings);
    release_siblings(thread->started);
    leave_round(builder, thread);
}

void threads_forget(struct builder *builder, struct process_state *state)
{
    EACH_SLOT (slot, state->objects)
        object_forget(&builder->lines, slot->value);
    EACH_SLOT (slot, state->futexes)
        point_release(&builder->lines, slot->value);
    map_clear(&state->futexes, NULL);
}

void threads_free_process(struct builder *builder, struct process_state *state)
{
    threads_forget(builder, state);
    map_clear(&state->objects, free);
    EACH (creation, state->creations) {
        point_release(&builder->lines, creation->point);
        leave_siblings(builder, creation->siblings);
    }

    free(state->creations.items);
    free(state->ordered.bits);
    free(state->with_condition.bits);
}

void threads_free(struct builder *builder)
{
    EACH (entry, builder->semaphores)
        object_forget(&builder->lines, entry->value);
    dictionary_clear(&builder->semaphores, free);
}

/* ---- Calls ---- */

static uint64_t address_of(const struct call_record *record)
{
    return record->role->parameter < 0 ? UNNAMED_CRITICAL_SECTION
                                       : record->values[record->role->parameter];
}

static void release(struct builder *builder, struct thread_line *thread, struct object *lock)
{
    point_replace(&builder->lines, &lock->released,
                  line_post(&builder->lines, &thread->line, thread->line.now_ns));
    if (lock->is_held_alone)
        point_replace(&builder->lines, &lock->written, point_share(lock->released));
    lock->is_held_alone = false;
    lock->held_ns = thread->line.now_ns - lock->taken_ns;
}

static void enter_barrier(struct builder *builder, struct thread_line *thread,
                          struct object *barrier)
{
    struct barrier_round *round = thread->round =
        barrier->round ? barrier->round : allocate(sizeof *round);
    barrier->round = round;
    round->inside++;
    line_post_to(&builder->lines, &thread->line, thread->line.now_ns, &round->arrivals);
    if (has_phases(thread)) {
        line_arrive(&builder->lines, &thread->line, &round->phase);
        set_peers(builder, thread, PEERS_THREADS);
    }
}

static void init_semaphore(struct builder *builder, struct thread_line *thread,
                           const uint64_t *values)
{
    shared_semaphore(builder, thread->state->process, values[0])->is_private = !(int)values[1];
    struct object *semaphore = semaphore_at(builder, thread, values[0]);
    queue_free(&builder->lines, &semaphore->posts);
    semaphore->credit = (uint32_t)values[2];
    semaphore->is_lock = false;
}

void threads_note_lock(struct builder *builder, struct thread_line *thread)
{
    const struct call_record *record = thread->call.records.items;
    if (record->role->topic == &threads_path_topic && record->role->action == SEM_POST)
        semaphore_at(builder, thread, record->values[0])->is_lock = true;
}

void threads_note_nap(struct thread_line *thread)
{
    if (!thread->produces && !thread->line.lock &&
        line_set_timer(&thread->line, thread->call.end_ns))
        thread->naps = true;
}

void threads_note_waking(struct thread_line *thread)
{
    if (thread->naps && thread->line.now_ns < thread->line.timer.until_ns) {
        thread->produces = true;
        thread->line.timer = (struct timer){0};
    }
}

/* A wait that times out is a nap, unless a later one at the same site is woken. */
static void time_out(struct builder *builder, struct thread_line *thread)
{
    const struct path_call *call = &thread->call;
    thread->line.current =
        call_activity(&builder->lines, &thread->line, ACTIVITY_BLOCKED, call->name, call->site);
    line_poll(&builder->lines, &thread->line, call->end_ns, false, true);
    /* Java sleeps on a condition. */
    if (call->site->managed &&
        span_matches_any(span_of(call->site->managed->frames->function), "Thread.sleep*")) {
        thread->waits_for_threads = false;
        thread->sleeps++;
        threads_note_nap(thread);
        return;
    }
    thread->line.timed_ns += call->end_ns - call->start_ns;
    if (line_set_timer(&thread->line, call->end_ns))
        thread->naps = false;
}

/* The fact comes alone where the lock is not ordered. It knows the site of its call. */
static void name_contention(struct builder *builder, struct thread_line *thread, uint64_t site)
{
    const struct process *process = thread->state->process;
    struct path_call *call = &thread->call;
    if (site >= process->sites.count || !process->sites.items[site].function)
        return;
    call->site = &process->sites.items[site];
    call->name = call->site->function->name;
    thread->line.current =
        call_activity(&builder->lines, &thread->line, ACTIVITY_CALL, call->name, call->site);
}

static void enter(struct builder *builder, struct thread_line *thread)
{
    struct lines *lines = &builder->lines;
    struct line *line = &thread->line;
    const struct call_record *record = thread->call.records.items;
    const enum action action =
        record->role->topic == &threads_path_topic ? record->role->action : OTHER;
    const bool failed = thread->call.flags & RECORD_FAILED;
    thread->waits_for_threads =
        action == CONDITION || action == JOIN || action == SEM_WAIT || action == BARRIER;
    if (action == RELEASE && address_of(record) == line->lock_address)
        line->lock = NULL;
    if (action == CONDITION || (action == RELEASE && !failed))
        release(builder, thread, object_at(thread, address_of(record)));
    if (failed && thread->waits_for_threads)
        time_out(builder, thread);
    if (action == CONTENDED)
        name_contention(builder, thread, record->values[1]);
    if (failed)
        return;
    if (action == SIGNAL || action == SEM_POST)
        threads_note_waking(thread);
    if (action == SIGNAL)
        release(builder, thread, object_at(thread, record->values[0]));
    else if (action == BARRIER)
        enter_barrier(builder, thread, object_at(thread, address_of(record)));
    else if (action == SEM_INIT)
        init_semaphore(builder, thread, record->values);
    else if (action == SEM_POST)
        queue_add(lines, &semaphore_at(builder, thread, record->values[0])->posts,
                  line_post(lines, line, line->now_ns), 0);
    else if (action == CREATE)
        create(builder, thread,
               record->values[strcmp(thread->call.name, "thrd_create") == 0 ? 1 : 2]);
    else if (action == JOIN)
        point_replace(lines, &object_at(thread, record->values[0])->joined,
                      line_post(lines, line, line->now_ns));
}

static bool is_mostly_free(const struct object *lock)
{
    return lock->held_ns < LEAST_ORDERING_HOLD_NS &&
           lock->waits <= CHANCE_WAITS + lock->takes / TAKES_PER_CHANCE_WAIT;
}

static void take(struct lines *lines, struct thread_line *thread, struct wait *wait,
                 uint64_t address, bool shared)
{
    struct object *lock = object_at(thread, address);
    const struct point *point = shared ? lock->written : lock->released;
    const bool has_waited = wait_covers(wait, point);
    if (point && point->line != wait->line->id &&
        (has_waited || !is_mostly_free(lock) ||
         address_set_has(&thread->state->with_condition, address)))
        wait_join(lines, wait, point);
    lock->is_held_alone = !shared;
    lock->taken_ns = wait->end_ns;
    lock->takes++;
    lock->waits += has_waited;
}

static void take_semaphore(struct lines *lines, struct wait *wait, struct object *semaphore)
{
    if (semaphore->credit > 0) {
        semaphore->credit--;
        return;
    }
    struct point *post = queue_take(lines, &semaphore->posts, 0, wait);
    if (!semaphore->is_lock || wait_covers(wait, post))
        wait_join(lines, wait, post);
    point_release(lines, post);
}

/* All have entered by the time that the first leaves. */
static void leave_barrier(struct builder *builder, struct thread_line *thread, struct wait *wait,
                          struct object *barrier)
{
    if (barrier->round == thread->round) {
        phase_close(&builder->lines, &thread->round->phase, BALANCE_THREADS);
        barrier->round = NULL;
    }
    wait_join(&builder->lines, wait, thread->round->arrivals);
    leave_round(builder, thread);
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    struct lines *lines = &builder->lines;
    const struct call_record *record = thread->call.records.items;
    const enum action action =
        record->role->topic == &threads_path_topic ? record->role->action : OTHER;
    struct wait wait = call_wait(thread);
    wait.sleeps = action != TAKE_SPINNING;
    wait.skips_timers = action != BARRIER && action != JOIN;
    wait.ends_polls = thread->waits_for_threads && line_polls_at(&thread->line, thread->call.site);
    if (action == BARRIER && thread->round) {
        leave_barrier(builder, thread, &wait, object_at(thread, address_of(record)));
    } else if (thread->call.flags & (RECORD_FAILED | RECORD_UNWOUND)) {
        thread->sleeps += thread->waits_for_threads;
        return;
    } else if (action >= TAKE && action <= TAKE_SPINNING) {
        take(lines, thread, &wait, address_of(record), action == TAKE_SHARED);
        if (!thread->line.lock) {
            thread->line.lock = thread->call.site;
            thread->line.lock_address = address_of(record);
        }
    } else if (action == CONDITION) {
        if (wait_covers(&wait, object_at(thread, record->values[0])->released))
            wait_join(lines, &wait, object_at(thread, record->values[0])->released);
        take(lines, thread, &wait, address_of(record), false);
    } else if (action == SEM_WAIT) {
        take_semaphore(lines, &wait, semaphore_at(builder, thread, record->values[0]));
    } else if (action == JOIN) {
        struct object *joined = object_at(thread, record->values[0]);
        /* An event loop that wakes just as it is joined was told to stop, and has held up nobody.
         */
        if (llabs(joined->woken_ns - thread->call.start_ns) >= joined->leeway_ns)
            wait_join(lines, &wait, joined->ended);
        point_replace(lines, &joined->ended, NULL);
        point_replace(lines, &joined->joined, NULL);
    } else {
        return;
    }
    thread->sleeps += wait.has_cause;
    /* Taking a free lock does not end a run of timed-out waits. */
    if (wait.has_cause || thread->waits_for_threads)
        wait_end(lines, &wait);
}

const struct path_topic threads_path_topic = {classify, enter, .leave = leave};
