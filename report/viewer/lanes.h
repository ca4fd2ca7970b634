/*
 * A timeline of bounded size. A lane is the events of one track at one depth. While all lanes
 * together are over their budget, the fullest double their resolution: events shorter than that
 * merge with those that start in the same step of it. Longer events, and lone ones, stay exact.
 */
#ifndef CALLTAP_REPORT_VIEWER_LANES_H
#define CALLTAP_REPORT_VIEWER_LANES_H

#include "support/memory.h"

/* One event or value, or several that were merged. */
struct piece {
    int64_t start_ns, end_ns, count;
    union {
        struct {
            int64_t busy_ns, longest_ns;
            size_t name; /* of the longest */
        };
        struct {
            double low, high, last;
        };
    };
    char *details; /* of a single event */
};

struct lane {
    struct piece *items;
    size_t count, capacity;
    int64_t resolution_ns; /* a power of two, or 0 while it is whole */
    bool of_values;
};

/* Only `budget` needs setting. */
struct lanes {
    struct lane **items;
    size_t count, capacity;
    size_t pieces, budget;
};

struct lane *lanes_new(struct lanes *lanes, bool of_values);

/*
 * Events come in the order of time. It returns the piece if the event is its longest, for the
 * caller to name, and to describe if it is the only one. Else NULL.
 */
struct piece *lane_add_event(struct lanes *lanes, struct lane *lane, int64_t start_ns,
                             int64_t end_ns);
void lane_add_value(struct lanes *lanes, struct lane *lane, int64_t start_ns, int64_t end_ns,
                    double value);

/* Merges until about this share of the pieces is left. False if nothing could be merged. */
bool lanes_shrink(struct lanes *lanes, double share);
void lanes_free(struct lanes *lanes);

#endif
