/* OpenMP's critical sections, locks and barriers, which its runtimes build without pthread. */
#include "agents/openmp/binding.h"
#include "agents/openmp/openmp.h"
#include "agents/pthread/contention.h"

#define MAX_CRITICAL_SECTIONS 1024

enum kind {
    PLAIN,
    BARRIER,
    ENTER, /* a critical section */
    LEAVE,
    SET, /* a lock */
    TEST,
    UNSET,
};

__thread struct openmp_thread openmp_thread;

/* A barrier also runs the program's tasks, which may be in any module. */
static bool is_runtime(uintptr_t address)
{
    return calltap_exports(address, "omp_get_thread_num");
}

/* LLVM's runtime sleeps on conditions of its own inside these calls. */
static const struct agent agent = {.name = OPENMP_API,
                                   .category = CATEGORY_THREADS,
                                   .chosen_by = AGENT_BIT(pthread) | AGENT_BIT(openmp),
                                   .opaque = true,
                                   .is_library_code = is_runtime};

/* A critical section cannot be tried, so the threads that are in it or before it are counted. */
struct critical_section {
    word lock;
    unsigned threads;
} __attribute__((aligned(64)));

/* NULL past MAX_CRITICAL_SECTIONS names. */
static struct critical_section *section_of(word lock)
{
    static struct critical_section sections[MAX_CRITICAL_SECTIONS];
    for (unsigned probe = 0; probe < MAX_CRITICAL_SECTIONS; probe++) {
        struct critical_section *section = &sections[(lock / 8 + probe) % MAX_CRITICAL_SECTIONS];
        word found = __atomic_load_n(&section->lock, __ATOMIC_RELAXED);
        if ((!found && __atomic_compare_exchange_n(&section->lock, &found, lock, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED)) ||
            found == lock)
            return section;
    }
    NOTE_ONCE("it had over 1,024 named critical sections; waits for the others are not seen as "
              "contention");
    return NULL;
}

/* Returns how many there were before. */
static unsigned count_threads(word lock, int change)
{
    struct critical_section *section = section_of(lock);
    return section ? __atomic_fetch_add(&section->threads, change, __ATOMIC_RELAXED) : 0;
}

struct row {
    struct function *function;
    const char *name, *prototype;
    enum kind kind;
    bool has_result;
};

static word lock_of(const struct function *function, const word *arguments)
{
    return function->count == 0 ? UNNAMED_CRITICAL_SECTION : arguments[function->count > 2 ? 2 : 0];
}

/* Takes a lock if it is free, with the omp_test_ function that goes with an omp_set_ function. */
static bool try_lock(const struct row *row, uintptr_t caller, word lock)
{
    static const char names[2][2][24] = {{"omp_test_lock", "omp_test_lock_"},
                                         {"omp_test_nest_lock", "omp_test_nest_lock_"}};
    const char *name = names[strstr(row->name, "nest") != NULL][!strrchr(row->name, '_')[1]];
    void *test = binding_of(caller, name, function_real(row->function));
    return test && (int)((word(*)(word))test)(lock);
}

static word trace(const struct row *row, struct origin origin, const word *arguments)
{
    struct function *function = row->function;
    struct call call;
    uint64_t values[4];
    void *real = function_real(function);
    if (!real && !(real = calltap_resolve(function, &agent, row->prototype, "", false)))
        return 0;
    const uintptr_t caller = calltap_caller_of(origin);
    const uint64_t waited_since = openmp_thread.waiting_since;
    real = binding_of(caller, row->name, real);
    word lock = lock_of(function, arguments);
    calltap_enter(&call, function, origin, arguments, values);
    bool held = row->kind == ENTER && count_threads(lock, 1) > 0;
    bool tries = row->kind == SET && call_is_counted(&call);
    if (tries)
        held = !try_lock(row, caller, lock);
    if (held)
        calltap_expect_wait(&call);
    if (row->kind == LEAVE)
        count_threads(lock, -1);
    if (row->kind == BARRIER && !waited_since)
        openmp_thread.waiting_since = call_is_counted(&call) ? call.start : NO_TIME;
    word returned = tries && !held ? 0 : invoke(real, arguments, 4);
    openmp_thread.waiting_since = waited_since;
    int result = row->has_result ? (int)returned : 0;
    bool failed = row->kind == TEST && !result;
    calltap_leave(&call, arguments, values, (uint64_t)result, failed ? RECORD_FAILED : 0);
    if (held && call_is_counted(&call))
        contention_record(&call, lock);
    if (own_slot() && (row->kind == LEAVE || row->kind == UNSET))
        slot_releases(own_slot(), lock);
    else if (own_slot() && row->kind > BARRIER && !failed)
        slot_holds(own_slot(), lock);
    return returned;
}

#define HAS_RESULT_int true
#define HAS_RESULT_void false

/*
 * LLVM's version is called VERSION. The linker would export a symbol of that name, which would
 * override any library's own, unless something here refers to it as hidden.
 */
__asm__(".weak VERSION\n.hidden VERSION\n.pushsection .data.version, \"aw\"\n.quad VERSION\n"
        ".popsection");

#define FUNCTION(kind, result, name, ...) \
    OPENMP_WRAPPER("VERSION", name, COUNT_OF(__VA_ARGS__)) \
    { \
        static struct function function; \
        ARGUMENTS(COUNT_OF(__VA_ARGS__)); \
        return trace(&(struct row){&function, #name, PROTOTYPE(result, name, __VA_ARGS__), kind, \
                                   HAS_RESULT_##result}, \
                     ORIGIN, arguments); \
    }

#define GCC_FUNCTION(version, kind, result, name, ...) \
    EXPORT_AS(name, version) \
    FUNCTION(kind, result, name, __VA_ARGS__)

#define LOCK_FUNCTION(kind, result, name, ...) \
    GCC_FUNCTION("OMP_3.0", kind, result, name, __VA_ARGS__) \
    GCC_FUNCTION("OMP_3.0", kind, result, name##_, __VA_ARGS__)

#include "agents/openmp/locks.def"
