/*
 * A short way past the pthread agent for the locks that an OpenCL driver or an MPI library takes
 * inside a call. They are all but those of callbacks, of the executable, and of the module that
 * made the call.
 */
#ifndef CALLTAP_PRELOAD_HIDING_H
#define CALLTAP_PRELOAD_HIDING_H

#include "preload/agent.h"

/* False where the calls inside one from this address must go the long way. */
__attribute__((visibility("default"))) bool calltap_learn_caller(uintptr_t address);

/* Once a call has been entered. What it returns goes to hiding_end. */
ALWAYS_INLINE uintptr_t hiding_begin(struct origin origin, bool is_recorded)
{
    const uintptr_t outer = calltap_thread.driver_stack, address = code_address(origin.address);
    const bool hides =
        is_recorded && (LIKELY(is_known_caller(address)) || calltap_learn_caller(address));
    calltap_thread.driver_stack = hides ? origin.stack : 0;
    return outer;
}

ALWAYS_INLINE void hiding_end(uintptr_t outer)
{
    calltap_thread.driver_stack = outer;
}

#endif
