/* The modules that call a driver or an MPI library: the executable, and the first others. */
#include "preload/hiding.h"

#include "preload/runtime.h"

#include <sys/auxv.h>

static void fill(struct caller_range *range, uintptr_t address)
{
    struct loaded_object module;
    uintptr_t unclaimed = 0;
    if (calltap_find_object(address, &module) &&
        __atomic_compare_exchange_n(&range->start, &unclaimed, module.start, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        __atomic_store_n(&range->size, module.end - module.start, __ATOMIC_RELEASE);
}

bool calltap_learn_caller(uintptr_t address)
{
    struct caller_range *callers = calltap_recorder.driver_callers;
    for (unsigned i = 0; i < DRIVER_CALLERS && !runtime.settings.nested; i++) {
        if (!callers[i].start)
            fill(&callers[i], i == 0 ? getauxval(AT_ENTRY) : address);
        const uintptr_t size = __atomic_load_n(&callers[i].size, __ATOMIC_ACQUIRE);
        if (!size || address - callers[i].start < size)
            return size != 0;
    }
    return false;
}
