/* Running the program as if calltap were not between it and its user. */
#ifndef CALLTAP_LAUNCHER_RECORD_SUPERVISOR_H
#define CALLTAP_LAUNCHER_RECORD_SUPERVISOR_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define STILL_RUNNING (-1)

struct supervision {
    const char *path;
    char **arguments, **environment;
    bool waits_for_descendants, quiet;
    uint64_t deadline_ns; /* in CLOCK_REALTIME, when to stop waiting; 0 for never */
    uint64_t *watched_ns; /* kept at about the present, for the case that calltap is killed too */
    uint64_t watch_period_ns; /* how old that may get, where many hosts would write it */
    void *context;
    void (*started)(void *context, pid_t pid); /* before the program's first instruction */
    void (*reaped)(void *context, pid_t pid, int status);

    int status;     /* as wait gives it, or STILL_RUNNING */
    int exec_error; /* an errno */
};

/* Afterwards, stdin and stdout are closed. 0, or -1 after a message. */
int supervise(struct supervision *supervision);

/* Ends calltap as the program ended. Returns the exit status where no signal can do that. */
int end_like(int status);

#endif
