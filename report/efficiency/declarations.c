#include "report/efficiency/efficiency.h"

static const struct column efficiency[] = {
    INTEGER("job", KEY, "As in `processes`; empty for an OpenMP program that is in none"),
    INTEGER("interval", OPTIONAL_KEY, "The `--agg-interval`, from 0"),
    TEXT("region", OPTIONAL_KEY, "A region of `calltap.h` that the main thread was in"),
    TEXT("metric", KEY, "Such as `parallel`, `load_balance` or `openmp_serial`"),
    REAL("percent", "round(avg(percent), 1)", "100 where nothing is lost"),
    TEXT("parent", KEY, "The metric that it is a factor of"),
    INTEGER("process", KEY, "Of an OpenMP program that is in no job"),
    {0},
};

static const struct table tables[] = {
    {"efficiency", "job and [metric](efficiency.md)", efficiency,
     .gaps = GAP_CALLS | GAP_EVENTS | GAP_FACTS, .split_source = efficiency_query,
     .split_order = "job, process, interval, region, min(position)",
     .notes = "Each metric is the product of its factors:\n"
              "- `parallel` is the threads' useful time over all their time. Its factors are "
              "`mpi_parallel` and `openmp_parallel`.\n"
              "- `mpi_parallel` is the ranks' mean time outside MPI over the wall time. Its "
              "factors are `load_balance` and `communication`.\n"
              "- `load_balance` is that mean over the most that a rank has, and `communication` "
              "is that most over the wall time. The factors of `communication` are "
              "`serialisation` and `transfer`.\n"
              "- `serialisation` is that most over the time on an ideal network, and `transfer` "
              "is the time on an ideal network over the wall time.\n"
              "- `openmp_parallel` is the threads' useful time over their time outside MPI. Its "
              "factors are the next three.\n"
              "- `openmp_serial` is their time in regions or in serial code, over their time "
              "outside MPI.\n"
              "- `openmp_load_balance` is the share of that time which is not a wait for a "
              "thread that works, and `openmp_scheduling` is the useful share of what remains.\n"
              "A job lasts from the end of `MPI_Init` to the start of `MPI_Finalize`. An OpenMP "
              "program without MPI counts for its whole life, or after a delayed start from its "
              "first region. A rank is in MPI while one of its threads is and none of its "
              "OpenMP threads works, and that includes polls and the naps between them. "
              "`--group-by region` takes the time that each rank's main thread spent inside a "
              "region of `calltap.h`, over the ranks that have it."},
    {0},
};

static void fill(void *report)
{
    time_parts_fill(report);
}

static void finish(void *state)
{
    struct report *report = state;
    if (report->model && database_integer(&report->database, "SELECT count(*) FROM ranks") > 0)
        replay_ideal_network(report->model);
    char *query OWNED = efficiency_query(NULL);
    database_run(&report->database,
                 "INSERT INTO efficiency SELECT job, metric, percent, parent, process FROM (%s)"
                 " ORDER BY job IS NULL, job, process, position",
                 query);
}

const struct topic efficiency_topic = {tables, .fill = fill, .finish = finish,
                                       .summary = efficiency_summary};
