/* Every kind of device command. Each transfer prints the row that it should get. */
#include "opencl.h"

#include <CL/cl_ext.h>
#include <signal.h>
#include <sys/wait.h>

#define SIZE 4096

#define MOVE(direction, bytes, function, ...) \
    (DO(function, queue, __VA_ARGS__, NO_EVENTS), expect(#function, direction, bytes))

static char host[SIZE];
static const size_t corner[3], region[3] = {8, 4, 1};

static void expect(const char *function, const char *direction, long bytes)
{
    printf("moves %s %s %ld\n", function, direction, bytes);
}

static cl_mem new_buffer(void)
{
    return MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, SIZE, NULL, NULL);
}

static void map_and_unmap(cl_mem mapped, cl_map_flags flags, const char *there, const char *back)
{
    void *view = MAKE(clEnqueueMapBuffer, queue, mapped, CL_TRUE, flags, 0, 256, NO_EVENTS, NULL);
    expect("clEnqueueMapBuffer", there, 256);
    MOVE(back, 256, clEnqueueUnmapMemObject, mapped, view);
}

static void move_buffers(void)
{
    cl_mem two[] = {new_buffer(), new_buffer()};
    MOVE("to_device", SIZE, clEnqueueWriteBuffer, two[0], CL_FALSE, 0, SIZE, host);
    MOVE("on_device", 512, clEnqueueFillBuffer, two[1], "abc", 4, 0, 512);
    MOVE("on_device", 100, clEnqueueCopyBuffer, two[0], two[1], 0, 0, 100);
    MOVE("to_host", 200, clEnqueueReadBuffer, two[1], CL_TRUE, 0, 200, host);
    MOVE("to_device", 32, clEnqueueWriteBufferRect, two[0], CL_TRUE, corner, corner, region, 0, 0,
         0, 0, host);
    MOVE("on_device", 32, clEnqueueCopyBufferRect, two[0], two[1], corner, corner, region, 0, 0, 0,
         0);
    MOVE("to_host", 32, clEnqueueReadBufferRect, two[1], CL_FALSE, corner, corner, region, 0, 0, 0,
         0, host);
    map_and_unmap(two[0], CL_MAP_READ, "to_host", "none");
    map_and_unmap(two[0], CL_MAP_READ | CL_MAP_WRITE, "to_host", "to_device");
    map_and_unmap(two[0], CL_MAP_WRITE_INVALIDATE_REGION, "none", "to_device");
    MOVE("to_device", 2L * SIZE, clEnqueueMigrateMemObjects, 2, two, 0);
    MOVE("to_host", SIZE, clEnqueueMigrateMemObjects, 1, two, CL_MIGRATE_MEM_OBJECT_HOST);
}

static void move_images(void)
{
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    cl_mem first = MAKE(clCreateImage, context, 0, &format, &shape, NULL, NULL);
    cl_mem second = MAKE(clCreateImage, context, 0, &format, &shape, NULL, NULL);
    cl_mem plain = new_buffer();
    size_t pitch;
    MOVE("to_device", 128, clEnqueueWriteImage, first, CL_TRUE, corner, region, 0, 0, host);
    MOVE("on_device", 128, clEnqueueFillImage, second, host, corner, region);
    MOVE("on_device", 128, clEnqueueCopyImage, first, second, corner, corner, region);
    MOVE("on_device", 128, clEnqueueCopyImageToBuffer, first, plain, corner, region, 0);
    MOVE("on_device", 128, clEnqueueCopyBufferToImage, plain, first, 0, corner, region);
    MOVE("to_host", 128, clEnqueueReadImage, first, CL_TRUE, corner, region, 0, 0, host);
    void *view = MAKE(clEnqueueMapImage, queue, first, CL_TRUE, CL_MAP_WRITE, corner, region,
                      &pitch, NULL, NO_EVENTS, NULL);
    expect("clEnqueueMapImage", "to_host", 128);
    MOVE("to_device", 128, clEnqueueUnmapMemObject, first, view);
}

static void move_shared_memory(void)
{
    char *first = MAKE(clSVMAlloc, context, CL_MEM_READ_WRITE, SIZE, 0);
    void *second = MAKE(clSVMAlloc, context, CL_MEM_READ_WRITE, SIZE, 0);
    MOVE("to_device", 64, clEnqueueSVMMemcpy, CL_TRUE, first + 64, host, 64);
    MOVE("on_device", 1024, clEnqueueSVMMemFill, second, "abc", 4, 1024);
    MOVE("on_device", 48, clEnqueueSVMMemcpy, CL_FALSE, second, first, 48);
    MOVE("to_host", 16, clEnqueueSVMMemcpy, CL_TRUE, host, second, 16);
    MOVE("to_host", 300, clEnqueueSVMMap, CL_TRUE, CL_MAP_WRITE, first, 300);
    MOVE("to_device", 300, clEnqueueSVMUnmap, first);
    MOVE("to_device", SIZE, clEnqueueSVMMigrateMem, 1, (const void **)&second, NULL, 0);
}

static void CL_CALLBACK natively(void *unused)
{
    (void)unused;
}

static cl_command_queue unordered_queue(void)
{
    return MAKE(clCreateCommandQueue, context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                NULL);
}

static void every_kind(char **arguments)
{
    queue = arguments[0] ? unordered_queue() : queue;
    move_buffers();
    move_images();
    move_shared_memory();
    DO(clEnqueueMarkerWithWaitList, queue, NO_EVENTS);
    DO(clEnqueueBarrierWithWaitList, queue, NO_EVENTS);
    DO(clEnqueueNativeKernel, queue, natively, host, 8, 0, NULL, NULL, NO_EVENTS);
    DO(clFinish, queue);
}

/* The launch of 2 items is enqueued first, and runs last. */
static void reordered(char **arguments)
{
    (void)arguments;
    cl_command_queue unordered = unordered_queue();
    cl_event gate = MAKE(clCreateUserEvent, context, NULL), early;
    launch(unordered, spinner(1), 2, &gate, NULL);
    launch(unordered, spinner(1), 3, NULL, &early);
    DO(clWaitForEvents, 1, &early);
    DO(clSetUserEventStatus, gate, CL_COMPLETE);
    DO(clFinish, unordered);
}

static void fails(char **arguments)
{
    (void)arguments;
    cl_event gate = MAKE(clCreateUserEvent, context, NULL), doomed;
    launch(queue, spinner(1), 1, &gate, &doomed);
    DO(clSetUserEventStatus, gate, CL_OUT_OF_RESOURCES);
    printf("waited: %d\n", MAKE(clWaitForEvents, 1, &doomed));
}

static void CL_CALLBACK tell(cl_event event, cl_int status, void *pipe_end)
{
    (void)event, (void)status;
    CHECK(write(*(int *)pipe_end, "", 1) == 1);
}

/* Launches 100 kernels, learns of their end from a callback alone, and ends as it is told to. */
static void never_waits(char **arguments)
{
    static int ends[2];
    cl_event marker;
    cl_kernel kernel = spinner(1);
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 100; i++)
        launch(queue, kernel, 1, NULL, NULL);
    DO(clEnqueueMarkerWithWaitList, queue, 0, NULL, &marker);
    DO(clSetEventCallback, marker, CL_COMPLETE, tell, &ends[1]);
    DO(clFlush, queue);
    CHECK(read(ends[0], host, 1) == 1);
    if (arguments[0])
        raise((int)number(arguments[0]));
}

static void batches(char **arguments)
{
    (void)arguments;
    cl_kernel kernel = spinner(100000);
    for (int i = 0; i < 100; i++)
        launch(queue, kernel, 1, NULL, NULL);
    DO(clFinish, queue);
}

static void *launch_long_ones(void *unused)
{
    cl_command_queue own = unordered_queue();
    for (int i = 0; i < 5; i++)
        launch(own, spinner(2000000), 1, NULL, NULL);
    DO(clFinish, own);
    return unused;
}

static void crowds(char **arguments)
{
    (void)arguments;
    pthread_t other = start_thread(launch_long_ones, NULL);
    launch_long_ones(NULL);
    pthread_join(other, NULL);
}

static void show_references(cl_kernel kernel)
{
    cl_uint counts[4];
    DO(clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT, sizeof *counts, &counts[0], NULL);
    DO(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT, sizeof *counts, &counts[1], NULL);
    DO(clGetMemObjectInfo, buffer, CL_MEM_REFERENCE_COUNT, sizeof *counts, &counts[2], NULL);
    DO(clGetKernelInfo, kernel, CL_KERNEL_REFERENCE_COUNT, sizeof *counts, &counts[3], NULL);
    printf("references %u %u %u %u\n", counts[0], counts[1], counts[2], counts[3]);
}

static void misuses(char **arguments)
{
    (void)arguments;
    cl_kernel kernel = spinner(1);
    cl_event untouched = (cl_event)host;
    cl_int error = 0;
    size_t size = 0;
    launch(queue, kernel, 1, NULL, NULL);
    DO(clFinish, queue);
    show_references(kernel);
    printf("%d\n", MAKE(clEnqueueNDRangeKernel, NULL, kernel, 1, NULL, region, NULL, NO_EVENTS));
    printf("%d\n", MAKE(clEnqueueNDRangeKernel, queue, kernel, 99, NULL, region, NULL, NO_EVENTS));
    printf("%d\n", MAKE(clEnqueueReadBuffer, queue, buffer, 1, 0, SIZE, host, 0, NULL, &untouched));
    printf("%d\n", MAKE(clEnqueueReadImage, queue, buffer, 1, NULL, NULL, 0, 0, host, NO_EVENTS));
    printf("%d\n", MAKE(clEnqueueMigrateMemObjects, queue, 1, NULL, 0, NO_EVENTS));
    printf("%d\n", MAKE(clSetKernelArg, kernel, 0, sizeof(cl_mem), NULL));
    printf("%d\n", MAKE(clSetKernelArg, kernel, 9, sizeof size, &size));
    printf("%d\n", MAKE(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, 1, host, NULL));
    printf("%d\n", MAKE(clGetEventProfilingInfo, NULL, CL_PROFILING_COMMAND_END, 0, NULL, &size));
    printf("%d\n", MAKE(clBuildProgram, NULL, 1, NULL, NULL, NULL, NULL));
    printf("%d\n", MAKE(clWaitForEvents, 1, NULL));
    CHECK(!MAKE(clCreateCommandQueue, context, device, 1U << 20, &error));
    printf("%d %d\n", error, untouched == (cl_event)host);
}

static void switches_profiling(char **arguments)
{
    (void)arguments;
    for (int enable = 1; enable >= 0; enable--) {
        cl_ulong old, time;
        cl_event event;
        DO(clSetCommandQueueProperty, queue, CL_QUEUE_PROFILING_ENABLE, enable, &old);
        launch(queue, spinner(1), 1, NULL, &event);
        DO(clFinish, queue);
        printf("was %d, gives %d\n", (int)old,
               MAKE(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, 8, &time, NULL));
    }
}

/* Prints the name that each platform's own extension gives. */
static void extends(char **arguments)
{
    cl_platform_id platforms[8];
    cl_uint count;
    DO(clGetPlatformIDs, 8, platforms, &count);
    for (cl_uint i = 0; i < count; i++) {
        const char *(*extension)(long, long, long, long, long, long, long, long) =
            MAKE(clGetExtensionFunctionAddressForPlatform, platforms[i], arguments[0]);
        printf("extension %s\n", extension ? extension(1, 2, 3, 4, 5, 6, 7, 8) : "absent");
        did(arguments[0], extension != NULL);
    }
}

#define EXTENSION(name) \
    name##_fn name = MAKE(clGetExtensionFunctionAddressForPlatform, platform, #name)

static void replays(char **arguments)
{
    (void)arguments;
    EXTENSION(clCreateCommandBufferKHR);
    EXTENSION(clCommandNDRangeKernelKHR);
    EXTENSION(clFinalizeCommandBufferKHR);
    EXTENSION(clEnqueueCommandBufferKHR);
    if (!clCreateCommandBufferKHR)
        return;
    int sum;
    cl_command_buffer_khr commands = MAKE(clCreateCommandBufferKHR, 1, &queue, NULL, NULL);
    DO(clCommandNDRangeKernelKHR, commands, NULL, NULL, kernel_named("add"), 1, NULL, &(size_t){1},
       &(size_t){1}, 0, NULL, NULL, NULL);
    DO(clFinalizeCommandBufferKHR, commands);
    DO(clEnqueueCommandBufferKHR, 0, NULL, commands, NO_EVENTS);
    DO(clEnqueueReadBuffer, queue, buffer, CL_TRUE, 0, sizeof sum, &sum, NO_EVENTS);
    printf("sum %d\n", sum);
}

/* NAME GLOBAL LOCAL, of one dimension. */
static void shaped(char **arguments)
{
    size_t global = (size_t)number(arguments[1]), local = (size_t)number(arguments[2]), size;
    cl_kernel kernel = strcmp(arguments[0], "spin") ? kernel_named(arguments[0]) : spinner(100);
    DO(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &global, &local, NO_EVENTS);
    DO(clFinish, queue);
    DO(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS, SIZE, host, NULL);
    DO(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    printf("options %s; log of %zu\n", host, size);
}

/* The parent launches 1 item before and after its child, which launches 2. */
static void forks(char **arguments)
{
    (void)arguments;
    launch(queue, spinner(1), 1, NULL, NULL);
    DO(clFinish, queue);
    pid_t child = fork();
    if (child > 0)
        CHECK(wait(NULL) == child && wait(NULL) < 0);
    launch(queue, spinner(1), child ? 1 : 2, NULL, NULL);
    DO(clFinish, queue);
}

int main(int argc, char **argv)
{
    (void)argc;
    set_up();
    return run_scenario((struct scenario[]){SCENARIO(every_kind),
                                            SCENARIO(reordered),
                                            SCENARIO(fails),
                                            SCENARIO(never_waits),
                                            SCENARIO(batches),
                                            SCENARIO(crowds),
                                            SCENARIO(misuses),
                                            SCENARIO(switches_profiling),
                                            SCENARIO(extends),
                                            SCENARIO(replays),
                                            SCENARIO(shaped),
                                            SCENARIO(forks),
                                            {0}},
                        argv);
}
