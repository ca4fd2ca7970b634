#include "report/openmp/openmp.h"

/* Each thread's part has the whole count and time of the runs that it took part in. */
#define OF_PRIMARY(name) "coalesce(sum(iif(thread = 0, " name ", NULL)), sum(" name "))"

static const struct column parallel_regions[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("site", KEY, "Of its directive"),
    INTEGER("thread", OPTIONAL_KEY, "As `omp_get_thread_num` has it"),
    INTEGER("interval", OPTIONAL_KEY, "The `--agg-interval` in which it started, from 0"),
    MERGED("count", OF_PRIMARY("count"), "How often it ran"),
    MERGED("threads", "max(threads)", "Its largest team"),
    MERGED("wall_ns", OF_PRIMARY("wall_ns"), "From fork to join"),
    INTEGER("work_ns", MEASURE, "The threads' time in the program's code, tasks included"),
    INTEGER("imbalance_ns", MEASURE,
            "Their waits at barriers and for tasks, while another of them worked"),
    INTEGER("overhead_ns", MEASURE,
            "Their time in the runtime: starting, ending, and waiting while none worked"),
    INTEGER("lock_ns", MEASURE,
            "Their waits for critical sections, locks and `ordered`. These four add up to the "
            "wall time of all threads"),
    INTEGER("tasks", MEASURE, "The explicit tasks that ran in it"),
    MERGED_TEXT("schedule", "max(schedule)",
                "Of its loops, such as `dynamic,4` or `runtime:static`. GCC's static loops are "
                "not seen"),
    MERGED("level", "max(level)", "1, and more for a region inside another"),
    {0},
};

static const struct table tables[] = {
    {"parallel_regions", "process and [OpenMP](openmp.md) region", parallel_regions,
     "SELECT *, wall_ns - work_ns - imbalance_ns - lock_ns AS overhead_ns FROM parallel_parts"
     " JOIN parallel_sites USING (process, site_id)"
     " LEFT JOIN (SELECT process, site_id, group_concat(schedule, ' ') AS schedule FROM"
     "  (SELECT DISTINCT process, site_id, schedule FROM parallel_stages ORDER BY 3) GROUP BY 1, 2)"
     " USING (process, site_id)" WITH_PROCESS,
     "wall_ns DESC", .gaps = GAP_EVENTS | GAP_FACTS,
     .notes = "Calls that a thread makes in a region, MPI's included, count as work. A nested "
              "region has a row of its own, and its time is also work of the region around it."},
    {0},
};

const struct topic openmp_topic = {tables, openmp_begin, .finish = openmp_add_findings,
                                   .rules = openmp_rules, .summary = openmp_summary};
