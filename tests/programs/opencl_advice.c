/* A well-written OpenCL program, and one mistake in each of the other scenarios. */
#include "opencl.h"
#include "timing.h"

#define ROUNDS 200
#define SIZE 65536

static char host[SIZE];
static cl_kernel kernel;
static cl_mem large;

static void read_back(cl_bool blocking)
{
    DO(clEnqueueReadBuffer, queue, large, blocking, 0, SIZE, host, NO_EVENTS);
}

/* Long enough for the device to idle, however busy the machine is. */
static void think(void)
{
    usleep(2000);
}

/* It waits only for what the host needs, and asks for a GPU that there may not be. */
static void well_written(char **arguments)
{
    (void)arguments;
    cl_device_id gpu;
    cl_event event;
    MAKE(clGetDeviceIDs, platform, CL_DEVICE_TYPE_GPU, 1, &gpu, NULL);
    MAKE(clGetExtensionFunctionAddressForPlatform, platform, "clAbsentTEST");
    for (int round = 0; round < ROUNDS / 10; round++) {
        DO(clEnqueueWriteBuffer, queue, large, CL_FALSE, 0, SIZE, host, NO_EVENTS);
        for (int i = 0; i < 10; i++)
            DO(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &(size_t){1024}, NULL, NO_EVENTS);
        read_back(round % 2);
        if (round % 2 == 0)
            DO(clFinish, queue);
    }
    DO(clEnqueueReadBuffer, queue, buffer, CL_FALSE, 0, 4, host, 0, NULL, &event);
    DO(clRetainEvent, event);
    DO(clWaitForEvents, 1, &event);
    DO(clReleaseEvent, event);
    DO(clReleaseEvent, event);
    MAKE(clSVMFree, context, MAKE(clSVMAlloc, context, CL_MEM_READ_WRITE, SIZE, 0));
}

static void leaks(char **arguments)
{
    (void)arguments;
    cl_event event;
    for (int i = 0; i < 3; i++)
        MAKE(clCreateBuffer, context, 0, 1 << 20, NULL, NULL); /* leaked buffers */
    DO(clEnqueueMarkerWithWaitList, queue, 0, NULL, &event);   /* retained event */
    DO(clRetainEvent, event);
    DO(clReleaseEvent, event);
}

static void fails(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 2; i++)
        MAKE(clSetKernelArg, kernel, 7, SIZE, host); /* bad index */
}

static void build_anew(const char *text, const char *options)
{
    cl_program built = MAKE(clCreateProgramWithSource, context, 1, &text, NULL, NULL);
    MAKE(clBuildProgram, built, 0, NULL, options, NULL, NULL); /* builds anew */
    DO(clReleaseProgram, built);
}

static void fails_to_build(char **arguments)
{
    (void)arguments;
    build_anew("kernel void broken(void) { undeclared = 1; }", "");
}

static void rebuilds(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 2; i++)
        build_anew(source, OPTIONS);
}

static void CL_CALLBACK dawdle(cl_program built, void *microseconds)
{
    (void)built;
    usleep(*(useconds_t *)microseconds);
}

static __attribute__((noinline)) void build_slowly(useconds_t microseconds)
{
    cl_program built = MAKE(clCreateProgramWithSource, context, 1, &source, NULL, NULL);
    DO(clBuildProgram, built, 0, NULL, "", dawdle, &microseconds); /* slow build */
    DO(clReleaseProgram, built);
}

static void builds_slowly(char **arguments)
{
    (void)arguments;
    build_slowly(2100000);
}

/* As with a driver that has a cache, the first build takes most of the time. */
static void rebuilds_slowly(char **arguments)
{
    builds_slowly(arguments);
    build_slowly(300000);
}

static void step(void)
{
    DO(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &(size_t){1}, NULL, NO_EVENTS); /* step */
}

/* Advice is given only if following it saves time, so the device must have work to overlap. */
static void lengthen_steps(int rounds)
{
    DO(clSetKernelArg, kernel, 1, sizeof rounds, &rounds);
}

static void finishes(char **arguments)
{
    (void)arguments;
    lengthen_steps(2000000);
    for (int i = 0; i < ROUNDS; i++) {
        step();
        DO(clFinish, queue); /* needless finish */
        think();
    }
}

static void blocks(char **arguments)
{
    (void)arguments;
    lengthen_steps(2000000);
    for (int i = 0; i < ROUNDS; i++) {
        DO(clEnqueueWriteBuffer, queue, large, CL_TRUE, 0, SIZE, host, NO_EVENTS); /* blocking */
        think();
        step();
    }
}

static void dribbles(char **arguments)
{
    (void)arguments;
    for (size_t i = 0; i < 5000; i++)
        DO(clEnqueueWriteBuffer, queue, large, CL_FALSE, i * 8, 8, host, NO_EVENTS); /* tiny */
}

static void starves(char **arguments)
{
    (void)arguments;
    lengthen_steps(150000000);
    for (int i = 0; i < 3; i++) {
        long start_ns = now_ns(CLOCK_MONOTONIC);
        step();
        read_back(CL_TRUE);
        long took_us = (now_ns(CLOCK_MONOTONIC) - start_ns) / 1000;
        usleep(i < 2 ? (useconds_t)(500000 + 2 * took_us) : 0);
    }
}

/* For 150 ms of the device's own time, however fast that is. */
static void computes(char **arguments)
{
    (void)arguments;
    cl_command_queue own = profiling_queue();
    lengthen_steps(200000000);
    for (long total_ns = 0; total_ns < 150000000;) {
        cl_event done;
        DO(clEnqueueTask, own, kernel, 0, NULL, &done); /* long step */
        DO(clWaitForEvents, 1, &done);
        total_ns += ended_ns(done) - started_ns(done);
        DO(clReleaseEvent, done);
    }
    DO(clReleaseCommandQueue, own);
}

static void one_group(char **arguments)
{
    (void)arguments;
    const size_t items = 1024;
    DO(clSetKernelArg, kernel, 1, sizeof(int), &(int){20000});
    DO(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &items, &items, NO_EVENTS); /* one group */
}

int main(int argc, char **argv)
{
    (void)argc;
    /* A line on a pipe wakes its reader, which may take the CPU and leave the device idle. */
    CHECK(freopen("/dev/null", "w", stdout));
    set_up();
    kernel = spinner(1000);
    large = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, SIZE, NULL, NULL);
    run_scenario((struct scenario[]){SCENARIO(well_written),
                                     SCENARIO(leaks),
                                     SCENARIO(fails),
                                     SCENARIO(fails_to_build),
                                     SCENARIO(rebuilds),
                                     SCENARIO(builds_slowly),
                                     SCENARIO(rebuilds_slowly),
                                     SCENARIO(finishes),
                                     SCENARIO(blocks),
                                     SCENARIO(dribbles),
                                     SCENARIO(starves),
                                     SCENARIO(computes),
                                     SCENARIO(one_group),
                                     {0}},
                 argv);
    DO(clFinish, queue);
    DO(clReleaseMemObject, large);
    DO(clReleaseMemObject, buffer);
    DO(clReleaseKernel, kernel);
    DO(clReleaseProgram, program);
    DO(clReleaseCommandQueue, queue);
    DO(clReleaseContext, context);
    return 0;
}
