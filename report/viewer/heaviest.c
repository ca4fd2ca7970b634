#include "report/viewer/heaviest.h"

static int compare_orders(const void *left, const void *right)
{
    return COMPARE(((const struct weighed *)left)->order, ((const struct weighed *)right)->order);
}

static int compare_weights(const void *left, const void *right)
{
    const struct weighed *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : compare_orders(a, b);
}

static void drop_lightest(struct heaviest *heaviest)
{
    if (heaviest->count <= heaviest->limit)
        return;
    SORT(*heaviest, compare_weights);
    heaviest->has_floor = true;
    heaviest->floor = heaviest->items[heaviest->limit].weight;
    while (heaviest->count > heaviest->limit)
        free(heaviest->items[--heaviest->count].thing);
}

void heaviest_add(struct heaviest *heaviest, double weight, void *thing)
{
    *PUSH(*heaviest) = (struct weighed){weight, heaviest->offered, thing};
    if (heaviest->count > 2 * heaviest->limit)
        drop_lightest(heaviest);
}

void heaviest_settle(struct heaviest *heaviest)
{
    drop_lightest(heaviest);
    SORT(*heaviest, compare_orders);
}

bool heaviest_shrink(struct heaviest *heaviest, double share)
{
    bool had_any = heaviest->count > 0;
    heaviest->limit = (size_t)((double)heaviest->count * share);
    heaviest_settle(heaviest);
    return had_any;
}

void heaviest_free(struct heaviest *heaviest)
{
    EACH (item, *heaviest)
        free(item->thing);
    free(heaviest->items);
}
