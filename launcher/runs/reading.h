/* What the commands that read a run share. Each function returns 0, or -1 after a message. */
#ifndef CALLTAP_LAUNCHER_RUNS_READING_H
#define CALLTAP_LAUNCHER_RUNS_READING_H

#include "formats/output/output.h"
#include "launcher/cli/options.h"
#include "report/database/translation.h"

/* From the reading options. It also opens the log. The caller frees the selection's filter. */
int translation_read(struct arguments *arguments, struct translation *translation);

/*
 * Settles the selection's host for one run. With `one_by_default` and no --host, it takes this
 * host, or else the first.
 */
int translation_choose_host(struct arguments *arguments, const char *run, bool one_by_default,
                            struct translation *translation);

int csv_style_read(const struct arguments *arguments, struct csv_style *style);

/* Warns of the run's damage, and of the gaps that are about these tables. True if it is damaged. */
bool say_gaps(struct report *report, unsigned gaps);

#endif
