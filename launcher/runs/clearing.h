/* Removing calltap's own files from a run, and no others. */
#ifndef CALLTAP_LAUNCHER_RUNS_CLEARING_H
#define CALLTAP_LAUNCHER_RUNS_CLEARING_H

#include <stdbool.h>

#define CHOOSE_ANOTHER "choose another directory with --output"

/*
 * Whether a launcher or a traced process is still at work in it. Whoever clears a run asks this
 * first, in its turn, which keeps new launchers out.
 */
bool run_is_in_use(const char *run);

/* All but the control file, which keeps the directory a run. 0 or a negative errno. */
int run_remove_raw_data(const char *run);

/* All of them. 0, or -1 after a message. */
int run_clear(const char *run);

#endif
