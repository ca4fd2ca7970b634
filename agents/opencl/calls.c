/* Recording an OpenCL call, and giving the few that need more to the files that handle them. */
#include "agents/opencl/opencl.h"

#define PLATFORM_NOT_FOUND (-1001)

enum result { STATUS, OBJECT, VOID };

#define HEAD_STATUS "enum cl_error "
#define HEAD_OBJECT "ptr "
#define HEAD_VOID "void "

struct opencl_function {
    struct function function;
    void *below_layer;
    bool ready;
    /* Places of parameters, or -1. Only a command with device times has an `event_at`. */
    int8_t error_at, event_at, blocking_at;
};

/* Counters that are opened now follow every thread, whichever of them starts the device's. */
static void before_threads(void)
{
    if (opencl_real(INDEX_clGetPlatformIDs))
        calltap_counters_prepare();
}

struct agent opencl_agent = {
    .before_threads = before_threads,
    .name = "opencl",
    .category = CATEGORY_GPU_TRACE,
    .opaque = true,
    .symbol_patterns = "cl*",
};

static struct opencl_function functions[OPENCL_FUNCTION_COUNT];

/* The function that this thread has sent to the loader, plus 1: the layer lets it through. */
static __thread unsigned forwarded;

static const uint8_t results[] = {
#define FUNCTION(result, name, ...) result,
#include "agents/opencl/functions.def"
#undef FUNCTION
};

static const char *prototype_of(enum opencl_index index)
{
    switch (index) {
#define FUNCTION(result, name, ...) \
    case INDEX_##name: \
        return HEAD_##result #name "(" #__VA_ARGS__ ")";
#include "agents/opencl/functions.def"
#undef FUNCTION
    default:
        return "";
    }
}

const char *opencl_name(enum opencl_index index)
{
    switch (index) {
#define FUNCTION(result, name, ...) \
    case INDEX_##name: \
        return #name;
#include "agents/opencl/functions.def"
#undef FUNCTION
    default:
        return "";
    }
}

int opencl_parameter(enum opencl_index index, const char *patterns)
{
    return calltap_parameter(prototype_of(index), patterns);
}

static struct opencl_function *prepared(enum opencl_index index)
{
    struct opencl_function *function = &functions[index];
    if (LIKELY(__atomic_load_n(&function->ready, __ATOMIC_ACQUIRE)))
        return function;
    struct span name = span_of(opencl_name(index));
    bool timed = span_matches_any(name, "clEnqueue*") &&
                 !span_matches_any(name, "*Marker*,*Barrier*,*WaitForEvents");
    calltap_describe(&function->function, &opencl_agent, prototype_of(index));
    function->error_at = (int8_t)opencl_parameter(index, "errcode_ret");
    function->event_at = (int8_t)(timed ? opencl_parameter(index, "event") : -1);
    function->blocking_at = (int8_t)opencl_parameter(index, "blocking_*");
    if (function->error_at >= 0)
        function->function.error_outs = (uint16_t)(1U << function->error_at);
    __atomic_store_n(&function->ready, true, __ATOMIC_RELEASE);
    return function;
}

void *opencl_real(enum opencl_index index)
{
    struct function *function = &functions[index].function;
    void *real = function_real(function);
    return LIKELY(real) ? real
                        : calltap_resolve(function, &opencl_agent, prototype_of(index), "", false);
}

void opencl_set_below_layer(enum opencl_index index, void *next)
{
    functions[index].below_layer = next;
}

static cl_int unsupported(void)
{
    return CL_INVALID_OPERATION;
}

void *opencl_own(enum opencl_index index)
{
    void *next = functions[index].below_layer ? functions[index].below_layer : opencl_real(index);
    return next ? next : (void *)unsupported;
}

/* A program that probes for OpenCL with a weak symbol finds ours. It has no platform. */
static word answer_without_library(enum opencl_index index, const word *arguments)
{
    int error_at = prepared(index)->error_at;
    if (index == INDEX_clGetPlatformIDs && arguments[2])
        *(cl_uint *)arguments[2] = 0;
    if (error_at >= 0 && arguments[error_at])
        *(cl_int *)arguments[error_at] = CL_INVALID_PLATFORM;
    if (results[index] != STATUS)
        return 0;
    return (word)(index == INDEX_clGetPlatformIDs ? PLATFORM_NOT_FOUND : CL_INVALID_PLATFORM);
}

/* A loader with no layers hands out its own entry points, which would pass us by. */
static word wrap_address(const char *name, word address)
{
    for (int index = 0; address && name && index < OPENCL_FUNCTION_COUNT; index++)
        if (strcmp(name, opencl_name(index)) == 0 && address == (word)opencl_real(index))
            return (word)opencl_wrapper(index);
    return address;
}

static word call_library(const struct opencl_call *call)
{
    switch (call->index) {
    case INDEX_clGetCommandQueueInfo:
        return (word)queue_info(call);
    case INDEX_clGetEventProfilingInfo:
        return (word)queue_event_times(call);
    default:
        return invoke(call->next, call->passed, call->call.function->count);
    }
}

static void after_event_info(const word *arguments)
{
    cl_event event = (cl_event)arguments[0];
    cl_int *value = (cl_int *)arguments[3];
    if (value && (cl_uint)arguments[1] == CL_EVENT_REFERENCE_COUNT && *value > 1)
        *value -= command_holds(event);
    if (value && (cl_uint)arguments[1] == CL_EVENT_COMMAND_EXECUTION_STATUS &&
        *value <= CL_COMPLETE)
        commands_collect_events(&event, 1);
}

static word after_success(const struct opencl_call *call, word result)
{
    const word *given = call->given;
    switch (call->index) {
    case INDEX_clCreateCommandQueue:
    case INDEX_clCreateCommandQueueWithProperties:
        queue_created(call, (cl_command_queue)result);
        break;
    case INDEX_clFinish:
        commands_collect((cl_command_queue)given[0]);
        break;
    case INDEX_clWaitForEvents:
        commands_collect_events((const cl_event *)given[1], (cl_uint)given[0]);
        break;
    case INDEX_clReleaseCommandQueue:
        commands_collect(NULL);
        break;
    case INDEX_clGetEventInfo:
        after_event_info(given);
        break;
    case INDEX_clGetExtensionFunctionAddress:
        return wrap_address((const char *)given[0], result);
    case INDEX_clGetExtensionFunctionAddressForPlatform:
        return wrap_address((const char *)given[1], result);
    default:
        break;
    }
    return result;
}

static void before_first_calls(const struct call *call)
{
    static uint32_t defined_in_epoch;
    if (call->mode == CALL_RECORDED && defined_in_epoch != calltap_recorder.epoch &&
        __atomic_exchange_n(&defined_in_epoch, calltap_recorder.epoch, __ATOMIC_RELAXED) !=
            calltap_recorder.epoch)
        opencl_define_constants();
}

/* What a call needs on its way, which only a few calls use. */
union scratch {
    struct enqueue enqueue;
    cl_queue_properties properties[MAX_QUEUE_PROPERTIES + 2];
};

static word trace(enum opencl_index index, void *next, bool through_loader, const word *given,
                  struct origin origin)
{
    struct opencl_function *function = prepared(index);
    unsigned count = function->function.count;
    word passed[MAX_ARGUMENTS];
    union scratch scratch;
    struct opencl_call call;
    cl_int own_error = CL_SUCCESS;
    call.index = index;
    call.next = next;
    call.given = given;
    call.passed = passed;
    memcpy(passed, given, count <= 6 ? 6 * sizeof(word) : sizeof passed);
    if (function->error_at >= 0 && !given[function->error_at])
        passed[function->error_at] = (word)&own_error;
    if (index == INDEX_clCreateCommandQueue || index == INDEX_clCreateCommandQueueWithProperties)
        queue_before_create(&call, scratch.properties);
    /* A CPU device starts its threads in one of the first calls. */
    if (index <= INDEX_clCreateContextFromType)
        calltap_counters_prepare();

    calltap_enter(&call.call, &function->function, origin, given, call.values);
    bool command = function->event_at >= 0 && call_is_counted(&call.call);
    if (command)
        command_before(&call, function->event_at, &scratch.enqueue);
    forwarded = through_loader ? index + 1 : 0;
    word result = call_library(&call);
    forwarded = 0;

    bool failed = results[index] == STATUS ? (cl_int)result != CL_SUCCESS
                                           : results[index] == OBJECT && !result;
    if (function->error_at >= 0)
        failed = *(cl_int *)passed[function->error_at] != CL_SUCCESS;
    /* The event that the agent asked for is not among the program's arguments. */
    word own_event = command ? passed[function->event_at] : 0;
    if (command)
        passed[function->event_at] = given[function->event_at];
    call.call.kept = command;
    calltap_leave(&call.call, passed, call.values,
                  results[index] == STATUS   ? (uint64_t)(int64_t)(cl_int)result
                  : results[index] == OBJECT ? result
                                             : 0,
                  failed ? RECORD_FAILED : 0);
    before_first_calls(&call.call);
    if (failed) {
        if (index == INDEX_clWaitForEvents)
            commands_collect(NULL);
        return result;
    }
    if (command) {
        passed[function->event_at] = own_event;
        command_enqueued(&call, function->event_at, &scratch.enqueue);
    }
    if (function->blocking_at >= 0 && (cl_bool)given[function->blocking_at])
        commands_collect(NULL);
    return after_success(&call, result);
}

word opencl_exported(enum opencl_index index, const word *arguments, struct origin origin)
{
    void *real = opencl_real(index);
    return LIKELY(real) ? trace(index, real, true, arguments, origin)
                        : answer_without_library(index, arguments);
}

word opencl_layered(enum opencl_index index, const word *arguments, struct origin origin)
{
    struct opencl_function *function = prepared(index);
    if (forwarded != index + 1)
        return trace(index, function->below_layer, false, arguments, origin);
    forwarded = 0;
    return invoke(function->below_layer, arguments, function->function.count);
}

__attribute__((constructor)) static void load(void)
{
    calltap_register(&opencl_agent);
}
