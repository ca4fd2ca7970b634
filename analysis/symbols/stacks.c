#include "analysis/symbols/stacks.h"

#include "analysis/symbols/modules.h"

#define STACKS_PER_BLOCK 1024

/* `caller` with one more frame, unless that is NULL. */
static struct stack *push(struct symbols *symbols, struct stack *caller, struct frame *frame)
{
    if (!frame)
        return caller;
    uint64_t key = (uint64_t)(caller ? caller->id : 0) << 32 | frame->id;
    struct stack *stack = map_get(&symbols->stacks, key);
    if (stack)
        return stack;
    size_t index = symbols->stacks.count % STACKS_PER_BLOCK;
    if (index == 0)
        symbols->stack_block =
            pool_adopt(&symbols->pool, allocate(STACKS_PER_BLOCK * sizeof *stack));
    map_set(&symbols->stacks, key, stack = &symbols->stack_block[index]);
    *stack = (struct stack){(uint32_t)symbols->stacks.count, caller, .frame = frame};
    return stack;
}

struct stack *stack_with(struct symbols *symbols, struct stack *caller, struct frame *frame)
{
    return push(symbols, caller, frame);
}

struct stack *stack_of_site(struct symbols *symbols, const struct site *site)
{
    const struct call_stack *recorded = site->stack;
    struct stack *stack = NULL;
    if (recorded && !recorded->whole)
        stack = push(symbols, NULL, marker_frame(symbols, true));
    for (size_t i = recorded ? recorded->count : 0; i-- > 0;)
        stack = push(symbols, stack, frame_of_site(symbols, &recorded->callers[i]));
    return push(symbols, stack, frame_of_site(symbols, site));
}

struct stack *stack_of_sample(struct symbols *symbols, struct sampled_frame *sampled)
{
    if (sampled && !sampled->resolved) {
        struct stack *caller = stack_of_sample(symbols, sampled->caller);
        sampled->resolved = push(symbols, caller, frame_of_sample(symbols, sampled));
    }
    return sampled ? sampled->resolved : NULL;
}

struct stack *stack_of_functions(struct symbols *symbols, struct stack *stack)
{
    if (!stack || stack->functions)
        return stack ? stack->functions : NULL;
    struct frame *frame = stack->frame;
    struct stack *functions = stack_of_functions(symbols, stack->caller);
    functions = push(symbols, functions, function_frame(symbols, frame->function));
    for (size_t i = symbols->options.show_inlining ? frame_locations(frame)->count : 0; i-- > 1;)
        functions = push(symbols, functions,
                         function_frame(symbols, frame->locations.items[i - 1].function));
    return stack->functions = functions;
}

void text_add_stack(struct text *text, const struct stack *stack)
{
    size_t size = 0;
    for (const struct stack *rest = stack; rest; rest = rest->caller)
        size += strlen(frame_label(rest->frame)) + (rest->caller != NULL);
    char *at = text_room(text, size) + size;
    text->size += size;
    for (const struct stack *rest = stack; rest; rest = rest->caller) {
        const char *label = frame_label(rest->frame);
        size_t length = strlen(label);
        at = memcpy(at - length, label, length);
        for (char *found = at; (found = memchr(found, ';', length - (size_t)(found - at)));)
            *found = ':';
        if (rest->caller)
            *--at = ';';
    }
}
