/* Command queues: each gets profiling, and the program is not told. */
#include "agents/opencl/opencl.h"
#include "common/map.h"

#include <stdlib.h>

#ifndef CL_QUEUE_PROPERTIES_ARRAY /* in headers before OpenCL 3.0 */
#define CL_QUEUE_PROPERTIES_ARRAY 0x1098
#endif

static struct map by_handle;
static struct queue *queues, *last_found;
static int lock;
static uint32_t queue_count;
static bool any_profiling_added;

struct queue *queues_first(void)
{
    return __atomic_load_n(&queues, __ATOMIC_ACQUIRE);
}

struct queue *queue_find(cl_command_queue handle)
{
    struct queue *queue = __atomic_load_n(&last_found, __ATOMIC_ACQUIRE);
    if (queue && queue->handle == handle)
        return queue;
    calltap_lock(&lock);
    queue = map_get(&by_handle, (uintptr_t)handle);
    calltap_unlock(&lock);
    __atomic_store_n(&last_found, queue, __ATOMIC_RELEASE);
    return queue;
}

/* The lock is held. */
static struct queue *make(cl_command_queue handle)
{
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue || !map_put(&by_handle, (uintptr_t)handle, queue)) {
        free(queue);
        return NULL;
    }
    queue->handle = handle;
    queue->next = queues;
    __atomic_store_n(&queues, queue, __ATOMIC_RELEASE);
    return queue;
}

static struct queue *add(cl_command_queue handle)
{
    calltap_lock(&lock);
    struct queue *queue = map_get(&by_handle, (uintptr_t)handle);
    if (queue || (queue = make(handle))) {
        queue->number = ++queue_count;
        queue->epoch = 0;
        queue->profiling_added = false;
        queue->given_count = -1;
    }
    calltap_unlock(&lock);
    return queue;
}

/* The number of words before the final 0, or -1 when there are more than a queue keeps. */
static int list_length(const cl_queue_properties *list)
{
    int length = 0;
    while (list && list[length])
        if ((length += 2) >= MAX_QUEUE_PROPERTIES)
            return -1;
    return length;
}

void queue_before_create(struct opencl_call *call, cl_queue_properties *list)
{
    if (call->index == INDEX_clCreateCommandQueue) {
        call->passed[2] |= CL_QUEUE_PROFILING_ENABLE;
        return;
    }
    const cl_queue_properties *given = (const cl_queue_properties *)call->given[2];
    int length = list_length(given), at = 0;
    if (length < 0) {
        NOTE_ONCE("a queue had over 15 properties, and so got no profiling unless it asked for it");
        return;
    }
    for (int i = 0; i < length; i++)
        list[i] = given[i];
    while (at < length && list[at] != CL_QUEUE_PROPERTIES)
        at += 2;
    if (at == length) {
        list[length++] = CL_QUEUE_PROPERTIES;
        list[length++] = 0;
    }
    list[length] = 0;
    if (list[at + 1] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE))
        return;
    list[at + 1] |= CL_QUEUE_PROFILING_ENABLE;
    call->passed[2] = (word)list;
}

void queue_created(const struct opencl_call *call)
{
    struct own_work work = own_work_begin(true);
    struct queue *queue = add((cl_command_queue)call->result);
    if (queue && call->passed[2] != call->given[2]) {
        queue->profiling_added = any_profiling_added = true;
        if (call->index != INDEX_clCreateCommandQueue) {
            const cl_queue_properties *given = (const cl_queue_properties *)call->given[2];
            queue->given_count = given ? list_length(given) + 1 : 0;
            for (int i = 0; i < queue->given_count; i++)
                queue->given[i] = given[i];
        }
    }
    own_work_end(work);
}

struct queue *queue_for_command(cl_command_queue handle)
{
    struct queue *queue = queue_if_described(handle);
    if (LIKELY(queue))
        return queue;
    queue = queue_find(handle);
    cl_device_id device;
    cl_command_queue_properties properties = 0;
    if (OWN(clGetCommandQueueInfo)(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL) ||
        (!queue && !(queue = add(handle))))
        return NULL;
    OWN(clGetCommandQueueInfo)(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    queue->device = device_describe(device);
    opencl_keep_library();
    memset(queue->size_blobs, 0, sizeof queue->size_blobs);
    queue->in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    __atomic_store_n(&queue->epoch, calltap_recorder.epoch, __ATOMIC_RELEASE);
    return queue;
}

static cl_int given_properties(const struct opencl_call *call, const struct queue *queue)
{
    const word *given = call->given;
    size_t size = (size_t)queue->given_count * sizeof *queue->given, unwanted;
    /* The library still says whether it knows the query at all. */
    cl_int error =
        (cl_int)invoke(call->next, (word[6]){given[0], given[1], 0, 0, (word)&unwanted}, 5);
    if (error)
        return error;
    if (given[3] && given[2] < size)
        return CL_INVALID_VALUE;
    if (given[3])
        memcpy((void *)given[3], queue->given, size);
    if (given[4])
        *(size_t *)given[4] = size;
    return CL_SUCCESS;
}

cl_int queue_info(const struct opencl_call *call)
{
    const struct queue *queue = queue_find((cl_command_queue)call->given[0]);
    cl_uint name = queue && queue->profiling_added ? (cl_uint)call->given[1] : 0;
    if (name == CL_QUEUE_PROPERTIES_ARRAY && queue->given_count >= 0)
        return given_properties(call, queue);
    cl_int error = (cl_int)invoke(call->next, call->passed, 5);
    if (!error && name == CL_QUEUE_PROPERTIES && call->given[3])
        *(cl_command_queue_properties *)call->given[3] &= ~(cl_ulong)CL_QUEUE_PROFILING_ENABLE;
    return error;
}

/* OpenCL 1.0's way to turn profiling on and off. It stays on, and only the pretence changes. */
cl_int queue_set_properties(const struct opencl_call *call)
{
    const word *given = call->given;
    struct queue *queue = queue_find((cl_command_queue)given[0]);
    bool hidden = queue && queue->profiling_added;
    bool switches = queue && (given[1] & CL_QUEUE_PROFILING_ENABLE), enable = (cl_bool)given[2];
    if (switches && !enable)
        call->passed[1] &= ~(word)CL_QUEUE_PROFILING_ENABLE;
    cl_int error = (cl_int)invoke(call->next, call->passed, 4);
    if (error || !queue)
        return error;
    if (hidden && given[3])
        *(cl_command_queue_properties *)given[3] &= ~(cl_ulong)CL_QUEUE_PROFILING_ENABLE;
    if (switches)
        any_profiling_added |= queue->profiling_added = !enable;
    /* It may have changed its order too. */
    __atomic_store_n(&queue->epoch, 0, __ATOMIC_RELEASE);
    return CL_SUCCESS;
}

/* Rusticl 22.3 has none, and answers with 0, 1, 2 and 3 on any queue. */
static bool has_real_times(cl_event event)
{
    cl_ulong time = 1;
    struct own_work work = own_work_begin(false);
    OWN(clGetEventProfilingInfo)(event, CL_PROFILING_COMMAND_QUEUED, sizeof time, &time, NULL);
    own_work_end(work);
    return time != 0;
}

cl_int queue_event_times(const struct opencl_call *call)
{
    cl_command_queue handle = NULL;
    if (any_profiling_added) {
        struct own_work work = own_work_begin(false);
        OWN(clGetEventInfo)
        ((cl_event)call->given[0], CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle, NULL);
        own_work_end(work);
    }
    const struct queue *queue = handle ? queue_find(handle) : NULL;
    bool hidden = queue && queue->profiling_added &&
                  (queue->device.answers_in_callbacks || queue->device.batches ||
                   has_real_times((cl_event)call->given[0]));
    return hidden ? CL_PROFILING_INFO_NOT_AVAILABLE : (cl_int)invoke(call->next, call->passed, 5);
}
