/* The heaviest few of a stream of things, in memory for twice as many. */
#ifndef CALLTAP_REPORT_VIEWER_HEAVIEST_H
#define CALLTAP_REPORT_VIEWER_HEAVIEST_H

#include "support/memory.h"

struct weighed {
    double weight;
    size_t order;
    void *thing;
};

/* Only `limit` needs setting. Of equal weights, the earlier is kept. */
struct heaviest {
    size_t limit, offered;
    struct weighed *items;
    size_t count, capacity;
    bool has_floor;
    double floor;
};

/* Counts a thing, and says whether to add it. */
static inline bool heaviest_offer(struct heaviest *heaviest, double weight)
{
    heaviest->offered++;
    return !heaviest->has_floor || weight > heaviest->floor;
}

/* It frees the thing when it is done with it. */
void heaviest_add(struct heaviest *heaviest, double weight, void *thing);

/* Leaves no more than `limit` items, in the order of their coming. */
void heaviest_settle(struct heaviest *heaviest);

/* Lowers the limit to this share of the items. False if there were none. */
bool heaviest_shrink(struct heaviest *heaviest, double share);
void heaviest_free(struct heaviest *heaviest);

#endif
