/* What the agent uses of OMPT, the interface for tools of OpenMP 5. GCC has no header for it. */
#ifndef CALLTAP_OPENMP_OMPT_H
#define CALLTAP_OPENMP_OMPT_H

#include "preload/agent.h"

enum ompt_event {
    OMPT_THREAD_END = 2,
    OMPT_PARALLEL_BEGIN,
    OMPT_PARALLEL_END,
    OMPT_TASK_CREATE,
    OMPT_TASK_SCHEDULE,
    OMPT_IMPLICIT_TASK,
    OMPT_SYNC_REGION_WAIT = 16,
    OMPT_EVENTS = 64,
};

enum { OMPT_BEGIN = 1, OMPT_END };
enum { OMPT_SET_SOMETIMES = 3 };

enum {
    OMPT_SYNC_IMPLICIT_BARRIER = 2, /* of a region, or of a loop and the like */
    OMPT_SYNC_TASKWAIT = 5,
    OMPT_SYNC_TASKGROUP,
    OMPT_SYNC_REGION_BARRIER = 9,
    OMPT_SYNC_TEAMS_BARRIER,
};

enum { OMPT_COMPLETE = 1, OMPT_YIELD, OMPT_CANCEL, OMPT_DETACH, OMPT_SWITCH = 7 };

#define OMPT_TASK_IMPLICIT 2
#define OMPT_TASK_EXPLICIT 4
#define OMPT_PARALLEL_LEAGUE 0x40000000

/* Each callback has at most six arguments, all of them integers or pointers. */
typedef void ompt_callback(WORDS(6, word));
typedef void *ompt_lookup(const char *name);

struct ompt_tool {
    int (*initialize)(ompt_lookup *lookup, int initial_device, word *data);
    void (*finalize)(word *data);
    word data;
};

/* ---- tools.c ---- */

/* The callbacks of a tool of the user's, which also owns the word that OMPT has for each object. */
extern ompt_callback *users_callbacks[OMPT_EVENTS];
extern struct ompt_tool *users_tool;

/* ---- ompt.c ---- */

/* The agent's own, which calls on to the user's. NULL for an event that it has no use for. */
ompt_callback *own_callback(int event);

#endif
