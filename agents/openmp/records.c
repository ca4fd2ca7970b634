/* The records of regions and tasks, whichever way their runtime is watched. */
#include "agents/openmp/openmp.h"
#include "common/cpus.h"

const struct agent openmp_agent = {
    .name = OPENMP_API, .category = CATEGORY_THREADS, .chosen_by = AGENT_BIT(openmp)};

static struct function functions[OPENMP_RECORD_KINDS];
static bool prepared, is_chosen;

static void prepare(void)
{
#define DESCRIBE(kind, is_fact, name, ...) \
    functions[OPENMP_##kind].fact = is_fact; \
    functions[OPENMP_##kind].never_hidden = true; \
    calltap_describe(&functions[OPENMP_##kind], &openmp_agent, PROTOTYPE(void, name, __VA_ARGS__));
    OPENMP_RECORDS(DESCRIBE)
}

bool openmp_is_chosen(void)
{
    if (!LIKELY(__atomic_load_n(&prepared, __ATOMIC_ACQUIRE))) {
        is_chosen = calltap_records(&openmp_agent);
        calltap_once(&prepared, prepare);
    }
    return is_chosen;
}

uint64_t openmp_first_time(void)
{
    struct call call;
    calltap_begin_span(&call, &functions[OPENMP_PARALLEL],
                       (struct origin){NO_ADDRESS, ORIGIN.stack});
    return calltap_recorder.epoch ? recorder_now() : NO_TIME;
}

__attribute__((noinline)) static void record_unusually(struct function *function,
                                                       struct origin origin, uint64_t start,
                                                       uint64_t end, const uint64_t *values)
{
    struct call call = {.origin = origin, .start = start, .end = end};
    if (function->fact) {
        if (start > NO_TIME && calltap_is_recording())
            calltap_fact(function, &call, values);
    } else if (start > NO_TIME && calltap_begin_span(&call, function, origin)) {
        call.start = start;
        call.end = end;
        calltap_end_span(&call, values);
    }
}

/* What span_store needs of each function, as constants. One with no fields says `void`. */
#define SHAPE(kind, is_fact, name, ...) \
    [OPENMP_##kind] = {is_fact, sizeof #__VA_ARGS__ == sizeof "void" ? 0 : COUNT_OF(__VA_ARGS__)},

static const struct {
    bool is_fact;
    uint8_t count;
} shapes[] = {OPENMP_RECORDS(SHAPE)};

ALWAYS_INLINE void record(enum openmp_record kind, struct origin origin, uint64_t start,
                          uint64_t end, const uint64_t *values)
{
    const struct function shape = {
        .category = CATEGORY_THREADS, .count = shapes[kind].count, .fact = shapes[kind].is_fact};
    const struct site *site =
        LIKELY(start > NO_TIME) ? ordinary_site(&functions[kind], origin.address) : NULL;
    if (!LIKELY(site) || !LIKELY(span_store(site, &shape, start, end, values)))
        record_unusually(&functions[kind], origin, start, end, values);
}

void openmp_record(enum openmp_record kind, struct origin origin, uint64_t start, uint64_t end,
                   const uint64_t *values)
{
    record(kind, origin, start, end, values);
}

/* ---- Regions ---- */

static void find_cpus(void *text)
{
    char cpus[CPU_LIST_SIZE];
    list_own_cpus(cpus);
    *(uint64_t *)text = calltap_text(*cpus ? cpus : NULL);
}

__attribute__((noinline)) static void note_place(struct origin origin, uint64_t now)
{
    uint64_t cpus;
    if (!calltap_is_recording()) {
        openmp_thread.implicit_tasks = 0;
        return;
    }
    calltap_section(find_cpus, &cpus);
    openmp_record(OPENMP_PLACED, (struct origin){NO_ADDRESS, origin.stack}, now, now, &cpus);
}

ALWAYS_INLINE struct implicit_task begin(enum openmp_record kind, struct origin origin,
                                         uint64_t since, word team, unsigned number)
{
    uint64_t now = openmp_now();
    record(kind, origin, since > NO_TIME ? since : now, now,
           (uint64_t[]){openmp_thread.level++, team, number});
    openmp_thread.waiting_since = 0;
    /* Programs bind their threads early, so their CPUs are looked at ever more rarely. */
    const uint32_t earlier = openmp_thread.implicit_tasks++;
    if (!LIKELY(earlier & (earlier + 1)))
        note_place(origin, now);
    return (struct implicit_task){origin, now};
}

struct implicit_task primary_begins(struct origin origin, uint64_t forked, word team,
                                    unsigned threads)
{
    return begin(OPENMP_FORK, origin, forked, team, threads);
}

struct implicit_task worker_begins(struct origin origin, word team, unsigned thread)
{
    return begin(OPENMP_IDLE, origin, openmp_thread.waiting_since, team, thread);
}

uint64_t implicit_task_ends(const struct implicit_task *task)
{
    uint64_t now = openmp_thread.waiting_since = openmp_now();
    record(OPENMP_IMPLICIT_TASK, task->origin, task->start, now,
           (uint64_t[]){--openmp_thread.level});
    return now;
}

void region_ends(struct origin origin, uint64_t forked, uint64_t arrived)
{
    const uint64_t now = openmp_now(), level = openmp_thread.level;
    openmp_thread.waiting_since = 0;
    record(OPENMP_JOIN, origin, arrived, now, &level);
    record(OPENMP_PARALLEL, origin, forked, now, &level);
}

/* ---- Tasks ---- */

void task_is_created(void)
{
    uint64_t now = openmp_now();
    record(OPENMP_TASK_CREATED, (struct origin){.address = NO_ADDRESS}, now, now, NULL);
}

struct explicit_task task_begins(struct origin origin)
{
    const uint64_t now = openmp_now(), since = openmp_thread.waiting_since;
    if (since)
        record(OPENMP_TASK_TAKEN, origin, since > NO_TIME ? since : now, now, NULL);
    openmp_thread.waiting_since = 0;
    return (struct explicit_task){origin, now, since != 0};
}

void task_ends(const struct explicit_task *task)
{
    uint64_t now = openmp_now();
    record(OPENMP_TASK, task->origin, task->start, now, (uint64_t[]){task->in_wait});
    openmp_thread.waiting_since = task->in_wait ? now : 0;
}
