#include "analysis/symbols/sites.h"

#include "analysis/symbols/managed.h"
#include "analysis/symbols/modules.h"
#include "analysis/symbols/own_code.h"

#define C_LIBRARY "libc.so*,libc-2.*.so,libpthread*.so*,ld-*"

/* A longer function does more than pass a call on, check its result and time it. */
#define THIN_FUNCTION_BYTES 640

/* The user's own extension of Python comes before the line that called it. JNI is a binding. */
static struct frame *managed_frame_of_call(struct symbols *symbols, const struct site *site)
{
    struct frame *best = NULL;
    enum module_owner best_owner = OWNER_KERNEL;
    for (const struct stack *stack = stack_of_site(symbols, site); stack; stack = stack->caller) {
        struct frame *frame = stack->frame;
        if (!frame_is_managed(frame)) {
            if (site->managed->language == LANGUAGE_PYTHON &&
                frame_has_users_source(symbols, frame))
                return frame;
            continue;
        }
        const enum module_owner owner =
            frame->module->owner == OWNER_USER && frame_is_library(frame) ? OWNER_PACKAGE
                                                                          : frame->module->owner;
        if (owner == OWNER_USER)
            return frame;
        best = owner < best_owner ? frame : best;
        best_owner = owner < best_owner ? owner : best_owner;
    }
    return best;
}

/* `*index` is that of the caller after the frame. */
static struct frame *native_frame_of_call(struct symbols *symbols, const struct site *site,
                                          size_t *index)
{
    struct frame *own = frame_of_site(symbols, site), *frame = own;
    for (*index = 0; frame && site->stack && frame_is_library(frame); ++*index)
        frame = *index < site->stack->count ? frame_of_site(symbols, &site->stack->callers[*index])
                                            : NULL;
    /* libc is where a thread starts, and no cause of its calls. */
    if (frame && (frame == own || !span_matches_any(span_of(frame->module->name), C_LIBRARY)))
        return frame;
    *index = SIZE_MAX;
    return own;
}

/* Whichever line of Java made the JVM compile or collect, these are none of the program's locks. */
static bool takes_jvms_mutex(const struct site *site)
{
    return site->module && site->function &&
           span_is(span_base_name(span_of(site->module->path)), "libjvm.so") &&
           span_matches_any(span_of(site->function->name), "pthread_mutex_*");
}

struct frame *frame_of_call(struct symbols *symbols, const struct site *site)
{
    if (site_is_managed(symbols, site) && takes_jvms_mutex(site))
        return frame_of_site(symbols, site);
    return site_is_managed(symbols, site) ? managed_frame_of_call(symbols, site)
                                          : native_frame_of_call(symbols, site, &(size_t){0});
}

const char *symbols_site(struct symbols *symbols, const struct site *site)
{
    struct frame *frame = frame_of_call(symbols, site);
    return frame ? frame_label(frame) : NULL;
}

const char *symbols_site_module(struct symbols *symbols, const struct site *site)
{
    const struct frame *frame = frame_of_call(symbols, site);
    return frame ? frame->module->name : NULL;
}

/* ---- Waits ---- */

/* Only slow calls have stacks, so it is the binary that tells whether there are other callers. */
static bool is_shared_wrapper(struct frame *frame, const struct frame *caller)
{
    if (!frame->size || frame->size > THIN_FUNCTION_BYTES || !frame->path ||
        frame_locations(frame)->count > 1)
        return false;
    return caller->module != frame->module ||
           binary_has_callers(frame->module->binary, frame->start);
}

static struct frame *caller_to_name(struct symbols *symbols, const struct site *site,
                                    struct frame *frame, size_t index)
{
    const bool is_installed = frame->module->owner != OWNER_USER;
    for (; index < site->stack->count; index++) {
        struct frame *caller = frame_of_site(symbols, &site->stack->callers[index]);
        if (caller && caller->module->owner == OWNER_USER && !frame_is_library(caller))
            return is_installed || is_shared_wrapper(frame, caller) ? caller : NULL;
        if (!is_installed)
            break;
    }
    return NULL;
}

const char *symbols_wait_site(struct symbols *symbols, const struct site *site)
{
    size_t index;
    if (!site->stack || !site->address || site_is_managed(symbols, site))
        return symbols_site(symbols, site);
    struct frame *frame = native_frame_of_call(symbols, site, &index);
    struct frame *caller = caller_to_name(symbols, site, frame, index);
    if (!caller)
        return frame_label(frame);
    char *label OWNED = format("%s from %s", frame_label(frame), frame_label(caller));
    return symbols_intern(symbols, span_of(label));
}

bool symbols_site_has_function(struct symbols *symbols, const struct site *site, const char *globs)
{
    return site->address && stack_has_function(symbols, stack_of_site(symbols, site), globs);
}
