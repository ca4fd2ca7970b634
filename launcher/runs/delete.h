/* report --delete */
#ifndef CALLTAP_LAUNCHER_RUNS_DELETE_H
#define CALLTAP_LAUNCHER_RUNS_DELETE_H

#include "formats/output/file.h"
#include "report/database/translation.h"

/*
 * Removes each run's raw data, once the closed `output` and a database of the whole run are on
 * disk. Returns an exit status.
 */
int delete_raw_data(struct report *reports, size_t count, const struct output *output);

#endif
