/*
 * Which of several copies of a library a caller uses. Python's packages each bring their own OpenMP
 * runtime, and a barrier in any but the caller's own would hold nobody back.
 */
#ifndef CALLTAP_OPENMP_BINDING_H
#define CALLTAP_OPENMP_BINDING_H

#include <stdint.h>

/*
 * The definition of `name` for the code at `caller`, or NULL. The answer is remembered for as long
 * as `any`, an address in the first copy, stays the same. `name` is a constant.
 */
void *binding_of(uintptr_t caller, const char *name, const void *any);

#endif
