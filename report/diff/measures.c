/* What each run spent on each name. */
#include "report/calls/apis.h"
#include "report/diff/diff.h"
#include "support/dictionary.h"

const char *const diff_tables[] = {"calls", "kernels", "regions", "locks", "functions", NULL};

#define MIDDLE(of) \
    " percentile(" of ", 50), percentile(" of ", 33), percentile(" of ", 67), percentile(" of \
    ", 10),"

/* For each of diff_tables. */
/* clang-format off */
static const char *const queries[] = {
    "SELECT function, sum(count), sum(total_ns)," MIDDLE("histogram")
    " count(histogram) = count(*), NULL, activity = 'idle', is_asked_for"
    " FROM call_parts JOIN sites USING (process, site_id) LEFT JOIN apis USING (api)"
    " WHERE has_regions IS NOT 1 GROUP BY 1",

    "SELECT kernel, count(*), sum(duration_ns)," MIDDLE("duration_ns") " 1, NULL, 0, 0"
    " FROM dispatches WHERE duration_ns IS NOT NULL GROUP BY 1",

    "SELECT name, sum(count), sum(total_ns)," MIDDLE("histogram")
    " count(histogram) = count(*) AND total(unfinished) = 0, NULL, 0, 1"
    " FROM region_parts GROUP BY 1",

    /* Lines move with every edit, so an unnamed lock goes by the function that takes it. */
    "SELECT coalesce(lock, 'in ' || iif(instr(site, ' ('), substr(site, 1, instr(site, ' (') - 1),"
    " site)), coalesce(sum(acquisitions), 1), sum(wait_ns), NULL, NULL, NULL, NULL, 0, NULL, 0, 0"
    " FROM locks GROUP BY 1",

    /* The error is twice that of counting samples, and a quarter for a busy machine. */
    "SELECT function, sum(self_samples), sum(self_ns), NULL, NULL, NULL, NULL, 0,"
    " sum(self_ns) * (0.25 + 2 / sqrt(sum(self_samples))), 0, 0"
    " FROM functions WHERE self_ns > 0 AND event = (SELECT min(event) FROM functions"
    " WHERE self_ns > 0) GROUP BY 1",
};
/* clang-format on */

enum {
    AT_NAME,
    AT_COUNT,
    AT_TOTAL,
    AT_MEDIAN,
    AT_LOW,
    AT_HIGH,
    AT_FLOOR,
    AT_HAS_MEDIAN,
    AT_ERROR,
    AT_IDLE,
    AT_NAMED_BY_USER,
};

static struct measure measure_of(sqlite3_stmt *row)
{
    struct measure measure = {row_integer(row, AT_COUNT),
                              row_integer(row, AT_TOTAL),
                              row_integer(row, AT_MEDIAN),
                              row_integer(row, AT_LOW),
                              row_integer(row, AT_HIGH),
                              row_integer(row, AT_FLOOR),
                              UNKNOWN,
                              UNKNOWN,
                              row_integer(row, AT_ERROR)};
    if (!row_integer(row, AT_HAS_MEDIAN))
        measure.median_ns = UNKNOWN;
    else if (measure.count == 1)
        measure.median_ns = measure.low_ns = measure.high_ns = measure.floor_ns = measure.total_ns;
    return measure;
}

/* `rows` are those of the regions, in the order of `names`. */
static void add_cpu_times(struct database *database, struct dictionary *names,
                          struct difference *rows, size_t run)
{
    if (database_integer(database, "SELECT count(*) FROM pragma_table_info('regions')"
                                   " WHERE name IN ('task-clock', 'context-switches')") < 2)
        return;
    EACH_ROW (row, database,
              "SELECT name, sum([task-clock]), sum([context-switches]) FROM regions GROUP BY 1"
              " HAVING count([task-clock]) = count(*) AND count([context-switches]) = count(*)") {
        size_t index = dictionary_find(names, span_of(row_text(row, 0)));
        if (index == names->count)
            continue;
        rows[index].measures[run].cpu_ns = row_integer(row, 1);
        rows[index].measures[run].switches = row_integer(row, 2);
    }
}

static void measure_table(struct diff *diff, size_t table)
{
    size_t runs = diff->runs[SIDE_BASE] + diff->runs[SIDE_NEW], first = diff->rows.count;
    struct dictionary names = {0};
    for (size_t run = 0; run < runs; run++) {
        struct database *database = &diff->reports[run].database;
        EACH_ROW (row, database, "%s", queries[table]) {
            struct span name = span_of(row_text(row, AT_NAME));
            if (name.size == 0 || row_integer(row, AT_TOTAL) < 0 ||
                row_integer(row, AT_COUNT) < 0 ||
                (diff->include && !span_matches_any(name, diff->include)))
                continue;
            size_t index = first + dictionary_index(&names, name);
            if (index == diff->rows.count)
                *PUSH(diff->rows) =
                    (struct difference){diff_tables[table], format("%s", name.data),
                                        allocate(runs * sizeof(struct measure)),
                                        .idle = row_integer(row, AT_IDLE) > 0 && !diff->include,
                                        .named_by_user = row_integer(row, AT_NAMED_BY_USER) > 0};
            diff->rows.items[index].measures[run] = measure_of(row);
        }
        if (names.count > 0 && strcmp(diff_tables[table], "regions") == 0)
            add_cpu_times(database, &names, diff->rows.items + first, run);
    }
    dictionary_clear(&names, NULL);
}

int diff_measure(struct diff *diff)
{
    for (size_t run = 0; run < diff->runs[SIDE_BASE] + diff->runs[SIDE_NEW]; run++)
        apis_create_table(&diff->reports[run].database);
    for (size_t table = 0; diff_tables[table]; table++)
        if (diff->tables & 1U << table)
            measure_table(diff, table);
    for (size_t run = 0; run < diff->runs[SIDE_BASE] + diff->runs[SIDE_NEW]; run++)
        if (report_check(&diff->reports[run]))
            return -1;
    return 0;
}

void diff_free(struct diff *diff)
{
    EACH (row, diff->rows) {
        free(row->name);
        free(row->measures);
    }
    free(diff->rows.items);
}
