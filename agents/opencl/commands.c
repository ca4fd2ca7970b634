/*
 * Device commands, from their enqueue to their times. An event callback records each as it ends, so
 * one that is never waited for is not lost. A callback may come after the program has been told,
 * and has exited; so each call that tells of an end also collects what has ended.
 *
 * The library is never called with the lock held: its callbacks take that lock.
 */
#include "agents/opencl/opencl.h"
#include "common/map.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_KERNEL_NAME 1024
#define MAX_UNFINISHED_SEEN 8
#define MAX_YIELDS 100000

/* A reading this young stands in for a new one, which would take about as long. */
#define FRESH_READING_NS 20000

enum state { WAITING, BEING_RECORDED, RECORDED };

struct command {
    uint64_t number;
    cl_event event;
    cl_command_queue handle;
    struct queue *queue;
    struct command *older, *newer; /* listed for as long as the event is held */
    enum state state;
    unsigned holders;    /* of the event */
    unsigned references; /* to this memory: the holders together, and each callback */
    bool counted, registering, has_start;
    struct counter_readings start;
};

static int lock;
static struct command *oldest, *newest;
static struct map by_event;
static uint64_t command_count;

static struct function enqueued_fact, completed_fact, counted_fact;

static void describe_facts(void)
{
    static char counted[64 + MAX_COUNTERS * (EVENT_NAME_SIZE + 16)];
    calltap_lock(&lock);
    if (!enqueued_fact.prototype) {
        char *at = stpcpy(counted, "void counted(size command");
        for (unsigned i = 0; i < calltap_counters_count(); i++)
            at = stpcpy(stpcpy(at, ", out size "), calltap_counter_name(i));
        stpcpy(at, ")");
        enqueued_fact.fact = completed_fact.fact = counted_fact.fact = true;
        counted_fact.category = CATEGORY_GPU_PROFILE;
        calltap_describe(&counted_fact, &opencl_agent, counted);
        calltap_describe(&completed_fact, &opencl_agent,
                         "void completed(size command, enum cl_error status, out size queued, "
                         "out size submit, out size start, out size end)");
        calltap_describe(
            &enqueued_fact, &opencl_agent,
            "void enqueued(size command, text function, text device, flags "
            "cl_device_type type, uint queue, text kernel, sizes global, sizes local)");
    }
    calltap_unlock(&lock);
}

static void unreference(struct command *command)
{
    if (__atomic_sub_fetch(&command->references, 1, __ATOMIC_ACQ_REL) == 0)
        free(command);
}

static void let_go(struct command *command)
{
    calltap_lock(&lock);
    bool last = --command->holders == 0;
    if (last) {
        *(command->older ? &command->older->newer : &oldest) = command->newer;
        *(command->newer ? &command->newer->older : &newest) = command->older;
        map_take(&by_event, (uintptr_t)command->event);
    }
    calltap_unlock(&lock);
    if (last) {
        OWN(clReleaseEvent)(command->event);
        unreference(command);
    }
}

static void record_counters(struct command *command, cl_int status)
{
    struct counter_readings end;
    uint64_t values[1 + MAX_COUNTERS] = {command->number};
    calltap_counters_read(&end);
    calltap_lock(&lock);
    command->queue->last_readings = end;
    command->queue->last_readings_ns = clock_ns(CLOCK_MONOTONIC);
    command->queue->completions++;
    calltap_counters_between(&command->start, &end, values + 1);
    calltap_unlock(&lock);
    if (command->counted && status == CL_COMPLETE)
        calltap_fact(&counted_fact, NULL, values);
}

static void record_end(struct command *command, cl_int status)
{
    enum state waiting = WAITING;
    if (!__atomic_compare_exchange_n(&command->state, &waiting, BEING_RECORDED, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return;
    /* The end of any command may be the start of the next kernel. */
    if (calltap_counters_count() > 0)
        record_counters(command, status);
    uint64_t values[6] = {command->number, (uint64_t)(int64_t)status};
    for (cl_uint i = 0; status == CL_COMPLETE && i < 4; i++) {
        cl_ulong time;
        if (!OWN(clGetEventProfilingInfo)(command->event, CL_PROFILING_COMMAND_QUEUED + i,
                                          sizeof time, &time, NULL))
            values[2 + i] = time + 1;
    }
    calltap_fact(&completed_fact, NULL, values);
    __atomic_store_n(&command->state, RECORDED, __ATOMIC_RELEASE);
    let_go(command);
}

static cl_int status_of(cl_event event)
{
    cl_int status = CL_QUEUED;
    OWN(clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status;
}

/* This time counts as the kernel's on some devices, so it is kept short. */
static void read_start(struct command *command)
{
    struct counter_readings now;
    calltap_lock(&lock);
    bool fresh = command->queue->in_order &&
                 clock_ns(CLOCK_MONOTONIC) - command->queue->last_readings_ns < FRESH_READING_NS;
    if (fresh)
        command->start = command->queue->last_readings;
    calltap_unlock(&lock);
    if (fresh)
        return;
    calltap_counters_read(&now);
    calltap_lock(&lock);
    command->start = now;
    calltap_unlock(&lock);
}

static void CL_CALLBACK on_running(cl_event event, cl_int status, void *data)
{
    (void)event, (void)status;
    struct command *command = data;
    struct own_work work = own_work_begin(true);
    /* Called at once, it comes too late: the reading from before the enqueue stands. */
    if (!__atomic_load_n(&command->registering, __ATOMIC_ACQUIRE) || !command->has_start)
        read_start(command);
    unreference(command);
    own_work_end(work);
}

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data)
{
    struct own_work work = own_work_begin(true);
    /* Some libraries report a failed command as complete. */
    cl_int queried = status == CL_COMPLETE ? status_of(event) : status;
    record_end(data, queried < 0 ? queried : status);
    unreference(data);
    own_work_end(work);
}

static bool is_dispatch(enum opencl_index index)
{
    return index == INDEX_clEnqueueNDRangeKernel || index == INDEX_clEnqueueTask ||
           index == INDEX_clEnqueueNativeKernel;
}

void command_before(struct opencl_call *call, int event_at, struct enqueue *enqueue)
{
    enqueue->own_event = NULL;
    if (!call->given[event_at])
        call->passed[event_at] = (word)&enqueue->own_event;
    enqueue->queue = NULL;
    if (!is_dispatch(call->index) || calltap_counters_count() == 0)
        return;
    struct own_work work = own_work_begin(true);
    enqueue->queue = queue_find((cl_command_queue)call->given[0]);
    if (enqueue->queue)
        enqueue->completions = __atomic_load_n(&enqueue->queue->completions, __ATOMIC_ACQUIRE);
    /* Behind another command, it cannot start before that one's end has been read. */
    enqueue->has_readings =
        !enqueue->queue || !enqueue->queue->in_order ||
        enqueue->completions == __atomic_load_n(&enqueue->queue->watched, __ATOMIC_ACQUIRE);
    if (enqueue->has_readings)
        calltap_counters_read(&enqueue->readings);
    own_work_end(work);
}

static uint32_t kernel_name(cl_kernel kernel)
{
    char name[MAX_KERNEL_NAME];
    size_t size;
    if (!OWN(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL))
        return calltap_text(name);
    char *long_name =
        OWN(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) ? NULL : malloc(size);
    uint32_t blob = UNKNOWN_BLOB;
    if (long_name && !OWN(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, size, long_name, NULL))
        blob = calltap_text(long_name);
    free(long_name);
    return blob;
}

static void record_enqueue(const struct opencl_call *call, uint64_t number,
                           const struct queue *queue)
{
    enum { COMMAND, FUNCTION, DEVICE, TYPE, QUEUE, KERNEL, GLOBAL, LOCAL, COUNT };
    const size_t one = 1;
    uint64_t values[COUNT] = {
        [COMMAND] = number,
        [FUNCTION] = calltap_text(opencl_name(call->index)),
        [DEVICE] = queue ? queue->device_name : UNKNOWN_BLOB,
        [TYPE] = queue ? queue->device_type : 0,
        [QUEUE] = queue ? queue->number : 0,
    };
    if (call->index == INDEX_clEnqueueNativeKernel)
        values[KERNEL] = calltap_text("(native)");
    else if (is_dispatch(call->index))
        values[KERNEL] = kernel_name((cl_kernel)call->given[1]);
    if (call->index == INDEX_clEnqueueTask)
        values[GLOBAL] = values[LOCAL] = calltap_blob(&one, sizeof one);
    if (call->index == INDEX_clEnqueueNDRangeKernel) {
        values[GLOBAL] = call->values[4];
        values[LOCAL] = call->values[5];
    }
    calltap_fact(&enqueued_fact, &call->call, values);
}

static void list(struct command *command)
{
    calltap_lock(&lock);
    command->queue->watched++;
    command->older = newest;
    *(newest ? &newest->newer : &oldest) = command;
    newest = command;
    map_put(&by_event, (uintptr_t)command->event, command);
    calltap_unlock(&lock);
}

static void watch_start(struct command *command, const struct enqueue *enqueue)
{
    command->registering = true;
    if (OWN(clSetEventCallback)(command->event, CL_RUNNING, on_running, command))
        unreference(command);
    calltap_lock(&lock);
    /* If it is running already, it began after the end of the command before it. */
    if (command->queue == enqueue->queue && command->queue->in_order &&
        command->queue->completions != enqueue->completions)
        command->start = command->queue->last_readings;
    __atomic_store_n(&command->registering, false, __ATOMIC_RELEASE);
    calltap_unlock(&lock);
}

void command_enqueued(const struct opencl_call *call, int event_at, struct enqueue *enqueue)
{
    struct own_work work = own_work_begin(true);
    if (!LIKELY(__atomic_load_n(&enqueued_fact.prototype, __ATOMIC_ACQUIRE)))
        describe_facts();
    cl_event event = *(cl_event *)call->passed[event_at];
    cl_command_queue handle = (cl_command_queue)call->given[0];
    struct queue *queue = queue_for_command(handle);
    uint64_t number = __atomic_add_fetch(&command_count, 1, __ATOMIC_RELAXED);
    record_enqueue(call, number, queue);

    struct command *command = event && queue ? malloc(sizeof *command) : NULL;
    if (command && (enqueue->own_event || !OWN(clRetainEvent)(event))) {
        bool counted = is_dispatch(call->index) && calltap_counters_count() > 0;
        /* One holder is the command's end, and the other is this function. */
        *command = (struct command){number,
                                    event,
                                    handle,
                                    queue,
                                    .holders = 2,
                                    .references = counted ? 3 : 2,
                                    .counted = counted};
        if (counted) {
            command->has_start = enqueue->has_readings;
            if (command->has_start)
                command->start = enqueue->readings;
            watch_start(command, enqueue);
        }
        list(command);
        if (OWN(clSetEventCallback)(event, CL_COMPLETE, on_complete, command))
            unreference(command);
        let_go(command);
    } else {
        free(command);
        if (enqueue->own_event)
            OWN(clReleaseEvent)(event);
    }
    own_work_end(work);
}

/* The caller holds the command. True when it has ended, and is in the trace. */
static bool collect(struct command *command)
{
    if (__atomic_load_n(&command->state, __ATOMIC_ACQUIRE) == WAITING) {
        cl_int status = status_of(command->event);
        if (status > CL_COMPLETE)
            return false;
        record_end(command, status);
    }
    for (int yields = 0;
         __atomic_load_n(&command->state, __ATOMIC_ACQUIRE) != RECORDED && yields < MAX_YIELDS;
         yields++)
        sched_yield();
    return true;
}

/* Holds the command after `previous`, of that queue unless it is NULL. */
static struct command *hold_next(const struct command *previous, cl_command_queue queue)
{
    calltap_lock(&lock);
    struct command *command = previous ? previous->newer : oldest;
    while (command && queue && command->handle != queue)
        command = command->newer;
    if (command)
        command->holders++;
    calltap_unlock(&lock);
    return command;
}

void commands_collect(cl_command_queue queue)
{
    if (!__atomic_load_n(&oldest, __ATOMIC_ACQUIRE))
        return;
    struct own_work work = own_work_begin(true);
    int unfinished = 0;
    for (struct command *command = hold_next(NULL, queue), *next; command; command = next) {
        unfinished += !collect(command);
        next = unfinished < MAX_UNFINISHED_SEEN ? hold_next(command, queue) : NULL;
        let_go(command);
    }
    own_work_end(work);
}

void commands_collect_events(const cl_event *events, cl_uint count)
{
    struct own_work work = own_work_begin(false);
    for (cl_uint i = 0; i < count; i++) {
        calltap_lock(&lock);
        struct command *command = map_get(&by_event, (uintptr_t)events[i]);
        if (command)
            command->holders++;
        calltap_unlock(&lock);
        if (command) {
            collect(command);
            let_go(command);
        }
    }
    own_work_end(work);
    commands_collect(NULL);
}

bool command_holds(cl_event event)
{
    calltap_lock(&lock);
    bool held = map_get(&by_event, (uintptr_t)event) != NULL;
    calltap_unlock(&lock);
    return held;
}
