/* What the files of the Python agent share. */
#ifndef CALLTAP_AGENTS_PYTHON_PYTHON_H
#define CALLTAP_AGENTS_PYTHON_PYTHON_H

#include "preload/managed.h"

extern struct cpython python;
extern struct managed_language python_language;

/* ---- locks.c ---- */

enum lock_verdict python_judge(const struct managed_frame *frame, enum managed_owner owner,
                               bool is_innermost);
bool python_begin_lock_call(struct handoff *handoff);
void python_end_lock_call(const struct handoff *handoff, const struct call *call, bool succeeded);

#endif
