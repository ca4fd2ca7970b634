/*
 * The launchers of a job that are still at work: RUN/.launchers/HOST/PID. Only one process can
 * remove a directory, and only an empty one, so that is how the last to leave knows that it is.
 */
#ifndef CALLTAP_LAUNCHER_RUNS_ROSTER_H
#define CALLTAP_LAUNCHER_RUNS_ROSTER_H

#include <stdbool.h>

/* False where it could not be noted. */
bool roster_enter(const char *run);

/* Each says whether this launcher was the last: of its host, and after that, of all. */
bool roster_leave_host(const char *run);
bool roster_close(const char *run);

bool roster_exists(const char *run);

/* Removes what launchers that were killed have left. */
void roster_remove(const char *run);

#endif
