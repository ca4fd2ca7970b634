/* Runs as one HTML file. docs/viewer.md tells what is in it. */
#ifndef CALLTAP_REPORT_VIEWER_VIEWER_H
#define CALLTAP_REPORT_VIEWER_VIEWER_H

#include "formats/output/file.h"
#include "report/database/translation.h"

/* 0, or -1 after a message. A failure to write goes in the output's `error` instead. */
int viewer_write(struct report *reports, size_t count, struct output *output);

#endif
