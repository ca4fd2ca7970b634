/*
 * Loops and their schedules, which OMPT before version 5.2 does not tell. GCC divides a loop with a
 * static schedule by itself, and makes no call for it.
 */
#include "agents/openmp/binding.h"
#include "agents/openmp/openmp.h"

#define SCHEDULE_MODIFIERS 0xE0000000U
#define KMP_ORDERED 32       /* is added to a schedule of LLVM's */
#define KMP_SECTIONS 0x400   /* in the flags of its location, which follow one other int */
#define KMP_DISTRIBUTE 0x800 /* likewise */

void *runtime_function(struct function *function, const char *prototype, const char *name,
                       uintptr_t caller)
{
    void *first = function_real(function);
    if (!first && !(first = calltap_resolve(function, &openmp_agent, prototype, "", false)))
        return NULL;
    return binding_of(caller, name, first);
}

uint64_t count_iterations(bool up, uint64_t start, uint64_t end, uint64_t step)
{
    if (step == 0 || (up ? start >= end : start <= end))
        return 0;
    return up ? (end - start - 1) / step + 1 : (start - end - 1) / -step + 1;
}

static void name_schedules(void *unused)
{
    (void)unused;
    static const char names[][12] = OPENMP_SCHEDULE_NAMES;
    char at_runtime[24];
    for (unsigned schedule = SCHEDULE_STATIC; schedule <= SCHEDULE_SECTIONS; schedule++) {
        stpcpy(stpcpy(at_runtime, "runtime:"), names[schedule]);
        calltap_define_constant("omp_sched", schedule, names[schedule]);
        calltap_define_constant("omp_sched", schedule | SCHEDULE_AT_RUNTIME, at_runtime);
    }
}

__attribute__((noinline)) void loop_begins(struct origin origin, enum openmp_schedule schedule,
                                           uint64_t chunk, uint64_t iterations)
{
    static uint32_t named_in_epoch;
    if (!openmp_is_chosen())
        return;
    if (schedule == SCHEDULE_AT_RUNTIME) {
        unsigned kind = 0, size = 0;
        void (*get_schedule)(unsigned *, unsigned *) =
            RUNTIME_FUNCTION(omp_get_schedule, origin.address);
        if (get_schedule)
            get_schedule(&kind, &size);
        kind &= ~SCHEDULE_MODIFIERS;
        schedule |= kind <= SCHEDULE_AUTO ? kind : SCHEDULE_UNKNOWN;
        chunk = size;
    }
    uint64_t now = openmp_now();
    if (named_in_epoch != calltap_recorder.epoch) {
        named_in_epoch = calltap_recorder.epoch;
        calltap_section(name_schedules, NULL);
    }
    openmp_record(OPENMP_LOOP, origin, now, now, (uint64_t[]){schedule, chunk, iterations});
}

/* ---- GCC's ---- */

/* Its 4 is schedule(nonmonotonic: runtime). */
static enum openmp_schedule gcc_schedule(word code)
{
    unsigned kind = (unsigned)code & ~SCHEDULE_MODIFIERS;
    return kind >= SCHEDULE_STATIC && kind <= SCHEDULE_GUIDED ? kind : SCHEDULE_AT_RUNTIME;
}

#define LOOP(version, name, count, schedule, chunk, iterations) \
    OPENMP_WRAPPER(version, name, count) \
    { \
        __typeof__(&wrap_##name) real = RUNTIME_FUNCTION(name, ORIGIN.address); \
        loop_begins(ORIGIN, schedule, chunk, iterations); \
        return real ? real(WORDS(count, )) : 0; \
    }

#define SIGNED count_signed_iterations(a0, a1, a2)
#define UNSIGNED count_iterations((uint8_t)a0, a1, a2, a3)

/* Each is there for signed counters, and from GOMP_2.0 on for unsigned ones. */
#define CHUNKED(version, unsigned_version, name, schedule) \
    LOOP(version, GOMP_loop_##name##_start, 6, schedule, a3, SIGNED) \
    LOOP(unsigned_version, GOMP_loop_ull_##name##_start, 7, schedule, a4, UNSIGNED)
#define AT_RUNTIME(version, unsigned_version, name) \
    LOOP(version, GOMP_loop_##name##_start, 5, SCHEDULE_AT_RUNTIME, 0, SIGNED) \
    LOOP(unsigned_version, GOMP_loop_ull_##name##_start, 6, SCHEDULE_AT_RUNTIME, 0, UNSIGNED)

CHUNKED("GOMP_1.0", "GOMP_2.0", static, SCHEDULE_STATIC)
CHUNKED("GOMP_1.0", "GOMP_2.0", dynamic, SCHEDULE_DYNAMIC)
CHUNKED("GOMP_1.0", "GOMP_2.0", guided, SCHEDULE_GUIDED)
CHUNKED("GOMP_1.0", "GOMP_2.0", ordered_static, SCHEDULE_STATIC)
CHUNKED("GOMP_1.0", "GOMP_2.0", ordered_dynamic, SCHEDULE_DYNAMIC)
CHUNKED("GOMP_1.0", "GOMP_2.0", ordered_guided, SCHEDULE_GUIDED)
CHUNKED("GOMP_4.5", "GOMP_4.5", nonmonotonic_dynamic, SCHEDULE_DYNAMIC)
CHUNKED("GOMP_4.5", "GOMP_4.5", nonmonotonic_guided, SCHEDULE_GUIDED)
AT_RUNTIME("GOMP_1.0", "GOMP_2.0", runtime)
AT_RUNTIME("GOMP_1.0", "GOMP_2.0", ordered_runtime)
AT_RUNTIME("GOMP_5.0", "GOMP_5.0", nonmonotonic_runtime)
AT_RUNTIME("GOMP_5.0", "GOMP_5.0", maybe_nonmonotonic_runtime)
LOOP("GOMP_5.0", GOMP_loop_start, 9, gcc_schedule(a3), a4, a5 ? SIGNED : 0)
LOOP("GOMP_5.0", GOMP_loop_ordered_start, 9, gcc_schedule(a3), a4, SIGNED)
LOOP("GOMP_5.0", GOMP_loop_ull_start, 10, gcc_schedule(a4), a5, UNSIGNED)
LOOP("GOMP_5.0", GOMP_loop_ull_ordered_start, 10, gcc_schedule(a4), a5, UNSIGNED)
LOOP("GOMP_1.0", GOMP_sections_start, 1, SCHEDULE_SECTIONS, 0, (uint32_t)a0)
LOOP("GOMP_5.0", GOMP_sections2_start, 3, SCHEDULE_SECTIONS, 0, (uint32_t)a0)

/* ---- LLVM's and Intel's ---- */

enum {
    KMP_STATIC_CHUNKED = 33,
    KMP_STATIC,
    KMP_DYNAMIC,
    KMP_GUIDED,
    KMP_RUNTIME,
    KMP_AUTO,
    KMP_STATIC_SIMD = 45,
    KMP_GUIDED_SIMD,
    KMP_RUNTIME_SIMD,
};

static enum openmp_schedule llvm_schedule(unsigned kind)
{
    switch (kind) {
    case KMP_STATIC_CHUNKED:
    case KMP_STATIC:
    case KMP_STATIC_SIMD:
        return SCHEDULE_STATIC;
    case KMP_DYNAMIC:
        return SCHEDULE_DYNAMIC;
    case KMP_GUIDED:
    case KMP_GUIDED_SIMD:
        return SCHEDULE_GUIDED;
    case KMP_RUNTIME:
    case KMP_RUNTIME_SIMD:
        return SCHEDULE_AT_RUNTIME;
    default:
        return kind == KMP_AUTO ? SCHEDULE_AUTO : SCHEDULE_UNKNOWN;
    }
}

/* `distance` is from the first value to the last, which the loop reaches. */
__attribute__((noinline)) static void llvm_loop_begins(struct origin origin, word location,
                                                       word code, int64_t distance, int64_t step,
                                                       int64_t chunk)
{
    unsigned kind = (unsigned)code & ~SCHEDULE_MODIFIERS;
    int flags = location ? ((const int *)location)[1] : 0;
    kind -= kind >= KMP_STATIC_CHUNKED + KMP_ORDERED ? KMP_ORDERED : 0;
    if (!LIKELY(openmp_is_tool) && openmp_is_chosen())
        NOTE_ONCE("its OpenMP regions are not seen, since its runtime has another tool or none "
                  "(check OMP_TOOL)");
    if (!(flags & KMP_DISTRIBUTE))
        loop_begins(origin, flags & KMP_SECTIONS ? SCHEDULE_SECTIONS : llvm_schedule(kind),
                    kind == KMP_STATIC || chunk < 0 ? 0 : (uint64_t)chunk,
                    count_signed_iterations(0, (word)distance + (step > 0 ? 1 : -1), (word)step));
}

#define LLVM_LOOP(name, count, distance, step, chunk) \
    OPENMP_WRAPPER("VERSION", name, count) \
    { \
        __typeof__(&wrap_##name) real = RUNTIME_FUNCTION(name, ORIGIN.address); \
        llvm_loop_begins(ORIGIN, a0, a2, (int64_t)(distance), step, chunk); \
        return real ? real(WORDS(count, )) : 0; \
    }

#define LLVM_LOOPS(suffix, counter, difference) \
    LLVM_LOOP(__kmpc_dispatch_init_##suffix, 7, (word)(counter)a4 - (word)(counter)a3, \
              (difference)a5, (difference)a6) \
    LLVM_LOOP(__kmpc_for_static_init_##suffix, 9, \
              (word)(*(const counter *)a5) - (word)(*(const counter *)a4), (difference)a7, \
              (difference)a8)

LLVM_LOOPS(4, int32_t, int32_t)
LLVM_LOOPS(4u, uint32_t, int32_t)
LLVM_LOOPS(8, int64_t, int64_t)
LLVM_LOOPS(8u, uint64_t, int64_t)
