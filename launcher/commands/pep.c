#include "launcher/commands/pep.h"

#include "formats/output/file.h"
#include "formats/output/stream.h"
#include "launcher/commands/query.h"
#include "launcher/runs/runs.h"

#include <sys/stat.h>

static const struct section {
    const char *title, *table, *group_by, *sort;
} sections[] = {
    {"EVENT COUNTS", "calls", "none", "count"},
    {"LOCKS", "locks", NULL, "wait_ns"},
    {"REGIONS", "regions", NULL, "total_ns"},
};

static void add_heading(struct report *report, struct text *text)
{
    EACH_ROW (
        row, &report->database,
        "SELECT key, value FROM meta WHERE key IN ('command', 'status', 'wall_ns', 'selection')"
        " AND value != '' UNION ALL SELECT 'hosts', group_concat(host, ' ')"
        " FROM (SELECT DISTINCT host FROM processes ORDER BY 1)"
        " UNION ALL SELECT kind, text FROM notes WHERE kind IN ('lost', 'unseen', 'damage', "
        "'partial')") {
        text_printf(text, "%-10s ", row_text(row, 0));
        text_add_printable(text, span_of(row_text(row, 1)));
        text_add(text, "\n");
    }
}

static const struct table *table_with_rows(struct report *report, const char *name)
{
    EACH_TABLE (table)
        if (strcmp(table->name, name) == 0 && table_has_rows(table, &report->database))
            return table;
    return NULL;
}

static bool write_section(struct report *report, const struct section *section,
                          struct output *output)
{
    const struct query query = {.table = table_with_rows(report, section->table),
                                .group_by = section->group_by,
                                .sort = section->sort};
    text_printf(&output->buffer, "\n%s\n%s", section->title, query.table ? "" : "none\n");
    output_flush(output);
    if (!query.table)
        return true;
    struct sink *sink = text_sink(output->fd, false);
    enum query_result result = query_pour(&query, report, 1, sink);
    int error = sink->finish(sink);
    output->error = output->error ? output->error : error;
    return result == QUERY_DONE;
}

int pep_write(struct report *report)
{
    char *path OWNED = format("%s/" PEP_FILE, report->directory);
    struct output output;
    struct stat status;
    bool complete = true;
    /* Others may have made the run, so nothing is written through a link in it. */
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail("cannot write %s: it is not a plain file (remove it)", path);
    if (output_create(&output, path, 0666))
        return -1;
    add_heading(report, &output.buffer);
    for (size_t i = 0; i < LENGTH(sections) && complete; i++)
        complete = write_section(report, &sections[i], &output);
    complete = complete && report_check(report) == 0;
    if (output_close(&output, complete) || !complete)
        return -1;
    say("wrote %s", path);
    return 0;
}
