/* An OpenCL device, with kernels that each keep one of its threads busy. */
#ifndef CALLTAP_TESTS_CORPUS_DEVICE_H
#define CALLTAP_TESTS_CORPUS_DEVICE_H

#define CL_TARGET_OPENCL_VERSION 120
#include "corpus.h"

#include <CL/cl.h>

#define CL(call) CHECK((call) == CL_SUCCESS)
#define STATE_SIZE 64

/* A kernel has no clock. Each round waits for the last one's product, which takes any CPU 1 to 3
 * ns. */
#define ROUNDS_IN_A_MS 600000

enum kernel { STENCIL, REDUCE, KERNELS };

static const char *const kernel_source =
    "#define KERNEL(name) kernel void name(global uint *state, uint rounds) { \\\n"
    "    uint x = state[0]; \\\n"
    "    for (uint i = 0; i < rounds; i++) x = x * 1664525 ^ x >> 7; \\\n"
    "    state[0] = x | 1; }\n"
    "KERNEL(stencil) KERNEL(reduce)\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernels[KERNELS];
static cl_mem state;

static inline cl_program build_program(void)
{
    const char *text = kernel_source;
    cl_program built = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    CL(clBuildProgram(built, 1, &device, "", NULL, NULL));
    return built;
}

static inline void open_device(void)
{
    cl_platform_id platform;
    cl_uint initial[STATE_SIZE] = {1};
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    state = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof initial, initial, NULL);
    program = build_program();
    for (int i = 0; i < KERNELS; i++) {
        kernels[i] = clCreateKernel(program, i == STENCIL ? "stencil" : "reduce", NULL);
        CL(clSetKernelArg(kernels[i], 0, sizeof(cl_mem), &state));
    }
}

static inline void close_device(void)
{
    CL(clFinish(queue));
    for (int i = 0; i < KERNELS; i++)
        CL(clReleaseKernel(kernels[i]));
    CL(clReleaseProgram(program));
    CL(clReleaseMemObject(state));
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
}

/* `after` and `done` may be NULL. */
static inline void launch_on(cl_command_queue where, enum kernel which, double milliseconds,
                             const cl_event *after, cl_event *done)
{
    const size_t one = 1;
    const cl_uint rounds = (cl_uint)(milliseconds * ROUNDS_IN_A_MS);
    CL(clSetKernelArg(kernels[which], 1, sizeof rounds, &rounds));
    CL(clEnqueueNDRangeKernel(where, kernels[which], 1, NULL, &one, &one, after != NULL, after,
                              done));
}

static inline void launch(enum kernel which, double milliseconds)
{
    launch_on(queue, which, milliseconds, NULL, NULL);
}

static inline cl_uint read_state(size_t index)
{
    cl_uint value;
    CL(clEnqueueReadBuffer(queue, state, CL_TRUE, index * sizeof value, sizeof value, &value, 0,
                           NULL, NULL));
    return value;
}

#endif
