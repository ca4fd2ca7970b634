/* Fetching files by build id from the servers in DEBUGINFOD_URLS, into libdebuginfod's cache. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_DEBUGINFOD_H
#define CALLTAP_ANALYSIS_SYMBOLS_DEBUGINFOD_H

#include "formats/trace/run.h"

struct debuginfod;

/*
 * NULL when the variable is unset or empty; then the others do nothing. It may add defaults to the
 * environment, so it comes before threads start. Trouble goes to the run's notes.
 */
struct debuginfod *debuginfod_open(struct run *run);
void debuginfod_close(struct debuginfod *servers);

/* Each returns a path, which the caller frees, or NULL. After one time-out, none asks again. */
char *fetch_executable(struct debuginfod *servers, struct bytes build_id);
char *fetch_debug_file(struct debuginfod *servers, struct bytes build_id);
char *fetch_source(struct debuginfod *servers, struct bytes build_id, const char *file);

#endif
