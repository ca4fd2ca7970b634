#include "analysis/symbols/stacks.h"

#include "analysis/symbols/managed.h"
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

bool site_is_managed(const struct symbols *symbols, const struct site *site)
{
    return site->managed && site->address && !symbols->options.native_sites;
}

static struct stack *stack_of_managed_site(struct symbols *symbols, const struct site *site)
{
    struct stack *stack = map_get(&symbols->stacks_by_site, (uintptr_t)site);
    if (stack)
        return stack;
    const size_t callers = site->stack ? site->stack->count : 0;
    struct frame **native OWNED = allocate((1 + callers) * sizeof *native);
    size_t count = 0;
    for (size_t i = 0; i <= callers; i++)
        count += (native[count] =
                      frame_of_site(symbols, i ? &site->stack->callers[i - 1] : site)) != NULL;
    const struct managed_stack *managed = site->managed;
    stack = stack_of_mixed(
        symbols,
        &(struct mixed_stack){managed->language, native, managed->frames, count, managed->count,
                              site->stack && !managed->whole
                                  ? push(symbols, NULL, marker_frame(symbols, true))
                                  : NULL});
    map_set(&symbols->stacks_by_site, (uintptr_t)site, stack);
    return stack;
}

struct stack *stack_of_site(struct symbols *symbols, const struct site *site)
{
    if (site_is_managed(symbols, site))
        return stack_of_managed_site(symbols, site);
    const struct call_stack *recorded = site->stack;
    struct stack *stack = NULL;
    if (recorded && !recorded->whole && !recorded->is_near)
        stack = push(symbols, NULL, marker_frame(symbols, true));
    for (size_t i = recorded ? recorded->count : 0; i-- > 0;)
        stack = push(symbols, stack, frame_of_site(symbols, &recorded->callers[i]));
    return push(symbols, stack, frame_of_site(symbols, site));
}

static bool is_managed(const struct sampled_frame *sampled)
{
    return sampled->module && sampled->module->kind == MODULE_MANAGED;
}

/* The managed frames of a sample follow the native ones. Each part may end in the mark of a cut. */
static struct stack *stack_of_managed_sample(struct symbols *symbols, struct sampled_frame *sampled)
{
    struct frame **native OWNED = must(malloc(MAX_STACK_DEPTH * sizeof *native));
    struct managed_line *managed OWNED = must(malloc(MAX_STACK_DEPTH * sizeof *managed));
    struct mixed_stack mixed = {.native = native, .managed = managed};
    for (; !is_managed(sampled); sampled = sampled->caller)
        native[mixed.native_count++] = frame_of_sample(symbols, sampled);
    mixed.language = sampled->module->language;
    /* A JVM's methods are its machine code. */
    if (symbols->options.native_sites && mixed.language == LANGUAGE_PYTHON &&
        mixed.native_count > 0) {
        struct stack *stack = NULL;
        while (mixed.native_count > 0)
            stack = push(symbols, stack, native[--mixed.native_count]);
        return stack;
    }
    if (mixed.native_count > 0 && native[mixed.native_count - 1] == marker_frame(symbols, true))
        mixed.native_count--;
    for (; sampled && is_managed(sampled) && sampled->module->language == mixed.language;
         sampled = sampled->caller)
        managed[mixed.managed_count++] =
            (struct managed_line){sampled->module->function, sampled->module->module.path,
                                  (int)(sampled->address >> 1 & INT32_MAX), sampled->address & 1};
    mixed.outer = stack_of_sample(symbols, sampled);
    return stack_of_mixed(symbols, &mixed);
}

struct stack *stack_of_sample(struct symbols *symbols, struct sampled_frame *sampled)
{
    if (sampled && !sampled->resolved)
        sampled->resolved = sampled->has_managed
                                ? stack_of_managed_sample(symbols, sampled)
                                : push(symbols, stack_of_sample(symbols, sampled->caller),
                                       frame_of_sample(symbols, sampled));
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

static void add_labels(struct text *text, const struct stack *stack,
                       const char *(*label_of)(struct frame *))
{
    size_t size = 0;
    for (const struct stack *rest = stack; rest; rest = rest->caller)
        size += strlen(label_of(rest->frame)) + (rest->caller != NULL);
    char *at = text_room(text, size) + size;
    text->size += size;
    for (const struct stack *rest = stack; rest; rest = rest->caller) {
        const char *label = label_of(rest->frame);
        size_t length = strlen(label);
        at = memcpy(at - length, label, length);
        for (char *found = at; (found = memchr(found, ';', length - (size_t)(found - at)));)
            *found = ':';
        if (rest->caller)
            *--at = ';';
    }
}

void text_add_stack(struct text *text, const struct stack *stack)
{
    add_labels(text, stack, frame_label);
}

static const char *brief_label(struct frame *frame)
{
    const struct code_module *module = frame->module;
    return module && module->owner == OWNER_RUNTIME && frame->symbol ? frame->function->name
                                                                     : frame_label(frame);
}

void text_add_stack_briefly(struct text *text, const struct stack *stack)
{
    add_labels(text, stack, brief_label);
}
