/* Bringing a database that an earlier release made up to this release's schema. */
#ifndef CALLTAP_REPORT_DATABASE_MIGRATION_H
#define CALLTAP_REPORT_DATABASE_MIGRATION_H

#define DATABASE_SCHEMA 4 /* raised whenever an older database would answer differently */

#endif
