/*
 * A replay takes a lock in the recorded order. That would tie threads together which only share a
 * counter, so it is done for just the locks that have a condition or were waited for much.
 */
#include "analysis/path/builder.h"

#include "analysis/path/thread_actions.h"

#define MUCH_WAITED 0.002       /* of the process's life */
#define MAX_WEIGHED_LOCKS 65536 /* further ones are ordered whatever their waits */

struct weighing {
    struct process_state *state;
    struct map waits; /* in nanoseconds plus 1, by address */
    uint64_t much_ns;
    uint64_t condition, mutex; /* of the record before, if that was a wait on a condition */
};

/* The GIL and Java's locks have handoffs.c, which needs neither their conditions nor their mutexes.
 */
static void order_condition(struct weighing *weighing, bool is_handoff)
{
    if (weighing->condition && !is_handoff) {
        address_set_add(&weighing->state->ordered, weighing->condition);
        address_set_add(&weighing->state->ordered, weighing->mutex);
        address_set_add(&weighing->state->with_condition, weighing->mutex);
    }
    weighing->condition = 0;
}

static inline __attribute__((always_inline)) bool weigh(void *context, const struct event *event)
{
    struct weighing *weighing = context;
    const struct role *role = weighing->state->roles[event->site_id];
    if (weighing->condition)
        order_condition(weighing, role->topic == &handoffs_path_topic);
    if (role->topic != &threads_path_topic)
        return false;
    if (role->action == CONDITION) {
        weighing->condition = event->values[0];
        /* A Java thread has one mutex for all its waits, which guards nothing of the program's. */
        const struct managed_stack *managed = event->site->managed;
        weighing->mutex = event->values[!managed || managed->language != LANGUAGE_JAVA];
    } else if (role->action == CONTENDED) {
        uintptr_t wait_ns = (uintptr_t)map_get(&weighing->waits, event->values[0]) +
                            (uintptr_t)event->duration_ns + 1;
        if (wait_ns > weighing->much_ns || weighing->waits.count == MAX_WEIGHED_LOCKS)
            address_set_add(&weighing->state->ordered, event->values[0]);
        else
            map_set(&weighing->waits, event->values[0], (void *)wait_ns);
    }
    return false;
}

static bool tells_of_order(const struct role *role)
{
    return role->topic == &handoffs_path_topic ||
           (role->topic == &threads_path_topic &&
            (role->action == CONDITION || role->action == CONTENDED));
}

void find_ordered_locks(struct process_state *state)
{
    const struct process *process = state->process;
    uint64_t waits = 0;
    for (size_t i = 0; i < process->sites.count; i++)
        if (state->roles[i] && tells_of_order(state->roles[i]))
            waits |= site_bit(i);
    if (!waits)
        return;
    struct weighing weighing = {
        state,
        .much_ns = (uint64_t)(MUCH_WAITED * (double)(process->last_known_ns - process->start_ns))};
    struct scan scan = scan_of_categories(CATEGORY_THREADS);
    EACH_THREAD_RANGE (chunks, process) {
        struct thread_cursor cursor = cursor_begin(&scan, process, chunks);
        cursor.dull_sites = ~waits;
        cursor_visit(&cursor, true, weigh, &weighing);
        order_condition(&weighing, false);
    }
    scan_end(&scan);
    map_clear(&weighing.waits, NULL);
}
