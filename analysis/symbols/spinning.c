#include "analysis/symbols/spinning.h"

#include "analysis/symbols/modules.h"

#define OPENMP_RUNTIMES "libgomp*,libomp.so*,libomp-*,libiomp*"

/* The runtimes are mostly stripped, so their waits are what is left beside these. */
#define WORKING_FUNCTIONS \
    "GOMP_task,GOMP_loop_*_start,*_next,*_next_*,__kmpc_omp_task,__kmpc_omp_task_with_deps," \
    "*alloc*,*free*,*dispatch*,*atomic*,*_init*,omp_get_*"

static bool is_of_openmp(const struct stack *stack)
{
    const struct code_module *module = stack ? stack->frame->module : NULL;
    return module && module->owner == OWNER_RUNTIME &&
           span_matches_any(span_of(module->name), OPENMP_RUNTIMES);
}

/* A runtime yields and sleeps through the C library. */
static bool is_of_system(const struct stack *stack)
{
    const struct code_module *module = stack ? stack->frame->module : NULL;
    return module && !is_of_openmp(stack) &&
           (module->owner == OWNER_KERNEL ||
            (module->owner == OWNER_RUNTIME &&
             span_matches_any(span_of(stack->frame->function->name),
                              "*sched_yield,syscall,*futex*,*pthread_cond_*wait*")));
}

struct stack *functions_or_spinning(struct symbols *symbols, struct stack *stack)
{
    struct stack *outside = stack;
    while (is_of_system(outside))
        outside = outside->caller;
    bool waits = is_of_openmp(outside);
    for (; waits && is_of_openmp(outside); outside = outside->caller)
        waits = !span_matches_any(span_of(outside->frame->function->name), WORKING_FUNCTIONS);
    return waits ? stack_with(symbols, stack_of_functions(symbols, outside),
                              named_frame(symbols, SPINNING_FUNCTION))
                 : stack_of_functions(symbols, stack);
}
