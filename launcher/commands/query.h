/* One table of one or more runs: grouped, sorted and limited, on its way to a format. */
#ifndef CALLTAP_LAUNCHER_COMMANDS_QUERY_H
#define CALLTAP_LAUNCHER_COMMANDS_QUERY_H

#include "report/database/tables.h"
#include "report/database/translation.h"

struct query {
    const struct table *table; /* or NULL, with `sql` */
    const char *sql, *group_by, *sort;
    int64_t limit; /* 0 for none */
};

enum query_result { QUERY_DONE, QUERY_CUT_SHORT, QUERY_WRONG, QUERY_FAILED };

/* With more than one run, a column `run` comes first. Nothing reaches the sink of a wrong query. */
enum query_result query_pour(const struct query *query, struct report *reports, size_t count,
                             struct sink *sink);

#endif
