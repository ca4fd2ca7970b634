/* From the recording options to the environment that a traced program gets. */
#ifndef CALLTAP_LAUNCHER_RECORD_RECORDING_H
#define CALLTAP_LAUNCHER_RECORD_RECORDING_H

#include "common/injection.h"
#include "common/settings.h"
#include "launcher/cli/options.h"

/* What --trace takes, then NULL. */
extern const char *const trace_names[];

struct recording {
    struct settings settings;
    struct injection injection;
    VECTOR(char *) variables;
    const char *library_directory;
};

/*
 * Fills in options from their variables, checks them all, and finds the libraries. The arguments'
 * pool keeps what it allocates. 0, or -1 after a message.
 */
int recording_prepare(struct recording *recording, struct arguments *arguments);

/* `base`, with all that records into `run`. */
char **recording_environment(struct recording *recording, struct arguments *arguments,
                             const char *run, char *const *base, enum target_kind target);

/* Says why event_resolve failed, and returns -1. */
int refuse_event(struct span name, int error);

/* Where the agents are: beside this program, wherever its tree has been moved. To be freed. */
char *library_directory(void);

/* The caller frees it. */
char *absolute_path(const char *path);

#endif
