/*
 * OMPT's events, as records. Each thread keeps a stack of what it is in, since the words that OMPT
 * offers for that may be another tool's.
 */
#include "agents/openmp/ompt.h"
#include "agents/openmp/openmp.h"

#include <pthread.h>

#define FIRST_STACK_SIZE 4096

/* As calltap_thread.own_work, it hides the calls with which a runtime sleeps as it waits. */
#define HIDES_ALL UINTPTR_MAX

enum scope_kind { NO_SCOPE, REGION, IMPLICIT_TASK, EXPLICIT_TASK, WAIT };

struct scope {
    enum scope_kind kind;
    bool is_last; /* that there is room for */
    union {
        struct {
            uintptr_t address;
            uint64_t forked, arrived;
        } region;
        struct implicit_task implicit;
        struct {
            struct explicit_task state;
            word data, interrupted;
        } task;
        struct {
            uintptr_t address;
            uint64_t start; /* 0 inside a wrapper, which records the wait */
        } wait;
    };
};

/* A thread's `scope` is the innermost. The first two are no scopes, so that two can be looked at.
 */
struct scopes {
    size_t size;
    struct scope items[];
};

static pthread_key_t scopes_key;
static bool has_tried_key, has_key;

/* ---- The stack ---- */

static void unmap_scopes(struct scopes *scopes)
{
    calltap_unmap(scopes, scopes->size);
}

static void end_thread(void *scopes)
{
    openmp_thread.scope = NULL;
    unmap_scopes(scopes);
}

static void create_key(void)
{
    has_key = pthread_key_create(&scopes_key, end_thread) == 0;
}

__attribute__((noinline)) static bool grow(void)
{
    calltap_once(&has_tried_key, create_key);
    struct own_work work = own_work_begin(false);
    struct scopes *old = has_key ? pthread_getspecific(scopes_key) : NULL;
    const size_t size = old ? 2 * old->size : FIRST_STACK_SIZE;
    struct scopes *scopes = has_key ? calltap_map(-1, 0, size) : NULL;
    if (scopes && old)
        memcpy(scopes, old, old->size);
    if (scopes)
        scopes->size = size;
    const bool is_kept = scopes && pthread_setspecific(scopes_key, scopes) == 0;
    if (is_kept) {
        openmp_thread.scope = scopes->items + (old ? openmp_thread.scope - old->items : 1);
        scopes->items[(size - sizeof *scopes) / sizeof *scopes->items - 1].is_last = true;
    }
    if (is_kept ? old : scopes)
        unmap_scopes(is_kept ? old : scopes);
    own_work_end(work);
    if (is_kept)
        openmp_thread.scope->is_last = false;
    else
        calltap_count_dropped(OMITTED_UNCOUNTED);
    return is_kept;
}

/* NULL where there is no memory for it. */
ALWAYS_INLINE struct scope *push(enum scope_kind kind)
{
    if (!LIKELY(openmp_thread.scope && !openmp_thread.scope->is_last) && !grow())
        return NULL;
    (++openmp_thread.scope)->kind = kind;
    return openmp_thread.scope;
}

/* The innermost scope, or the one around it. NULL unless it is of that kind. */
ALWAYS_INLINE struct scope *peek(int outwards, enum scope_kind kind)
{
    struct scope *scope = openmp_thread.scope;
    return scope && scope[-outwards].kind == kind ? scope - outwards : NULL;
}

/* What it returns lasts until the next push. */
ALWAYS_INLINE struct scope *pop(enum scope_kind kind)
{
    return peek(0, kind) ? openmp_thread.scope-- : NULL;
}

/* ---- Events ---- */

static void hide_calls(bool hidden)
{
    if (calltap_thread.own_work == (hidden ? 0 : HIDES_ALL))
        calltap_thread.own_work = hidden ? HIDES_ALL : 0;
}

#define AT(address) ((struct origin){(address) ? (address) : NO_ADDRESS, ORIGIN.stack})

/* Where no other tool has them, the words of regions and tasks hold their sites. */
static void keep_site(word data, uintptr_t address)
{
    if (!users_tool && data)
        *(word *)data = address;
}

static uintptr_t site_of(word data)
{
    return !users_tool && data ? *(const word *)data : 0;
}

static void parallel_begins(word data, unsigned flags, uintptr_t address)
{
    struct scope *scope = flags & OMPT_PARALLEL_LEAGUE ? NULL : push(REGION);
    keep_site(data, address);
    if (scope) {
        scope->region.address = address;
        scope->region.forked = scope->region.arrived = openmp_now();
    }
}

static void parallel_ends(unsigned flags)
{
    const struct scope *scope = flags & OMPT_PARALLEL_LEAGUE ? NULL : pop(REGION);
    if (scope)
        region_ends(AT(scope->region.address), scope->region.forked, scope->region.arrived);
}

/* A team is known by the address of its word. */
static void implicit_task_starts(word team, unsigned threads, unsigned thread)
{
    struct scope *scope = push(IMPLICIT_TASK);
    const struct scope *region = thread == 0 ? peek(1, REGION) : NULL;
    if (scope)
        scope->implicit = region ? primary_begins(AT(region->region.address), region->region.forked,
                                                  team, threads)
                                 : worker_begins(AT(site_of(team)), team, thread);
}

/* At the region's barrier if it has one, since a worker hears of its end only in the next region.
 */
static void implicit_task_stops(void)
{
    struct scope *scope = pop(IMPLICIT_TASK), *region = peek(0, REGION);
    if (!scope)
        return;
    scope->implicit.origin.stack = ORIGIN.stack;
    uint64_t arrived = implicit_task_ends(&scope->implicit);
    if (region)
        region->region.arrived = arrived;
}

static bool ends_region(unsigned kind, uintptr_t address)
{
    const struct scope *region = peek(1, REGION);
    return kind == OMPT_SYNC_REGION_BARRIER ||
           (kind == OMPT_SYNC_IMPLICIT_BARRIER && !openmp_thread.waiting_since &&
            (!address || (region && region->region.address == address)));
}

static void wait_begins(unsigned kind, uintptr_t address)
{
    struct scope *scope;
    if (ends_region(kind, address)) {
        implicit_task_stops();
    } else if ((scope = push(WAIT))) {
        scope->wait.address = address;
        scope->wait.start = openmp_thread.waiting_since ? 0 : openmp_now();
        if (scope->wait.start)
            openmp_thread.waiting_since = scope->wait.start;
    }
}

static void wait_ends(unsigned kind)
{
    const struct scope *scope = pop(WAIT);
    if (!scope || !scope->wait.start)
        return;
    openmp_thread.waiting_since = 0;
    openmp_record(kind == OMPT_SYNC_TASKWAIT || kind == OMPT_SYNC_TASKGROUP ? OPENMP_TASKWAIT
                                                                            : OPENMP_BARRIER,
                  AT(scope->wait.address), scope->wait.start, openmp_now(), NULL);
}

/* An untied task that is suspended switches back to the one that it interrupted. */
static void switch_tasks(word prior, unsigned status, word next)
{
    const bool switches = status == OMPT_SWITCH || status == OMPT_YIELD;
    struct scope *scope = peek(0, EXPLICIT_TASK);
    if (scope && scope->task.data == prior &&
        (switches ? scope->task.interrupted == next : status <= OMPT_DETACH)) {
        scope->task.state.origin.stack = ORIGIN.stack;
        openmp_thread.scope--;
        task_ends(&scope->task.state);
    } else if (switches && next != prior && (scope = push(EXPLICIT_TASK))) {
        scope->task.data = next;
        scope->task.interrupted = prior;
        scope->task.state = task_begins(AT(site_of(next)));
    }
}

static void create_task(word data, unsigned flags, uintptr_t address)
{
    keep_site(data, address);
    if (flags & OMPT_TASK_EXPLICIT)
        task_is_created();
}

/* ---- Callbacks ---- */

#define CALLBACK(name, event, action, then_waits) \
    static void name(WORDS(6, word)) \
    { \
        hide_calls(false); \
        if (users_callbacks[event]) \
            users_callbacks[event](WORDS(6, )); \
        action; \
        hide_calls((then_waits) && openmp_thread.waiting_since); \
    }

CALLBACK(on_thread_end, OMPT_THREAD_END, (void)0, false)
CALLBACK(on_parallel_begin, OMPT_PARALLEL_BEGIN, parallel_begins(a2, (unsigned)a4, a5), false)
CALLBACK(on_parallel_end, OMPT_PARALLEL_END, parallel_ends((unsigned)a2), false)
CALLBACK(on_task_create, OMPT_TASK_CREATE, create_task(a2, (unsigned)a3, a5), false)
CALLBACK(on_task_schedule, OMPT_TASK_SCHEDULE, switch_tasks(a0, (unsigned)a1, a2), true)
CALLBACK(on_implicit_task, OMPT_IMPLICIT_TASK,
         !(a5 & OMPT_TASK_IMPLICIT)   ? (void)0
         : (unsigned)a0 == OMPT_BEGIN ? implicit_task_starts(a1, (unsigned)a3, (unsigned)a4)
                                      : implicit_task_stops(),
         true)
CALLBACK(on_wait, OMPT_SYNC_REGION_WAIT,
         (unsigned)a0 == OMPT_SYNC_TEAMS_BARRIER ? (void)0
         : (unsigned)a1 == OMPT_BEGIN            ? wait_begins((unsigned)a0, a4)
                                                 : wait_ends((unsigned)a0),
         (unsigned)a1 == OMPT_BEGIN)

ompt_callback *own_callback(int event)
{
    switch (event) {
    case OMPT_THREAD_END:
        return on_thread_end;
    case OMPT_PARALLEL_BEGIN:
        return on_parallel_begin;
    case OMPT_PARALLEL_END:
        return on_parallel_end;
    case OMPT_TASK_CREATE:
        return on_task_create;
    case OMPT_TASK_SCHEDULE:
        return on_task_schedule;
    case OMPT_IMPLICIT_TASK:
        return on_implicit_task;
    case OMPT_SYNC_REGION_WAIT:
        return on_wait;
    default:
        return NULL;
    }
}
