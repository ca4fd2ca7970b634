/* Whether a run is that of the job which this launcher is a rank of. */
#ifndef CALLTAP_LAUNCHER_RUNS_MEMBERSHIP_H
#define CALLTAP_LAUNCHER_RUNS_MEMBERSHIP_H

#include "common/job.h"
#include "formats/trace/format.h"

/* How long the launchers of a job may take to start, when nothing makes them wait for each other.
 */
#define LATECOMERS_NS 2000000000

struct membership {
    uint64_t job; /* for the control file; 0 outside a job */
    struct job_position position;
    bool is_guessed; /* its launcher is unknown, so the next job may have the same name */
};

struct membership membership_find(void);

bool membership_has_run(const struct membership *own, const char *run,
                        const struct control *control);

/* Of all hosts. */
size_t run_count_launches(const char *run);

#endif
