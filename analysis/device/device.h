/*
 * The OpenCL tables and advice. Each process is studied alone: its records in the order of time,
 * and then its commands in the order of their starts on the devices.
 */
#ifndef CALLTAP_REPORT_OPENCL_OPENCL_H
#define CALLTAP_REPORT_OPENCL_OPENCL_H

#include "analysis/device/occupancy.h"
#include "analysis/records/values.h"
#include "analysis/records/walk.h"
#include "report/database/topic.h"

#define MAX_COUNTER_COLUMNS 64

/* What lasts for the whole run. */
struct opencl {
    struct report *report;
    struct database *database;
    VECTOR(char *) counters;
    int64_t shape_count;
};

/* The time that at least one of some intervals covers, given in the order of their starts. */
struct cover {
    int64_t end_ns, total_ns;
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

struct device {
    const char *name, *type; /* the first is empty and the second NULL when unknown */
    const char *idle_gpu;    /* that was on offer beside this CPU */
    int64_t units, local_memory;
    bool has_model;
    struct gpu_model model;
    int64_t commands;

    int64_t shift, lowest_shift, highest_shift; /* from its clock to the run's */

    struct cover builds, kernels, transfers, busy;
    int64_t first_ns, in_use_ns; /* its first start, and the time from then to its last end */
    int64_t starved_ns;          /* of that, with no command enqueued and no build under way */
    /* Of the command that ends last so far: its end by the device's clock, and its row. */
    int64_t device_end, last_row;
};

/* What a habit cost at one place in the program. */
enum habit {
    NEEDLESS_FINISH,
    NEEDLESS_BLOCKING,
    TINY_TRANSFERS,
    STARVING,
    FIRST_BUILDS,
    REPEATED_BUILDS,
    FAILED_BUILDS,
    LEAKS,
    HABIT_COUNT
};

struct cost {
    int64_t count, cost_ns, bytes;
    const struct device *device; /* the last that paid it */
};

/* All the sites that read the same. */
struct place {
    const char *function, *site;
    struct cost costs[HABIT_COUNT];
    const char *first_log; /* the gist of it, where a build failed */
};

/* A kernel on a device, with its sizes and needs. */
struct shape {
    struct device *device;
    const char *kernel, *global_size, *local_size;
    struct launch_needs needs;
    int64_t private_memory;
    size_t dimensions;
    bool has_global, has_local, size_required;
    int64_t number, count, total_ns;
    const struct place *place; /* of its first launch */
};

struct command {
    struct device *device;
    struct place *place;
    struct shape *shape; /* NULL for a transfer */
    const char *function, *direction, *status;
    struct cost *blamed; /* the wait before it, which left the device with nothing to do */
    int64_t tid, queue, call_index, bytes;
    int64_t call_ns, return_ns, reported_ns; /* on the host */
    int64_t queued, submit, start, end;      /* by the device's clock */
    int64_t shift;
    bool blocking;
    const struct function *counted; /* which names the values */
    int64_t counters[RECORD_MAX_VALUES];
};

/* A thread, between its calls. */
struct caller {
    int64_t calls;
    struct event latest; /* call, without its values */
    struct text log;     /* of the build whose fact comes next */
    uint64_t queue;      /* the handle of its latest enqueue */
    bool several_queues; /* so a wait for one may be for another's sake */
    bool suspect_reads;
    struct cost *suspect, *blamed; /* its latest wait, before and after its next enqueue */
};

struct build {
    int64_t start_ns, end_ns;
};

struct study {
    struct opencl *opencl;
    struct report *report;
    struct database *database;
    const struct selection *selection;
    const struct process *process;
    struct pool pool;
    int64_t wall_ns;
    bool has_all_calls, has_all_commands;

    VECTOR(struct device *) devices;
    VECTOR(struct place *) places, places_by_site;
    VECTOR(struct shape *) shapes;
    struct map places_by_text, shapes_by_hash, callers;

    struct map unfinished; /* commands, by number */
    VECTOR(struct command *) batch;
    sqlite3_stmt *spool;

    VECTOR(struct build) builds; /* in the order of their ends */
    VECTOR(struct failure *) failures;
    struct map sources, queues, objects, failures_by_key;
    bool shares_memory, frees_unseen;
};

/* ---- declarations.c ---- */

extern const struct topic opencl_topic;
void *opencl_begin(struct report *report);
void opencl_end(struct opencl *opencl);

/* ---- study.c ---- */

/* Fills the tables, and adds the findings, of one process. */
void study_process(struct opencl *opencl, const struct process *process);

struct device *device_named(struct study *study, uint64_t blob);
struct place *place_of(struct study *study, const struct event *event);

/* That of the call which the fact is about. */
struct place *place_of_fact(struct study *study, const struct caller *caller,
                            const struct fact *fact);

/* Such as "1 build" or "1,200 builds". */
struct brief counted(int64_t count, const char *one, const char *many);

/* A zeroed value is made at a key's first use. */
void *entry_at(struct map *map, uint64_t key, size_t size);

/* A field as `events` would show it. It lasts as long as the study. NULL for 0. */
const char *fact_text(struct study *study, const struct fact *fact, int field);

/* The finding's subject and message are freed. */
void advise(struct study *study, const char *rule, char *subject, int64_t cost_ns, char *message,
            const struct place *place, const char *evidence);

/* ---- The facts, and their fields ---- */

enum { ENQUEUED = 1, COMPLETED, COUNTED, DEVICE, BUILT, LOGGED, MISSED };

enum { COMMAND_NUMBER }; /* first in ENQUEUED, COMPLETED and COUNTED */
enum {
    ENQUEUED_DEVICE = 1,
    ENQUEUED_QUEUE,
    ENQUEUED_IN_ORDER,
    ENQUEUED_KERNEL,
    ENQUEUED_GLOBAL,
    ENQUEUED_LOCAL,
    ENQUEUED_RESOURCES,
    ENQUEUED_FUNCTION,
    ENQUEUED_BLOCKING,
    ENQUEUED_DIRECTION,
    ENQUEUED_BYTES,
    ENQUEUED_STEPS, /* of a command that had ended by then */
};
/* Four times, from `queued` to `end`. A run has either the times or the steps between them. */
enum { COMPLETED_STATUS = 1, COMPLETED_TIMES, COMPLETED_STEPS = COMPLETED_TIMES + 4 };
enum {
    DEVICE_NAME,
    DEVICE_TYPE,
    DEVICE_VENDOR,
    DEVICE_UNITS,
    DEVICE_LOCAL_MEMORY,
    DEVICE_MAJOR,
    DEVICE_MINOR,
    DEVICE_GPU,
    DEVICE_OCCUPANCY
};
enum {
    BUILT_FUNCTION,
    BUILT_DEVICE,
    BUILT_PLACE,
    BUILT_OPTIONS,
    BUILT_SOURCE,
    BUILT_STATUS,
    BUILT_LOG_SIZE
};
enum { LOGGED_PART };
enum { MISSED_COMMAND };

extern const struct fact_kind opencl_facts[];

/* ---- counters.c ---- */

/* Fills dispatch_counters, which the tables with counters need first. */
void counters_find(struct opencl *opencl);

/* The counter's column among them, or their count. */
size_t counter_column(const struct opencl *opencl, struct span name);

/* ---- commands.c ---- */

/* Each takes its fact. The first returns the command until the next fact is taken. */
struct command *command_enqueued(struct study *study, const struct fact *fact, struct place *place);
void command_counted(struct study *study, const struct fact *fact);
void command_completed(struct study *study, const struct fact *fact);

/* Leaves every command in the table `spool`, on the run's clock. */
void commands_finish(struct study *study);

static inline bool command_is_timed(const struct command *command)
{
    return command->shift != UNKNOWN && command->start > 0 && command->end >= command->start;
}

/* ---- devices.c ---- */

void device_describe(struct study *study, const struct fact *fact);

/* Sweeps `spool` into dispatches, transfers and devices. */
void devices_sweep(struct study *study);

/* ---- shapes.c ---- */

struct shape *shape_of(struct study *study, const struct fact *fact, const struct command *command);

/* Fills occupancy, and advises on sizes. */
void shapes_finish(struct study *study);

/* ---- builds.c ---- */

void build_logged(struct study *study, struct caller *caller, const struct fact *fact);
void build_add(struct study *study, struct caller *caller, const struct fact *fact);

/* How much of an interval went to builds. */
int64_t builds_time_in(struct study *study, int64_t from_ns, int64_t until_ns);
void builds_advise(struct study *study);

/* ---- objects.c ---- */

/* What a function does to objects, found once for each. */
struct lifetime_role {
    enum { OTHER_USE, CREATES, ALLOCATES, RETAINS, RELEASES, FREES, FREES_LIST } use;
    int event_at, size_at;
};

struct lifetime_role lifetime_role_of(const struct function *function);
void objects_follow(struct study *study, const struct lifetime_role *role,
                    const struct event *event);
void objects_advise(struct study *study);

/* ---- failures.c ---- */

void failure_of_call(struct study *study, const struct event *event);
void failure_of_command(struct study *study, const struct command *command);
void failures_advise(struct study *study);

/* ---- habits.c ---- */

enum wait_role { BREAKS_RUN, HARMLESS, ENQUEUES, FINISHES, SHARES_MEMORY };

enum wait_role wait_role_of(const struct function *function);
void habits_follow_call(struct study *study, struct caller *caller, enum wait_role role,
                        const struct event *event);
void habits_follow_command(struct study *study, struct caller *caller, struct command *command,
                           bool in_order);

/* For each command that has times, before its device takes note of it. */
void habits_charge(struct study *study, const struct command *command);

/* Whether a cost is worth a finding, beside the time for which the device was in use. */
bool cost_matters(const struct device *device, int64_t cost_ns);
void habits_advise(struct study *study);

/* Once every process has been studied. */
void advise_on_idle_gpus(struct opencl *opencl);

#endif
