/* The metrics, as SQL over time_parts. */
#include "report/efficiency/efficiency.h"

#include "report/database/tables.h"

/* Of a job's threads, the time that they could have worked outside MPI. */
#define OFFERED "nullif(offered_ns, 0)"
#define IN_USE "(useful_ns + imbalance_ns + overhead_ns)"
#define OF_MPI(ratio) "iif(job IS NULL, NULL, " ratio ")"
#define OF_OPENMP(ratio) "iif(threads > ranks, " ratio ", NULL)"

const struct metric metrics[] = {
    {"parallel", NULL, "mean_ns / wall_ns * min(coalesce(useful_ns / " OFFERED ", 1), 1)",
     "parallel efficiency", NULL},
    {"mpi_parallel", "parallel", OF_MPI("mean_ns / wall_ns"), "MPI", NULL},
    {"load_balance", "mpi_parallel", OF_MPI("mean_ns / nullif(most_ns, 0)"), "load balance",
     "some ranks have more work than others"},
    {"communication", "mpi_parallel", OF_MPI("most_ns / wall_ns"), "communication",
     "even the busiest rank spends long in MPI"},
    {"serialisation", "communication", "most_ns / nullif(ideal_ns, 0)", "serialisation",
     "ranks wait for each other in turn, as they would on any network"},
    {"transfer", "communication", "ideal_ns / wall_ns", "transfer",
     "messages take long once both sides are ready"},
    {"openmp_parallel", "parallel", OF_OPENMP("useful_ns / " OFFERED), "OpenMP", NULL},
    {"openmp_serial", "openmp_parallel", OF_OPENMP(IN_USE " / " OFFERED), "serial code",
     "threads are idle between the parallel regions"},
    {"openmp_load_balance", "openmp_parallel",
     OF_OPENMP("1 - imbalance_ns / nullif(" IN_USE ", 0)"), "load balance",
     "threads wait for the slowest of their team"},
    {"openmp_scheduling", "openmp_parallel",
     OF_OPENMP("useful_ns / nullif(useful_ns + overhead_ns, 0)"), "scheduling",
     "threads spend long in the runtime, or waiting for locks"},
    {0},
};

const struct metric *metric_named(const char *name)
{
    for (const struct metric *metric = metrics; name && metric->name; metric++)
        if (strcmp(metric->name, name) == 0)
            return metric;
    return NULL;
}

/*
 * A rank that has no part in an interval is waiting in MPI_Init or MPI_Finalize. On an ideal
 * network, a rank that only waits through an interval gains nothing until that wait ends, so there
 * the mean gain counts.
 */
#define SUMS(interval, region, ranks, ideal) \
    "WITH members AS (SELECT process, job, iif(job IS NULL, process, NULL) AS alone, threads," \
    "  is_whole, is_replayed FROM time_processes JOIN processes USING (process)" \
    "  WHERE NOT hands_out_work)," \
    " sized AS (SELECT *, count(*) OVER whole AS size, min(is_whole) OVER whole AS is_known" \
    "  FROM members WINDOW whole AS (PARTITION BY job, alone))," \
    " parts AS (SELECT job, alone, size, threads, is_replayed, " interval " AS interval, region," \
    "  total(wall_ns) AS wall_ns, total(wall_ns - mpi_ns) AS outside_ns, total(ahead_ns) AS" \
    "  ahead_ns, total(useful_ns) AS useful_ns, total(imbalance_ns) AS imbalance_ns," \
    "  total(overhead_ns) AS overhead_ns FROM time_parts JOIN sized USING (process)" \
    "  WHERE is_known AND region " region " GROUP BY process, 6, 7 HAVING total(wall_ns) > 0)," \
    " sums AS (SELECT job, alone AS process, interval, region, count(*) AS ranks, sum(threads) AS" \
    "  threads, max(wall_ns) AS wall_ns, total(outside_ns) / " ranks " AS mean_ns," \
    "  max(outside_ns) AS most_ns, total(outside_ns * threads) AS offered_ns, total(useful_ns) AS" \
    "  useful_ns, max(useful_ns) AS most_useful_ns," \
    "  total(imbalance_ns) AS imbalance_ns, total(overhead_ns) AS overhead_ns," \
    "  iif(min(is_replayed), min(max(" ideal ", max(outside_ns)), max(wall_ns)), NULL) AS" \
    "  ideal_ns FROM parts GROUP BY 1, 2, 3, 4)"

#define IDEAL_OF_WHOLE "max(wall_ns - ahead_ns)"

const char largest_job[] = SUMS("NULL", "IS NULL", "max(size)",
                                IDEAL_OF_WHOLE) " SELECT job, process, ranks, threads,"
                                                " wall_ns, useful_ns, most_useful_ns FROM sums"
                                                " ORDER BY wall_ns * threads DESC LIMIT 1";

char *efficiency_query(const char *group_by)
{
    const bool by_interval = grouping_lists(group_by, "interval"),
               by_region = grouping_lists(group_by, "region");
    struct text sql = {0};
    text_printf(&sql, SUMS("%s", "%s", "%s", "%s") " SELECT * FROM (",
                by_interval ? "interval" : "NULL", by_region ? "NOT NULL" : "IS NULL",
                by_region ? "count(*)" : "max(size)",
                by_interval ? "max(wall_ns) - avg(ahead_ns)" : IDEAL_OF_WHOLE);
    for (const struct metric *metric = metrics; metric->name; metric++)
        text_printf(&sql,
                    "%sSELECT job, process, interval, region, %d AS position, '%s' AS metric,"
                    " round(100 * min(%s, 1), 1) AS percent, nullif('%s', '') AS parent FROM sums"
                    " WHERE job NOT NULL OR threads > 1",
                    metric == metrics ? "" : " UNION ALL ", (int)(metric - metrics), metric->name,
                    metric->ratio, metric->parent ? metric->parent : "");
    text_add(&sql, ") WHERE percent NOT NULL");
    return text_take(&sql);
}
