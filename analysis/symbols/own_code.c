#include "analysis/symbols/own_code.h"

#include "analysis/symbols/libraries.h"
#include "analysis/symbols/managed.h"
#include "analysis/symbols/modules.h"

#define PYTHON_IMPORTS "<frozen importlib*"

/* Sources that a package manager fetched, or that come with a compiler and are no headers. */
#define LIBRARY_SOURCES \
    "*/.cargo/registry/*,*/pkg/mod/*,/usr/local/go/src/*,/usr/lib/go*,/usr/share/go*"

/* For a function whose file is not known. */
#define LIBRARY_FUNCTIONS "std::*,__*,core::*,alloc::*,_start"

#define IMPLEMENTATION_SUFFIXES "internal,avx*,sse*,ssse*,evex*,erms,fma*,generic,asimd,sve,a64fx"

/* What stands outside all brackets: `ns::f` of `int ns::f<T>(U) const`. The caller frees it. */
static char *bare_name(const char *name)
{
    struct text bare = {0};
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (strchr("<([", *at))
            depth++;
        else if (strchr(">)]", *at) && depth > 0)
            depth--;
        else if (depth == 0 && strncmp(at, " const", strlen(" const")) == 0 && at > name &&
                 at[-1] == ')')
            at += strlen(" const") - 1;
        else if (depth == 0 && *at == ' ')
            bare.size = at[1] == '[' || at[1] == '&' ? bare.size : 0;
        else if (depth == 0)
            text_add_char(&bare, *at);
    }
    return text_take(&bare);
}

bool function_matches(const char *name, const char *wanted)
{
    if (strcmp(name, wanted) == 0 || strchr(wanted, '('))
        return strcmp(name, wanted) == 0;
    char *bare OWNED = bare_name(name);
    struct span plain = {name, strcspn(name, "(")}, list = span_of(wanted), pattern;
    while (span_next(&list, ",", &pattern)) {
        int size = (int)pattern.size;
        char *scoped OWNED = format("%.*s,*::%.*s,*.%.*s", size, pattern.data, size, pattern.data,
                                    size, pattern.data);
        if (span_matches_any(plain, scoped) || span_matches_any(span_of(bare), scoped))
            return true;
    }
    return false;
}

static bool is_library_function(const struct code_function *function)
{
    char *bare OWNED = bare_name(function->name);
    return span_matches_any(span_of(bare), LIBRARY_FUNCTIONS);
}

static bool has_name(const struct frame *frame)
{
    return frame->module && (frame->symbol || (!frame->path && frame->function->name[0] != '['));
}

/* `memcpy` for glibc's `__memcpy_avx_unaligned`, and `read` for `__GI___libc_read`. */
static const char *public_name(const struct frame *frame)
{
    const char *name = frame->function->name;
    if (frame->module->is_managed && span_matches_any(span_of(frame->module->name), PYTHON_IMPORTS))
        return "import";
    if (frame->module->owner != OWNER_RUNTIME || frame->module->is_managed || name[0] != '_')
        return name;
    for (size_t skipped = 1; skipped > 0; name += skipped)
        skipped = *name == '_'                 ? 1
                  : !strncmp(name, "GI_", 3)   ? 3
                  : !strncmp(name, "libc_", 5) ? 5
                                               : 0;
    size_t size = strcspn(name, "_");
    if (!name[size] || !span_matches_any(span_of(name + size + 1), IMPLEMENTATION_SUFFIXES))
        size = strlen(name);
    return size ? symbols_intern(frame->module->symbols, (struct span){name, size})
                : frame->function->name;
}

/* From the best way to name a stack to the worst. */
enum rank { USERS_SOURCE, USERS_SYMBOL, MANAGED_PACKAGE, NAMED, UNNAMED, NO_RANK };

struct judged_frame {
    enum rank rank;
    const char *function, *site;
    const char *inlined_into; /* the next function of the user's, or NULL */
};

static const char *site_text(struct symbols *symbols, const char *function, const char *file,
                             int line)
{
    char *text OWNED =
        line ? format("%s (%s:%d)", function, span_base_name(span_of(file)).data, line)
             : format("%s (%s)", function, file);
    return symbols_intern(symbols, span_of(text));
}

/* The innermost of the frame's that is not in the function `other_than`, which may be NULL. */
static const struct source_location *users_location(struct frame *frame, const char *other_than)
{
    const source_locations *locations = frame_locations(frame);
    EACH (location, *locations)
        if (location->function->name != other_than && !location->is_in_library &&
            (frame->module->is_managed ||
             (location->file ? !location->in_system_header &&
                                   !span_matches_any(span_of(location->file), LIBRARY_SOURCES)
                             : !is_library_function(location->function))))
            return location;
    return NULL;
}

static struct judged_frame judge(struct symbols *symbols, struct frame *frame)
{
    enum module_owner owner = frame->module ? frame->module->owner : OWNER_KERNEL;
    if (owner != OWNER_USER && owner != OWNER_PACKAGE)
        return (struct judged_frame){.rank = NO_RANK};
    const struct source_location *location =
        owner == OWNER_USER ? users_location(frame, NULL) : NULL;
    const char *function = location ? location->function->name : frame->function->name;
    const char *site = frame->module->is_managed ? symbols_intern(symbols, span_of(frame->label))
                       : location && location->file
                           ? site_text(symbols, function, location->file, location->line)
                           : site_text(symbols, function, frame->module->name, 0);
    enum rank rank = NAMED;
    if (location)
        rank = USERS_SOURCE;
    else if (frame->module->is_managed)
        rank = MANAGED_PACKAGE;
    else if (!has_name(frame))
        rank = UNNAMED;
    else if (strcmp(function, "_start") == 0)
        rank = NO_RANK;
    else if (owner == OWNER_USER && !frame->knows_inlining &&
             !is_library_function(frame->function) &&
             !is_named_library(frame->module, frame->function, NULL))
        rank = USERS_SYMBOL;
    const struct source_location *outer = location ? users_location(frame, function) : NULL;
    return (struct judged_frame){rank, function, site, outer ? outer->function->name : NULL};
}

static const struct judged_frame *judged(struct symbols *symbols, struct frame *frame)
{
    struct judged_frame *known = map_get(&symbols->judged_frames, frame->id);
    if (!known) {
        map_set(&symbols->judged_frames, frame->id, known = allocate(sizeof *known));
        *known = judge(symbols, frame);
    }
    return known;
}

bool frame_has_users_source(struct symbols *symbols, struct frame *frame)
{
    return judged(symbols, frame)->rank == USERS_SOURCE;
}

/* The kernel's frame under a program's is an interrupt or a fault, and no call. */
static bool is_library_call(const struct frame *frame)
{
    return frame && has_name(frame) && frame->module->owner != OWNER_KERNEL &&
           frame->module->owner != OWNER_CALLTAP;
}

static struct own_code named_by_library(struct symbols *symbols, const struct frame *frame)
{
    const char *name = public_name(frame);
    return (struct own_code){name,
                             .site = site_text(symbols, name, frame->module->name,
                                               frame->module->is_managed ? frame->line : 0),
                             .is_managed = frame->module->is_managed};
}

static const char *find_caller(struct symbols *symbols, const struct stack *stack,
                               const char *function)
{
    for (; stack; stack = stack->caller) {
        const struct judged_frame *frame = judged(symbols, stack->frame);
        if (frame->rank <= USERS_SYMBOL && (frame->function != function || frame->inlined_into))
            return frame->function != function ? frame->function : frame->inlined_into;
    }
    return NULL;
}

static struct own_code find_own_code(struct symbols *symbols, const struct stack *stack)
{
    const struct judged_frame *best = NULL;
    const struct stack *at_best = NULL;
    const struct frame *inner = NULL, *callee = NULL, *runtime = NULL;
    enum rank worst = UNNAMED;
    for (; stack && !(best && best->rank == USERS_SOURCE); stack = stack->caller) {
        const struct judged_frame *candidate = judged(symbols, stack->frame);
        /* The machine code around Python or Java is only the way into it. */
        worst = frame_is_managed(stack->frame) ? MANAGED_PACKAGE : worst;
        if (candidate->rank <= worst && (!best || candidate->rank < best->rank)) {
            best = candidate;
            at_best = stack;
            callee = is_library_call(inner) ? inner : NULL;
        }
        inner = stack->frame;
        runtime = !runtime && is_library_call(inner) ? inner : runtime;
    }
    if (!best)
        return runtime ? named_by_library(symbols, runtime) : (struct own_code){0};
    if (best->rank == UNNAMED && callee)
        return named_by_library(symbols, callee);
    const bool is_users = best->rank <= USERS_SYMBOL;
    return (struct own_code){best->function,
                             best->site,
                             callee ? public_name(callee) : NULL,
                             is_users,
                             callee && callee->module->is_managed,
                             is_users ? find_caller(symbols, at_best, best->function) : NULL,
                             frame_is_managed(at_best->frame)};
}

struct own_code own_code_of(struct symbols *symbols, struct stack *stack)
{
    if (!stack)
        return (struct own_code){0};
    struct own_code *known = map_get(&symbols->own_code, stack->id);
    if (!known) {
        map_set(&symbols->own_code, stack->id, known = allocate(sizeof *known));
        *known = find_own_code(symbols, stack);
    }
    return *known;
}

/* An installed library's debug information is large, and is not read for its inlined functions. */
static bool frame_matches(struct frame *frame, const char *globs)
{
    if (!frame->module)
        return false;
    if (function_matches(frame->function->name, globs) ||
        function_matches(public_name(frame), globs))
        return true;
    if (frame->module->owner != OWNER_USER)
        return false;
    const source_locations *locations = frame_locations(frame);
    EACH (location, *locations)
        if (function_matches(location->function->name, globs))
            return true;
    return false;
}

/* The answers are kept as 1 for no and 2 for yes, by the id of a stack or of a frame. */
static bool has_function(struct map *answers, struct stack *stack, const char *globs)
{
    if (!stack)
        return false;
    uint64_t of_stack = (uint64_t)stack->id << 1, of_frame = (uint64_t)stack->frame->id << 1 | 1;
    uintptr_t answer = (uintptr_t)map_get(answers, of_stack);
    if (answer)
        return answer == 2;
    if (!(answer = (uintptr_t)map_get(answers, of_frame)))
        map_set(answers, of_frame, (void *)(answer = 1 + frame_matches(stack->frame, globs)));
    bool found = answer == 2 || has_function(answers, stack->caller, globs);
    map_set(answers, of_stack, (void *)(uintptr_t)(1 + found));
    return found;
}

bool stack_has_function(struct symbols *symbols, struct stack *stack, const char *globs)
{
    return has_function(dictionary_value(&symbols->matches, span_of(globs), sizeof(struct map)),
                        stack, globs);
}
