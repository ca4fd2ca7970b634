/* What the files behind device.h share. */
#ifndef CALLTAP_ANALYSIS_DEVICE_STEPS_H
#define CALLTAP_ANALYSIS_DEVICE_STEPS_H

#include "analysis/device/device.h"
#include "analysis/records/values.h"

/* What a thread's next call needs to know of its earlier ones. */
struct host_thread {
    int64_t calls;
    struct event latest;      /* call, without its values */
    struct text log;          /* of the build whose fact comes next */
    uint64_t queue;           /* the handle of its latest enqueue */
    bool several_queues;      /* so a wait for one may be for another's sake */
    struct cost *latest_wait; /* which is needless if an enqueue comes next */
    bool latest_wait_reads;
    struct cost *blamed; /* that wait, once the enqueue has come */
};

struct interval {
    int64_t start_ns, end_ns;
};

struct device_state {
    struct pool pool;
    VECTOR(struct call_site *) call_sites; /* by site */
    struct map threads, queues, objects;
    struct map unfinished; /* commands, by number */
    VECTOR(struct command *) batch;
    VECTOR(struct interval) builds; /* in the order of their ends */
    struct dictionary sources;      /* that have been built, each with its device */
    struct text key;                /* scratch */
    bool shares_memory, frees_unseen;
};

static inline void cover_add(struct cover *cover, int64_t start_ns, int64_t end_ns, bool counts)
{
    if (end_ns <= cover->end_ns)
        return;
    if (counts)
        cover->total_ns += end_ns - (start_ns > cover->end_ns ? start_ns : cover->end_ns);
    cover->end_ns = end_ns;
}

/* Of amounts from the trace, none of which is negative. It stops short of overflowing. */
static inline int64_t sum_of(int64_t a, int64_t b)
{
    return b < INT64_MAX / 2 - a ? a + b : INT64_MAX / 2;
}

/* ---- records.c ---- */

struct call_site *call_site_of(struct device_analysis *analysis, const struct event *event);

/* That of the call which the fact is about. */
struct call_site *call_site_of_fact(struct device_analysis *analysis,
                                    const struct host_thread *thread, const struct fact *fact);

/* A copy that lasts as long as the analysis. NULL for NULL. */
const char *device_keep(struct device_analysis *analysis, const char *text);

/* A field as `events` would show it, kept likewise. NULL for 0. */
const char *fact_text(struct device_analysis *analysis, const struct fact *fact, int field);

/* ---- commands.c ---- */

/* Each takes its fact. The first returns the command, valid until the next fact is taken. */
struct command *command_enqueued(struct device_analysis *analysis, const struct fact *fact,
                                 struct call_site *call_site);
void command_sampled(struct device_analysis *analysis, const struct fact *fact);
void command_counted(struct device_analysis *analysis, const struct fact *fact);
void command_completed(struct device_analysis *analysis, const struct fact *fact);

/* Gives the listener the commands that it has not had yet. */
void commands_finish(struct device_analysis *analysis);

/* ---- devices.c ---- */

struct device *device_named(struct device_analysis *analysis, uint64_t blob);
void device_describe(struct device_analysis *analysis, const struct fact *fact);

/* ---- shapes.c ---- */

struct shape *shape_of(struct device_analysis *analysis, const struct fact *fact,
                       const struct command *command);

/* ---- builds.c ---- */

void build_logged(struct device_analysis *analysis, struct host_thread *thread,
                  const struct fact *fact);
void build_add(struct device_analysis *analysis, struct host_thread *thread,
               const struct fact *fact);

/* How much of an interval went to builds. */
int64_t builds_time_in(struct device_analysis *analysis, int64_t from_ns, int64_t until_ns);

/* ---- objects.c ---- */

/* What a function does to objects, found once for each. */
struct lifetime_role {
    enum { OTHER_USE, CREATES, ALLOCATES, RETAINS, RELEASES, FREES, FREES_LIST } use;
    int event_at, size_at;
};

struct lifetime_role lifetime_role_of(const struct function *function);
void objects_follow(struct device_analysis *analysis, const struct lifetime_role *role,
                    const struct event *event);

/* Counts the objects that are left as LEAKS, where it is certain that they leaked. */
void objects_finish(struct device_analysis *analysis);

/* ---- failures.c ---- */

void failure_of_call(struct device_analysis *analysis, const struct event *event);
void failure_of_command(struct device_analysis *analysis, const struct command *command);

/* ---- patterns.c ---- */

/* What a call does to the wait before it. After most, the wait may have been needed. */
enum wait_role { MAY_NEED_WAIT, HARMLESS, ENQUEUES, FINISHES, SHARES_MEMORY };

enum wait_role wait_role_of(const struct function *function);
void patterns_follow_call(struct device_analysis *analysis, struct host_thread *thread,
                          enum wait_role role, const struct event *event);
void patterns_follow_command(struct device_analysis *analysis, struct host_thread *thread,
                             struct command *command, bool in_order);

/* For each command that has times, before it is added to its device's busy time. */
void patterns_charge(struct device_analysis *analysis, const struct command *command);

#endif
