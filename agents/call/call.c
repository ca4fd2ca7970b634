/* The functions that --call names, and the moments at which new libraries are looked at. */
#include "agents/call/call.h"
#include "preload/unseen.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static struct agent agent;
static struct traced functions[CALL_MAX_FUNCTIONS];
static unsigned function_count;
static const void *closure_code; /* NULL until all is ready */
static __typeof__(dlsym) *real_dlsym;

struct traced *traced_named(const char *name)
{
    for (struct traced *traced = functions; traced < functions + function_count; traced++)
        if (traced->name[0] == name[0] && strcmp(traced->name, name) == 0)
            return traced;
    return NULL;
}

static struct conversion conversion_of(const struct declaration *declaration,
                                       unsigned long location)
{
    unsigned long bits = declaration->set.size ? strtoul(declaration->set.data, NULL, 10) : 0;
    return (struct conversion){declaration->type, (uint8_t)bits, (uint8_t)location};
}

/* `code` lasts. */
static bool describe(struct traced *traced, char *code)
{
    struct prototype prototype;
    const char *text = strrchr(code, '/');
    traced->stack_words = (unsigned)strtoul(code, &code, 10);
    if (!text || traced->stack_words > CALL_STACK_WORDS ||
        !prototype_parse(span_of(++text), &prototype) ||
        prototype.result.name.size >= sizeof traced->name)
        return false;
    for (unsigned i = 0; i < prototype.count; i++) {
        unsigned long location = code < text ? strtoul(code + 1, &code, 10) : CALL_REGISTERS;
        if (location >= CALL_REGISTERS + traced->stack_words)
            return false;
        traced->parameters[i] = conversion_of(&prototype.parameters[i], location);
    }
    traced->result = conversion_of(&prototype.result, 0);
    *(char *)mempcpy(traced->name, prototype.result.name.data, prototype.result.name.size) = '\0';
    calltap_describe(&traced->function, &agent, text);
    /* The runtime would trust the pointers. */
    traced->function.texts = 0;
    return true;
}

static void read_codes(const char *given)
{
    static char codes[CALL_CODES_SIZE];
    char *rest = codes;
    if (!given || strlen(given) >= sizeof codes) {
        calltap_note("the call agent has no prototypes (get them from `calltap env --call`)");
        return;
    }
    stpcpy(codes, given);
    while (rest && function_count < CALL_MAX_FUNCTIONS) {
        struct traced *traced = &functions[function_count];
        if (!describe(traced, strsep(&rest, ";"))) {
            calltap_note(CALL_CODES_VARIABLE " has a bad value, and the rest of it was ignored");
            return;
        }
        traced->number = function_count++;
        calltap_sought(traced->number, traced->name, false);
    }
    if (rest)
        calltap_unseen(CATEGORY_USER, "calls of --call, which was given too many functions");
}

/* The loader's constructors run on one thread, and loading libffi comes back here. */
static void start(void)
{
    static bool started;
    if (started || !environ)
        return;
    started = true;
    if (!calltap_register(&agent))
        return;
    real_dlsym = calltap_find_next(&agent, "dlsym", false);
    read_codes(environment_get(environ, CALL_CODES_VARIABLE));
    const void *loaded = function_count ? closures_start() : NULL;
    if (function_count && !loaded)
        calltap_unseen(CATEGORY_USER,
                       "calls of --call, which found no libffi (install the package libffi8)");
    closure_code = loaded;
}

/*
 * The start-up code of every library calls this function, if there is one, when all that came with
 * it is relocated and before its own constructors. Wrapping dlopen would be too late for those, and
 * would change whose RUNPATH applies.
 */
EXPORT void library_starts(void) __asm__("__gmon_start__");
__attribute__((constructor)) void library_starts(void)
{
    struct own_work work = own_work_begin(false);
    start();
    if (closure_code)
        patch_new_modules(closure_code);
    own_work_end(work);
}

/* It is also the chance to see a library that was linked without that start-up code. */
static bool answer_dlsym(void *handle, const char *name, void **result)
{
    if (!closure_code || calltap_thread.own_work)
        return false;
    library_starts();
    struct traced *traced = handle == RTLD_NEXT ? NULL : traced_named(name);
    *result = traced ? real_dlsym(handle, name) : NULL;
    if (!*result)
        return false;
    struct own_work work = own_work_begin(false);
    *result = patch_symbol(traced, *result);
    own_work_end(work);
    return true;
}

static struct agent agent = {
    .name = "call",
    .category = CATEGORY_USER | CATEGORY_ASKED,
    .answer_dlsym = answer_dlsym,
};
