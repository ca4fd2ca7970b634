/* What the OpenCL test programs share: a device, with a queue and two kernels. */
#ifndef CALLTAP_TESTS_OPENCL_H
#define CALLTAP_TESTS_OPENCL_H

#include "check.h"

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

/* Rusticl 22.3 crashes on an option in quotes. */
#define OPTIONS (getenv("RUSTICL_ENABLE") ? "-DUNUSED" : "-D UNUSED=\"a,b\"")
#define NO_EVENTS 0, NULL, NULL

#define DO(function, ...) (CHECK(function(__VA_ARGS__) == CL_SUCCESS), did(#function, 1))
#define MAKE(function, ...) (did(#function, 1), function(__VA_ARGS__))

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_command_queue queue;
static cl_mem buffer;

static const char *source = "kernel void add(global int *x) { x[0] += get_global_id(0) == 0; }\n"
                            "kernel void spin(global int *x, int n) {\n"
                            "    volatile int sum = 0;\n"
                            "    for (int i = 0; i < n; i++) sum += i;\n"
                            "}\n";

static inline void set_up(void)
{
    int zero = 0;
    cl_platform_id platforms[8];
    cl_uint count;
    DO(clGetPlatformIDs, 8, platforms, &count);
    /* The loader puts those with GPUs first. */
    platform = platforms[count - 1];
    DO(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL, NULL);
    queue = MAKE(clCreateCommandQueue, context, device, 0, NULL);
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL, NULL);
    DO(clBuildProgram, program, 1, &device, OPTIONS, NULL, NULL);
    buffer = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof zero,
                  &zero, NULL);
}

static inline cl_kernel kernel_named(const char *name)
{
    cl_kernel kernel = MAKE(clCreateKernel, program, name, NULL);
    DO(clSetKernelArg, kernel, 0, sizeof(cl_mem), &buffer);
    return kernel;
}

static inline cl_kernel spinner(int rounds)
{
    cl_kernel kernel = kernel_named("spin");
    DO(clSetKernelArg, kernel, 1, sizeof rounds, &rounds);
    return kernel;
}

static inline void launch(cl_command_queue where, cl_kernel kernel, size_t items, cl_event *after,
                          cl_event *event)
{
    DO(clEnqueueNDRangeKernel, where, kernel, 1, NULL, &items, &(size_t){1}, after != NULL, after,
       event);
}

static inline cl_command_queue profiling_queue(void)
{
    return MAKE(clCreateCommandQueue, context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
}

static inline long device_time_ns(cl_event event, cl_profiling_info which)
{
    cl_ulong time;
    DO(clGetEventProfilingInfo, event, which, sizeof time, &time, NULL);
    return (long)time;
}

static inline long started_ns(cl_event event)
{
    return device_time_ns(event, CL_PROFILING_COMMAND_START);
}

static inline long ended_ns(cl_event event)
{
    return device_time_ns(event, CL_PROFILING_COMMAND_END);
}

#endif
