/*
 * Reading the database of an earlier release, where `report --delete` has left nothing to translate
 * again. The stored file is never written, so that release can still read it too.
 */
#ifndef CALLTAP_REPORT_DATABASE_MIGRATION_H
#define CALLTAP_REPORT_DATABASE_MIGRATION_H

#include "report/database/database.h"

#define DATABASE_SCHEMA 6 /* raised whenever an older database would answer differently */
#define OLDEST_SCHEMA 4   /* the first release's */

/*
 * Unless `database` has all that `model` has, it is replaced by a temporary copy that does. `model`
 * is this release's database of a run with no processes. A failure is left in `database`.
 */
void database_migrate(struct database *database, struct database *model);

/* Warns if the table, or some of its columns, are empty only because the database lacked them. */
void migration_warn(struct database *database, const char *table);

#endif
