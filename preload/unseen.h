/* How the runtime and the agents say that they may miss calls. */
#ifndef CALLTAP_PRELOAD_UNSEEN_H
#define CALLTAP_PRELOAD_UNSEEN_H

#include "preload/wrapper.h"

/*
 * Says that this process, and those that it forks later, may make calls of these categories that
 * no agent sees. The run then no longer claims that nothing was lost, and shows `reason`, which
 * says whose calls and why. Each use writes to the journal, so say it once.
 */
EXPORT void calltap_unseen(uint32_t categories, const char *reason);

#endif
