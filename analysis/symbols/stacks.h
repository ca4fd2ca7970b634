/* Stacks of frames, alike for traced calls and for samples. Equal stacks are the same object. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_STACKS_H
#define CALLTAP_ANALYSIS_SYMBOLS_STACKS_H

#include "analysis/symbols/frames.h"

/* Following `caller` visits the frames from the innermost outwards. */
struct stack {
    uint32_t id;          /* from 1 */
    struct stack *caller; /* or NULL */
    struct frame *frame;
    struct stack *functions; /* see stack_of_functions */
};

/* Whether it has frames of Python or Java, and --native-sites does not leave them out. */
bool site_is_managed(const struct symbols *symbols, const struct site *site);

/* Without -g, a site may have its own frame alone. NULL for one with no address. */
struct stack *stack_of_site(struct symbols *symbols, const struct site *site);

/* `sampled` remembers the result. */
struct stack *stack_of_sample(struct symbols *symbols, struct sampled_frame *sampled);

/*
 * The same calls without their addresses: a function_frame for each frame, and with --inline for
 * each function that was inlined there too.
 */
struct stack *stack_of_functions(struct symbols *symbols, struct stack *stack);

/* `caller`, which may be NULL, with one more frame. */
struct stack *stack_with(struct symbols *symbols, struct stack *caller, struct frame *frame);

/* Adds the frames' labels, outermost first, joined by `;`. A `;` in a label becomes `:`. */
void text_add_stack(struct text *text, const struct stack *stack);

/* With no lines for libc and the like, whose debug information takes long to unpack. */
void text_add_stack_briefly(struct text *text, const struct stack *stack);

#endif
