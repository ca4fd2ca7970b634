/* How much of a fiber's stack some work touches. Each use prints "uses NAME BYTES". */
#ifndef CALLTAP_TESTS_STACK_USE_H
#define CALLTAP_TESTS_STACK_USE_H

#include "check.h"

#include <ucontext.h>

#define PAINTED_SIZE (1 << 20)
#define PAINT 0xA5

static inline void say_use(const char *name, const unsigned char *stack)
{
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    printf("uses %s %zu\n", name, PAINTED_SIZE - untouched);
    fflush(stdout);
}

static inline void run_painted(void (*work)(void), unsigned char *stack)
{
    static ucontext_t home, fiber;
    memset(stack, PAINT, PAINTED_SIZE);
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = PAINTED_SIZE};
    fiber.uc_link = &home;
    makecontext(&fiber, work, 0);
    CHECK(swapcontext(&home, &fiber) == 0);
}

static inline void measure(const char *name, void (*work)(void))
{
    static unsigned char stack[PAINTED_SIZE] __attribute__((aligned(64)));
    run_painted(work, stack);
    say_use(name, stack);
}

#define MEASURE(work) measure(#work, work)

#endif
