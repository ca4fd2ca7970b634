/* Runs whose raw files `report --delete` has removed. Their database is all that is left. */
#ifndef CALLTAP_TRACE_DELETION_H
#define CALLTAP_TRACE_DELETION_H

#include <stdbool.h>
#include <stdint.h>

#define DATABASE_FILE "calltap.db"

/* It holds the fingerprint that the raw files had, in hexadecimal, so the database stays fresh. */
#define DELETED_FILE "calltap.deleted"

bool run_was_deleted(const char *directory);
uint64_t deleted_fingerprint(const char *directory);

/* Says that the raw data is needed, and is gone. Returns -1. */
int run_refuse_deleted(const char *directory);

#endif
