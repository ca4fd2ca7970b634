/*
 * GCC's runtime has no interface for tools. The compiler outlines each region and task into a
 * function, and the runtime gets one of ours in its place.
 */
#include "agents/openmp/openmp.h"

typedef int thread_query(void);

/* LLVM's runtime has GCC's entry points too, and tells of them through OMPT. */
__attribute__((noinline)) static bool is_watched(const void *real, const void **known)
{
    if (!openmp_is_chosen() || (real != __atomic_load_n(known, __ATOMIC_RELAXED) &&
                                calltap_exports((uintptr_t)real, "__kmpc_fork_call")))
        return false;
    if (real != __atomic_load_n(known, __ATOMIC_RELAXED))
        __atomic_store_n(known, real, __ATOMIC_RELAXED);
    return true;
}

/* `trace` has the arguments, and may use `real` and `origin`. */
#define ENTRY(version, name, count, caller, trace) \
    __attribute__((noinline)) static word trace_##name(WORDS(count, word), void *real, \
                                                       uintptr_t address, uintptr_t stack) \
    { \
        const struct origin origin = {address, stack}; \
        ARGUMENTS(count); \
        return trace; \
    } \
    EXPORT_AS(name, version) \
    WRAPPER(wrap_##name, "calltap_new_" #name, count) \
    { \
        static const void *known; \
        __typeof__(&wrap_##name) real = RUNTIME_FUNCTION(name, caller); \
        if (real && is_watched(real, &known)) \
            return trace_##name(WORDS(count, ), real, ORIGIN.address, ORIGIN.stack); \
        return real ? real(WORDS(count, )) : 0; \
    }

/* A site is the instruction before a return address. */
static struct origin start_of(word function, uintptr_t stack)
{
    return (struct origin){function + 1, stack};
}

/* ---- Regions ---- */

struct loop {
    enum openmp_schedule schedule; /* SCHEDULE_UNKNOWN for a region that is no loop */
    uint64_t chunk, iterations;
};

/* What the other threads read is in one cache line, which the primary thread does not change. */
struct region {
    word reductions; /* the runtime takes this for the first word of the program's data */
    word function, data;
    const struct openmp_thread *primary;
    thread_query *thread_number;
    struct {
        thread_query *team_size;
        uint64_t forked, arrived;
        struct loop loop;
    } own __attribute__((aligned(64)));
};

static void run_implicit_task(struct region *region)
{
    const struct origin origin = start_of(region->function, ORIGIN.stack);
    const word arguments[CALLBACK_ARGUMENTS] = {region->data};
    const bool is_primary = region->primary == &openmp_thread;
    const struct implicit_task task =
        is_primary ? primary_begins(origin, region->own.forked, (word)region,
                                    (unsigned)region->own.team_size())
                   : worker_begins(origin, (word)region, (unsigned)region->thread_number());
    if (is_primary && region->own.loop.schedule)
        loop_begins(origin, region->own.loop.schedule, region->own.loop.chunk,
                    region->own.loop.iterations);
    calltap_run_callback((void *)region->function, arguments);
    uint64_t arrived = implicit_task_ends(&task);
    if (is_primary)
        region->own.arrived = arrived;
}

static word run_region(void *real, word *arguments, unsigned count, struct origin origin,
                       bool has_reductions, struct loop loop)
{
    const uintptr_t caller = arguments[0];
    struct region region = {has_reductions ? *(const word *)arguments[1] : 0,
                            arguments[0],
                            arguments[1],
                            &openmp_thread,
                            RUNTIME_FUNCTION(omp_get_thread_num, caller),
                            {RUNTIME_FUNCTION(omp_get_num_threads, caller), .loop = loop}};
    if (!region.thread_number || !region.own.team_size)
        return invoke(real, arguments, count);
    arguments[0] = (word)run_implicit_task;
    arguments[1] = (word)&region;
    region.own.forked = openmp_now();
    word result = invoke(real, arguments, count);
    region_ends(origin, region.own.forked, region.own.arrived);
    return result;
}

/* The outlined function is in the caller's module, also where the call is a jump. */
#define REGION(version, name, count, has_reductions, ...) \
    ENTRY(version, name, count, a0, \
          run_region(real, arguments, count, origin, has_reductions, (struct loop){__VA_ARGS__}))

#define CHUNKED(version, name, schedule) \
    REGION(version, GOMP_parallel_loop_##name, 8, false, schedule, a6, \
           count_signed_iterations(a3, a4, a5))
#define AT_RUNTIME(version, name) \
    REGION(version, GOMP_parallel_loop_##name, 7, false, SCHEDULE_AT_RUNTIME, 0, \
           count_signed_iterations(a3, a4, a5))

REGION("GOMP_4.0", GOMP_parallel, 4, false, SCHEDULE_UNKNOWN, 0, 0)
REGION("GOMP_5.0", GOMP_parallel_reductions, 4, true, SCHEDULE_UNKNOWN, 0, 0)
REGION("GOMP_4.0", GOMP_parallel_sections, 5, false, SCHEDULE_SECTIONS, 0, (uint32_t)a3)
CHUNKED("GOMP_4.0", static, SCHEDULE_STATIC)
CHUNKED("GOMP_4.0", dynamic, SCHEDULE_DYNAMIC)
CHUNKED("GOMP_4.0", guided, SCHEDULE_GUIDED)
CHUNKED("GOMP_4.5", nonmonotonic_dynamic, SCHEDULE_DYNAMIC)
CHUNKED("GOMP_4.5", nonmonotonic_guided, SCHEDULE_GUIDED)
AT_RUNTIME("GOMP_4.0", runtime)
AT_RUNTIME("GOMP_5.0", nonmonotonic_runtime)
AT_RUNTIME("GOMP_5.0", maybe_nonmonotonic_runtime)

/* ---- Tasks ---- */

/* The runtime writes into a task's data, so that stays as it is, and the function is replaced. */
static word run_task(void *function, const word *arguments)
{
    const struct explicit_task task = task_begins(start_of((word)function, ORIGIN.stack));
    calltap_run_callback(function, arguments);
    task_ends(&task);
    return 0;
}

static word await_tasks(void *real, const word *arguments, unsigned count, struct origin origin)
{
    const uint64_t start = openmp_thread.waiting_since = openmp_now();
    word result = invoke(real, arguments, count);
    openmp_thread.waiting_since = 0;
    openmp_record(OPENMP_TASKWAIT, (struct origin){calltap_caller_of(origin), origin.stack}, start,
                  openmp_now(), NULL);
    return result;
}

static word create_tasks(void *real, word *arguments, struct origin origin, bool waits)
{
    arguments[0] = calltap_stand_in(arguments[0], real, run_task);
    task_is_created();
    return waits ? await_tasks(real, arguments, MAX_ARGUMENTS, origin)
                 : invoke(real, arguments, MAX_ARGUMENTS);
}

#define NO_GROUP (1 << 11) /* in a taskloop's flags: it does not wait for its tasks */

ENTRY("GOMP_2.0", GOMP_task, 10, a0, create_tasks(real, arguments, origin, false))
ENTRY("GOMP_4.5", GOMP_taskloop, 11, a0, create_tasks(real, arguments, origin, !(a5 & NO_GROUP)))
ENTRY("GOMP_4.5", GOMP_taskloop_ull, 11, a0,
      create_tasks(real, arguments, origin, !(a5 & NO_GROUP)))

#define TASK_WAIT(version, name) \
    ENTRY(version, name, 1, calltap_caller_of(ORIGIN), await_tasks(real, arguments, 1, origin))

TASK_WAIT("GOMP_2.0", GOMP_taskwait)
TASK_WAIT("GOMP_5.0", GOMP_taskwait_depend)
TASK_WAIT("GOMP_4.0", GOMP_taskgroup_end)
