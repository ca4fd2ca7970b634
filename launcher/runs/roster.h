/*
 * The launchers of a job that are still at work: RUN/.launchers/HOST/PID. Only one process can
 * remove a directory, and only an empty one, so that is how the last to leave knows that it is.
 * A latecomer can be the last as well, so each arrival also makes RUN/.report-due, for one to
 * remove.
 */
#ifndef CALLTAP_LAUNCHER_RUNS_ROSTER_H
#define CALLTAP_LAUNCHER_RUNS_ROSTER_H

#include <stdbool.h>

/* For a launcher that arrives, and one that comes back. False where it could not be noted. */
bool roster_join(const char *run);
bool roster_enter(const char *run);

/* Each says whether this launcher was the last: of its host, and after that, of all. */
bool roster_leave_host(const char *run);
bool roster_close(const char *run);

bool roster_exists(const char *run);

/* False if another launcher has taken it, and none has arrived since. */
bool roster_take_report(const char *run);

/* Removes what launchers that were killed have left. */
void roster_remove(const char *run);

#endif
