/* What the files of the OpenCL agent share. */
#ifndef CALLTAP_AGENTS_OPENCL_H
#define CALLTAP_AGENTS_OPENCL_H

#include "agents/counters/counters.h"
#include "agents/counters/thinning.h"
#include "agents/opencl/entries.h"
#include "common/device_kinds.h"
#include "common/kernel_resources.h"
#include "formats/trace/opencl_facts.h"
#include "preload/agent.h"

enum result { STATUS, OBJECT, VOID };

struct opencl_function {
    struct function function;
    enum opencl_index index;
    enum result result;
    bool ready, releases;
    /* Positions of parameters, or -1. Only a command with device times has an `event_at`. */
    int8_t error_at, event_at, blocking_at, size_at, region_at, image_at, callback_at;
};

/* One call of the program's, on its way to the library. */
struct opencl_call {
    struct call call;
    const struct opencl_function *function;
    enum opencl_index index;
    void *next;
    const word *given; /* the program's arguments */
    word *passed;      /* what the library gets */
    word result;
    uint64_t values[RECORD_MAX_VALUES];
};

struct opencl_thread {
    uint16_t forwarded; /* the function that was sent to the loader, plus 1: the layer lets it by */
    uint16_t callbacks; /* of the program's that it is in */
};

extern __thread struct opencl_thread opencl_thread;
extern struct agent opencl_agent;

extern struct opencl_settings {
    const char *run;
    bool serialize, occupancy, nested;
} opencl_settings;

/* ---- functions.c ---- */

const char *opencl_name(enum opencl_index index);

/* INDEX_UNLISTED for a name that has no row. */
enum opencl_index opencl_index_of(const char *name);

extern struct opencl_function opencl_functions[INDEX_UNLISTED];
void opencl_describe(struct opencl_function *function, enum opencl_index index,
                     const char *prototype);
struct opencl_function *opencl_prepare(enum opencl_index index);

static inline struct opencl_function *opencl_function(enum opencl_index index)
{
    struct opencl_function *function = &opencl_functions[index];
    return LIKELY(__atomic_load_n(&function->ready, __ATOMIC_ACQUIRE)) ? function
                                                                       : opencl_prepare(index);
}

/* The loader's function, or NULL. */
void *opencl_real(enum opencl_index index);

/* Calls the library for the agent's own ends, inside own_work_begin and own_work_end. */
void *opencl_find_own(enum opencl_index index);
extern void *opencl_below[OPENCL_FUNCTION_COUNT]; /* what the layer passes calls to */

static inline void *opencl_own(enum opencl_index index)
{
    void *next = opencl_below[index] ? opencl_below[index]
                                     : function_real(&opencl_functions[index].function);
    return LIKELY(next) ? next : opencl_find_own(index);
}

#define OWN(name) ((__typeof__(&(name)))opencl_own(INDEX_##name))

/* From now on, dlclose leaves the library there: a driver's thread may yet run a callback of ours.
 */
void opencl_keep_library(void);

/* Describes a fact at its first use. */
void opencl_fact(struct function *fact, const char *prototype, const struct call *call,
                 const uint64_t *values);

/* ---- agent.c ---- */

/* An address in the library after which the real functions are looked for. */
const void *opencl_anchor(void);

/* Around a call that may be the process's first. */
void opencl_before_start(bool through_loader);
void opencl_after_call(const struct opencl_call *call);

/* It changes with each call that may have started a loader. */
uint64_t opencl_starts(void);
bool opencl_has_exported(void);

/* ---- calls.c ---- */

word opencl_layered(enum opencl_index index, const word *arguments, struct origin origin);

/* Records a call to `next`. One that goes `through_loader` may meet the layer. */
word opencl_trace(struct opencl_function *function, void *next, bool through_loader,
                  const word *given, struct origin origin);

/* As opencl_exported, with no short way for launches. */
word opencl_generic(enum opencl_index index, const word *arguments, struct origin origin);

/* Records the return of a call, which may be a `command`. True when it failed. */
bool opencl_leave(struct opencl_call *call, bool command);

/* ---- launches.c ---- */

word opencl_launch(const word *given, struct origin origin);

/* ---- layer.c ---- */

cl_int layer_join_amd(struct amd_runtime *runtime);
void layer_leave_amd(void);

/* ---- extensions.c ---- */

/* What the program gets in place of a function's address. */
void *extension_wrap(const char *name, void *address);

/* ---- constants.c ---- */

void opencl_define_constants(void);

/* ---- devices.c ---- */

struct device {
    cl_device_id handle;
    cl_device_type type;
    cl_uint vendor;
    uint32_t name; /* a blob */
    /* Its driver holds commands back until a flush, which asking after one would set off. */
    bool batches;
    /* Its driver is known to hold no lock while it runs an event's callback. */
    bool answers_in_callbacks;
};

/* The first use in a process records what the device is. */
struct device device_describe(cl_device_id handle);

/* ---- queues.c ---- */

#define MAX_QUEUE_PROPERTIES 32
#define KNOWN_SIZES 64

/* It is never freed, and serves the next queue that gets its handle. */
struct queue {
    cl_command_queue handle;
    struct queue *next; /* of all */
    uint32_t number;
    uint32_t epoch; /* in which `device` and `in_order` were found */
    struct device device;
    bool in_order;
    bool profiling_added;
    int given_count; /* of `given`; -1 when the queue was made without a list */
    cl_queue_properties given[MAX_QUEUE_PROPERTIES];
    uint64_t size_blobs[KNOWN_SIZES]; /* launches.c's, of this epoch */
    /* The rest is commands.c's and counting.c's. */
    struct command *oldest, *newest;
    unsigned unwatched; /* commands since the last sweep that have no callback */
    uint64_t listed;
    struct queue_counting {
        uint64_t completions;
        uint64_t read_until_listed; /* a launch that is being enqueued may start at any end */
        bool is_current;            /* no command has run since `latest` */
        struct counter_readings latest;
    } counting;
};

/* Turns profiling on. `list` is room for the properties that the library gets. */
void queue_before_create(struct opencl_call *call, cl_queue_properties *list);
void queue_created(const struct opencl_call *call);

struct queue *queues_first(void);

/* NULL for a queue whose creation was not seen. */
struct queue *queue_find(cl_command_queue handle);

/* NULL unless queue_for_command has had it. */
static inline struct queue *queue_if_described(cl_command_queue handle)
{
    struct queue *queue = queue_find(handle);
    return queue && __atomic_load_n(&queue->epoch, __ATOMIC_ACQUIRE) == calltap_recorder.epoch
               ? queue
               : NULL;
}

/* With its device described. NULL when memory has run out. */
struct queue *queue_for_command(cl_command_queue handle);

/* Each gives the answer that the program would get had it been left without profiling. */
cl_int queue_info(const struct opencl_call *call);
cl_int queue_set_properties(const struct opencl_call *call);
cl_int queue_event_times(const struct opencl_call *call);

/* ---- kernels.c ---- */

struct kernel_blobs {
    uint32_t name, resources;
};

struct kernel_blobs kernel_describe(cl_kernel handle, const struct device *device);

/*
 * Fills in the enqueue's `kernel` and `launch`, as kernel_describe and counting_before would.
 * False, with nothing done, where the first would have to ask the library.
 */
struct enqueue;
bool kernel_launching(cl_kernel handle, const struct queue *queue, struct enqueue *enqueue);

/* `name` is a blob. */
void kernel_created(cl_kernel handle, uint32_t name);

/* Draws its next launch's weight. NULL, with `weight` untouched, for a kernel that is not known. */
struct thinning *kernel_thin(cl_kernel handle, unsigned *weight);

/* Before a release, after which the handle may be another kernel's. */
void kernel_forget(cl_kernel handle);

/* A local argument of some kernel has been given a size. */
void kernels_resized(void);

/* ---- registers.c ---- */

/* Fills in what the vendor's compiler tells of a kernel. */
void registers_find(cl_kernel kernel, const char *name, const struct device *device,
                    struct kernel_resources *resources);
void registers_forget(cl_program program);

/* ---- builds.c ---- */

/* A string of the program's, or with `device` of its build. The caller frees it. NULL if empty. */
char *program_text(cl_program program, cl_device_id device, cl_uint name);

/* After clBuildProgram, clCompileProgram or clLinkProgram, whether it failed or not. */
void build_record(const struct opencl_call *call);

/* ---- transfers.c ---- */

struct transfer {
    uint64_t bytes; /* plus 1, or 0 */
    const char *direction;
};

/* Of a command that is no dispatch, and has been enqueued. */
struct transfer transfer_describe(const struct opencl_call *call);

/* Follows maps and shared allocations, after any call that succeeded and before one that frees. */
void transfers_track(const struct opencl_call *call);
void transfers_free(const void *pointer);

/* ---- enqueues.c ---- */

static inline bool is_dispatch(enum opencl_index index)
{
    return index == INDEX_clEnqueueNDRangeKernel || index == INDEX_clEnqueueTask ||
           index == INDEX_clEnqueueNativeKernel || index == INDEX_clEnqueueCommandBufferKHR;
}

static inline bool is_blocking(const struct opencl_call *call)
{
    return call->function->blocking_at >= 0 && (cl_bool)call->given[call->function->blocking_at];
}

#define TIME_COUNT (COMPLETED_TO_END - COMPLETED_TO_QUEUED + 1)

/*
 * Records what a command is, and returns its number. `queue` may be NULL. `steps` are its times if
 * it has ended, and else 0.
 */
uint64_t enqueue_record(const struct opencl_call *call, const struct queue *queue,
                        const uint64_t steps[TIME_COUNT]);

/* The same for a clEnqueueNDRangeKernel whose kernel is described, outside of own work. */
uint64_t enqueue_record_launch(const struct opencl_call *call, const struct queue *queue,
                               struct kernel_blobs kernel, const uint64_t steps[TIME_COUNT]);

/* ---- counting.c ---- */

/* Zeroed, it is that of a command which has no counters. */
struct launch_counting {
    bool is_counted, watches_start;
    bool has_start, registering;
    unsigned weight;
    struct thinning *thinning;      /* or NULL */
    struct counter_readings *start; /* once it is followed, if it `watches_start` */
};

/* A command between its enqueue and the call's return. */
struct enqueue {
    cl_event own_event;
    struct kernel_blobs kernel; /* only from kernel_launching */
    struct launch_counting launch;
    struct queue *queue;
    uint64_t completions;
    struct counter_readings readings;
};

/* Counters need callbacks. With --serialize, each command is flushed anyway. It takes NULL. */
static inline bool queue_has_counters(const struct queue *queue)
{
    return calltap_counters_count() > 0 &&
           (!queue || !queue->device.batches || opencl_settings.serialize);
}

static inline bool counters_are_thinned(void)
{
    return calltap_counters_may_thin() && !opencl_settings.serialize;
}

/* Whether its commands get no callback, but for the launches whose counters are read. */
static inline bool queue_may_skip_callbacks(const struct queue *queue)
{
    return (queue->device.type & CL_DEVICE_TYPE_GPU) && queue->in_order &&
           (!queue_has_counters(queue) || counters_are_thinned());
}

/* Before a dispatch. It fills in the enqueue. */
void counting_before(const struct opencl_call *call, struct enqueue *enqueue);

/* Its second half, for a launch whose `queue` is found and whose weight is drawn. */
void counting_begin(const struct opencl_call *call, struct enqueue *enqueue);

/* Around asking the library for the callback that leads to counting_started. */
void counting_before_watch(struct launch_counting *launch, struct queue *queue,
                           const struct enqueue *enqueue);
void counting_after_watch(struct launch_counting *launch, const struct queue *queue,
                          const struct enqueue *enqueue);
void counting_started(struct launch_counting *launch, struct queue *queue);

/* Once for each command that was listed on a queue with counters. */
void counting_ended(const struct launch_counting *launch, struct queue *queue, uint64_t command,
                    bool succeeded);

/* ---- commands.c ---- */

void command_before(struct opencl_call *call, struct enqueue *enqueue);
void command_enqueued(const struct opencl_call *call, struct enqueue *enqueue);

/* The same after kernel_launching. */
void command_launched(const struct opencl_call *call, struct enqueue *enqueue);

/*
 * Records the commands that have ended and not yet said so: of a queue that the program has just
 * waited for, or for NULL of all.
 */
void commands_collect(cl_command_queue handle);
void commands_collect_events(const cl_event *events, cl_uint count);

/* The program may never ask after this queue's commands again. */
void commands_flushed(cl_command_queue handle);

/* Waits for every command. */
void commands_drain(void);

/* clGetEventInfo, which does not count the agent's reference. */
cl_int command_event_info(const struct opencl_call *call);

/* ---- serialize.c ---- */

/* Around an enqueue. True when the command is to run alone, and serialize_end must follow. */
bool serialize_begin(void);
void serialize_end(void);

/* False when waiting for a command might be waiting for the caller itself. */
bool serialize_may_wait(void);

/* For a callback that will run unnoticed: no command is waited for any more. */
void serialize_give_up(void);

/* After each call that succeeded. */
void serialize_after_call(const struct opencl_call *call);

#endif
