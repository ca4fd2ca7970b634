/* Removing calltap's own files from a run, and no others. */
#ifndef CALLTAP_LAUNCHER_RUNS_CLEARING_H
#define CALLTAP_LAUNCHER_RUNS_CLEARING_H

#define CHOOSE_ANOTHER "choose another place with --output"

/* All but the control file, which keeps the directory a run. 0 or a negative errno. */
int run_remove_raw_data(const char *run);

/* All of them. 0, or -1 after a message. */
int run_clear(const char *run);

#endif
