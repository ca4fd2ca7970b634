#include "analysis/hangs/hangs.h"

#include "analysis/locks/calls.h"
#include "analysis/locks/names.h"

/* Ranks also wait for each other in passing, while messages are on their way. */
#define SHORTEST_RANK_DEADLOCK_NS 500000000
/*
 * A running program's threads are read one after another, and may have moved in between. And a
 * thread that takes a recursive mutex or a read lock is not kept waiting by its holder.
 */
#define SHORTEST_DOUBTFUL_DEADLOCK_NS 100000000
#define MAX_MEMBERS_NAMED 8

/* The innermost open call of a thread, and the one other that it cannot go on without. */
struct waiter {
    size_t index; /* among the blocked calls */
    struct waiter *blocker;
    const struct waiter *visited_from;
    bool is_rank;
};

struct search {
    struct run *run;
    struct symbols *symbols;
    struct hangs hangs;
    VECTOR(struct waiter) waiters;
    struct map by_thread, by_rank;
};

static uint64_t pair(int64_t high, int64_t low)
{
    return (uint64_t)high << 32 ^ (uint32_t)low;
}

static struct blocked_call *call_of(const struct search *search, const struct waiter *waiter)
{
    return &search->hangs.blocked.items[waiter->index];
}

static const struct function *function_of(const struct blocked_call *blocked)
{
    return blocked->call->site->function;
}

static bool is_named(const struct blocked_call *blocked, const char *patterns)
{
    return span_matches_any(span_of(function_of(blocked)->name), patterns);
}

static const char *keep(struct search *search, char *text)
{
    return pool_adopt(&search->run->pool, text);
}

/* ---- Threads ---- */

/* A thread that waits on a condition has let go of its mutex meanwhile. */
static bool has_let_go(const struct search *search, const struct waiter *holder, uint64_t lock)
{
    const struct blocked_call *blocked = holder ? call_of(search, holder) : NULL;
    return blocked && lock_call_of(function_of(blocked)).action == LOCK_CONDITION &&
           blocked->call->values[1] == lock;
}

static void explain_lock(struct search *search, struct waiter *waiter)
{
    struct blocked_call *blocked = call_of(search, waiter);
    const struct process *process = blocked->process;
    struct lock_call call = lock_call_of(function_of(blocked));
    uint64_t lock = lock_address(&call, blocked->call->values);
    struct text text = {0};
    text_add_lock(&text, search->symbols, process_module_at(process, lock, blocked->call->start),
                  lock);
    size_t holders = 0;
    EACH (held, process->held) {
        struct waiter *holder = map_get(&search->by_thread, pair(process->number, held->thread));
        if (held->address != lock || has_let_go(search, holder, lock) ||
            !process_thread(process, held->thread) || ++holders > MAX_MEMBERS_NAMED)
            continue;
        text_printf(&text, holders == 1 ? ", held by thread %lld" : " and %lld",
                    (long long)process_tid(process, held->thread));
        /* An unlock that no agent saw leaves its thread as a holder. */
        if (holder && !call.gives_up && process_saw_every_call(process, CATEGORY_THREADS))
            waiter->blocker = holder;
    }
    blocked->waits_for = keep(search, text_take(&text));
}

static void explain_join(struct search *search, struct waiter *waiter)
{
    struct blocked_call *blocked = call_of(search, waiter);
    const struct process *process = blocked->process;
    const struct thread *target = map_get(&process->threads_by_handle, blocked->call->values[0]);
    if (!target)
        return;
    blocked->waits_for = keep(search, format("thread %lld", (long long)target->tid));
    if (is_named(blocked, "pthread_join,thrd_join"))
        waiter->blocker = map_get(&search->by_thread, pair(process->number, target->number));
}

/* ---- Ranks ---- */

/* The first rank that is not in the same collective. */
static void explain_collective(struct search *search, struct waiter *waiter)
{
    struct blocked_call *blocked = call_of(search, waiter);
    const struct process *process = blocked->process;
    for (int64_t rank = 0;
         rank < process->world_size && (size_t)rank < search->run->processes.count; rank++) {
        struct waiter *other = map_get(&search->by_rank, pair(process->job, rank));
        if (other &&
            strcmp(function_of(call_of(search, other))->name, function_of(blocked)->name) == 0)
            continue;
        if (!waiter->blocker && (other || !blocked->waits_for)) {
            blocked->waits_for = keep(search, format("rank %lld", (long long)rank));
            waiter->blocker = other;
        }
        if (other)
            break;
    }
}

static void explain_rank(struct search *search, struct waiter *waiter)
{
    struct blocked_call *blocked = call_of(search, waiter);
    uint64_t kind = blocked->call->waits_for >> WAIT_KIND_SHIFT;
    int64_t peer = (int32_t)blocked->call->waits_for;
    if (kind == WAIT_ALL_RANKS) {
        explain_collective(search, waiter);
    } else if (kind == WAIT_RECEIVE_FROM || kind == WAIT_SEND_TO) {
        blocked->waits_for = keep(search, format("rank %lld to %s", (long long)peer,
                                                 kind == WAIT_SEND_TO ? "receive" : "send"));
        waiter->blocker = map_get(&search->by_rank, pair(blocked->process->job, peer));
    }
}

/* ---- Cycles ---- */

static void add_member(struct search *search, const struct waiter *member, struct text *subject,
                       struct text *message)
{
    const struct blocked_call *blocked = call_of(search, member);
    const char *site = symbols_site(search->symbols, blocked->call->site);
    char *who OWNED = member->is_rank ? format("rank %lld", (long long)blocked->process->rank)
                                      : format("thread %lld", (long long)blocked->tid);
    text_separate(subject, ", ");
    text_add(subject, who);
    text_separate(message, "; ");
    text_printf(message, "%s is in %s%s%s, and waits for %s", who, function_of(blocked)->name,
                site ? " at " : "", site ? site : "", blocked->waits_for);
}

static void report_cycle(struct search *search, const struct waiter *first)
{
    struct text subject = {0}, message = {0};
    int64_t cost_ns = INT64_MAX, shortest_ns = 0;
    size_t members = 0;
    const struct waiter *member = first;
    do {
        const struct blocked_call *blocked = call_of(search, member);
        const struct process *process = blocked->process;
        /* When a process was killed unseen, it is taken to have lasted as long as the run. */
        bool seen = process->end_ns != UNKNOWN || process->status == STATUS_RUNNING;
        int64_t until_ns = seen ? process->last_known_ns : search->run->end_ns;
        if (until_ns - blocked->start_ns < cost_ns)
            cost_ns = until_ns - blocked->start_ns;
        if (member->is_rank)
            shortest_ns = SHORTEST_RANK_DEADLOCK_NS;
        else if (!shortest_ns && (process->status == STATUS_RUNNING || member->blocker == member ||
                                  is_named(blocked, "*rdlock")))
            shortest_ns = SHORTEST_DOUBTFUL_DEADLOCK_NS;
        if (members++ < MAX_MEMBERS_NAMED)
            add_member(search, member, &subject, &message);
        member = member->blocker;
    } while (member != first);
    if (members > MAX_MEMBERS_NAMED)
        text_printf(&subject, " and %zu more", members - MAX_MEMBERS_NAMED);
    struct deadlock deadlock = {call_of(search, first)->process, keep(search, text_take(&subject)),
                                keep(search, text_take(&message)), cost_ns};
    if (cost_ns >= shortest_ns)
        *PUSH(search->hangs.deadlocks) = deadlock;
}

static void find_cycles(struct search *search)
{
    EACH (start, search->waiters) {
        struct waiter *waiter = start;
        for (; waiter && !waiter->visited_from; waiter = waiter->blocker)
            waiter->visited_from = start;
        if (waiter && waiter->visited_from == start)
            report_cycle(search, waiter);
    }
}

static void list_calls(struct search *search, const struct process *process)
{
    EACH (call, process->pending) {
        bool innermost = call + 1 == process->pending.items + process->pending.count ||
                         call[1].thread != call->thread;
        if (innermost)
            *PUSH(search->waiters) =
                (struct waiter){.index = search->hangs.blocked.count,
                                .is_rank = process->rank != UNKNOWN &&
                                           strcmp(call->site->function->api, "mpi") == 0};
        *PUSH(search->hangs.blocked) =
            (struct blocked_call){process, call, process_tid(process, call->thread),
                                  timebase_ns(&process->timebase, call->start), NULL};
    }
}

struct hangs hangs_find(struct run *run, struct symbols *symbols)
{
    struct search search = {.run = run, .symbols = symbols};
    EACH (process, run->processes)
        list_calls(&search, *process);
    EACH (waiter, search.waiters) {
        const struct blocked_call *blocked = call_of(&search, waiter);
        map_set(&search.by_thread, pair(blocked->process->number, blocked->call->thread), waiter);
        if (waiter->is_rank)
            map_set(&search.by_rank, pair(blocked->process->job, blocked->process->rank), waiter);
    }
    EACH (waiter, search.waiters) {
        const struct blocked_call *blocked = call_of(&search, waiter);
        if (waiter->is_rank)
            explain_rank(&search, waiter);
        else if (lock_call_of(function_of(blocked)).action == LOCK_TAKE)
            explain_lock(&search, waiter);
        else if (is_named(blocked, "pthread_*join*,thrd_join"))
            explain_join(&search, waiter);
    }
    find_cycles(&search);
    map_clear(&search.by_thread, NULL);
    map_clear(&search.by_rank, NULL);
    free(search.waiters.items);
    return search.hangs;
}

void hangs_free(struct hangs *hangs)
{
    free(hangs->blocked.items);
    free(hangs->deadlocks.items);
}
