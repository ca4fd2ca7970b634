/* Recording one program, for `collect` and `profile`. */
#ifndef CALLTAP_LAUNCHER_COMMANDS_COLLECT_H
#define CALLTAP_LAUNCHER_COMMANDS_COLLECT_H

#include "common/target.h"
#include "launcher/cli/options.h"

#include <limits.h>

struct collected {
    const char *run;
    int status;   /* for end_like */
    bool is_last; /* of the launchers that share the run */
};

/* Returns 0 once the program has run, and else calltap's own exit status. */
int collect(struct arguments *arguments, struct collected *collected);

/* The file that `name` runs. Returns 0, or an exit status after a message. */
int program_find(const char *name, char path[PATH_MAX], enum target_kind *target);

/* Says which of the counters that were asked for by name could not be had. */
void say_unmeasured(const char *run);

#endif
