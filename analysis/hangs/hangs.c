#include "analysis/hangs/hangs.h"

#include "analysis/locks/calls.h"

/* Ranks also wait for each other in passing, while messages are on their way. */
#define SHORTEST_RANK_DEADLOCK_NS 500000000
/*
 * A running program's threads are read one after another, and may have moved in between. And a
 * thread that takes a recursive mutex or a read lock is not kept waiting by its holder.
 */
#define SHORTEST_DOUBTFUL_DEADLOCK_NS 100000000

/* The innermost open call of a thread, and the one other that it cannot go on without. */
struct waiter {
    size_t index; /* among the blocked calls */
    struct waiter *blocker;
    const struct waiter *visited_from;
};

struct search {
    const struct run *run;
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

/* ---- Threads ---- */

/* A thread that waits on a condition has let go of its mutex meanwhile. */
static bool has_let_go(const struct search *search, const struct waiter *holder, uint64_t lock)
{
    const struct blocked_call *blocked = holder ? call_of(search, holder) : NULL;
    return blocked && lock_call_of(function_of(blocked)).action == LOCK_CONDITION &&
           blocked->call->values[1] == lock;
}

static bool waits_for_lock(const struct blocked_call *blocked)
{
    return blocked->call->waits_for >> WAIT_KIND_SHIFT == WAIT_LOCK;
}

static void explain_lock(struct search *search, struct waiter *waiter)
{
    struct blocked_call *blocked = call_of(search, waiter);
    const struct process *process = blocked->process;
    struct lock_call call = lock_call_of(function_of(blocked));
    uint64_t lock = lock_address(&call, blocked->call->values);
    blocked->awaits = AWAITS_LOCK;
    blocked->object = (int64_t)lock;
    /* A semaphore that is one of Python's locks goes by another address among those held. */
    if (waits_for_lock(blocked)) {
        lock = blocked->call->waits_for & ((1ULL << WAIT_KIND_SHIFT) - 1);
        call.gives_up = !is_named(blocked, "sem_wait");
    }
    EACH (held, process->held) {
        struct waiter *holder = map_get(&search->by_thread, pair(process->number, held->thread));
        if (held->address != lock || has_let_go(search, holder, lock) ||
            !process_thread(process, held->thread) || blocked->holder_count == MAX_MEMBERS_NAMED)
            continue;
        blocked->holders[blocked->holder_count++] = process_tid(process, held->thread);
        /* An unlock that no agent saw leaves its thread as a holder. */
        if (holder && !call.gives_up && process_saw_every_call(process, CATEGORY_THREADS))
            waiter->blocker = holder;
    }
}

static void explain_join(struct search *search, struct waiter *waiter)
{
    struct blocked_call *blocked = call_of(search, waiter);
    const struct process *process = blocked->process;
    const struct thread *target = map_get(&process->threads_by_handle, blocked->call->values[0]);
    if (!target)
        return;
    blocked->awaits = AWAITS_THREAD;
    blocked->object = target->tid;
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
        if (!waiter->blocker && (other || !blocked->awaits)) {
            blocked->awaits = AWAITS_RANK;
            blocked->object = rank;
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
        blocked->awaits = kind == WAIT_SEND_TO ? AWAITS_RECEIVE : AWAITS_SEND;
        blocked->object = peer;
        waiter->blocker = map_get(&search->by_rank, pair(blocked->process->job, peer));
    }
}

/* ---- Cycles ---- */

static void add_cycle(struct search *search, const struct waiter *first)
{
    struct deadlock deadlock = {0};
    int64_t cost_ns = INT64_MAX, shortest_ns = 0;

    const struct waiter *member = first;
    do {
        const struct blocked_call *blocked = call_of(search, member);
        const struct process *process = blocked->process;
        /* When a process was killed unseen, it is taken to have lasted as long as the run. */
        bool seen = process->end_ns != UNKNOWN || process->status == STATUS_RUNNING;
        int64_t until_ns = seen ? process->last_known_ns : search->run->end_ns;
        if (until_ns - blocked->start_ns < cost_ns)
            cost_ns = until_ns - blocked->start_ns;
        if (blocked->is_of_rank)
            shortest_ns = SHORTEST_RANK_DEADLOCK_NS;
        else if (!shortest_ns && (process->status == STATUS_RUNNING || member->blocker == member ||
                                  is_named(blocked, "*rdlock")))
            shortest_ns = SHORTEST_DOUBTFUL_DEADLOCK_NS;
        if (deadlock.count < MAX_MEMBERS_NAMED)
            deadlock.members[deadlock.count] = blocked;
        deadlock.count++;
        member = member->blocker;
    } while (member != first);
    deadlock.cost_ns = cost_ns;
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
            add_cycle(search, waiter);
    }
}

static void list_calls(struct search *search, const struct process *process)
{
    EACH (call, process->pending) {
        bool innermost = call + 1 == process->pending.items + process->pending.count ||
                         call[1].thread != call->thread;
        if (innermost)
            *PUSH(search->waiters) = (struct waiter){.index = search->hangs.blocked.count};
        *PUSH(search->hangs.blocked) =
            (struct blocked_call){process, call, process_tid(process, call->thread),
                                  timebase_ns(&process->timebase, call->start),
                                  .is_of_rank = process->rank != UNKNOWN &&
                                                strcmp(call->site->function->api, "mpi") == 0};
    }
}

struct hangs hangs_find(const struct run *run)
{
    struct search search = {.run = run};
    EACH (process, run->processes)
        list_calls(&search, *process);
    EACH (waiter, search.waiters) {
        const struct blocked_call *blocked = call_of(&search, waiter);
        map_set(&search.by_thread, pair(blocked->process->number, blocked->call->thread), waiter);
        if (blocked->is_of_rank)
            map_set(&search.by_rank, pair(blocked->process->job, blocked->process->rank), waiter);
    }
    EACH (waiter, search.waiters) {
        const struct blocked_call *blocked = call_of(&search, waiter);
        if (blocked->is_of_rank)
            explain_rank(&search, waiter);
        else if (lock_call_of(function_of(blocked)).action == LOCK_TAKE || waits_for_lock(blocked))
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
