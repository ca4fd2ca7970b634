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
     .split_order = "job, process, interval, region, min(position)"},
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
