/*
 * Building the graph: lines, the points that they post, and their waits for those. Topics call
 * these in the order of time. Nothing here knows an API.
 */
#ifndef CALLTAP_ANALYSIS_PATH_LINES_H
#define CALLTAP_ANALYSIS_PATH_LINES_H

#include "analysis/path/step_writer.h"

/* A thread that a timer has woken, such as a periodic monitor, or one that such a thread has woken.
 */
struct timer {
    int64_t fired_ns, until_ns; /* by the second, its work no longer counts as the timer's */
};

/* A moment on a line that others may wait for. It is counted, and reused once it is released. */
struct point {
    uint32_t id, references;
    uint32_t line;
    int64_t time_ns;
    struct timer timer; /* of its line */
    struct point *next_free;
};

/* What waking a thread takes where a CPU is free. */
#define WAKE_UP_NS 200000
/* A blocked thread runs within this time of its cause, also on a busy machine. */
#define PROMPT_NS 20000000
/* Fewer naps in a row are no loop that waits for something. */
#define NAPS_OF_A_POLL 3

/* Polls, naps and timed-out waits in a row. What ends them was waited for since the first. */
struct polling {
    size_t count; /* 0 when the line is not polling */
    int64_t since_ns, latest_start_ns, latest_end_ns;
    int64_t inside_ns, between_ns; /* the time in them, and in own code between them */
    int64_t work_before_ns;
    const char *name; /* of the latest */
    const struct site *site;
    bool only_sleeps; /* the latest ended by itself, and not by any event */
    bool tests;       /* some were tests of an API, with naps at most between them */
};

#define RECENT_ACTIVITIES 16

struct line {
    uint32_t id;
    const struct process *process;
    int64_t now_ns;           /* its steps reach to here */
    struct activity *current; /* the call that it is in; NULL in own code */

    /* Own code is named by the latest sample in it, and else by the calls around it. */
    const struct site *previous_site, *next_site;
    struct stack *sampled;
    const struct region_scope *region;
    const struct site *lock; /* as in an activity */
    uint64_t lock_address;

    int64_t preempted_from_ns, preempted_until_ns; /* the latest time so, in the current call */
    int64_t work_ns;                               /* in the current phase */
    int64_t waited_ns; /* for other lines and the network, since its start */
    struct polling polling;
    struct timer timer;
    int64_t caused_ns, timed_ns; /* when another line last woke it, and its time on timers since */
    struct activity *recent[RECENT_ACTIVITIES]; /* by a hash of their keys */
};

/* Lines that end a phase together, such as the members of a barrier. Zeroed, it has none yet. */
struct phase {
    uint32_t id, members;
    double work_ns;
};

struct lines {
    struct graph *graph;
    struct step_writer writer;
    struct point *free_points;
    struct pool points;
    uint32_t phase_count;
};

struct activity *find_activity(struct lines *lines, const struct activity_key *key);

/* Of a call on this line. */
struct activity *call_activity(struct lines *lines, struct line *line, enum activity_kind kind,
                               const char *name, const struct site *site);

/* Of the own code that the line is in, or with another `kind` of the time off the CPU there. */
struct activity *code_activity(struct lines *lines, struct line *line, enum activity_kind kind);

/* The line begins with its first wait. */
struct line line_new(struct lines *lines, const struct process *process, int64_t tid);

/* Spends the time until then on the activity; or on what the line is doing. */
void line_spend(struct lines *lines, struct line *line, struct activity *activity,
                int64_t until_ns);
void line_advance(struct lines *lines, struct line *line, int64_t until_ns);

/* ---- Points ---- */

/* Advances the line, and returns a reference to that point of it. */
struct point *line_post(struct lines *lines, struct line *line, int64_t time_ns);

/* Makes `*point`, which may be NULL, the latest of several lines' points. */
void line_post_to(struct lines *lines, struct line *line, int64_t time_ns, struct point **point);

/*
 * A new point, which is the latest of these; or NULL if all are. A change that `evens` the
 * activity, unless that is NULL, makes it their mean instead, less `idle_ns`.
 */
struct point *points_meet(struct lines *lines, struct point *const *points, size_t count,
                          const struct activity *evened, int64_t idle_ns);

struct point *point_share(struct point *point);
void point_release(struct lines *lines, struct point *point); /* takes NULL */

/* Releases the old one. */
void point_replace(struct lines *lines, struct point **old, struct point *point);

/* ---- Waits ---- */

struct wait {
    struct line *line;
    struct activity *activity; /* takes the time between the last cause and the wait's end */
    int64_t end_ns;
    bool ends_polls; /* it counts from the line's first poll */
    bool sleeps;     /* a long time after the cause is then time in the run queue */

    bool skips_timers; /* it depends on a timer only if it was already waiting when that fired */
    struct window peer_preempted; /* when a line whose help it needed had no CPU */

    bool is_rewound; /* to its first cause */
    bool has_cause;  /* the latest so far */
    struct timer timer;
    uint32_t cause_line;
    int64_t cause_ns;
};

/* The wait could not end before the point, whether or not it had to wait. Takes NULL. */
void wait_join(struct lines *lines, struct wait *wait, const struct point *point);

/* In place of wait_join, for a point that comes after the wait's start however the run changes. */
void wait_rewind(struct lines *lines, struct wait *wait, const struct point *point);
void wait_end(struct lines *lines, const struct wait *wait);

/* All that the line has done so far turns out to have been a wait for the point. */
void line_restart(struct lines *lines, struct line *line, const struct point *point);

/* Whether the point lies within the wait. Takes NULL. */
bool wait_covers(const struct wait *wait, const struct point *point);

/* At the start of the line's current activity, where that is a poll, a nap or a wait that times
 * out. */
void line_poll(struct lines *lines, struct line *line, int64_t end_ns, bool is_test,
               bool only_sleeps);

/* The line has no CPU from now until then, which is neither polling nor work. */
void line_suspend_polls(struct line *line, int64_t until_ns);

/* A call has a site for each of its facts, and another for its stack if it was slow. */
bool is_same_place(const struct site *one, const struct site *other);

/* At the start of a nap or a wait that times out. False for a short one within a timer's work. */
bool line_set_timer(struct line *line, int64_t end_ns);

/* Whether the line has done nothing but poll lately. */
bool line_is_polling(const struct line *line, int64_t time_ns);

/* The same, up to now, and from this site. */
bool line_polls_at(const struct line *line, const struct site *site);

/* ---- Phases ---- */

/* Ends the line's phase, as a member of `phase`. With NULL, its work so far is shared with nobody.
 */
void line_arrive(struct lines *lines, struct line *line, struct phase *phase);

/* Until the line's next phase or call of this, balancing scales its work as it does the leader's.
 */
void line_follow(struct lines *lines, const struct line *line, const struct line *leader);

/* Once all have arrived. */
void phase_close(struct lines *lines, struct phase *phase, unsigned balances);

#endif
