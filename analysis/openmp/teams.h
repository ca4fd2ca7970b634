/*
 * The teams of one process, as time goes by: what each member is doing, and what that adds up to
 * in each parallel region. A member's wait is imbalance while another works, and else overhead.
 */
#ifndef CALLTAP_ANALYSIS_OPENMP_TEAMS_H
#define CALLTAP_ANALYSIS_OPENMP_TEAMS_H

#include "analysis/openmp/records.h"
#include "analysis/records/window.h"
#include "support/dictionary.h"

enum member_state {
    IN_RUNTIME, /* it is yet to start, or to leave a barrier that all have reached */
    WORKING,
    WAITING, /* for the others, or for tasks */
    LOCKED_OUT,
    MEMBER_STATES,
};

/* The threads of one number, in the runs of a region that began in one interval. */
struct region_sum {
    struct region_sum_key {
        const struct site *site;
        int64_t interval, thread;
    } key;
    int64_t count, threads, level, tasks;
    int64_t wall_ns, work_ns, imbalance_ns, lock_ns;
};

/* The part of a region that one barrier ends, with the last loop in it. */
struct stage_sum {
    struct stage_key {
        const struct site *region, *barrier, *loop; /* the last two may be NULL */
        int64_t schedule, chunk, has_tasks;
    } key;
    int64_t iterations, imbalance_ns; /* the first is the most that a loop had */
};

/* A thread's teams, outermost first. Zeroed, it is in none. */
struct team_thread {
    VECTOR(struct membership {
        struct team *team;
        uint64_t level;
        uint64_t number;
    })
    memberships;
    const struct site *ended; /* the region that it has last joined */
};

/* Zeroed but for the first two, it has none. */
struct teams {
    struct window window;
    int64_t interval_ns;

    int64_t members[MEMBER_STATES]; /* a thread counts once for each of its teams */
    int64_t open, nested;           /* teams */
    struct dictionary regions, stages;
    struct map callers; /* from a region's site to that of the call that ran it */
    struct map by_address;
};

/* Each record of a thread is given at its start and at its end, in the order of time. */
struct team_event {
    enum openmp_record kind; /* OPENMP_NONE for a wait for a lock */
    const struct site *site;
    const uint64_t *values;
    int64_t time_ns;
    bool is_end;
};

void teams_take(struct teams *teams, struct team_thread *thread, const struct team_event *event);

/* Whether the thread runs the program's code in a region. */
bool thread_is_working(const struct team_thread *thread);

/* Ends the regions that it is the primary thread of, and frees its memory. */
void teams_end_thread(struct teams *teams, struct team_thread *thread, int64_t time_ns);
void teams_free(struct teams *teams);

#endif
