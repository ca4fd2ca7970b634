/* What the files of the OpenCL agent share. */
#ifndef CALLTAP_AGENTS_OPENCL_H
#define CALLTAP_AGENTS_OPENCL_H

#include "agents/counters/counters.h"
#include "preload/agent.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

enum opencl_index {
#define FUNCTION(result, name, ...) INDEX_##name,
#include "agents/opencl/functions.def"
#undef FUNCTION
    OPENCL_FUNCTION_COUNT
};

/* One call of the program's, on its way to the library. */
struct opencl_call {
    struct call call;
    enum opencl_index index;
    void *next;
    const word *given; /* the program's arguments */
    word *passed;      /* what the library gets */
    uint64_t values[RECORD_MAX_VALUES];
};

extern struct agent opencl_agent;

/* ---- calls.c ---- */

const char *opencl_name(enum opencl_index index);

/* The place of the call's parameter that matches one of the patterns, or -1. */
int opencl_parameter(enum opencl_index index, const char *patterns);

/* The loader's function, and where a call to it goes to be traced. */
void *opencl_real(enum opencl_index index);
word opencl_exported(enum opencl_index index, const word *arguments, struct origin origin);
word opencl_layered(enum opencl_index index, const word *arguments, struct origin origin);
void opencl_set_below_layer(enum opencl_index index, void *next);

/* Calls the library for the agent's own ends, inside own_work_begin and own_work_end. */
void *opencl_own(enum opencl_index index);
#define OWN(name) ((__typeof__(&(name)))opencl_own(INDEX_##name))

/* ---- entries.c ---- */

/* The exported wrapper of a function. */
void *opencl_wrapper(enum opencl_index index);

/* ---- constants.c ---- */

void opencl_define_constants(void);

/* ---- queues.c ---- */

#define MAX_QUEUE_PROPERTIES 32

struct queue {
    uint32_t number;
    uint32_t device_name; /* a blob, or 0 until the first command */
    cl_device_type device_type;
    bool in_order;
    bool profiling_added;
    int given_count; /* of `given`; -1 when the queue was made without a list */
    cl_queue_properties given[MAX_QUEUE_PROPERTIES];
    /* commands.c's: the counters when the queue's latest command ended */
    struct counter_readings last_readings;
    uint64_t last_readings_ns;
    uint64_t completions, watched;
};

/* Turns profiling on. `list` is room for the properties that the library gets. */
void queue_before_create(struct opencl_call *call, cl_queue_properties *list);
void queue_created(const struct opencl_call *call, cl_command_queue handle);

/* NULL for a queue whose creation was not seen. */
struct queue *queue_find(cl_command_queue handle);

/* With its device described. NULL when memory has run out. */
struct queue *queue_for_command(cl_command_queue handle);

/* Each gives the answer that the program would get had it been left without profiling. */
cl_int queue_info(const struct opencl_call *call);
cl_int queue_event_times(const struct opencl_call *call);

/* ---- commands.c ---- */

/* A command between its enqueue and the call's return. */
struct enqueue {
    cl_event own_event;
    struct queue *queue;
    uint64_t completions;
    bool has_readings;
    struct counter_readings readings;
};

/* `event_at` is the place of the call's event parameter. */
void command_before(struct opencl_call *call, int event_at, struct enqueue *enqueue);
void command_enqueued(const struct opencl_call *call, int event_at, struct enqueue *enqueue);

/* Records finished commands whose callbacks are late. `queue`, unless NULL, has just finished. */
void commands_collect(cl_command_queue queue);
void commands_collect_events(const cl_event *events, cl_uint count);

/* Whether the agent holds a reference to the event. */
bool command_holds(cl_event event);

#endif
