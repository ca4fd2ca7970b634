/* The timeline, between its gathering from the tracks and its writing as JSON. */
#ifndef CALLTAP_REPORT_VIEWER_TIMELINE_H
#define CALLTAP_REPORT_VIEWER_TIMELINE_H

#include "analysis/locks/calls.h"
#include "report/tracks/tracks.h"
#include "report/viewer/heaviest.h"
#include "report/viewer/lanes.h"
#include "support/dictionary.h"

#define MAX_HELD 8 /* locks of one thread, that are shown at once */

/* A thread has a track for each. */
enum aspect { ASPECT_EVENTS, ASPECT_SAMPLES, ASPECT_HOLDS, ASPECT_RELEASES, ASPECT_WAITS };

struct shown_track {
    struct track track; /* whose name is its own, and which has no device */
    size_t index;       /* among those that are shown */
    enum aspect aspect;
    bool has_intervals; /* of a counter: its values do not hold until the next */
    VECTOR(struct lane *) lanes;
};

/* From an enqueue to its command, or a message, which alone has ranks and a tag. */
struct arrow {
    const struct shown_track *from, *to;
    int64_t from_ns, to_ns;
    int64_t bytes, tag;
    bool is_message;
};

struct hold {
    const struct site *site; /* NULL where the lane is free */
    uint64_t address, raw_time;
    int64_t from_ns;
};

struct holds {
    struct map contended; /* the processes in which a thread waited for a lock */
    /* Of the process that is being visited. */
    const struct process *process;
    struct known_call {
        struct lock_call call;
        bool is_known;
    } * calls;        /* by the site */
    struct map names; /* by the lock's address, plus 1 */
    int64_t least_ns;
    /* Of the thread. */
    struct hold open[MAX_HELD];
    struct shown_track *shown;
    bool is_stuck;
};

struct timeline {
    struct report *report;
    VECTOR(struct shown_track *) tracks;
    struct map threads; /* of those tracks, by process and tid */
    struct lanes lanes;
    struct dictionary names; /* each a category, a space and a name */
    struct map sites;        /* as they were described, by their pointers */
    struct heaviest arrows;
    struct lane *path; /* or NULL */
    struct holds holds;
    size_t max_rows; /* tracks and lanes together */
    int64_t tracks_left_out, events_left_out;
    struct details details;
    struct text scratch;
};

/* ---- timeline.c ---- */

/* NULL for a thread that is not shown. */
const struct shown_track *thread_of(const struct timeline *timeline, const struct process *process,
                                    int64_t tid);

/* A lane of another track of the thread's, which `shown` keeps. NULL where there is no room. */
struct lane *lane_beside(struct timeline *timeline, const struct shown_track *thread,
                         struct shown_track **shown, enum aspect aspect, unsigned depth);

/* For a piece. */
size_t timeline_name(struct timeline *timeline, const char *category, const char *name);

/* ---- descriptions.c ---- */

/* As the tables of waits and locks have it. NULL where it is unknown. */
const char *timeline_site(struct timeline *timeline, const struct site *site);

/* For a piece, which frees them. `site` may be NULL. */
char *details_of_site(const char *site);
char *describe_slice(struct timeline *timeline, const struct track *track,
                     const struct slice *slice);
void described_site_free(void *memory);

/* ---- hold_lanes.c ---- */

void holds_begin(struct timeline *timeline);
const struct lock_call *lock_call_at(struct holds *holds, const struct process *process,
                                     const struct event *event);

/* For each call of a thread, in the order of their starts; and after the last. */
void holds_follow(struct timeline *timeline, const struct shown_track *thread,
                  const struct slice *slice);
void holds_end_thread(struct timeline *timeline, const struct shown_track *thread);
void holds_free(struct holds *holds);

/* ---- sample_lanes.c, handoff_lanes.c and path_lane.c, once the threads are there ---- */

void add_sample_lanes(struct timeline *timeline);
void add_handoff_lanes(struct timeline *timeline);
void add_path_lane(struct timeline *timeline, struct path_model *model);

/* ---- timeline_json.c ---- */

/* `context` is a timeline. */
void timeline_write(void *context, struct text *json);

#endif
