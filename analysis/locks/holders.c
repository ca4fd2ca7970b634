#include "analysis/locks/holders.h"

#define MAX_THREADS_NAMED 16

struct waiter {
    struct lock_span wait;
    holder_list *holders;
};

typedef VECTOR(struct waiter) queue;

void address_set_add(struct address_set *set, uint64_t address)
{
    if (!set->bits)
        set->bits = allocate((1 << ADDRESS_SET_BITS) / 8);
    set->bits[address_set_bit(address) / 64] |= 1ULL << address_set_bit(address) % 64;
}

static void free_queue(void *waiters)
{
    free(((queue *)waiters)->items);
    free(waiters);
}

static void drop_ended(queue *waiters, uint64_t now)
{
    for (size_t i = waiters->count; i-- > 0;)
        if (waiters->items[i].wait.until <= now)
            waiters->items[i] = waiters->items[--waiters->count];
}

void holders_add_wait(struct map *waits, struct lock_span wait, holder_list *holders)
{
    queue *waiters = map_get(waits, wait.address);
    if (!waiters)
        map_set(waits, wait.address, waiters = allocate(sizeof *waiters));
    /* Waits that time out, again and again behind one hold, become one. */
    EACH (waiter, *waiters) {
        if (waiter->holders == holders && waiter->wait.until <= wait.from) {
            waiter->wait.from = wait.from - (waiter->wait.until - waiter->wait.from);
            waiter->wait.until = wait.until;
            return;
        }
    }
    *PUSH(*waiters) = (struct waiter){wait, holders};
}

static struct holder *holder_in(holder_list *holders, struct holder wanted)
{
    EACH (holder, *holders)
        if (holder->site == wanted.site && holder->process == wanted.process &&
            (holder->thread == wanted.thread || holder->thread == 0))
            return holder;
    wanted.thread = holders->count < MAX_THREADS_NAMED ? wanted.thread : 0;
    *PUSH(*holders) = wanted;
    return &holders->items[holders->count - 1];
}

void holders_add_hold(struct map *waits, struct lock_span hold, struct holder holder)
{
    queue *waiters = map_get(waits, hold.address);
    if (!waiters)
        return;
    EACH (waiter, *waiters) {
        uint64_t from = waiter->wait.from > hold.from ? waiter->wait.from : hold.from;
        uint64_t until = waiter->wait.until < hold.until ? waiter->wait.until : hold.until;
        if (until > from && !(hold.shared && waiter->wait.shared))
            holder_in(waiter->holders, holder)->time += until - from;
    }
    drop_ended(waiters, hold.until);
    if (waiters->count == 0)
        free_queue(map_take(waits, hold.address));
}

void holders_finish(struct map *waits)
{
    map_clear(waits, free_queue);
}
