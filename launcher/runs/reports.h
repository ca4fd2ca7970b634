/* The runs that a command shows, from opening them to the last warning about them. */
#ifndef CALLTAP_LAUNCHER_RUNS_REPORTS_H
#define CALLTAP_LAUNCHER_RUNS_REPORTS_H

#include "launcher/runs/reading.h"
#include "launcher/runs/runs.h"

struct reports {
    struct translation translation;
    struct report *items;
    size_t count;
};

/* With the reading options. Returns an exit status. Either way, reports_close follows. */
int reports_open(struct reports *reports, struct arguments *arguments, const name_list *runs);

/* Warns of damage and of `gaps`, unless `status` is a failure. Returns the command's status. */
int reports_close(struct reports *reports, const struct arguments *arguments, unsigned gaps,
                  int status);

/*
 * The index among `formats`, which start with text and csv, of the one that is `named`, else of the
 * path's suffix, else of the one that the other options imply. -1 after a message.
 */
int format_index(const struct arguments *arguments, const char *named, const char *path,
                 const char *const *formats);

#endif
