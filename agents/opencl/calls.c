/* Recording an OpenCL call, and giving the few that need more to the files that handle them. */
#include "agents/opencl/opencl.h"
#include "preload/hiding.h"
#include "preload/managed.h"

#define PLATFORM_NOT_FOUND (-1001)

/* A program that probes for OpenCL with a weak symbol finds ours. It has no platform. */
static word answer_without_library(const struct opencl_function *function, const word *arguments)
{
    bool lists_platforms = function->index == INDEX_clGetPlatformIDs;
    if (lists_platforms && arguments[2])
        *(cl_uint *)arguments[2] = 0;
    if (function->error_at >= 0 && arguments[function->error_at])
        *(cl_int *)arguments[function->error_at] = CL_INVALID_PLATFORM;
    if (function->result != STATUS)
        return 0;
    return (word)(lists_platforms ? PLATFORM_NOT_FOUND : CL_INVALID_PLATFORM);
}

/* What a call needs on its way, which only a few calls use. */
union scratch {
    struct enqueue enqueue;
    cl_queue_properties properties[MAX_QUEUE_PROPERTIES + 2];
};

static void before_call(struct opencl_call *call, bool through_loader, union scratch *scratch)
{
    const word *given = call->given;
    switch (call->index) {
    /* The loader starts in one of these, and a CPU device its threads. */
    case INDEX_clGetPlatformIDs ... INDEX_clCreateContextFromType:
    case INDEX_clGetExtensionFunctionAddress:
        opencl_before_start(through_loader);
        break;
    case INDEX_clCreateCommandQueue:
    case INDEX_clCreateCommandQueueWithProperties:
    case INDEX_clCreateCommandQueueWithPropertiesKHR:
        queue_before_create(call, scratch->properties);
        break;
    case INDEX_clReleaseCommandQueue:
        commands_flushed((cl_command_queue)given[0]);
        break;
    case INDEX_clReleaseKernel:
        kernel_forget((cl_kernel)given[0]);
        break;
    case INDEX_clSVMFree:
    case INDEX_clMemFreeINTEL:
    case INDEX_clMemBlockingFreeINTEL:
        transfers_free((void *)given[1]);
        break;
    /* An event that the agent still holds may hold these in turn. */
    case INDEX_clGetContextInfo:
    case INDEX_clGetCommandQueueInfo:
    case INDEX_clGetMemObjectInfo:
    case INDEX_clGetKernelInfo:
        if ((cl_uint)given[1] == CL_CONTEXT_REFERENCE_COUNT ||
            (cl_uint)given[1] == CL_QUEUE_REFERENCE_COUNT ||
            (cl_uint)given[1] == CL_MEM_REFERENCE_COUNT ||
            (cl_uint)given[1] == CL_KERNEL_REFERENCE_COUNT)
            commands_collect(NULL);
        break;
    default:
        break;
    }
}

static word run_callback(void *function, const word *arguments)
{
    opencl_thread.callbacks++;
    word result = calltap_run_callback(function, arguments);
    opencl_thread.callbacks--;
    return result;
}

static void replace_callback(const struct opencl_call *call)
{
    word *callback = &call->passed[call->function->callback_at], given = *callback;
    if (!given || call->call.inner)
        return;
    *callback = calltap_stand_in(given, call->next, run_callback);
    if (calltap_callback_behind(*callback) == *callback)
        serialize_give_up();
}

static word call_library(const struct opencl_call *call)
{
    switch (call->index) {
    case INDEX_clGetCommandQueueInfo:
        return (word)queue_info(call);
    case INDEX_clSetCommandQueueProperty:
        return (word)queue_set_properties(call);
    case INDEX_clGetEventProfilingInfo:
        return (word)queue_event_times(call);
    case INDEX_clGetEventInfo:
        return (word)command_event_info(call);
    case INDEX_UNLISTED:
        return invoke(call->next, call->given, MAX_ARGUMENTS);
    default:
        return invoke(call->next, call->passed, call->function->function.count);
    }
}

static void after_success(struct opencl_call *call)
{
    const word *given = call->given;
    switch (call->index) {
    case INDEX_clCreateCommandQueue:
    case INDEX_clCreateCommandQueueWithProperties:
    case INDEX_clCreateCommandQueueWithPropertiesKHR:
        queue_created(call);
        break;
    case INDEX_clCreateKernel:
        if (call_is_counted(&call->call))
            kernel_created((cl_kernel)call->result, (uint32_t)call->values[1]);
        break;
    case INDEX_clFlush:
        commands_flushed((cl_command_queue)given[0]);
        break;
    case INDEX_clFinish:
        commands_collect((cl_command_queue)given[0]);
        break;
    case INDEX_clWaitForEvents:
        commands_collect_events((const cl_event *)given[1], (cl_uint)given[0]);
        break;
    case INDEX_clGetEventInfo:
        if (given[3] && (cl_uint)given[1] == CL_EVENT_COMMAND_EXECUTION_STATUS &&
            *(cl_int *)given[3] <= CL_COMPLETE)
            commands_collect_events((const cl_event *)given, 1);
        break;
    case INDEX_clSetKernelArg:
        if (!given[3])
            kernels_resized();
        break;
    case INDEX_clGetExtensionFunctionAddress:
        call->result = (word)extension_wrap((const char *)given[0], (void *)call->result);
        break;
    case INDEX_clGetExtensionFunctionAddressForPlatform:
        call->result = (word)extension_wrap((const char *)given[1], (void *)call->result);
        break;
    default:
        transfers_track(call);
        break;
    }
    if (is_blocking(call))
        commands_collect((cl_command_queue)given[0]);
    if (opencl_settings.serialize)
        serialize_after_call(call);
}

bool opencl_leave(struct opencl_call *call, bool command)
{
    const struct opencl_function *function = call->function;
    word *passed = call->passed;
    uint64_t result = function->result == STATUS   ? (uint64_t)(int64_t)(cl_int)call->result
                      : function->result == OBJECT ? call->result
                                                   : 0;
    bool failed = function->error_at >= 0      ? *(cl_int *)passed[function->error_at] != CL_SUCCESS
                  : function->result == OBJECT ? !result
                                               : result != CL_SUCCESS;
    /* The event that the agent asked for is not among the program's arguments. */
    word event = command ? passed[function->event_at] : 0;
    if (command)
        passed[function->event_at] = call->given[function->event_at];
    call->call.kept = command;
    calltap_leave(&call->call, passed, call->values, result, failed ? RECORD_FAILED : 0);
    if (command)
        passed[function->event_at] = event;
    return failed;
}

word opencl_trace(struct opencl_function *function, void *next, bool through_loader,
                  const word *given, struct origin origin)
{
    enum opencl_index index = function->index;
    word passed[MAX_ARGUMENTS];
    union scratch scratch;
    struct opencl_call call;
    cl_int own_error = CL_SUCCESS;
    call.function = function;
    call.index = index;
    call.next = next;
    call.given = given;
    call.passed = passed;
    /* One word at a time: a wider load would wait for the stores that have just made them. */
    for (unsigned i = 0; i < (function->function.count <= 6 ? 6 : MAX_ARGUMENTS); i++)
        passed[i] = ((const volatile word *)given)[i];
    if (function->error_at >= 0 && !given[function->error_at])
        passed[function->error_at] = (word)&own_error;
    before_call(&call, through_loader, &scratch);

    calltap_enter(&call.call, &function->function, managed_origin(&opencl_agent, origin), given,
                  call.values);
    if (function->callback_at >= 0)
        replace_callback(&call);
    uintptr_t outer = hiding_begin(call.call.origin, call.call.mode == CALL_RECORDED);
    bool command = function->event_at >= 0 && call_is_counted(&call.call);
    bool alone = command && opencl_settings.serialize && serialize_begin();
    if (command)
        command_before(&call, &scratch.enqueue);
    opencl_thread.forwarded = through_loader ? (uint16_t)(index + 1) : 0;
    call.result = call_library(&call);
    opencl_thread.forwarded = 0;
    bool failed = opencl_leave(&call, command);

    opencl_after_call(&call);
    if (command && !failed)
        command_enqueued(&call, &scratch.enqueue);
    if (alone)
        serialize_end();
    if (index == INDEX_clBuildProgram || index == INDEX_clCompileProgram ||
        index == INDEX_clLinkProgram)
        build_record(&call);
    if (!failed)
        after_success(&call);
    else if (index == INDEX_clWaitForEvents)
        commands_collect(NULL);
    hiding_end(outer);
    return call.result;
}

word opencl_generic(enum opencl_index index, const word *arguments, struct origin origin)
{
    void *real = opencl_real(index);
    return LIKELY(real) ? opencl_trace(opencl_function(index), real, true, arguments, origin)
                        : answer_without_library(opencl_function(index), arguments);
}

word opencl_exported(enum opencl_index index, const word *arguments, struct origin origin)
{
    return index == INDEX_clEnqueueNDRangeKernel ? opencl_launch(arguments, origin)
                                                 : opencl_generic(index, arguments, origin);
}

word opencl_layered(enum opencl_index index, const word *arguments, struct origin origin)
{
    return opencl_trace(opencl_function(index), opencl_below[index], false, arguments, origin);
}

/* ---- The commonest call by far needs none of that, unless it sizes local memory ---- */

__attribute__((noinline)) static word set_any_argument(WORDS(4, word), struct origin origin)
{
    ARGUMENTS(4);
    return opencl_exported(INDEX_clSetKernelArg, arguments, origin);
}

word opencl_set_argument(WORDS(4, word), struct origin origin)
{
    struct function *function = &opencl_functions[INDEX_clSetKernelArg].function;
    word (*real)(WORDS(4, word)) = function_real(function);
    origin = managed_origin(&opencl_agent, origin);
    const struct site *site = LIKELY(real && a3 && calltap_recorder.uses_tsc)
                                  ? ordinary_site(function, origin.address)
                                  : NULL;
    if (!LIKELY(site))
        return set_any_argument(WORDS(4, ), origin);
    frame_open(calltap_thread.slot, 0, site->id, site->module + 1U, origin,
               (const word[]){WORDS(4, )}, 4, true);
    opencl_thread.forwarded = INDEX_clSetKernelArg + 1;
    cl_int error = (cl_int)real(WORDS(4, ));
    uint64_t end = clock_ticks();
    opencl_thread.forwarded = 0;
    if (!LIKELY(!error && frame_store(origin.stack, end, CATEGORY_GPU_TRACE, 4, 0)))
        calltap_leave_frame(function, origin.stack, end, (uint64_t)(int64_t)error,
                            error ? RECORD_FAILED : 0, 0);
    return (word)error;
}
