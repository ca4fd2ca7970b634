/*
 * The counters of kernel launches. They are read when the driver says that a kernel runs, and when
 * it has ended. On an in-order queue, the end of any command may be the start of the next kernel.
 *
 * A launch that thinning.h passes over needs no callback for its start on such a queue. It is
 * counted, if it runs long, from the queue's latest reading, which is never stale when it starts.
 *
 * Nothing here calls the library, so all of it may run in any driver's callback.
 */
#include "agents/opencl/opencl.h"

static int lock;

/* A reading this young stands in for a new one, which would take about as long. */
static bool is_fresh(const struct queue_counting *queue)
{
    return queue->is_current && recorder_now() - queue->latest.ended < stale_ticks() / 5;
}

static bool is_stale(const struct queue_counting *queue, uint64_t now)
{
    return (int64_t)(now - __atomic_load_n(&queue->latest.ended, __ATOMIC_RELAXED)) >
           (int64_t)stale_ticks();
}

static bool is_idle(const struct queue *queue)
{
    return __atomic_load_n(&queue->counting.completions, __ATOMIC_ACQUIRE) ==
           __atomic_load_n(&queue->listed, __ATOMIC_ACQUIRE);
}

static void refresh(struct queue_counting *queue)
{
    struct counter_readings now;
    calltap_counters_read(&now);
    calltap_lock(&lock);
    queue->latest = now;
    queue->is_current = false;
    calltap_unlock(&lock);
}

/* This time counts as the kernel's on some devices, so it is kept short. `queue` may be NULL. */
static void read_start(const struct queue *queue, struct counter_readings *start)
{
    struct counter_readings now;
    calltap_lock(&lock);
    bool fresh =
        queue && queue->in_order && !opencl_settings.serialize && is_fresh(&queue->counting);
    if (fresh)
        *start = queue->counting.latest;
    calltap_unlock(&lock);
    if (fresh)
        return;
    calltap_counters_read(&now);
    calltap_lock(&lock);
    *start = now;
    calltap_unlock(&lock);
}

/* ---- Before the enqueue ---- */

static void pass_over(const struct opencl_call *call, struct queue *queue, struct enqueue *enqueue)
{
    const int waits_at = call->function->event_at - 2;
    enqueue->launch.watches_start =
        (!queue->in_order || (cl_uint)call->given[waits_at]) && !queue_may_skip_callbacks(queue);
    if (queue->in_order && !is_idle(queue))
        return;
    __atomic_store_n(&queue->counting.is_current, false, __ATOMIC_RELAXED);
    if (is_stale(&queue->counting, call->call.start)) {
        struct own_work work = own_work_begin(true);
        refresh(&queue->counting);
        own_work_end(work);
    }
}

void counting_begin(const struct opencl_call *call, struct enqueue *enqueue)
{
    struct queue *queue = enqueue->queue;
    struct launch_counting *launch = &enqueue->launch;
    if (queue && launch->weight == WEIGHT_UNREAD) {
        pass_over(call, queue, enqueue);
        return;
    }
    struct own_work work = own_work_begin(true);
    launch->watches_start = true;
    /* Behind another command, it cannot start before that one's end has been read. */
    calltap_lock(&lock);
    launch->has_start = !queue || !queue->in_order || is_idle(queue);
    if (queue) {
        enqueue->completions = queue->counting.completions;
        queue->counting.read_until_listed = __atomic_load_n(&queue->listed, __ATOMIC_RELAXED) + 1;
    }
    calltap_unlock(&lock);
    if (launch->has_start)
        read_start(queue, &enqueue->readings);
    own_work_end(work);
}

void counting_before(const struct opencl_call *call, struct enqueue *enqueue)
{
    struct queue *queue = enqueue->queue = queue_find((cl_command_queue)call->given[0]);
    struct launch_counting *launch = &enqueue->launch;
    if (!queue_has_counters(queue))
        return;
    *launch = (struct launch_counting){.is_counted = true, .weight = WEIGHT_EXACT};
    if (queue && counters_are_thinned() &&
        (call->index == INDEX_clEnqueueNDRangeKernel || call->index == INDEX_clEnqueueTask))
        launch->thinning = kernel_thin((cl_kernel)call->given[1], &launch->weight);
    counting_begin(call, enqueue);
}

/* ---- The start ---- */

void counting_before_watch(struct launch_counting *launch, struct queue *queue,
                           const struct enqueue *enqueue)
{
    launch->registering = true;
    if (launch->weight != WEIGHT_UNREAD) {
        *launch->start = launch->has_start ? enqueue->readings : (struct counter_readings){0};
        return;
    }
    calltap_lock(&lock);
    *launch->start = queue->counting.latest;
    calltap_unlock(&lock);
    launch->has_start = true;
}

void counting_after_watch(struct launch_counting *launch, const struct queue *queue,
                          const struct enqueue *enqueue)
{
    calltap_lock(&lock);
    /* If it is running already, it began after the end of the command before it. */
    if (launch->weight != WEIGHT_UNREAD && queue == enqueue->queue && queue->in_order &&
        queue->counting.completions != enqueue->completions)
        *launch->start = queue->counting.latest;
    __atomic_store_n(&launch->registering, false, __ATOMIC_RELEASE);
    calltap_unlock(&lock);
}

void counting_started(struct launch_counting *launch, struct queue *queue)
{
    /* Called at once, it comes too late: the reading from before the enqueue stands. */
    if (__atomic_load_n(&launch->registering, __ATOMIC_ACQUIRE) && launch->has_start)
        return;
    if (launch->weight != WEIGHT_UNREAD) {
        read_start(queue, launch->start);
        return;
    }
    if (is_stale(&queue->counting, recorder_now()))
        refresh(&queue->counting);
    calltap_lock(&lock);
    *launch->start = queue->counting.latest;
    calltap_unlock(&lock);
}

/* ---- The end ---- */

static void record_counted(const uint64_t *values)
{
    static char prototype[64 + MAX_COUNTERS * (EVENT_NAME_SIZE + 16)];
    static struct function fact;
    calltap_lock(&lock);
    if (!*prototype) {
        char *at = stpcpy(prototype, OPENCL_OPEN_PROTOTYPE(COUNTED, counted));
        for (unsigned i = 0; i < calltap_counters_count(); i++)
            at = stpcpy(stpcpy(at, ", out size "), calltap_counter_name(i));
        stpcpy(at, ")");
        fact.category = CATEGORY_GPU_PROFILE;
    }
    calltap_unlock(&lock);
    opencl_fact(&fact, prototype, NULL, values);
}

static void record_sampled(uint64_t command, unsigned weight, uint64_t window_ns)
{
    static struct function fact;
    fact.category = CATEGORY_GPU_PROFILE;
    opencl_fact(&fact, OPENCL_PROTOTYPE(SAMPLED, sampled), NULL,
                (uint64_t[SAMPLED_FIELD_COUNT]){command, weight, window_ns});
}

/* False, with nothing done, when this end or the next start needs a reading. */
static bool end_unread(const struct launch_counting *launch, struct queue *queue)
{
    struct queue_counting *counting = &queue->counting;
    if (launch->weight != WEIGHT_UNREAD || !counters_are_thinned())
        return false;
    uint64_t now = recorder_now();
    calltap_lock(&lock);
    bool unread =
        !is_stale(counting, now) &&
        !(launch->start && (int64_t)(now - launch->start->ended) > (int64_t)stale_ticks()) &&
        __atomic_load_n(&queue->listed, __ATOMIC_RELAXED) >= counting->read_until_listed;
    if (unread) {
        counting->is_current = false;
        counting->completions++;
    }
    calltap_unlock(&lock);
    return unread;
}

void counting_ended(const struct launch_counting *launch, struct queue *queue, uint64_t command,
                    bool succeeded)
{
    if (end_unread(launch, queue))
        return;
    struct counter_readings end;
    uint64_t values[COUNTED_FIELD_COUNT + MAX_COUNTERS] = {[COUNTED_COMMAND] = command};
    calltap_counters_read(&end);
    calltap_lock(&lock);
    const struct counter_readings *start = launch->start ? launch->start : &queue->counting.latest;
    uint64_t window_ns = end.began_ns - start->began_ns;
    calltap_counters_between(start, &end, values + COUNTED_FIELD_COUNT);
    queue->counting.latest = end;
    queue->counting.is_current = true;
    queue->counting.completions++;
    calltap_unlock(&lock);
    if (!launch->is_counted || !succeeded ||
        (launch->weight == WEIGHT_UNREAD && window_ns < LONG_WORK_NS))
        return;
    if (launch->weight != WEIGHT_EXACT)
        record_sampled(command, launch->weight, window_ns);
    record_counted(values);
}
