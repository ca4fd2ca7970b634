/*
 * Device commands, from their enqueue to their times. An event callback records each as it ends, so
 * one that is never waited for is not lost. A callback may come after the program has been told,
 * and has exited; so each call that tells of an end also collects what has ended, as does exit.
 *
 * On a GPU a callback costs as much as the launch itself. There, unless counters need it, a command
 * on an in-order queue gets one only when the program flushes the queue, and is else collected.
 *
 * Where the driver may not be called from a callback, that only reads counters, and all commands
 * are collected. Where a callback or a query would flush the queue, none is made of a command that
 * may still be held back.
 *
 * The library is never called with the lock held: its callbacks take that lock.
 */
#include "agents/opencl/opencl.h"
#include "common/map.h"

#include <sched.h>
#include <stdlib.h>

#define MAX_UNFINISHED_SEEN 8
#define MAX_YIELDS 100000
#define SWEEP_EVERY 32

/* Reading counters invites a busy scheduler to switch threads: time past this was not ours. */
#define LONGEST_CALLBACK_TICKS 500000

enum state { WAITING, BEING_RECORDED, RECORDED };

struct command {
    uint64_t number;
    cl_event event;
    struct queue *queue;
    struct command *older, *newer; /* listed for as long as the event is held */
    enum state state, counters_state;
    unsigned holders;    /* of the event */
    unsigned references; /* to this memory: the holders together, and each callback */
    bool watched;
    bool is_covered; /* it and all that are older have their callbacks */
    struct launch_counting launch;
    struct counter_readings start[]; /* one, when its start is watched */
};

static int lock;
static struct map by_event;
static uint32_t listing_epoch; /* a forked child leaves its parent's commands alone */

static void unreference(struct command *command)
{
    if (__atomic_sub_fetch(&command->references, 1, __ATOMIC_ACQ_REL) == 0)
        free(command);
}

static void let_go(struct command *command)
{
    struct queue *queue = command->queue;
    calltap_lock(&lock);
    bool last = --command->holders == 0;
    if (last) {
        *(command->older ? &command->older->newer : &queue->oldest) = command->newer;
        *(command->newer ? &command->newer->older : &queue->newest) = command->older;
        map_take(&by_event, (uintptr_t)command->event);
    }
    calltap_unlock(&lock);
    if (last) {
        OWN(clReleaseEvent)(command->event);
        unreference(command);
    }
}

/* ---- The end ---- */

static bool begin_recording(enum state *state)
{
    return __atomic_compare_exchange_n(state, &(enum state){WAITING}, BEING_RECORDED, false,
                                       __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void await_recorded(const enum state *state)
{
    for (int left = MAX_YIELDS; __atomic_load_n(state, __ATOMIC_ACQUIRE) != RECORDED && left;
         left--)
        sched_yield();
}

/* It makes no OpenCL call. */
static void record_counters(struct command *command, cl_int status)
{
    if (!queue_has_counters(command->queue) || !begin_recording(&command->counters_state))
        return;
    counting_ended(&command->launch, command->queue, command->number, status == CL_COMPLETE);
    __atomic_store_n(&command->counters_state, RECORDED, __ATOMIC_RELEASE);
}

/* Each time is stored as its distance from the last that is known, which takes fewer bytes. `end`
 * is 0 unless it has been asked for. */
ALWAYS_INLINE void read_times(cl_event event, cl_ulong end, uint64_t steps[TIME_COUNT])
{
    __typeof__(clGetEventProfilingInfo) *ask = OWN(clGetEventProfilingInfo);
    cl_ulong time, last = 0;
#pragma GCC unroll 4
    for (cl_uint i = 0; i < TIME_COUNT; i++) {
        if (end && i == TIME_COUNT - 1)
            time = end;
        else if (ask(event, CL_PROFILING_COMMAND_QUEUED + i, sizeof time, &time, NULL))
            continue;
        steps[i] = zigzag(time - last) + 1;
        last = time;
    }
}

static int64_t duration_of(const uint64_t steps[TIME_COUNT])
{
    /* Rusticl 22.3 has no times, and answers with 0, 1, 2 and 3. */
    bool known = steps[0] > 1 && steps[TIME_COUNT - 2] && steps[TIME_COUNT - 1];
    return known ? (int64_t)unzigzag(steps[TIME_COUNT - 1] - 1) : -1;
}

/* Tells a kernel's thinning how long a launch took, where the device says. */
ALWAYS_INLINE void note_duration(const struct launch_counting *launch,
                                 const uint64_t steps[TIME_COUNT])
{
    if (launch->thinning && duration_of(steps) >= 0)
        thinning_ended(launch->thinning, (uint64_t)duration_of(steps), LONG_WORK_NS);
}

/* A command that failed has no times: some libraries give it nonsense. */
static void record_times(const struct command *command, cl_int status)
{
    static struct function fact;
    uint64_t values[COMPLETED_FIELD_COUNT] = {
        [COMPLETED_COMMAND] = command->number, [COMPLETED_STATUS] = (uint64_t)(int64_t)status};
    if (status == CL_COMPLETE)
        read_times(command->event, 0, values + COMPLETED_TO_QUEUED);
    note_duration(&command->launch, values + COMPLETED_TO_QUEUED);
    opencl_fact(&fact, OPENCL_PROTOTYPE(COMPLETED, completed), NULL, values);
}

static void record_end(struct command *command, cl_int status)
{
    if (!begin_recording(&command->state))
        return;
    record_counters(command, status);
    if (queue_has_counters(command->queue))
        await_recorded(&command->counters_state);
    record_times(command, status);
    __atomic_store_n(&command->state, RECORDED, __ATOMIC_RELEASE);
    let_go(command);
}

static cl_int status_of(cl_event event)
{
    cl_int status = CL_QUEUED;
    OWN(clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status;
}

static void end_callback(struct command *command, struct own_work work)
{
    unreference(command);
    uint64_t earliest = work.began ? recorder_now() - LONGEST_CALLBACK_TICKS : 0;
    work.began = work.began > earliest ? work.began : earliest;
    own_work_end(work);
}

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data)
{
    struct command *command = data;
    struct own_work work = own_work_begin(true);
    if (command->queue->device.answers_in_callbacks) {
        /* Some libraries report a failed command as complete. */
        cl_int queried = status == CL_COMPLETE ? status_of(event) : status;
        record_end(command, queried < 0 ? queried : status);
    } else {
        record_counters(command, status);
    }
    end_callback(command, work);
}

/* The caller holds the command. */
static void watch_end(struct command *command)
{
    if (__atomic_exchange_n(&command->watched, true, __ATOMIC_RELAXED))
        return;
    __atomic_fetch_add(&command->references, 1, __ATOMIC_RELAXED);
    if (OWN(clSetEventCallback)(command->event, CL_COMPLETE, on_complete, command))
        unreference(command);
}

/* ---- The start, which only counters need ---- */

static void CL_CALLBACK on_running(cl_event event, cl_int status, void *data)
{
    (void)event, (void)status;
    struct command *command = data;
    struct own_work work = own_work_begin(true);
    counting_started(&command->launch, command->queue);
    end_callback(command, work);
}

static void watch_start(struct command *command, const struct enqueue *enqueue)
{
    command->launch.start = command->start;
    counting_before_watch(&command->launch, command->queue, enqueue);
    command->references++;
    if (OWN(clSetEventCallback)(command->event, CL_RUNNING, on_running, command))
        unreference(command);
    counting_after_watch(&command->launch, command->queue, enqueue);
}

/* ---- Collecting ---- */

/* Only a command that has ended has this time, and asking for it flushes nothing. */
static cl_ulong end_time_of(cl_event event)
{
    cl_ulong time = 0;
    return OWN(clGetEventProfilingInfo)(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL)
               ? 0
               : time;
}

/*
 * The caller holds the command. True when it has ended, and is in the trace. `flushed` says that
 * the program has flushed it or is ending.
 */
static bool collect(struct command *command, bool flushed)
{
    const struct device *device = &command->queue->device;
    if (__atomic_load_n(&command->state, __ATOMIC_ACQUIRE) == WAITING) {
        if ((opencl_thread.callbacks && !device->answers_in_callbacks) ||
            (device->batches && !flushed && !end_time_of(command->event)))
            return false;
        cl_int status = status_of(command->event);
        if (status > CL_COMPLETE)
            return false;
        record_end(command, status);
    }
    await_recorded(&command->state);
    return true;
}

static struct command *hold(struct command *const *link)
{
    calltap_lock(&lock);
    struct command *command = *link;
    if (command)
        command->holders++;
    calltap_unlock(&lock);
    return command;
}

static struct command *hold_event(cl_event event)
{
    calltap_lock(&lock);
    struct command *command = map_get(&by_event, (uintptr_t)event);
    if (command)
        command->holders++;
    calltap_unlock(&lock);
    return command;
}

static bool has_commands(const struct queue *queue)
{
    return queue && __atomic_load_n(&queue->oldest, __ATOMIC_ACQUIRE) &&
           listing_epoch == calltap_recorder.epoch;
}

/* From the oldest, until it has met that many which have not ended. */
static void collect_queue(struct queue *queue, unsigned patience, bool flushed)
{
    if (!has_commands(queue))
        return;
    struct own_work work = own_work_begin(true);
    patience = queue->in_order ? 1 : patience;
    for (struct command *command = hold(&queue->oldest), *next; command; command = next) {
        patience -= !collect(command, flushed);
        next = patience ? hold(&command->newer) : NULL;
        let_go(command);
    }
    own_work_end(work);
}

void commands_collect(cl_command_queue handle)
{
    if (handle)
        collect_queue(queue_find(handle), MAX_UNFINISHED_SEEN, true);
    for (struct queue *queue = handle ? NULL : queues_first(); queue; queue = queue->next)
        collect_queue(queue, MAX_UNFINISHED_SEEN, false);
}

static void collect_at_exit(int status, void *unused)
{
    (void)status, (void)unused;
    for (struct queue *queue = queues_first(); queue; queue = queue->next)
        collect_queue(queue, UINT32_MAX, true);
}

void commands_collect_events(const cl_event *events, cl_uint count)
{
    struct own_work work = own_work_begin(false);
    for (cl_uint i = 0; i < count; i++) {
        struct command *command = hold_event(events[i]);
        if (command) {
            collect(command, true);
            let_go(command);
        }
    }
    own_work_end(work);
    commands_collect(NULL);
}

void commands_flushed(cl_command_queue handle)
{
    struct queue *queue = queue_find(handle);
    if (!has_commands(queue))
        return;
    if (!queue->device.answers_in_callbacks) {
        collect_queue(queue, MAX_UNFINISHED_SEEN, false);
        return;
    }
    struct own_work work = own_work_begin(false);
    for (struct command *command = hold(&queue->newest), *next; command; command = next) {
        bool was_covered = __atomic_exchange_n(&command->is_covered, true, __ATOMIC_RELAXED);
        next = was_covered ? NULL : hold(&command->older);
        watch_end(command);
        let_go(command);
    }
    own_work_end(work);
}

void commands_drain(void)
{
    struct own_work work = own_work_begin(false);
    for (struct queue *queue = queues_first(); queue; queue = queue->next) {
        for (struct command *command = has_commands(queue) ? hold(&queue->oldest) : NULL, *next;
             command; command = next) {
            if (serialize_may_wait())
                OWN(clWaitForEvents)(1, &command->event);
            next = collect(command, serialize_may_wait()) ? hold(&command->newer) : NULL;
            let_go(command);
        }
    }
    own_work_end(work);
}

cl_int command_event_info(const struct opencl_call *call)
{
    cl_uint *references = (cl_uint *)call->given[3];
    struct command *command = (cl_uint)call->given[1] == CL_EVENT_REFERENCE_COUNT && references
                                  ? hold_event((cl_event)call->given[0])
                                  : NULL;
    cl_int error = (cl_int)invoke(call->next, call->passed, 5);
    if (command) {
        struct own_work work = own_work_begin(false);
        if (!error && *references > 1)
            --*references;
        let_go(command);
        own_work_end(work);
    }
    return error;
}

/* ---- Enqueueing ---- */

void command_before(struct opencl_call *call, struct enqueue *enqueue)
{
    enqueue->own_event = NULL;
    if (!call->given[call->function->event_at])
        call->passed[call->function->event_at] = (word)&enqueue->own_event;
    enqueue->launch = (struct launch_counting){0};
    if (is_dispatch(call->index) && queue_has_counters(NULL))
        counting_before(call, enqueue);
}

/* The lock is held. The handler runs before those of the library, which was started earlier. */
static void begin_listing(void)
{
    if (!listing_epoch)
        on_exit(collect_at_exit, NULL);
    for (struct queue *queue = queues_first(); queue; queue = queue->next) {
        queue->oldest = queue->newest = NULL;
        queue->counting.completions = queue->listed;
    }
    map_clear(&by_event, NULL);
    listing_epoch = calltap_recorder.epoch;
}

static void list(struct command *command)
{
    struct queue *queue = command->queue;
    calltap_lock(&lock);
    if (listing_epoch != calltap_recorder.epoch)
        begin_listing();
    __atomic_store_n(&queue->listed, queue->listed + 1, __ATOMIC_RELEASE);
    command->older = queue->newest;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = command;
    queue->newest = command;
    map_put(&by_event, (uintptr_t)command->event, command);
    calltap_unlock(&lock);
}

/* Takes over the agent's own event. False when it cannot. */
static bool follow(const struct enqueue *enqueue, struct queue *queue, cl_event event,
                   uint64_t number)
{
    const struct launch_counting *launch = &enqueue->launch;
    struct command *command =
        malloc(sizeof *command + (launch->watches_start ? sizeof *command->start : 0));
    if (!command || (!enqueue->own_event && OWN(clRetainEvent)(event))) {
        free(command);
        return false;
    }
    bool watches_all = !queue_may_skip_callbacks(queue) &&
                       (queue->device.answers_in_callbacks || queue_has_counters(queue));
    bool watches = watches_all || launch->weight != WEIGHT_UNREAD;
    /* One holder is the command's end, and the other is this function. */
    *command = (struct command){number,           event,           queue,
                                .holders = 2,     .references = 1, .is_covered = watches_all,
                                .launch = *launch};
    if (launch->watches_start)
        watch_start(command, enqueue);
    list(command);
    bool ends_by_callback = watches && queue->device.answers_in_callbacks;
    if (watches)
        watch_end(command);
    if (!ends_by_callback &&
        __atomic_add_fetch(&queue->unwatched, 1, __ATOMIC_RELAXED) % SWEEP_EVERY == 0)
        collect_queue(queue, MAX_UNFINISHED_SEEN, false);
    let_go(command);
    return true;
}

/*
 * A blocking command has ended when its call returns, as has any that runs in the calling thread.
 * One whose counters are wanted is followed all the same.
 */
ALWAYS_INLINE bool read_times_if_ended(const struct opencl_call *call, const struct queue *queue,
                                       const struct launch_counting *launch, cl_event event,
                                       uint64_t steps[TIME_COUNT])
{
    if (launch->weight != WEIGHT_UNREAD || has_commands(queue) ||
        (!is_blocking(call) && (queue->device.type & CL_DEVICE_TYPE_GPU)))
        return false;
    /* The drivers that are known give an end only to a command that is complete. */
    bool by_end =
        queue->device.answers_in_callbacks && !(cl_uint)call->given[call->function->event_at - 2];
    cl_ulong end = by_end ? end_time_of(event) : 0;
    if (by_end ? !end : status_of(event) != CL_COMPLETE)
        return false;
    read_times(event, end, steps);
    if (launch->is_counted && duration_of(steps) >= LONG_WORK_NS)
        memset(steps, 0, TIME_COUNT * sizeof *steps);
    note_duration(launch, steps);
    return steps[0] != 0;
}

static cl_command_queue queue_of(const struct opencl_call *call, cl_event event)
{
    cl_command_queue handle = NULL;
    if (call->index != INDEX_clEnqueueCommandBufferKHR)
        return (cl_command_queue)call->given[0];
    OWN(clGetEventInfo)(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle, NULL);
    return handle;
}

/* Inside own work. */
ALWAYS_INLINE void follow_or_release(const struct enqueue *enqueue, struct queue *queue,
                                     cl_event event, uint64_t number, bool runs_on)
{
    bool followed = runs_on && follow(enqueue, queue, event, number);
    if (runs_on && !followed)
        calltap_count_dropped(OMITTED_FACT);
    if (enqueue->own_event && !followed)
        OWN(clReleaseEvent)(event);
}

void command_launched(const struct opencl_call *call, struct enqueue *enqueue)
{
    struct own_work work = own_work_begin(false);
    cl_event event = *(cl_event *)call->passed[call->function->event_at];
    uint64_t steps[TIME_COUNT] = {0};
    bool runs_on =
        event && !read_times_if_ended(call, enqueue->queue, &enqueue->launch, event, steps);
    own_work_end(work);
    uint64_t number = enqueue_record_launch(call, enqueue->queue, enqueue->kernel, steps);
    work = own_work_begin(false);
    work.began = runs_on ? call->call.end : 0;
    follow_or_release(enqueue, enqueue->queue, event, number, runs_on);
    own_work_end(work);
}

void command_enqueued(const struct opencl_call *call, struct enqueue *enqueue)
{
    struct own_work work = own_work_begin(false);
    cl_event event = *(cl_event *)call->passed[call->function->event_at];
    cl_command_queue handle = queue_of(call, event);
    struct queue *queue = handle ? queue_for_command(handle) : NULL;
    uint64_t steps[TIME_COUNT] = {0};
    /* A queue's device is known only from its first command on. */
    if (enqueue->launch.is_counted && !queue_has_counters(queue))
        enqueue->launch = (struct launch_counting){0};
    bool runs_on =
        event && queue && !read_times_if_ended(call, queue, &enqueue->launch, event, steps);
    /* One that has ended costs little beyond its record, which the summary allows for. */
    work.began = runs_on ? call->call.end : 0;
    follow_or_release(enqueue, queue, event, enqueue_record(call, queue, steps), runs_on);
    own_work_end(work);
}
