/* What `calltap diff` would say of a run and the one before it. */
#include "report/diff/diff.h"
#include "report/viewer/datasets.h"

#include <math.h>

#define MAX_CHANGES 1000
#define SHARE_OF_ROOM 16

int pack_changes(struct packer *packer)
{
    struct database *database = &packer->report->database;
    struct diff diff = {packer->report - 1,
                        {1, 1},
                        ~0U,
                        .min_change_ns = DEFAULT_MIN_CHANGE_NS,
                        .min_change_percent = DEFAULT_MIN_CHANGE_PERCENT,
                        .fail_above = INFINITY};
    int result = diff_measure(&diff);
    if (!result)
        diff_judge(&diff);
    if (diff.matched > 0) {
        struct sink *sink = database_sink(database, "changes");
        diff_pour(&diff, MAX_CHANGES, sink);
        sink->finish(sink);
        pack_query(packer, "changes", packer->room / SHARE_OF_ROOM,
                   database_prepare(database, "SELECT * FROM temp.changes"));
    }
    diff_free(&diff);
    return result;
}
