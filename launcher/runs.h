/* Where runs are: naming a new one, finding an old one, and clearing one away. */
#ifndef CALLTAP_LAUNCHER_RUNS_H
#define CALLTAP_LAUNCHER_RUNS_H

#include "common/control.h"
#include "launcher/options.h"

#define CSV_DIRECTORY "csv"

typedef VECTOR(const char *) name_list;

/* The runs that the arguments name, or else the newest. The arguments' pool keeps them. 0 or -1. */
int runs_find(struct arguments *arguments, name_list *runs);

/* The same, for a command that takes one. Returns an exit status. */
int run_find_one(struct arguments *arguments, const char **run);

/* The directory for a new run, as the user would write it. NULL after a message. */
const char *run_name(struct arguments *arguments);

/* Creates the run, or joins that of the same MPI job. Returns its name, or NULL after a message. */
const char *run_create(struct arguments *arguments, const struct settings *settings,
                       struct control **control);

/* mkdir -p, for the owner only. 0, or -1 after a message that ends in `remedy`. */
int make_directory(const char *path, const char *remedy);

#endif
