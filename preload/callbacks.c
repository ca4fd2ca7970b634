/*
 * The program's callbacks. A library gets a stand-in for each, which ends the hiding of inner calls
 * while it runs. No address could tell its calls from the library's: it may be in any module, call
 * others, or end in a jump, and so return straight into the library.
 */
#include "common/pages.h"
#include "preload/frames.h"
#include "preload/unseen.h"

#define MAX_CALLBACKS 256

static struct callback {
    void *function;
    callback_runner *runner;
} callbacks[MAX_CALLBACKS];

uintptr_t callback_return_address;

/* ---- Stand-ins ---- */

__attribute__((noinline)) static word dispatch(WORDS(CALLBACK_ARGUMENTS, word), unsigned index)
{
    const word arguments[] = {WORDS(CALLBACK_ARGUMENTS, )};
    return callbacks[index].runner(callbacks[index].function, arguments);
}

/* clang-format off */
#define SIXTEEN(EACH, high) \
    EACH(high##0) EACH(high##1) EACH(high##2) EACH(high##3) EACH(high##4) EACH(high##5) \
    EACH(high##6) EACH(high##7) EACH(high##8) EACH(high##9) EACH(high##A) EACH(high##B) \
    EACH(high##C) EACH(high##D) EACH(high##E) EACH(high##F)
#define EACH_INDEX(EACH) \
    SIXTEEN(EACH, 0x0) SIXTEEN(EACH, 0x1) SIXTEEN(EACH, 0x2) SIXTEEN(EACH, 0x3) \
    SIXTEEN(EACH, 0x4) SIXTEEN(EACH, 0x5) SIXTEEN(EACH, 0x6) SIXTEEN(EACH, 0x7) \
    SIXTEEN(EACH, 0x8) SIXTEEN(EACH, 0x9) SIXTEEN(EACH, 0xA) SIXTEEN(EACH, 0xB) \
    SIXTEEN(EACH, 0xC) SIXTEEN(EACH, 0xD) SIXTEEN(EACH, 0xE) SIXTEEN(EACH, 0xF)
/* clang-format on */

#define DEFINE_STAND_IN(index) \
    static word stand_in_##index(WORDS(CALLBACK_ARGUMENTS, word)) \
    { \
        return dispatch(WORDS(CALLBACK_ARGUMENTS, ), index); \
    }
EACH_INDEX(DEFINE_STAND_IN)

/* A switch, since a table of pointers would be relocated in every process that starts. */
static void *stand_in_at(unsigned index)
{
    switch (index) {
#define CASE(index) \
    case index: \
        return stand_in_##index;
        EACH_INDEX(CASE)
    default:
        return NULL;
    }
}

/* ---- Running one ---- */

/*
 * As a variadic function, which MPI's error handlers are. The callback's address goes after its
 * arguments, where callback_that_jumped finds it.
 */
__attribute__((noinline)) static word call_program(void *function, const word *a)
{
    word own = (word)function;
    word result =
        ((word(*)(word, ...))function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], own, own, own);
    /* It is to be a call, and no jump. */
    __asm__ volatile("" : "+r"(result));
    return result;
}

static word tell_return_address(void)
{
    return (word)__builtin_return_address(0);
}

uintptr_t callback_that_jumped(uintptr_t stack)
{
    return ((const uintptr_t *)stack)[1];
}

/* A site is the instruction before a return address. */
uintptr_t calltap_caller_of(struct origin origin)
{
    return origin.address == callback_return_address ? callback_that_jumped(origin.stack) + 1
                                                     : origin.address;
}

static bool open_frame(struct call *call)
{
    struct slot *slot = calltap_thread.guard ? NULL : own_slot();
    if (!slot || slot->live.depth == 0)
        return false;
    guard_set(call->origin.stack);
    frames_before_call(slot, call->origin.stack);
    guard_set(0);
    call->slot = slot;
    call->depth = slot->live.depth;
    if (call->depth == 0 || call->depth == LIVE_FRAMES)
        return false;
    call->start = frame_open(slot, call->depth, 0, HIDES_NO_MORE, call->origin, NULL, 0, false);
    return true;
}

/* An exception that leaves the callback leaves the hiding ended too, as the outer call is. */
word calltap_run_callback(void *function, const word *arguments)
{
    struct call call = {.origin = ORIGIN, .mode = CALL_HIDING};
    uintptr_t own_work = calltap_thread.own_work, driver_stack = calltap_thread.driver_stack;
    bool has_frame = open_frame(&call);
    /* As a constant, it could get a copy of call_program to itself. */
    void *volatile probe = tell_return_address;
    if (!callback_return_address)
        callback_return_address = call_program(probe, (word[CALLBACK_ARGUMENTS]){0});
    calltap_thread.own_work = calltap_thread.driver_stack = 0;
    word result = call_program(function, arguments);
    if (has_frame) {
        guard_set(call.origin.stack);
        frames_close(own_slot(), &call);
        guard_set(0);
    }
    calltap_thread.own_work = own_work;
    calltap_thread.driver_stack = driver_stack;
    return result;
}

/* ---- Registering ---- */

word calltap_callback_behind(word stand_in)
{
    for (unsigned index = 0; index < MAX_CALLBACKS && callbacks[index].function; index++)
        if ((word)stand_in_at(index) == stand_in)
            return (word)callbacks[index].function;
    return stand_in;
}

static bool is_librarys_own(word function, const void *library)
{
    struct module module;
    return module_find((uintptr_t)library, &module) && function >= module.start &&
           function < module.end;
}

word calltap_stand_in(word function, const void *library, callback_runner *runner)
{
    static uint32_t said_in;
    if (function < SMALLEST_PAGE || is_librarys_own(function, library) ||
        calltap_callback_behind(function) != function)
        return function;
    for (unsigned index = 0; index < MAX_CALLBACKS; index++) {
        void *found = NULL;
        if (__atomic_compare_exchange_n(&callbacks[index].function, &found, (void *)function, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
            found == (void *)function) {
            __atomic_store_n(&callbacks[index].runner, runner, __ATOMIC_RELEASE);
            return (word)stand_in_at(index);
        }
    }
    if (calltap_is_first(&said_in))
        calltap_unseen(CATEGORY_ALL, "calls inside callbacks, of which it gave its libraries over "
                                     "256 different ones");
    return function;
}
