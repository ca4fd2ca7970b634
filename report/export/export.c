#include "report/export/export.h"

#include "report/database/tables.h"

#define OF_TRACKS (GAP_EVENTS | GAP_FACTS)

const struct exporter exporters[] = {
    {"perfetto", "*.pftrace,*.perfetto-trace,*.perfetto", true, OF_TRACKS, export_perfetto, NULL},
    {"chrome", "*.json", false, OF_TRACKS, export_chrome, NULL},
    {"otf2", "*otf2", true, OF_TRACKS, NULL, export_otf2},
    {"atp", "*.atp", false, OF_TRACKS, export_atp, NULL},
    {"folded", "*.folded", false, GAP_SAMPLES, export_folded, NULL},
    {"gmon", "gmon.*,*.gmon", true, GAP_SAMPLES, export_gmon, NULL},
    {0},
};
