/* Open calls, as record.c, frames.c and parked.c share them. */
#ifndef CALLTAP_PRELOAD_FRAMES_H
#define CALLTAP_PRELOAD_FRAMES_H

#include "formats/trace/parked.h"
#include "preload/runtime.h"

/* A frame's `hides` is 0, or the id of its caller's module plus 1, or this. */
#define HIDES_NO_MORE UINT32_MAX /* a callback's frame: the outer ones hide nothing inside it */

static inline const struct function *frame_function(const struct live_frame *frame)
{
    return process.functions[process.site_functions[frame->site]];
}

/* ---- record.c ---- */

/* Records a call that has no end, in the thread's own slot. The guard is set. */
void record_unwound(struct slot *slot, const struct live_frame *frame, uint32_t depth);

/* ---- frames.c. The guard is set, and `slot` is the thread's own. ---- */

/* Whether the code whose stack pointer was `earlier` is no caller of the code at `stack`. */
bool stack_has_left(uintptr_t earlier, uintptr_t stack);

/* Takes off the frames of all calls but those that a call at `stack` is made inside. */
void frames_before_call(struct slot *slot, uintptr_t stack);

/*
 * Takes off the frame of a call that has returned, wherever that is now. `slot` may be NULL. False
 * when the call has been recorded already, as unwound.
 */
bool frames_close(struct slot *slot, const struct call *call);

/* The thread's outermost frame if that is this call's, and else NULL. `slot` may be NULL. */
const struct live_frame *frames_find_own(const struct slot *slot, const struct function *function,
                                         uintptr_t stack);

/* As frames_close, for a call of which no more is known than this. Its frame is copied to `frame`.
 */
bool frames_close_by_stack(struct slot *slot, const struct function *function, uintptr_t stack,
                           struct live_frame *frame);

/* ---- parked.c. All inside a section, with frames_lock held. ---- */

/* False when there is no room. */
bool parked_add(struct slot *slot, const struct live_frame *frame, uint32_t depth,
                enum parked_state state);

/* The one with that stack which began at `start`, or for 0 the latest. NULL when there is none. */
struct parked_call *parked_find(uintptr_t stack, uint64_t start);
void parked_remove(struct parked_call *call);

/* Records as unwound those of the thread that are on its own stack, or with `all` on any. */
void parked_end_thread(struct slot *slot, bool all);

/* None of them will return. */
void parked_end_process(void);

#endif
