/* What the runtime's other files need from those that follow children. */
#ifndef CALLTAP_PRELOAD_CHILDREN_H
#define CALLTAP_PRELOAD_CHILDREN_H

#include "preload/wrapper.h"

#include <stdbool.h>

/* ---- children.c ---- */

/* Makes SYS_execve or SYS_execveat as libc's `syscall` would, and follows the new program. */
long children_exec_by_number(long number, const word *arguments);

/* Before SYS_clone or SYS_clone3, with its first argument. */
void children_before_clone(long number, word first);

/* Whether the environment names another run, as that of a second calltap does. */
bool is_for_another_run(char *const *environment);

bool can_read_agents(void);

/* ---- process.c ---- */

/* Writes JOURNAL_EXEC, with the program that an agent should start in next, or NULL for none. */
void process_end_by_exec(const char *successor);

#endif
