/* The call agent: any function of a shared library, from the prototype that --call gave. */
#ifndef CALLTAP_AGENTS_CALL_H
#define CALLTAP_AGENTS_CALL_H

#include "common/call_codes.h"
#include "formats/trace/prototype.h"
#include "preload/agent.h"

/* How a value that is in a word, or in two, becomes the number that is recorded. */
struct conversion {
    enum value_type type;
    uint8_t bits, location;
};

static inline bool is_real(struct conversion conversion)
{
    return conversion.type == TYPE_DOUBLE || conversion.type == TYPE_FLOAT;
}

struct traced {
    struct function function;
    char name[CALL_NAME_SIZE];
    unsigned number, stack_words;
    struct conversion result, parameters[RECORD_MAX_VALUES];
    struct binding *bindings;
};

/* One way to a traced function: libraries may each have their own of one name. */
struct binding {
    struct traced *traced;
    const void *key; /* the slot, where that is bound lazily; else the function */
    void *real, *closure;
    struct binding *next;
};

/* ---- call.c ---- */

/* The function of that name, or NULL. */
struct traced *traced_named(const char *name);

/*
 * ---- x86_64.c and aarch64.c ----
 *
 * Closures stand in for traced functions. Whatever a prototype says, they pass on every argument
 * register and both kinds of result register, so a wrong type spoils only the record.
 */

/* Returns an address in the library that closures run in, or NULL where that cannot be loaded. */
const void *closures_start(void);

/* A function whose calls go to binding_trace. NULL when no more can be made. */
void *closure_new(struct binding *binding);

/* Calls the real function with what binding_trace got. Returns where its declared result is. */
const void *closure_forward(const struct binding *binding, void **arguments, void *result);

/* ---- bindings.c ---- */

/* `arguments` point at each register's value, and then at the stack's words. */
void binding_trace(const struct binding *binding, void **arguments, uintptr_t return_address,
                   void *result);

/*
 * The binding of that key, made on first use, which now leads to `real`. NULL, after a note, when
 * there is no memory for one. The caller is inside dl_iterate_phdr, whose lock guards the lists.
 */
struct binding *binding_get(struct traced *traced, const void *key, void *real);

/* ---- patching.c ---- */

/* Redirects the modules that were loaded since the last time, but for the one that has `spared`. */
void patch_new_modules(const void *spared);

/* What dlsym is to give for `real`: a closure, or `real` itself where that is no function. */
void *patch_symbol(struct traced *traced, void *real);

#endif
