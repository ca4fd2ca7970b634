#include "analysis/symbols/managed.h"

#include "analysis/symbols/libraries.h"
#include "analysis/symbols/modules.h"
#include "languages/frames.h"

/* It runs one Python function that C has called, and from 3.11 those that this calls in turn. */
#define EVALUATOR "_PyEval_EvalFrameDefault"

#define INTERPRETER_SOURCES "*Python/*,*Objects/*,*Modules/*,*Include/*,*Parser/*,*Programs/*"

bool frame_is_managed(const struct frame *frame)
{
    return frame->module && frame->module->is_managed;
}

static struct code_module *module_of_source(struct symbols *symbols, enum language language,
                                            const struct managed_line *line)
{
    static const enum module_owner owners[] = {[MANAGED_BY_USER] = OWNER_USER,
                                               [MANAGED_BY_PACKAGE] = OWNER_PACKAGE,
                                               [MANAGED_BY_RUNTIME] = OWNER_RUNTIME};
    const enum managed_owner owner = managed_owner_of(language, line->function, line->file);
    char *key OWNED = format("%d %d\n%s", language, owner, line->file);
    struct code_module *module = dictionary_get(&symbols->modules_by_file, span_of(key));
    if (module)
        return module;
    module =
        module_new(symbols, *line->file ? symbols_intern(symbols, span_of(line->file)) : "[jit]");
    module->owner = owners[owner];
    module->is_managed = true;
    module->language = language;
    return dictionary_add(&symbols->modules_by_file, span_of(key))->value = module;
}

struct frame *frame_of_line(struct symbols *symbols, enum language language,
                            const struct managed_line *line)
{
    struct code_module *module = module_of_source(symbols, language, line);
    struct code_function *function = function_named(symbols, span_of(line->function), module->name);
    const uint64_t key = (uint64_t)function->id << 32 | (uint32_t)line->line;
    struct frame *frame = map_get(&module->frames, key);
    if (frame)
        return frame;
    map_set(&module->frames, key, frame = frame_new(symbols));
    frame->module = module;
    frame->function = function;
    frame->file = line->line ? module->path : NULL;
    frame->line = line->line;
    frame->has_line = frame->has_locations = frame->knows_inlining = true;
    *PUSH(frame->locations) =
        (struct source_location){function, frame->file, frame->line,
                                 .is_in_library = is_named_library(module, function, module->path)};
    frame->label = line->line ? format("%s (%s:%d)", function->name, module->name, line->line)
                              : format("%s (%s)", function->name, module->name);
    return frame;
}

/* A program that has the interpreter linked in has code of its own beside it. */
static bool is_interpreters(struct frame *frame)
{
    struct code_module *module = frame->module;
    if (!module || !module->binary)
        return false;
    if (module->interpreter == NOT_SOUGHT)
        module->interpreter = symbol_table_named(binary_symbols(module->binary), EVALUATOR)
                                  ? HAS_INTERPRETER
                                  : LACKS_INTERPRETER;
    if (module->interpreter == LACKS_INTERPRETER || module->owner != OWNER_USER)
        return module->interpreter == HAS_INTERPRETER;
    const source_locations *locations = frame_locations(frame);
    const char *file = locations->count ? locations->items[locations->count - 1].file : NULL;
    return !file || span_matches_any(span_of(file), INTERPRETER_SOURCES);
}

struct merging {
    struct symbols *symbols;
    const struct mixed_stack *mixed;
    VECTOR(struct frame *) frames; /* innermost first */
    size_t taken;                  /* of the managed ones */
};

/* Up to the next that native code called, or else all that are left. */
static void take_managed(struct merging *merging, bool all)
{
    const struct mixed_stack *mixed = merging->mixed;
    while (merging->taken < mixed->managed_count) {
        const struct managed_line *line = &mixed->managed[merging->taken++];
        *PUSH(merging->frames) = frame_of_line(merging->symbols, mixed->language, line);
        if (line->is_entry && !all)
            break;
    }
}

/* A stripped interpreter may hide some of its evaluator's frames, so the last of all takes the
 * rest. */
static void merge_python(struct merging *merging)
{
    const struct mixed_stack *mixed = merging->mixed;
    size_t outermost = mixed->native_count;
    for (size_t i = 0; i < mixed->native_count; i++)
        outermost = is_interpreters(mixed->native[i]) ? i : outermost;
    for (size_t i = 0;
         i < mixed->native_count && !(mixed->outer && merging->taken == mixed->managed_count);
         i++) {
        struct frame *frame = mixed->native[i];
        if (!is_interpreters(frame))
            *PUSH(merging->frames) = frame;
        else if (i == outermost || strcmp(frame->function->name, EVALUATOR) == 0)
            take_managed(merging, i == outermost);
    }
}

struct stack *stack_of_mixed(struct symbols *symbols, const struct mixed_stack *mixed)
{
    struct merging merging = {symbols, .mixed = mixed};
    if (mixed->language == LANGUAGE_PYTHON)
        merge_python(&merging);
    else
        for (size_t i = 0;
             i < mixed->native_count && mixed->native[i]->module && mixed->native[i]->module->path;
             i++)
            *PUSH(merging.frames) = mixed->native[i];
    take_managed(&merging, true);
    struct stack *stack = mixed->outer;
    for (size_t i = merging.frames.count; i-- > 0;)
        stack = stack_with(symbols, stack, merging.frames.items[i]);
    free(merging.frames.items);
    return stack;
}
