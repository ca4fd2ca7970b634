#include "report/user/user.h"

static const struct column regions[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("name", KEY, "As given to `calltap_begin`"),
    TEXT("parent", OPTIONAL_KEY, "The region that it was begun in"),
    OF_CALL,
    INTEGER("count", MEASURE, "How often it was begun"),
    INTEGER("total_ns", MEASURE, "The time inside it. Recursion counts once"),
    INTEGER("self_ns", MEASURE, "That time, less the regions inside it"),
    MERGED("min_ns", "min(min_ns)", "The shortest that ended"),
    MERGED("max_ns", "max(max_ns)", "The longest that ended"),
    MERGED("p50_ns", "max(min(percentile(histogram, 50), max(max_ns)), min(min_ns))",
           "Their median, within 2%"),
    INTEGER("unfinished", MEASURE,
            "Those that have not ended. They last as long as their thread, and have no counters"),
    INTEGER("estimated", MEASURE,
            "Those whose counters were not read exactly. Unless it is 0, the counters' sums are "
            "estimates"),
    {0},
};

static const struct column series[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The thread"),
    TEXT("name", DETAIL, "As given to `calltap_value`"),
    MERGED("time_ns", "min(time_ns)", "When it was given"),
    REAL("value", "avg(value)", "The number; empty for NaN or infinity. A group has the mean"),
    {0},
};

static const struct table tables[] = {
    {"regions", "process and region of `calltap.h`", regions,
     "SELECT * FROM region_parts JOIN sites USING (process, site_id)" WITH_PROCESS, "total_ns DESC",
     .counters = "region_counters", .gaps = GAP_FACTS,
     .summed_source =
         "SELECT *, min_ns AS p50_ns, p.rowid AS part FROM region_parts p" WITH_PROCESS,
     .is_whole = "is_only_part(part) AND count = 1 AND unfinished = 0",
     .notes = "`self_ns` includes traced calls. Counters are the whole process's, and include "
              "the regions inside. The regions of a program that was killed or still runs are "
              "`unfinished`."},
    {"series", "call of `calltap_value`", series, .gaps = GAP_FACTS},
    {0},
};

static const struct rule rules[] = {
    {"unbalanced_region", .fix = FIX_ERROR,
     .help = "A region of `calltap.h` was never ended, or `calltap_end` was called with none "
             "open"},
    {0},
};

const struct topic user_topic = {
    .tables = tables,
    .begin = regions_begin,
    .fill = regions_fill,
    .finish = regions_add_findings,
    .rules = rules,
    .summary = user_summary,
    .pictures = user_pictures,
    .tracks = &user_tracks,
};
