/*
 * A short way past the pthread agent for the locks that a driver takes inside a call. They are all
 * but those of callbacks, of the executable, and of the module that made the call.
 */
#include "agents/opencl/opencl.h"

#include <sys/auxv.h>

static void learn(struct caller_range *range, uintptr_t address)
{
    static int lock;
    struct loaded_object module;
    if (!calltap_find_object(address, &module))
        return;
    calltap_lock(&lock);
    if (!range->size) {
        range->start = module.start;
        __atomic_store_n(&range->size, module.end - range->start, __ATOMIC_RELEASE);
    }
    calltap_unlock(&lock);
}

static bool holds(struct caller_range *range, uintptr_t address, uintptr_t first_inside)
{
    if (!LIKELY(__atomic_load_n(&range->size, __ATOMIC_ACQUIRE)))
        learn(range, first_inside);
    uintptr_t size = __atomic_load_n(&range->size, __ATOMIC_ACQUIRE);
    return address - range->start < size;
}

/* The calls of any further module go the long way. */
static bool is_known_caller(uintptr_t address)
{
    struct caller_range *callers = calltap_recorder.driver_callers;
    return holds(&callers[0], address, callers[0].size ? 0 : getauxval(AT_ENTRY)) ||
           (callers[0].size && holds(&callers[1], address, address));
}

uintptr_t hiding_begin(const struct call *call)
{
    uintptr_t outer = calltap_thread.driver_stack;
    bool hides = call->mode == CALL_RECORDED && !opencl_settings.nested &&
                 is_known_caller(code_address(call->origin.address));
    calltap_thread.driver_stack = hides ? call->origin.stack : 0;
    return outer;
}
