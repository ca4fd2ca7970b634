/*
 * How to get from a frame to its caller's. That is worked out once for each return address, and
 * the answer is a rule that takes a few instructions to follow.
 */
#ifndef CALLTAP_PRELOAD_UNWINDER_H
#define CALLTAP_PRELOAD_UNWINDER_H

#include "preload/runtime.h"

enum base { BASE_NONE, BASE_SP, BASE_FP, BASE_CALLERS_SP, BASE_COUNT };

/* A base and an offset; or with `loads`, the word at that address. */
struct recipe {
    int32_t offset;
    uint8_t base;
    bool loads;
};

/* Zeroed, it says that the caller cannot be found. */
struct unwind_rule {
    struct recipe sp, ip, fp;
    bool outermost;
    bool tiny;   /* the function is too short to do more than pass a call on */
    bool signal; /* the caller was interrupted, perhaps on another stack */
};

/* `instruction` is one of the module's. It takes no lock, and about 1 KiB of stack. */
struct unwind_rule unwinder_rule(uintptr_t instruction, const struct module *module);

#endif
