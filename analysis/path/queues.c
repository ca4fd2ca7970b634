/* Points that wait to be taken in order, such as sends by their receives. */
#include "analysis/path/builder.h"

/* Past this many, the oldest is dropped. Its taker then has no cause, or a later one. */
#define MAX_QUEUED 65536

/* A taker that needed this long did not find a point waiting. */
#define BLOCKED_NS 200000

static void drop(struct lines *lines, struct queued_point *item)
{
    point_replace(lines, &item->point, NULL);
}

static void skip_taken(struct point_queue *queue)
{
    while (queue->first < queue->count && !queue->items[queue->first].point)
        queue->first++;
    if (queue->first == queue->count)
        queue->first = queue->count = 0;
}

static void compact(struct point_queue *queue)
{
    size_t kept = 0;
    EACH (item, *queue)
        if (item->point)
            queue->items[kept++] = *item;
    queue->first = 0;
    queue->count = kept;
}

void queue_add(struct lines *lines, struct point_queue *queue, struct point *point, uint64_t key)
{
    if (queue->count - queue->first == MAX_QUEUED) {
        drop(lines, &queue->items[queue->first]);
        skip_taken(queue);
    }
    if (queue->count == queue->capacity && queue->first > queue->count / 2)
        compact(queue);
    *PUSH(*queue) = (struct queued_point){point, key};
}

static struct queued_point *find(struct point_queue *queue, size_t from, uint64_t key)
{
    for (size_t i = from; i < queue->count; i++)
        if (queue->items[i].point && queue->items[i].key == key)
            return &queue->items[i];
    return NULL;
}

struct point *queue_take(struct lines *lines, struct point_queue *queue, uint64_t key,
                         const struct wait *wait)
{
    struct queued_point *found = find(queue, queue->first, key);
    if (wait && found && wait->end_ns - wait->line->now_ns > BLOCKED_NS &&
        wait_covers(wait, queue->items[queue->count - 1].point)) {
        for (struct queued_point *next;
             !wait_covers(wait, found->point) &&
             (next = find(queue, (size_t)(found - queue->items) + 1, key));
             found = next)
            drop(lines, found);
    }
    struct point *point = found ? found->point : NULL;
    if (found)
        found->point = NULL;
    skip_taken(queue);
    return point;
}

const struct point *queue_peek(struct point_queue *queue, uint64_t key)
{
    const struct queued_point *found = find(queue, queue->first, key);
    return found ? found->point : NULL;
}

void queue_free(struct lines *lines, struct point_queue *queue)
{
    EACH (item, *queue)
        drop(lines, item);
    free(queue->items);
    *queue = (struct point_queue){0};
}
