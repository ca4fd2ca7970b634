#include "report/viewer/lanes.h"

#define COARSEST_NS (1LL << 61)
#define SHARE_KEPT 0.8

struct lane *lanes_new(struct lanes *lanes, bool of_values)
{
    struct lane *lane = *PUSH(*lanes) = allocate(sizeof *lane);
    lane->of_values = of_values;
    return lane;
}

static inline bool is_short(const struct lane *lane, const struct piece *piece)
{
    return piece->count > 1 || piece->end_ns - piece->start_ns < lane->resolution_ns;
}

static inline bool belong_together(const struct lane *lane, const struct piece *first,
                                   const struct piece *second)
{
    return is_short(lane, first) && is_short(lane, second) &&
           !((first->start_ns ^ second->start_ns) & -lane->resolution_ns);
}

/* True if the second has the longer event. */
static inline bool merge(const struct lane *lane, struct piece *first, const struct piece *second)
{
    if (first->details) {
        free(first->details);
        first->details = NULL;
    }
    first->end_ns = second->end_ns;
    first->count += second->count;
    if (lane->of_values) {
        first->low = second->low < first->low ? second->low : first->low;
        first->high = second->high > first->high ? second->high : first->high;
        first->last = second->last;
        return false;
    }
    first->busy_ns += second->busy_ns;
    if (second->longest_ns <= first->longest_ns)
        return false;
    first->longest_ns = second->longest_ns;
    first->name = second->name;
    return true;
}

static void coarsen(struct lanes *lanes, struct lane *lane)
{
    size_t kept = 1;
    lane->resolution_ns = lane->resolution_ns ? 2 * lane->resolution_ns : 1;
    for (struct piece *piece = lane->items + 1; piece < lane->items + lane->count; piece++) {
        if (belong_together(lane, &lane->items[kept - 1], piece)) {
            merge(lane, &lane->items[kept - 1], piece);
            free(piece->details);
        } else {
            lane->items[kept++] = *piece;
        }
    }
    lanes->pieces -= lane->count - kept;
    lane->count = lane->capacity = kept;
    lane->items = must(reallocarray(lane->items, kept, sizeof *lane->items));
}

bool lanes_shrink(struct lanes *lanes, double share)
{
    size_t before = lanes->pieces, goal = (size_t)((double)before * share);
    for (size_t most = before * 3 / 4; most > 0 && lanes->pieces > goal; most = most * 3 / 4)
        EACH (lane, *lanes)
            while ((*lane)->count > most && (*lane)->resolution_ns < COARSEST_NS &&
                   lanes->pieces > goal)
                coarsen(lanes, *lane);
    return lanes->pieces < before;
}

static inline struct piece *add(struct lanes *lanes, struct lane *lane, const struct piece *piece)
{
    struct piece *last = lane->count ? &lane->items[lane->count - 1] : NULL;
    if (last && belong_together(lane, last, piece))
        return merge(lane, last, piece) ? last : NULL;
    if (lanes->pieces >= lanes->budget + 2 * lanes->count)
        lanes_shrink(lanes, SHARE_KEPT);
    lanes->pieces++;
    last = PUSH(*lane);
    *last = *piece;
    return last;
}

struct piece *lane_add_event(struct lanes *lanes, struct lane *lane, int64_t start_ns,
                             int64_t end_ns)
{
    return add(lanes, lane,
               &(struct piece){start_ns, end_ns, 1, .busy_ns = end_ns - start_ns,
                               .longest_ns = end_ns - start_ns});
}

void lane_add_value(struct lanes *lanes, struct lane *lane, int64_t start_ns, int64_t end_ns,
                    double value)
{
    add(lanes, lane,
        &(struct piece){start_ns, end_ns, 1, .low = value, .high = value, .last = value});
}

void lanes_free(struct lanes *lanes)
{
    EACH (lane, *lanes) {
        EACH (piece, **lane)
            free(piece->details);
        free((*lane)->items);
        free(*lane);
    }
    free(lanes->items);
}
