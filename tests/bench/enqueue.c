/*
 * enqueue set|plain|event COUNT: in each turn, makes that many calls of clSetKernelArg, empty
 * dispatches, or dispatches whose times the program reads from an event of its own.
 */
#include "turns.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define BATCH 100

static cl_command_queue queue;
static cl_kernel kernel;
static bool sets, profiled;

static void set_batch(void)
{
    for (int i = 0; i < BATCH; i++)
        clSetKernelArg(kernel, 0, sizeof i, &i);
}

static void launch_batch(void)
{
    const size_t one = 1;
    cl_event events[BATCH];
    cl_ulong time;
    for (int i = 0; i < BATCH; i++)
        if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL,
                                   profiled ? &events[i] : NULL))
            exit(EXIT_FAILURE);
    clFinish(queue);
    for (int i = 0; profiled && i < BATCH; i++) {
        for (cl_uint name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++)
            clGetEventProfilingInfo(events[i], name, sizeof time, &time, NULL);
        clReleaseEvent(events[i]);
    }
}

static void work(long count)
{
    for (long done = 0; done < count; done += BATCH)
        (sets ? set_batch : launch_batch)();
}

int main(int argc, char **argv)
{
    const char *source = "kernel void empty(int unused) {}";
    cl_platform_id platform;
    cl_device_id device;
    if (argc != 3 || clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return EXIT_FAILURE;
    sets = strcmp(argv[1], "set") == 0;
    profiled = strcmp(argv[1], "event") == 0;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    kernel = clCreateKernel(program, "empty", NULL);
    queue = clCreateCommandQueue(context, device, profiled ? CL_QUEUE_PROFILING_ENABLE : 0, NULL);
    set_batch();
    take_turns(work, strtol(argv[2], NULL, 10));
    return EXIT_SUCCESS;
}
