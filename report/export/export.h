/* A run in the formats of other tools. */
#ifndef CALLTAP_REPORT_EXPORT_EXPORT_H
#define CALLTAP_REPORT_EXPORT_EXPORT_H

#include "formats/output/file.h"
#include "report/database/translation.h"

/*
 * A format is one file or one directory. Its function returns 0, or -1 after a message; a failure
 * to write goes in the output's `error` instead.
 */
struct exporter {
    const char *name;
    const char *paths; /* patterns of the names that choose it */
    bool is_binary;
    unsigned gaps; /* those of the tables that it is made from */
    int (*to_file)(struct report *report, struct output *output);
    int (*to_directory)(struct report *report, const char *path);
};

/* Until one with no name. */
extern const struct exporter exporters[];

int export_perfetto(struct report *report, struct output *output);
int export_chrome(struct report *report, struct output *output);
int export_otf2(struct report *report, const char *path);
int export_atp(struct report *report, struct output *output);
int export_folded(struct report *report, struct output *output);
int export_gmon(struct report *report, struct output *output);

#endif
