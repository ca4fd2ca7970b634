/*
 * Where each thread has buffers of its own, no event is inherited. This gives them to the threads
 * and processes that the records tell of, a moment after they have started.
 */
#ifndef CALLTAP_SAMPLER_FOLLOWING_H
#define CALLTAP_SAMPLER_FOLLOWING_H

#include "launcher/sampler/tracker.h"

/* As rings_drain into the tracker, for buffers of either kind. */
uint64_t drain_and_follow(struct rings *rings, struct tracker *tracker);

#endif
