/*
 * enqueue set|plain|event COUNT: prints the nanoseconds of a clSetKernelArg, of an empty dispatch,
 * or of one whose times the program reads from an event of its own. It is the best of several
 * slices, each long enough to fill the trace's buffer a few times.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCH 100
#define SLICES 10

static cl_command_queue queue;
static cl_kernel kernel;

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void set_batch(void)
{
    for (int i = 0; i < BATCH; i++)
        clSetKernelArg(kernel, 0, sizeof i, &i);
}

static void launch_batch(bool profiled)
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

int main(int argc, char **argv)
{
    const char *source = "kernel void empty(int unused) {}";
    cl_platform_id platform;
    cl_device_id device;
    if (argc != 3 || clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return EXIT_FAILURE;
    bool sets = strcmp(argv[1], "set") == 0, profiled = strcmp(argv[1], "event") == 0;
    long batches = strtol(argv[2], NULL, 10) / BATCH / SLICES;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    kernel = clCreateKernel(program, "empty", NULL);
    queue = clCreateCommandQueue(context, device, profiled ? CL_QUEUE_PROFILING_ENABLE : 0, NULL);
    set_batch();
    launch_batch(profiled);

    double best = INFINITY;
    for (int slice = 0; slice < SLICES; slice++) {
        double start = now_ns();
        for (long i = 0; i < batches; i++) {
            if (sets)
                set_batch();
            else
                launch_batch(profiled);
        }
        double each = (now_ns() - start) / (double)(batches * BATCH);
        best = each < best ? each : best;
    }
    printf("%.2f\n", best);
    return EXIT_SUCCESS;
}
