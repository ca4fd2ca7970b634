/*
 * What the files of the OpenMP agent share. A region or a task takes none of the runtime's frames,
 * so the calls inside it stay on the ordinary path.
 */
#ifndef CALLTAP_OPENMP_OPENMP_H
#define CALLTAP_OPENMP_OPENMP_H

#include "formats/trace/openmp_facts.h"
#include "preload/agent.h"

/* Stands for a time at which nothing was recorded. */
#define NO_TIME 1

struct openmp_thread {
    uint64_t waiting_since; /* 0 while it runs the program's code */
    uint32_t level;         /* as in the records */
    uint32_t implicit_tasks;
    struct scope *scope; /* of ompt.c; NULL until its first */
};

/* ---- locks.c ---- */

extern __thread struct openmp_thread openmp_thread;

/*
 * No wrapper is a default version, so only code that was linked with a runtime binds to it. A
 * program that probes for OpenMP, with a weak reference or dlsym, finds what it would without us.
 */
#define EXPORT_AS(name, version) __asm__(".symver calltap_new_" #name ", " #name "@" version);

#define OPENMP_WRAPPER(version, name, count) \
    EXPORT_AS(name, version) \
    WRAPPER(wrap_##name, "calltap_new_" #name, count)

/* ---- records.c ---- */

extern const struct agent openmp_agent;

/* Whether the run records regions. It may be asked before any constructor has run. */
bool openmp_is_chosen(void);

/* A process chooses its clock when it gets its files, which the first gives it. */
uint64_t openmp_first_time(void);

ALWAYS_INLINE uint64_t openmp_now(void)
{
    return LIKELY(calltap_recorder.epoch) ? recorder_now() : openmp_first_time();
}

/* Records a call or a fact that has ended, unless recording is off. */
void openmp_record(enum openmp_record kind, struct origin origin, uint64_t start, uint64_t end,
                   const uint64_t *values);

/* One thread's share of a region. It lasts until the barrier that ends the region. */
struct implicit_task {
    struct origin origin;
    uint64_t start;
};

/* `forked` is when the primary thread came to the region. */
struct implicit_task primary_begins(struct origin origin, uint64_t forked, word team,
                                    unsigned threads);
struct implicit_task worker_begins(struct origin origin, word team, unsigned thread);
uint64_t implicit_task_ends(const struct implicit_task *task); /* returns the time */

/* On the primary thread. `arrived` is when its implicit task ended. */
void region_ends(struct origin origin, uint64_t forked, uint64_t arrived);

struct explicit_task {
    struct origin origin;
    uint64_t start;
    bool in_wait;
};

void task_is_created(void);
struct explicit_task task_begins(struct origin origin);
void task_ends(const struct explicit_task *task);

/* ---- tools.c ---- */

/* Whether any runtime has taken the agent for its OMPT tool. */
extern bool openmp_is_tool;

/* ---- loops.c ---- */

/* The function of the runtime that the code at `caller` uses. NULL if it has none. */
void *runtime_function(struct function *function, const char *prototype, const char *name,
                       uintptr_t caller);

#define RUNTIME_FUNCTION(name, caller) \
    ({ \
        static struct function function_; \
        runtime_function(&function_, "void " #name "(void)", #name, caller); \
    })

/* Of a loop that stops before `end`. `up` tells the sign of `step`. */
uint64_t count_iterations(bool up, uint64_t start, uint64_t end, uint64_t step);

static inline uint64_t count_signed_iterations(word start, word end, word step)
{
    const uint64_t sign = 1ULL << 63;
    return count_iterations((int64_t)step > 0, start ^ sign, end ^ sign, step);
}

/* For SCHEDULE_AT_RUNTIME, it asks the runtime. */
void loop_begins(struct origin origin, enum openmp_schedule schedule, uint64_t chunk,
                 uint64_t iterations);

#endif
