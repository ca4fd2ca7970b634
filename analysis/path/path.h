/*
 * A run as a graph: each thread and device queue is a line of activities, and a dependency says
 * that a point on one line could not come before a point on another. The critical path is a walk
 * back through it, and a prediction a replay of it. builder.h has the method.
 */
#ifndef CALLTAP_ANALYSIS_PATH_PATH_H
#define CALLTAP_ANALYSIS_PATH_PATH_H

#include "analysis/records/window.h"
#include "analysis/symbols/stacks.h"
#include "support/dictionary.h"
#include "support/spool.h"

enum activity_kind {
    ACTIVITY_CODE,
    ACTIVITY_KERNEL,
    ACTIVITY_TRANSFER,
    ACTIVITY_CALL,
    ACTIVITY_NETWORK,
    ACTIVITY_BLOCKED,
    ACTIVITY_CPU_WAIT,
};

/*
 * The open regions of a thread, innermost first: OpenMP's, and the trace points that are followed.
 * It is compared whole, and has no padding.
 */
struct region_scope {
    const char *name; /* NULL for a parallel region */
    const struct region_scope *outer;
    const struct site *parallel; /* of the innermost parallel region, or NULL */
    int64_t threads;             /* that run it, those of outer teams included */
};

/* What a line did. It is compared whole, and has no padding. */
struct activity_key {
    const struct process *process; /* NULL for the time outside all processes */
    const char *name;              /* of a call, a kernel or a transfer; else NULL */
    const struct site *site;       /* of the call, or else of the next one; or NULL */
    const struct site *previous;   /* of the call before own code; or NULL */
    struct stack *stack;           /* of the samples in it; or NULL */
    const char *enqueued_at;       /* the site of a device command */
    const struct region_scope *region;
    const struct site *lock; /* where the outermost ordered lock that it holds was taken; or NULL */
    uint32_t line;
    uint16_t kind;    /* an enum activity_kind */
    uint16_t is_part; /* of another activity, and so in no step */
};

/* Of an activity that stands for others, such as short stretches of code that were sampled. */
struct activity_part {
    struct activity *activity;
    double share;
};

struct activity {
    struct activity_key key;
    uint32_t id;
    VECTOR(struct activity_part) parts; /* where there are any, its times have gone to them */
    double total_ns;                    /* in the window, without waits for other lines */
    double sampled_ns;                  /* of own code: its time on a CPU, by its samples */
    double path_ns;                     /* the part of that on the critical path */
};

/* Whom a line shares work with. */
enum peers {
    PEERS_NONE,
    PEERS_STARTED_TOGETHER, /* threads that may or may not run the same code */
    PEERS_THREADS,          /* that meet at a barrier, or have one start routine of the program's */
    PEERS_RANKS,
};

struct path_line {
    const struct process *process;
    int64_t tid; /* UNKNOWN for a device queue */
    enum peers peers;
};

/* A kernel or a transfer that has run. Its texts need last only until the next. */
struct path_command {
    const struct process *process;
    const char *name, *site;
    bool is_kernel;
    int64_t tid, queue, queued_ns, start_ns, duration_ns;
};

struct graph_request {
    const struct run *run;
    const struct selection *selection; /* of processes */
    struct window window;              /* the time that counts */
    struct symbols *symbols;
    unsigned jobs;
    /* Patterns of the trace points to follow, and of the calls to keep however short they are. */
    const char *wanted;
    /* Gives the device commands in the order of their starts. False after the last. */
    bool (*next_command)(void *context, struct path_command *command);
    void *context;
};

/* Its steps are in the spool, so its memory grows with the code and the threads alone. */
struct graph {
    VECTOR(struct activity *) activities; /* by id */
    VECTOR(struct path_line) lines;
    struct window window;
    int64_t end_ns;
    bool has_teams;      /* of several OpenMP threads */
    bool has_switches;   /* the times off the CPU were recorded */
    bool lacks_switches; /* but not all of them, so code may include such times */
    uint32_t last_line;  /* on which the run ends */
    size_t point_count;
    struct spool steps, shares; /* `shares` says how each line's phases would be balanced */

    struct dictionary activities_by_key, texts, regions;
    struct builder *builder; /* until it is finished */
};

/*
 * Reads the samples and the device commands. The graph is then built, and its critical path found,
 * on another thread, which needs only the run and `wanted`.
 */
void graph_begin(struct graph *graph, const struct graph_request *request);

/* Waits for that. 0, or the negative errno of a temporary file. */
int graph_finish(struct graph *graph);
void graph_free(struct graph *graph);

/* The stretches of the critical path in the window, from the last to the first. */
void graph_visit_path(struct graph *graph,
                      void (*visit)(void *context, const struct activity *activity, int64_t from_ns,
                                    int64_t until_ns),
                      void *context);

/* A copy that lasts as long as the graph. Equal texts get the same pointer. NULL for NULL. */
const char *graph_text(struct graph *graph, const char *text);

/* Likewise. */
const struct region_scope *graph_scope(struct graph *graph, struct region_scope scope);

/* What a change does to one activity. */
struct effect {
    double scale;     /* of its time */
    bool never_waits; /* the call no longer depends on other lines */
    bool evens;       /* the team that it forks shares its work evenly, up to each barrier */
};

enum { BALANCE_THREADS = 1, BALANCE_RANKS = 2 };

struct change {
    /* Optional. It is asked about each activity that has no parts, and starts from no effect. */
    void (*apply)(void *context, const struct activity *activity, struct effect *effect);
    void *context;
    unsigned balances;
    int64_t predicted_ns; /* the result: the run's wall time after the change */
    /* Optional, for one change of a replay: a line's clock after each wait or network time. */
    void (*observe)(void *context, const struct activity *activity, int64_t time_ns,
                    double replayed_ns);
};

/*
 * Replays the run once for all the changes, each by itself. They act in the window alone.
 * 0, or a negative errno.
 */
int graph_replay(struct graph *graph, struct change *changes, size_t count);

#endif
