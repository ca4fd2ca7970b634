/* Python's and Java's frames, and their places among the native ones of the same stack. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_MANAGED_H
#define CALLTAP_ANALYSIS_SYMBOLS_MANAGED_H

#include "analysis/symbols/stacks.h"

/* Both halves of a stack, each from its innermost frame. */
struct mixed_stack {
    enum language language;
    struct frame *const *native;
    const struct managed_line *managed;
    size_t native_count, managed_count;
    struct stack *outer; /* what is beyond the managed frames, such as the mark of a cut; or NULL */
};

/* The managed frames take the place of the interpreter's own, and of the code that a JVM made. */
struct stack *stack_of_mixed(struct symbols *symbols, const struct mixed_stack *mixed);

struct frame *frame_of_line(struct symbols *symbols, enum language language,
                            const struct managed_line *line);

bool frame_is_managed(const struct frame *frame);

#endif
