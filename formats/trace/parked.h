/*
 * Open calls that are no longer among their thread's frames: the thread has made a call on another
 * stack, or further out on the same. They fill slots of the .live file whose buffer has no
 * capacity, from LIVE_DATA_OFFSET on.
 */
#ifndef CALLTAP_TRACE_PARKED_H
#define CALLTAP_TRACE_PARKED_H

#include "formats/trace/format.h"

/* What a call is taken for, should it never return. */
enum parked_state { PARKED_FREE, PARKED_SUSPENDED, PARKED_UNWOUND };

struct parked_call {
    uint32_t state; /* written last */
    uint32_t thread, stream;
    uint32_t category;
    uint32_t depth;
    uint32_t count; /* of its values */
    uint64_t next;  /* the writer's own */
    struct live_frame frame;
};

#define PARKED_IN_SLOT ((LIVE_SLOT_SIZE - LIVE_DATA_OFFSET) / sizeof(struct parked_call))

#endif
