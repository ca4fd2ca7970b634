/* The topic of the critical path, and the graph that it keeps for predictions. */
#ifndef CALLTAP_REPORT_PATH_PATH_H
#define CALLTAP_REPORT_PATH_PATH_H

#include "analysis/path/path.h"
#include "report/database/topic.h"

/* What an activity is called. Equal texts have the same pointer. Each may be NULL. */
struct label {
    const char *name, *site; /* as in `path` */
    const char *function;    /* the user's, in or from which it happened */
    const char *callee;      /* the library's function that own code was in */
    const char *caller;      /* the user's function that called `function` */
    /* As the other tables have them: by the first, and where they tell waits apart by the second.
     */
    const char *call_sites[2];
    const char *lock_sites[2]; /* where the lock that it holds was taken, or will be released */
    bool is_managed;           /* `function` is of Python or Java */
};

struct path_model {
    struct report *report;
    struct graph graph;
    struct label *labels; /* by the activity's id */
    int64_t wall_ns;      /* of the selected time */
    bool has_gaps;        /* in that time, recording was off or the trace is damaged */
    bool has_ranks;
    double cpu_wait_ns; /* on the path, of crowding */
    double launch_ns;   /* on the path, in starting and ending MPI jobs */

    /* A replay costs much the same for any number of changes, so these go along with the next. */
    struct change *deferred;
    size_t deferred_count;
    struct summary_plan *summary;
};

/* ---- model.c ---- */

/* `wanted` is as in a graph_request. The graph is built while the caller does other things. */
struct path_model *path_model_begin(struct report *report, const char *wanted);

/* Returns it. NULL, with a negative errno in `error`, if it cannot be made. */
struct path_model *path_model_finish(struct path_model *model, int *error);
void path_model_free(struct path_model *model);

/* As graph_replay, with the deferred changes too. Where that fails, their results are UNKNOWN. */
int path_model_replay(struct path_model *model, struct change *changes, size_t count);

extern const char *const activity_kind_names[];

/* A wait for a CPU, other than while a job starts or ends: all its processes are busy then. */
bool is_crowding(const struct path_model *model, const struct activity *activity);

/* Whether threads waited so long for a CPU that they would compete after a change too. */
bool path_is_doubtful(const struct path_model *model);

/* ---- rows.c ---- */

/* The activities that have one kind and name, and for calls one site. */
struct path_row {
    const struct process *process; /* NULL where the rows are not by process */
    enum activity_kind kind;
    struct label label; /* with the site, the callee and the caller that took most of the time */
    double path_ns, total_ns;
    VECTOR(const struct activity *) activities;
};

typedef VECTOR(struct path_row) path_rows;

/* The rows of the activities that `has` chooses, or of all for NULL; longest on the path first. */
path_rows path_rows_of(const struct path_model *model, bool by_process,
                       bool (*has)(const void *context, const struct activity *activity),
                       const void *context);
void path_rows_free(path_rows *rows);

/* Such as "solve (cg.c:51)", "kernel stencil" or "fsync in commit (io.c:31)". The caller frees it.
 */
char *describe_row(enum activity_kind kind, const struct label *label);

/* ---- commands.c ---- */

/* Of those that one process started, with its time. The caller frees it. NULL if none started
 * several. */
char *longest_command(const struct path_model *model, double *path_ns);

/* ---- findings.c ---- */

void add_path_findings(struct path_model *model);
extern const struct rule path_rules[];

/* ---- prediction.c ---- */

struct speed_up {
    const char *patterns;
    double factor;
};

struct prediction {
    VECTOR(struct speed_up) speed_ups;
    bool balanced, ideal_network;
    int64_t wall_ns, predicted_ns; /* the results */
    bool is_doubtful;
};

/* 0, or -1 after a message. */
int report_predict(struct report *report, struct prediction *prediction);

/* ---- summary.c ---- */

/* The ranks or the program that have the row on the path, for the caller to free; or NULL. */
char *describe_owners(const struct path_model *model, const struct path_row *row);

/* Chooses the summary's rows, and defers the changes that tell their savings. */
void plan_path_summary(struct path_model *model);

/* Then fills path_summary, for the summary to read. */
void add_path_summary(struct path_model *model);
extern const struct summary_part path_summary[];

#endif
