/* malloc and its kin. Which blocks are in use is worked out afterwards, from these records. */
#include "agents/os/os.h"

#include <dlfcn.h>

enum kind {
    ALLOCATE,
    ALLOCATE_AT, /* the block is stored through the first argument */
    REALLOCATE,  /* these two take a block first */
    FREE,
};

/* An allocator's own locks and files are not the program's. */
static const struct agent agent = {.name = "memory", .category = OS_CATEGORY, .opaque = true};

/* The recorder's epoch, while there may be blocks whose allocation was recorded. */
static uint32_t following;

/* A block that is freed by a call that is not recorded would seem to have leaked. */
static void tell_of_free(word block, uint64_t start)
{
    static struct function freed, lapsed;
    if (calltap_is_recording()) {
        struct call times = {.origin.address = NO_ADDRESS, .start = start, .end = recorder_now()};
        os_fact(&freed, &agent, "void freed(ptr ptr)", &times, &block);
    } else if (__atomic_exchange_n(&following, 0, __ATOMIC_RELAXED)) {
        os_fact(&lapsed, &agent, "void lapsed(void)", NULL, &block);
    }
}

static word trace(struct function *function, const char *prototype, enum kind kind,
                  struct origin origin, const word *arguments)
{
    struct call call = {0};
    uint64_t values[3];
    void *real = function_real(function);
    if (!LIKELY(real))
        real = calltap_resolve(function, &agent, prototype, "", false);
    /* What libc allocates for a thread or a stream, in a call that we have passed on, is its own.
     */
    if (calltap_find_caller(&origin) != OWNER_CALLTAP || kind == FREE)
        calltap_enter(&call, function, origin, arguments, values);
    bool unseen = kind >= REALLOCATE && !call_is_counted(&call) && arguments[0] && following &&
                  following == calltap_recorder.epoch && !calltap_thread.guard;
    uint64_t start = unseen ? recorder_now() : 0;
    word returned = invoke(real, arguments, 3);
    word result = kind == FREE ? 0 : kind == ALLOCATE_AT ? (uint32_t)returned : returned;
    bool failed = kind == ALLOCATE_AT
                      ? result != 0
                      : kind != FREE && !result && (kind == ALLOCATE || arguments[1]);
    calltap_leave(&call, arguments, values, result, failed ? RECORD_FAILED : 0);
    if (kind != FREE && call.mode == CALL_RECORDED && following != calltap_recorder.epoch)
        following = calltap_recorder.epoch;
    if (unseen && !failed)
        tell_of_free(arguments[0], start);
    return returned;
}

#define FUNCTION(kind, result, name, ...) \
    WRAPPER(wrap_##name, #name, COUNT_OF(__VA_ARGS__)) \
    { \
        static struct function function; \
        ARGUMENTS(COUNT_OF(__VA_ARGS__)); \
        return trace(&function, PROTOTYPE(result, name, __VA_ARGS__), kind, ORIGIN, arguments); \
    }

FUNCTION(ALLOCATE, ptr, malloc, size size)
FUNCTION(ALLOCATE, ptr, calloc, size count, size size)
FUNCTION(ALLOCATE, ptr, memalign, size alignment, size size)
FUNCTION(ALLOCATE, ptr, aligned_alloc, size alignment, size size)
FUNCTION(ALLOCATE, ptr, valloc, size size)
FUNCTION(ALLOCATE, ptr, pvalloc, size size)
FUNCTION(ALLOCATE_AT, int, posix_memalign, out ptr block, size alignment, size size)
FUNCTION(REALLOCATE, ptr, realloc, ptr ptr, size size)
FUNCTION(FREE, void, free, ptr ptr)

static const struct link_map *module_of(void *address)
{
    struct loaded_object found;
    return calltap_find_object((uintptr_t)address, &found) ? found.map : NULL;
}

void memory_start(void)
{
    void *next = calltap_find_next(&agent, "malloc", false);
    if (calltap_find_next(NULL, "malloc", false) != next)
        calltap_unmeasured("memory", false, "a program has a malloc of its own");
    else if (module_of(calltap_find_next(&agent, "_Znwm", false)) == module_of(next))
        calltap_unmeasured("memory from operator new", false, "an allocator has its own");
}
