/* What each run spent on each name. */
#include "report/calls/apis.h"
#include "report/diff/diff.h"
#include "support/dictionary.h"

#include <stdio.h>

const char *const diff_tables[] = {"calls", "kernels", "regions",    "locks", "functions",
                                   "run",   "waits",   "efficiency", "path",  NULL};

/* Of `path`: starting and ending the program, and MPI's jobs with their launchers. */
#define IS_LAUNCH \
    "(process IS NULL OR matches_any(name, 'MPI_Init*,MPI_*finalize,MPI_Session_init') OR rank " \
    "IS NULL AND" \
    " (host, pid) IN (SELECT host, ppid FROM processes WHERE rank NOT NULL" \
    " UNION SELECT host, pid FROM processes WHERE rank NOT NULL))"

#define WALL "(SELECT max(0, value + 0) FROM meta WHERE key = 'wall_ns')"

/*
 * A CPU device waits for CPUs too, but the path counts that as its work. So its commands may have
 * waited for as large a share of their time as the rest of the path did. NULL where that is little.
 */
#define DEVICE_CROWDING \
    "(SELECT nullif(share * (share > 0.1), 0) FROM (SELECT total(path_ns * (kind = 'cpu_wait')) /" \
    " total(path_ns * (kind != 'kernel')) AS share FROM path)" \
    " WHERE EXISTS (SELECT * FROM device_time WHERE type = 'CPU'))"
#define LONGEST_PREEMPTION "2e7"

#define OFF_PATH " NULL, NULL, 0"
#define NO_MEDIAN " NULL, NULL, NULL, NULL, 0,"

#define MIDDLE(of) \
    " percentile(" of ", 50), percentile(" of ", 33), percentile(" of ", 67), percentile(" of \
    ", 10),"

/* For each of diff_tables. */
/* clang-format off */
static const char *const queries[] = {
    "SELECT function, sum(count), sum(total_ns)," MIDDLE("histogram")
    " count(histogram) = count(*), NULL, activity = 'idle', is_asked_for, NULL," OFF_PATH
    " FROM call_parts JOIN sites USING (process, site_id) LEFT JOIN apis USING (api)"
    " WHERE has_regions IS NOT 1 GROUP BY 1",

    "SELECT kernel, count(*), sum(duration_ns)," MIDDLE("duration_ns") " 1,"
    " sum(duration_ns) * " DEVICE_CROWDING " + " LONGEST_PREEMPTION ", 0, 0, NULL," OFF_PATH
    " FROM dispatches WHERE duration_ns IS NOT NULL GROUP BY 1",

    "SELECT name, sum(count), sum(total_ns)," MIDDLE("histogram")
    " count(histogram) = count(*) AND total(unfinished) = 0, NULL, 0, 1, NULL," OFF_PATH
    " FROM region_parts GROUP BY 1",

    /* Lines move with every edit, so an unnamed lock goes by the function that takes it. */
    "SELECT coalesce(lock, 'in ' || iif(instr(site, ' ('), substr(site, 1, instr(site, ' (') - 1),"
    " site)), coalesce(sum(acquisitions), 1), sum(wait_ns), NULL, NULL, NULL, NULL, 0, NULL, 0, 0,"
    " NULL," OFF_PATH " FROM locks GROUP BY 1",

    /* The error is twice that of counting samples, and a quarter for a busy machine. */
    "SELECT function, sum(self_samples), sum(self_ns), NULL, NULL, NULL, NULL, 0,"
    " sum(self_ns) * (0.25 + 2 / sqrt(sum(self_samples))), 0, 0, NULL," OFF_PATH
    " FROM functions WHERE self_ns > 0 AND event = (SELECT min(event) FROM functions"
    " WHERE self_ns > 0) GROUP BY 1",

    /* The same work may take a tenth more or less, and half of that may become another's wait. */
    "SELECT 'wall time', 1, " WALL "," NO_MEDIAN WALL " / 10 + coalesce(" DEVICE_CROWDING " *"
    " (SELECT total(path_ns) FROM path WHERE kind = 'kernel'), 0), 0, 0, NULL," OFF_PATH,

    "SELECT function, coalesce(waited, 1), coalesce(wait_ns, 0)," NO_MEDIAN WALL " / 20, 0, 0,"
    " NULL," OFF_PATH " FROM (SELECT DISTINCT function FROM calls JOIN ranks USING (process)) LEFT JOIN"
    " (SELECT function, sum(count) AS waited, sum(wait_ns / size) AS wait_ns FROM waits"
    "  JOIN (SELECT process, count(*) OVER (PARTITION BY job) AS size FROM ranks) USING (process)"
    "  GROUP BY 1) USING (function)",

    /* The total is the jobs' time, until price_efficiency. */
    "SELECT metric, count(*), sum(wall_ns)," NO_MEDIAN WALL " / 20, 0, 0,"
    " round(10 * total(percent * wall_ns) / total(wall_ns))," OFF_PATH
    " FROM (SELECT metric, percent, coalesce("
    "  (SELECT max(wall_ns) FROM ranks WHERE job = e.job),"
    "  (SELECT wall_ns FROM process_time WHERE process = e.process)) AS wall_ns FROM efficiency e)"
    " WHERE wall_ns > 0 GROUP BY 1",

    /*
     * Samples divide the path among functions, so a short time is off by more than a tenth. Time off
     * the CPU in no known call comes by chance, as when a disk is slow.
     */
    "SELECT CASE WHEN kind = 'code' THEN coalesce(name, 'own code') WHEN kind = 'kernel' THEN"
    " 'kernel ' || name ELSE coalesce(name, 'off the CPU') || coalesce(' in ' || site, '') END,"
    " 1, path_ns," NO_MEDIAN " max(path_ns / 10, sqrt(path_ns * 1e7),"
    " (kind = 'blocked' AND name IS NULL) * " WALL " / 20) + coalesce(path_ns *"
    " (kind = 'kernel' OR name LIKE 'launch of %') * " DEVICE_CROWDING ", 0), 0, 0, NULL, site, rank,"
    " kind = 'blocked' AND name LIKE '%sleep' FROM path"
    " WHERE kind != 'cpu_wait' AND NOT " IS_LAUNCH " ORDER BY path_ns DESC",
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
    AT_PERMILLE,
    AT_SITE,
    AT_RANK,
    AT_SLEEPS,
};

int64_t wall_ns_of(struct report *report)
{
    return database_integer(&report->database, "SELECT coalesce(" WALL ", 0)");
}

/*
 * Without samples, the path has a rank's waits for a CPU as its work; those that fell into its
 * waits for other ranks did no harm. It also guesses why a thread was off the CPU, so as much again
 * may be among the time that it has no name for.
 */
struct disturbance disturbance_of(struct report *report)
{
    return (struct disturbance){
        database_integer(&report->database,
                         "SELECT max(ready + min(ready, unnamed), (SELECT total(preempted_ns *"
                         " (1 - 1.0 * wait_ns / wall_ns)) FROM ranks)) FROM (SELECT"
                         " total(path_ns * (kind = 'cpu_wait')) AS ready,"
                         " total(path_ns * (kind = 'blocked' AND name IS NULL)) AS unnamed"
                         " FROM path WHERE NOT " IS_LAUNCH ")"),
        database_integer(&report->database, "SELECT total(path_ns) FROM path WHERE " IS_LAUNCH),
        database_integer(&report->database, "SELECT max(1, count(*)) FROM threads WHERE cpu_ns * "
                                            "10 >= (SELECT max(cpu_ns) FROM threads)"),
        database_integer(&report->database, "SELECT count(*) FROM threads")};
}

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
                              row_integer(row, AT_ERROR),
                              row_integer(row, AT_PERMILLE)};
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

/* Lines move with every edit, so "from f (a.c:3) to g (a.c:9)" goes by "from f to g". */
static void add_without_lines(struct text *text, const char *name)
{
    while (*name) {
        int size = 0;
        sscanf(name, " (%*[^():]:%*[0-9])%n", &size);
        if (size > 0 && *name == ' ')
            name += size;
        else
            text_add_char(text, *name++);
    }
}

/* Only the path has several rows of one name, and its longest comes first. */
static void add_measure(struct difference *difference, size_t run, sqlite3_stmt *row)
{
    struct measure *measure = &difference->measures[run];
    if (measure->count > 0 && difference->table == DIFF_PATH) {
        measure->total_ns += row_integer(row, AT_TOTAL);
        measure->error_ns += row_integer(row, AT_ERROR);
        return;
    }
    *measure = measure_of(row);
    free(difference->site);
    difference->site = row_text(row, AT_SITE) ? format("%s", row_text(row, AT_SITE)) : NULL;
    difference->rank = row_integer(row, AT_RANK);
}

/* What each run's efficiency would lose of one and the same time: the last run's. */
static void price_efficiency(struct difference *row, size_t runs)
{
    double whole_ns = 0;
    for (struct measure *measure = row->measures + runs; measure-- > row->measures;) {
        whole_ns = whole_ns ? whole_ns : (double)measure->total_ns;
        if (measure->count > 0)
            measure->total_ns = (int64_t)(whole_ns * (1 - (double)measure->permille / 1000));
    }
}

static bool is_setup(struct span function)
{
    for (const struct api *api = apis; api->name; api++)
        if (api->setup && span_matches_any(function, api->setup))
            return true;
    return false;
}

static void measure_table(struct diff *diff, enum diff_table table)
{
    size_t runs = diff->runs[SIDE_BASE] + diff->runs[SIDE_NEW], first = diff->rows.count;
    struct dictionary names = {0};
    struct text text = {0};
    for (size_t run = 0; run < runs; run++) {
        struct database *database = &diff->reports[run].database;
        EACH_ROW (row, database, "%s", queries[table]) {
            text.size = 0;
            if (row_text(row, AT_NAME))
                (table == DIFF_PATH ? add_without_lines : text_add)(&text, row_text(row, AT_NAME));
            struct span name = span_of(text_string(&text));
            if (name.size == 0 || row_integer(row, AT_TOTAL) < 0 ||
                row_integer(row, AT_COUNT) < 0 ||
                (diff->include && !span_matches_any(name, diff->include)))
                continue;
            size_t index = first + dictionary_index(&names, name);
            if (index == diff->rows.count)
                *PUSH(diff->rows) = (struct difference){
                    table,
                    format("%s", name.data),
                    .measures = allocate(runs * sizeof(struct measure)),
                    .idle = row_integer(row, AT_IDLE) > 0 && !diff->include,
                    .named_by_user = row_integer(row, AT_NAMED_BY_USER) > 0,
                    .sleeps = row_integer(row, AT_SLEEPS) > 0,
                    .has_launch = table == DIFF_RUN || (table == DIFF_CALLS && is_setup(name))};
            add_measure(&diff->rows.items[index], run, row);
        }
        if (names.count > 0 && table == DIFF_REGIONS)
            add_cpu_times(database, &names, diff->rows.items + first, run);
    }
    for (size_t i = first; i < diff->rows.count && table == DIFF_EFFICIENCY; i++)
        price_efficiency(&diff->rows.items[i], runs);
    dictionary_clear(&names, NULL);
    text_free(&text);
}

int diff_measure(struct diff *diff)
{
    for (size_t run = 0; run < diff->runs[SIDE_BASE] + diff->runs[SIDE_NEW]; run++)
        apis_create_table(&diff->reports[run].database);
    for (enum diff_table table = 0; diff_tables[table]; table++)
        if (diff->tables & 1U << table)
            measure_table(diff, table);
    for (size_t run = 0; run < diff->runs[SIDE_BASE] + diff->runs[SIDE_NEW]; run++)
        if (report_check(&diff->reports[run]))
            return -1;
    return 0;
}

void difference_free(struct difference *row)
{
    free(row->name);
    free(row->site);
    free(row->measures);
}

void diff_free(struct diff *diff)
{
    EACH (row, diff->rows)
        difference_free(row);
    free(diff->rows.items);
}
