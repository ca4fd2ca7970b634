/* Runs as one HTML file. docs/viewer.md tells what is in it. */
#ifndef CALLTAP_REPORT_VIEWER_VIEWER_H
#define CALLTAP_REPORT_VIEWER_VIEWER_H

#include "formats/output/file.h"
#include "report/database/translation.h"

struct page_options {
    bool has_source;
    const char *source_paths; /* comma-separated directories, or NULL */
};

/* 0, or -1 after a message. A failure to write goes in the output's `error` instead. */
int viewer_write(struct report *reports, size_t count, const struct page_options *options,
                 struct output *output);

#endif
