/* The graph as it is stored: steps, in an order in which each comes after all that it depends on.
 */
#ifndef CALLTAP_ANALYSIS_PATH_STEPS_H
#define CALLTAP_ANALYSIS_PATH_STEPS_H

#include "analysis/path/path.h"

#define STEPS_IN_BLOCK 2048

enum step_kind {
    STEP_RUN,     /* the line spends `duration` on `activity`, until `end` */
    STEP_POST,    /* the line's clock becomes the `point`'s */
    STEP_MERGE,   /* the same, if it is the later one */
    STEP_MARK,    /* the line starts to poll, so a wait that ends the polls counts from here */
    STEP_REWIND,  /* the mark becomes the `point`, even if that is earlier */
    STEP_JOIN,    /* the line's wait, which is `activity`, lasts at least until the `point` */
    STEP_FOLLOW,  /* the line takes the share of the line `point` in its phase */
    STEP_GATHER,  /* the `point` is one of those that the next STEP_MEET is about */
    STEP_RESUME,  /* the wait ends at `end`, `duration` after its cause on the line `point` */
    STEP_REPOLL,  /* the same, for a wait that began at the mark */
    STEP_ARRIVE,  /* the line ends the phase `point`, in which it worked for `duration` */
    STEP_BALANCE, /* the `line` members of the phase `point` worked `duration` on average */
    STEP_MEET, /* they meet in the `point` at `end`; `line` is whether `activity` may even them */
};

struct step {
    enum step_kind kind;
    uint32_t line, activity, point; /* for STEP_BALANCE, `activity` is a BALANCE_ bit */
    int64_t end, duration;
};

/* How a line's work in one phase changes when the phase is balanced. */
struct work_share {
    float scale, extra_ns; /* the second is for a line that had next to none */
    uint32_t balances;     /* the BALANCE_ bit that does so, or 0 */
};

/* Returns how many the block has. */
size_t steps_read(struct spool *spool, size_t block, struct step steps[STEPS_IN_BLOCK]);

/* ---- critical.c ---- */

/* Fills in each activity's path_ns, and the graph's shares. `outside` takes what no line covers. */
void find_critical_path(struct graph *graph, struct activity *outside);

#endif
