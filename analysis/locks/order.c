#include "analysis/locks/order.h"

#include "support/dictionary.h"

#define MAX_PAIRS 65536
#define MAX_WITNESSES 4
#define MAX_GATES 12
#define MAX_SEARCH_STEPS 256
#define MAX_INVERSIONS 64

/* One way in which a pair was taken. Its gates are the locks that the thread held exclusively
 * meanwhile: two nestings that share a gate cannot happen at once. */
struct witness {
    struct nesting nesting;
    uint64_t gates[MAX_GATES];
    size_t gate_count;
};

struct pair {
    struct lock *outer, *inner;
    struct pair *next; /* of the same outer lock */
    VECTOR(struct witness) witnesses;
};

/* A lock, from its creation to its destruction. Its address may be reused later. */
struct lock {
    uint64_t address;
    struct pair *pairs;
    const struct module *module; /* that it was in when it first nested; or NULL */
    bool created, destroyed;
    bool is_inner; /* of some pair, now or earlier */
};

struct lock_order {
    const struct process *process;
    struct map locks, distrusted;
    struct dictionary pairs, reported;
    VECTOR(struct lock *) destroyed; /* those that a pair may point to */
    inversion_list inversions;
    bool full;
};

struct search {
    struct lock_order *order;
    const struct witness *path[MAX_CYCLE];
    const struct lock *locks[MAX_CYCLE]; /* the outer one of each */
    unsigned steps;
};

struct lock_order *lock_order_new(const struct process *process)
{
    struct lock_order *order = allocate(sizeof *order);
    order->process = process;
    return order;
}

/* ---- The lives of locks ---- */

static struct lock *lock_at(struct lock_order *order, uint64_t address)
{
    struct lock *lock = map_get(&order->locks, address);
    if (!lock) {
        map_set(&order->locks, address, lock = allocate(sizeof *lock));
        lock->address = address;
    }
    return lock;
}

static void free_pair(void *memory)
{
    struct pair *pair = memory;
    free(pair->witnesses.items);
    free(pair);
}

/* Drops the locks that were destroyed, and their pairs. */
static void sweep(struct lock_order *order)
{
    struct dictionary kept = {0};
    EACH (entry, order->pairs)
        ((struct pair *)entry->value)->outer->pairs = NULL;
    EACH (entry, order->pairs) {
        struct pair *pair = entry->value;
        if (pair->outer->destroyed || pair->inner->destroyed) {
            free_pair(pair);
        } else {
            pair->next = pair->outer->pairs;
            pair->outer->pairs = pair;
            dictionary_add(&kept, entry->key)->value = pair;
        }
    }
    dictionary_clear(&order->pairs, NULL);
    order->pairs = kept;
    EACH (lock, order->destroyed)
        free(*lock);
    order->destroyed.count = 0;
}

void lock_order_destroy(struct lock_order *order, uint64_t address)
{
    struct lock *lock = map_take(&order->locks, address);
    if (!lock || !(lock->pairs || lock->is_inner)) {
        free(lock);
        return;
    }
    lock->destroyed = true;
    *PUSH(order->destroyed) = lock;
    if (order->destroyed.count > 64 + order->pairs.count / 4)
        sweep(order);
}

void lock_order_create(struct lock_order *order, uint64_t address)
{
    lock_order_destroy(order, address);
    lock_at(order, address)->created = true;
}

void lock_order_distrust(struct lock_order *order, uint64_t address)
{
    map_set(&order->distrusted, address, order);
}

/* ---- Cycles ---- */

static bool has_gate(const struct witness *witness, uint64_t address)
{
    for (size_t i = 0; i < witness->gate_count; i++)
        if (witness->gates[i] == address)
            return true;
    return false;
}

static bool may_coincide(const struct witness *one, const struct witness *other)
{
    for (size_t i = 0; i < one->gate_count; i++)
        if (has_gate(other, one->gates[i]))
            return false;
    return one->nesting.thread != other->nesting.thread;
}

static bool waits_for(const struct witness *waiter, const struct witness *holder)
{
    return !(waiter->nesting.inner.shared && holder->nesting.outer.shared);
}

static bool threads_overlap(const struct process *process, const struct inversion *inversion)
{
    uint64_t last_start = 0, first_end = UINT64_MAX;
    for (size_t i = 0; i < inversion->count; i++) {
        const struct thread *thread = process_thread(process, inversion->steps[i].thread);
        if (thread && thread->start > last_start)
            last_start = thread->start;
        if (thread && thread->end && thread->end < first_end)
            first_end = thread->end;
    }
    return last_start < first_end;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Once for each set of sites. Threads that follow one another also reuse each other's memory. */
static void add_inversion(struct search *search, size_t count)
{
    struct lock_order *order = search->order;
    struct inversion inversion = {.count = count};
    uint64_t sites[MAX_CYCLE] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lock *lock = search->locks[i];
        const struct nesting *step = &search->path[i]->nesting;
        inversion.steps[(i + count - 1) % count] = *step;
        inversion.modules[(i + count - 1) % count] = lock->module;
        inversion.doubtful |=
            !lock->created && lock->address != UNNAMED_CRITICAL_SECTION && !lock->module;
        sites[i] = (uint64_t)step->outer.site << 32 | step->inner.site;
    }
    qsort(sites, count, sizeof *sites, compare_numbers);
    if (dictionary_get(&order->reported, KEY_OF(sites)) ||
        (inversion.doubtful && !threads_overlap(order->process, &inversion)))
        return;
    order->full |= order->inversions.count == MAX_INVERSIONS;
    if (order->inversions.count == MAX_INVERSIONS)
        return;
    dictionary_add(&order->reported, KEY_OF(sites))->value = order;
    *PUSH(order->inversions) = inversion;
}

static struct pair *find_pair(const struct lock_order *order, const struct lock *outer,
                              const struct lock *inner)
{
    const struct lock *key[] = {outer, inner};
    return dictionary_get(&order->pairs, KEY_OF(key));
}

static bool may_follow(const struct search *search, size_t length, const struct witness *witness)
{
    for (size_t i = 0; i < length; i++)
        if (!may_coincide(search->path[i], witness))
            return false;
    return waits_for(search->path[length - 1], witness);
}

/* The path has `length` steps and has come to `lock`. True once it has led back to its start. */
static bool extend(struct search *search, size_t length, const struct lock *lock)
{
    const struct pair *back = find_pair(search->order, lock, search->locks[0]);
    search->locks[length] = lock;
    for (size_t i = 0; back && i < back->witnesses.count; i++) {
        const struct witness *witness = search->path[length] = &back->witnesses.items[i];
        if (may_follow(search, length, witness) && waits_for(witness, search->path[0])) {
            add_inversion(search, length + 1);
            return true;
        }
    }
    for (const struct pair *pair = lock->pairs;
         pair && length + 1 < MAX_CYCLE && search->steps++ < MAX_SEARCH_STEPS; pair = pair->next) {
        if (pair->inner->destroyed || !pair->inner->pairs)
            continue;
        EACH (witness, pair->witnesses) {
            search->path[length] = witness;
            if (may_follow(search, length, witness) && extend(search, length + 1, pair->inner))
                return true;
        }
    }
    search->order->full |= search->steps > MAX_SEARCH_STEPS;
    return false;
}

/* ---- Pairs ---- */

/* Whether `known` is part of every cycle that `witness` could be, its thread apart. */
static bool covers(const struct witness *known, const struct witness *witness)
{
    for (size_t i = 0; i < known->gate_count; i++)
        if (!has_gate(witness, known->gates[i]))
            return false;
    return known->nesting.outer.shared == witness->nesting.outer.shared &&
           known->nesting.inner.shared == witness->nesting.inner.shared;
}

static bool is_new(const struct pair *pair, const struct witness *witness)
{
    size_t others = 0;
    EACH (known, pair->witnesses)
        if (covers(known, witness) &&
            (known->nesting.thread == witness->nesting.thread || ++others == MAX_WITNESSES - 1))
            return false;
    return true;
}

/* A variable ends with its module, and another module may put a lock at the same address. */
static struct lock *living_lock(struct lock_order *order, uint64_t address, uint64_t now)
{
    struct lock *lock = map_get(&order->locks, address);
    if (!lock || !lock->module || lock->module->changes.count < 2 ||
        process_module_at(order->process, address, now) == lock->module)
        return lock;
    lock_order_destroy(order, address);
    return NULL;
}

static struct lock *nested_lock(struct lock_order *order, uint64_t address, uint64_t now)
{
    struct lock *lock = lock_at(order, address);
    if (!lock->pairs && !lock->is_inner)
        lock->module = process_module_at(order->process, address, now);
    return lock;
}

/* NULL when there is no room for another. */
static struct pair *pair_of(struct lock_order *order, const struct nesting *nesting, uint64_t now)
{
    struct lock *outer = living_lock(order, nesting->outer.address, now);
    struct lock *inner = living_lock(order, nesting->inner.address, now);
    struct pair *pair = find_pair(order, outer, inner);
    if (pair || order->pairs.count >= MAX_PAIRS) {
        order->full |= !pair;
        return pair;
    }
    outer = nested_lock(order, nesting->outer.address, now);
    inner = nested_lock(order, nesting->inner.address, now);
    pair = allocate(sizeof *pair);
    *pair = (struct pair){outer, inner, .next = outer->pairs};
    outer->pairs = pair;
    inner->is_inner = true;
    const struct lock *key[] = {outer, inner};
    dictionary_add(&order->pairs, KEY_OF(key))->value = pair;
    return pair;
}

void lock_order_take(struct lock_order *order, uint32_t thread, const struct taken_lock *held,
                     size_t held_count, struct taken_lock taken, uint64_t now)
{
    struct witness witness = {.nesting = {.thread = thread, .inner = taken}};
    for (size_t i = 0; i < held_count; i++) {
        if (held[i].address == taken.address)
            return;
        if (held[i].shared)
            continue;
        /* Without all its gates, it could seem to be in a cycle that cannot happen. */
        if (witness.gate_count == MAX_GATES) {
            order->full = true;
            return;
        }
        witness.gates[witness.gate_count++] = held[i].address;
    }
    for (size_t i = 0; i < held_count; i++) {
        witness.nesting.outer = held[i];
        struct pair *pair = pair_of(order, &witness.nesting, now);
        if (!pair || !is_new(pair, &witness))
            continue;
        if (pair->witnesses.count < MAX_WITNESSES)
            (void)PUSH(pair->witnesses);
        pair->witnesses.items[pair->witnesses.count - 1] = witness;
        if (pair->outer->is_inner && pair->inner->pairs)
            extend(&(struct search){order, {&witness}, {pair->outer}, 0}, 1, pair->inner);
    }
}

bool lock_order_finish(struct lock_order *order, inversion_list *inversions)
{
    bool whole = !order->full;
    EACH (inversion, order->inversions) {
        bool trusted = true;
        for (size_t i = 0; i < inversion->count; i++)
            trusted &= !map_get(&order->distrusted, inversion->steps[i].outer.address);
        if (trusted)
            *PUSH(*inversions) = *inversion;
    }
    EACH (lock, order->destroyed)
        free(*lock);
    dictionary_clear(&order->pairs, free_pair);
    map_clear(&order->locks, free);
    dictionary_clear(&order->reported, NULL);
    map_clear(&order->distrusted, NULL);
    free(order->destroyed.items);
    free(order->inversions.items);
    free(order);
    return whole;
}
