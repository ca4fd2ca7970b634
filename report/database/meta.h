/* What a database says of its own making: from which files, with which options and clocks. */
#ifndef CALLTAP_REPORT_DATABASE_META_H
#define CALLTAP_REPORT_DATABASE_META_H

#include "report/database/translation.h"

/* As they would be typed: the options that leave something out, and those that say how to tell it.
 */
const char *meta_selection(struct report *report);
const char *meta_details(struct report *report);

#define FAILED_READ "a file could not be read, so rows may be missing: %s (try again)"

int64_t translation_interval(const struct translation *translation);

void meta_write(struct report *report, const char *fingerprint);

/* Of the open database; NULL for a key that it lacks. */
const char *meta_value(struct report *report, const char *key);
bool meta_is(struct report *report, const char *key, const char *value);

/* A report keeps the paths and the interval that translate was given. */
void meta_inherit_details(struct report *report);

/* --library and --native-sites hold for one command, unless the database is the only copy. */
void meta_inherit_sites(struct report *report);

/* Saves fitting them again. */
void meta_read_clocks(struct report *report);

#endif
