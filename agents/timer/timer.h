/* What the files of the timer agent share. */
#ifndef CALLTAP_AGENTS_TIMER_H
#define CALLTAP_AGENTS_TIMER_H

#include "common/timer_samples.h"
#include "preload/agent.h"

#include <signal.h>

/* ---- slots.c ---- */

extern struct timer_memory *timer_memory;

/* Maps the launcher's memory, unless the parent has. False, after a note, where it cannot. */
bool slots_open(void);

/* For a signal handler: the thread as it was interrupted, which stands for so many periods. */
void slots_add_sample(const ucontext_t *context, uint32_t periods);

void slots_add_end(void);

/* ---- handler.c ---- */

/*
 * glibc keeps this signal to itself, for setuid. Its functions let no program handle, ignore, block
 * or wait for it, and its own handler passes over any that tgkill did not send.
 */
#define TIMER_SIGNAL 33

/* Puts the agent's handler in front of glibc's, and returns false if it was there already. */
bool handler_install(void);

/* ---- timer.c ---- */

void timer_stop(void); /* the calling thread's */

#endif
