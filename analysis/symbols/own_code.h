/* Which of a stack's functions a user would change: the innermost that is their own. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_OWN_CODE_H
#define CALLTAP_ANALYSIS_SYMBOLS_OWN_CODE_H

#include "analysis/symbols/stacks.h"

/* Equal texts have equal pointers. All are NULL for a stack of which nothing is known. */
struct own_code {
    const char *function;
    const char *site;   /* "function (file:line)", or without a line "function (module)" */
    const char *callee; /* the library's function that it called, or NULL */
    bool is_users;      /* else the program is packaged or stripped */
    bool callee_is_managed;
    const char *caller; /* the next function of the user's further out, or NULL */
    bool is_managed;    /* `function` is of Python or Java */
};

/*
 * The innermost function, inlined or not, that is in no system header and no installed library. One
 * with debug information comes before one without, which may be of a static library. Failing those,
 * it is the innermost of an installed package of Python or Java; the innermost with a name outside
 * the C and C++ runtimes; the runtime's function that was called; or MODULE+0xSTART. It is never
 * calltap's. `stack` may be NULL.
 */
struct own_code own_code_of(struct symbols *symbols, struct stack *stack);

/* Whether it has a line of the user's own. */
bool frame_has_users_source(struct symbols *symbols, struct frame *frame);

/* Whether a function of the stack, inlined or not, is one that function_matches takes. */
bool stack_has_function(struct symbols *symbols, struct stack *stack, const char *globs);

/*
 * Whether `wanted` is the name, or a comma-separated pattern that matches it. A pattern may leave
 * out the scope, the result, and the parameters of the function and of its templates.
 */
bool function_matches(const char *name, const char *wanted);

#endif
