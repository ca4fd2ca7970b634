/* Where runs are: finding an old one, and naming and claiming a new one. */
#ifndef CALLTAP_LAUNCHER_RUNS_RUNS_H
#define CALLTAP_LAUNCHER_RUNS_RUNS_H

#include "common/control.h"
#include "formats/trace/entry.h"
#include "launcher/cli/options.h"
#include "launcher/runs/membership.h"

#define CSV_DIRECTORY "csv"
#define PEP_FILE "calltap.pep"

typedef VECTOR(const char *) name_list;

/* Where runs go that --output does not name, and the variable that says so, or NULL. */
const char *runs_root(struct arguments *arguments);
const char *runs_root_variable(void);

/* The runs that the arguments name, or else the newest. The arguments' pool keeps them. 0 or -1. */
int runs_find(struct arguments *arguments, name_list *runs);

/* The same, for a command that takes one. Returns an exit status. */
int run_find_one(struct arguments *arguments, const char **run);

/* The directory for a new run, as the user would write it. NULL after a message. */
const char *run_name(struct arguments *arguments);

/* A launcher's use of a run. The shared lock on `fd`, the control file, shows that it is in use. */
struct run_hold {
    struct control *control;
    int fd;
    struct membership member;
    bool has_created, is_on_roster;
};

/* Creates the run, or joins that of the same MPI job. Returns its name, or NULL after a message. */
const char *run_create(struct arguments *arguments, const struct settings *settings,
                       struct run_hold *hold);

/* The run of that job, where this host would have put what another calls `run`, or NULL. */
const char *run_of_job_near(struct arguments *arguments, const char *run, uint64_t job);

/* False where the directory has no whole control file. */
bool run_read_control(const char *run, struct control *control);

/* Completes a journal entry, and adds it to this host's journal. 0 or a negative errno. */
int run_append_entry(const char *run, struct entry *entry);

/* mkdir -p, for the owner only. 0, or -1 after a message that ends in `remedy`. */
int make_directory(const char *path, const char *remedy);

#endif
