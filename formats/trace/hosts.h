/* The hosts of a run: what became of the attempts to reach them, and how their clocks differ. */
#ifndef CALLTAP_TRACE_HOSTS_H
#define CALLTAP_TRACE_HOSTS_H

#include "formats/trace/entry.h"
#include "support/dictionary.h"

/* Real clocks differ in rate by far less. More than this means that one was set meanwhile. */
#define MAX_DRIFT 1e-3

struct run;

/* One host has compared another's wall clock with its own. */
struct clock_reading {
    const char *observer, *host;
    uint64_t realtime_ns; /* the observer's */
    int64_t ahead_ns;
};

struct host_problem {
    const char *topic;
    const char *text; /* NULL once it is solved */
};

/* A host's wall clock, as a line: at `realtime_ns`, the run's clock showed `ahead_ns` less. */
struct host_clock {
    const char *host;
    uint64_t realtime_ns;
    int64_t ahead_ns;
    double drift; /* what it gains in a nanosecond */
    bool aligned;
    size_t group; /* hosts that run on one kernel's clock share one, and are corrected together */
};

struct hosts {
    VECTOR(struct clock_reading) readings;
    VECTOR(struct host_problem) problems;
    struct dictionary clocks; /* by host */
    size_t group_count;
    bool has_first_rank; /* a launcher of the run was started as rank 0 of its job */
};

/* Takes in a JOURNAL_CLOCK, JOURNAL_HOST or JOURNAL_FIRST_RANK of `observer`'s journal. */
void hosts_read_entry(struct run *run, const char *observer, unsigned kind,
                      const struct journal_subject *subject, struct cursor *fields);

/* Puts the clocks that were compared on the clock of the host that compared them, and those of
 * srun's other nodes where their tasks fall within srun's life. */
void hosts_align_clocks(struct run *run);

struct host_clock *host_clock(struct run *run, const char *host);

/* Stored databases name a host by this hash. The second gives its clock, or NULL. */
uint64_t host_key(const char *host);
struct host_clock *host_clock_by_key(const struct run *run, uint64_t key);

/* A time on a host's wall clock, on the run's. */
uint64_t host_realtime_ns(const struct run *run, const char *host, uint64_t realtime_ns);

void hosts_free(struct hosts *hosts);

/* ---- timeline.c ---- */

/* When a process of this host started, on the wall clock and to a tick. 0 if it is not running. */
uint64_t pid_started_ns(uint64_t pid);

/* The launcher that began the run, or NULL: one that joined it from another host does not count. */
const struct launch *run_first_launch(const struct run *run);

/* What to add to the times of a group of hosts: `offset_ns`, and `drift` for each nanosecond. */
struct correction {
    double offset_ns, drift;
};

/* Moves each group's times, and then starts the run at 0 and numbers its processes again. */
void timeline_correct(struct run *run, const struct correction *by_group);

#endif
