/* The readings of counters and their ratios, as tracks. */
#include "report/cpu/cpu.h"
#include "report/tracks/visiting.h"

static const char values[] =
    "SELECT process, 2, ratio, time_ns - duration_ns, time_ns, value FROM ratios"
    " UNION ALL SELECT process, 3, event, time_ns - duration_ns, time_ns, value FROM readings";

const struct topic_tracks cpu_tracks = {.values = values};
