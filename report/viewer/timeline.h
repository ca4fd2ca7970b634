/* The timeline, between its gathering from the tracks and its writing as JSON. */
#ifndef CALLTAP_REPORT_VIEWER_TIMELINE_H
#define CALLTAP_REPORT_VIEWER_TIMELINE_H

#include "report/tracks/tracks.h"
#include "report/viewer/heaviest.h"
#include "report/viewer/lanes.h"
#include "support/dictionary.h"

struct shown_track {
    struct track track; /* whose name is its own, and which has no device */
    size_t index;       /* among those that are shown */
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

struct timeline {
    struct report *report;
    VECTOR(struct shown_track *) tracks;
    struct map threads; /* of those tracks, by process and tid */
    struct lanes lanes;
    struct dictionary names; /* each a category, a space and a name */
    struct heaviest arrows;
    size_t max_rows; /* tracks and lanes together */
    int64_t tracks_left_out, events_left_out;
    struct details details;
    struct text scratch;
};

/* `context` is a timeline. */
void timeline_write(void *context, struct text *json);

#endif
