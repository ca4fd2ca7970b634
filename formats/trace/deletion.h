/* Runs whose raw files `report --delete` has removed. Their database is all that is left. */
#ifndef CALLTAP_TRACE_DELETION_H
#define CALLTAP_TRACE_DELETION_H

#include <stdbool.h>

#define DELETED_FILE "calltap.deleted"

bool run_was_deleted(const char *directory);

#endif
