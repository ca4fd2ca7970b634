/* Regions that do not balance. */
#include "report/user/user.h"

#define RULE "unbalanced_region"

static void add(struct report *report, sqlite3_stmt *row, const char *subject, const char *message)
{
    const struct process *process = report->run.processes.items[row_integer(row, 0) - 1];
    if (process_saw_every_call(process, CATEGORY_USER))
        finding_add(report, &(struct finding){row_integer(row, 0), RULE, subject, UNKNOWN, message,
                                              row_text(row, 1), .evidence = "regions"});
}

static char *times(int64_t count)
{
    return count == 1 ? format("once") : format("%s times", brief_count(count).text);
}

/* A process that was killed, or still runs, or lost records, is rightly inside its regions. */
void regions_add_findings(void *state)
{
    struct report *report = state;
    EACH_ROW (row, &report->database,
              "SELECT process, site, sum(unfinished), name FROM region_parts JOIN sites USING "
              "(process, site_id) JOIN processes USING (process) WHERE unfinished > 0 AND status "
              "LIKE 'exit%%' AND lost = 0 GROUP BY process, site, name") {
        char *often OWNED = times(row_integer(row, 2));
        char *message OWNED =
            format("Begun %s%s%s and never ended;it, or a region inside it, lacks a calltap_end()",
                   often, row_text(row, 1) ? " at " : "", row_text(row, 1) ? row_text(row, 1) : "");
        add(report, row, row_text(row, 3), message);
    }
    EACH_ROW (row, &report->database,
              "SELECT process, site, sum(count) FROM region_unmatched JOIN sites USING (process, "
              "site_id) GROUP BY process, site") {
        char *often OWNED = times(row_integer(row, 2));
        char *message OWNED = format(
            "Called %s%s%s with no region open in its thread;it was ignored, but an earlier one "
            "may have ended the wrong region",
            often, row_text(row, 1) ? " at " : "", row_text(row, 1) ? row_text(row, 1) : "");
        add(report, row, "calltap_end()", message);
    }
}
