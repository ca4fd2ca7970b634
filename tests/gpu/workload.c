/*
 * The OpenCL program of gpu-check.sh. `workload list` prints the devices, and `workload NUMBER
 * SCENARIO` runs on one and prints what it saw itself, mostly as rows for SQL's VALUES. It keeps to
 * OpenCL 1.2 and to glibc 2.28.
 */
#undef _GNU_SOURCE /* from glibc 2.38, it would bring in a newer strtol */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MOST 64
#define ITEMS 16384
#define GROUP 64
#define BYTES (ITEMS * sizeof(cl_uint))
#define SHORT_LAUNCHES 1500 /* more than have the default counters read */
#define BATCH 100
#define COPIED_BYTES (512 << 20) /* far more than any cache holds */
#define NO_EVENTS 0, NULL, NULL

#define CL(call) must((call), #call)
#define MAKE(function, ...) made(function(__VA_ARGS__, &error), #function)

static const char *source =
    "kernel void empty(global uint *x) {}\n"
    "kernel void stir(global uint *x, uint rounds) {\n"
    "    uint value = x[get_global_id(0)];\n"
    "    for (uint i = 0; i < rounds; i++) value = (value ^ value >> 7) * 69069 + i;\n"
    "    x[get_global_id(0)] = value;\n"
    "}\n"
    "kernel void copy(global uint4 *to, global uint4 *from) {\n"
    "    to[get_global_id(0)] = from[get_global_id(0)];\n"
    "}\n"
    "kernel void mirror(global uint *x, local uint *shared) {\n"
    "    shared[get_local_id(0)] = x[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    x[get_global_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];\n"
    "}\n";

static cl_int error;
static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_command_queue queue, timed_queue;
static cl_kernel empty, stir, mirror;
static cl_mem buffer;
static cl_uint numbers[ITEMS];

static void must(cl_int status, const char *what)
{
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "workload: %s gave %d\n", what, status);
    exit(EXIT_FAILURE);
}

static void *made(void *object, const char *function)
{
    must(error, function);
    return object;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* ---- Devices ---- */

static cl_uint find_devices(cl_device_id devices[MOST])
{
    cl_platform_id platforms[MOST];
    cl_uint platform_count = 0, total = 0;
    if (clGetPlatformIDs(MOST, platforms, &platform_count))
        return 0;
    for (cl_uint i = 0; i < platform_count && i < MOST && total < MOST; i++) {
        cl_uint count;
        if (!clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST - total, devices + total,
                            &count))
            total += count < MOST - total ? count : MOST - total;
    }
    return total;
}

static cl_ulong device_number(cl_device_info name, size_t size)
{
    cl_ulong value = 0;
    clGetDeviceInfo(device, name, size, &value, NULL);
    return value;
}

static void print_device_text(const char *before, cl_device_info name)
{
    char text[256] = "";
    clGetDeviceInfo(device, name, sizeof text - 1, text, NULL);
    fputs(before, stdout);
    for (const char *at = text; *at; at++)
        putchar(*at >= ' ' && *at <= '~' ? *at : '?');
}

static const char *device_kind(void)
{
    cl_ulong type = device_number(CL_DEVICE_TYPE, sizeof(cl_device_type));
    cl_ulong vendor = device_number(CL_DEVICE_VENDOR_ID, sizeof(cl_uint));
    /* Only a simulator claims to be both. */
    if ((type & CL_DEVICE_TYPE_CPU) && (type & CL_DEVICE_TYPE_GPU))
        return "simulator";
    if (!device_number(CL_DEVICE_AVAILABLE, sizeof(cl_bool)) ||
        !device_number(CL_DEVICE_COMPILER_AVAILABLE, sizeof(cl_bool)))
        return "unavailable";
    if (!(type & CL_DEVICE_TYPE_GPU))
        return type & CL_DEVICE_TYPE_CPU ? "CPU" : "accelerator";
    return vendor == 0x10DE ? "NVIDIA-GPU" : vendor == 0x1002 ? "AMD-GPU" : "GPU";
}

static void list(const cl_device_id *devices, cl_uint count)
{
    for (cl_uint i = 0; i < count; i++) {
        device = devices[i];
        printf("%u %s", i + 1, device_kind());
        print_device_text(" ", CL_DEVICE_NAME);
        print_device_text("; ", CL_DEVICE_VERSION);
        print_device_text("; driver ", CL_DRIVER_VERSION);
        putchar('\n');
    }
}

/* ---- What the scenarios share ---- */

static cl_kernel kernel_named(const char *name)
{
    cl_kernel kernel = MAKE(clCreateKernel, program, name);
    CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    return kernel;
}

static void set_rounds(cl_uint rounds)
{
    CL(clSetKernelArg(stir, 1, sizeof rounds, &rounds));
}

static void set_up(void)
{
    for (cl_uint i = 0; i < ITEMS; i++)
        numbers[i] = i;
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    queue = MAKE(clCreateCommandQueue, context, device, 0);
    timed_queue = MAKE(clCreateCommandQueue, context, device, CL_QUEUE_PROFILING_ENABLE);
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    CL(clBuildProgram(program, 1, &device, "", NULL, NULL));
    buffer =
        MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, BYTES, numbers);
    empty = kernel_named("empty");
    stir = kernel_named("stir");
    mirror = kernel_named("mirror");
    set_rounds(3);
    CL(clSetKernelArg(mirror, 1, GROUP * sizeof(cl_uint), NULL));
}

static void tear_down(void)
{
    CL(clReleaseKernel(empty));
    CL(clReleaseKernel(stir));
    CL(clReleaseKernel(mirror));
    CL(clReleaseMemObject(buffer));
    CL(clReleaseProgram(program));
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseCommandQueue(timed_queue));
    CL(clReleaseContext(context));
}

static void launch(cl_command_queue where, cl_kernel kernel, const cl_event *after, cl_event *event)
{
    const size_t items = kernel == empty ? GROUP : ITEMS, group = GROUP;
    CL(clEnqueueNDRangeKernel(where, kernel, 1, NULL, &items, &group, after != NULL, after, event));
}

/* It reads all four times, as a profiler would, and releases the event. */
static unsigned long duration_ns(cl_event event)
{
    cl_ulong times[4];
    for (cl_uint i = 0; i < 4; i++)
        CL(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + i, sizeof *times, &times[i],
                                   NULL));
    CL(clReleaseEvent(event));
    return times[3] - times[2];
}

static unsigned long run_timed(cl_kernel kernel)
{
    cl_event event;
    launch(timed_queue, kernel, NULL, &event);
    CL(clFinish(timed_queue));
    return duration_ns(event);
}

/* ---- Scenarios ---- */

static void CL_CALLBACK note_end(cl_event event, cl_int status, void *has_ended)
{
    (void)event, (void)status;
    __atomic_store_n((bool *)has_ended, true, __ATOMIC_RELEASE);
}

static cl_uint stirred(cl_uint value, int launches)
{
    for (int i = 0; i < 3 * launches; i++)
        value = (value ^ value >> 7) * 69069 + (cl_uint)(i % 3);
    return value;
}

/* All that it prints must be the same under calltap. It launches SHORT_LAUNCHES + 2 kernels. */
static void results(void)
{
    static bool has_ended;
    cl_event gate = MAKE(clCreateUserEvent, context), last;
    cl_ulong answer = 0;
    int wrong = 0;
    for (int i = 0; i < SHORT_LAUNCHES; i++)
        launch(queue, i % BATCH ? empty : stir, NULL, NULL);
    launch(queue, mirror, NULL, NULL);
    launch(queue, stir, &gate, &last);
    CL(clSetEventCallback(last, CL_COMPLETE, note_end, &has_ended));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, numbers, NO_EVENTS));
    while (!__atomic_load_n(&has_ended, __ATOMIC_ACQUIRE))
        usleep(1000);
    for (cl_uint i = 0; i < ITEMS; i++)
        wrong += numbers[i] != stirred(i ^ (GROUP - 1), SHORT_LAUNCHES / BATCH + 1);
    printf("wrong numbers: %d\n", wrong);
    CL(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof answer, &answer, NULL));
    printf("the queue's properties: %lu\n", (unsigned long)answer);
    printf("asking for times without profiling: %d\n",
           clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, sizeof answer, &answer, NULL));
    printf("a launch with no dimensions: %d\n",
           clEnqueueNDRangeKernel(queue, stir, 0, NULL, &(size_t){ITEMS}, NULL, NO_EVENTS));
    CL(clReleaseEvent(gate));
    CL(clReleaseEvent(last));
}

/* Rows of a launch's number and duration. The pauses give the two clocks time to drift. */
static void times(void)
{
    for (int i = 1; i <= 40; i++) {
        set_rounds(10 * (cl_uint)i);
        printf("%s(%d, %lu)", i > 1 ? ", " : "", i, run_timed(stir));
        usleep(20000);
    }
}

static void print_transfer(const char *function, const char *direction, size_t bytes,
                           cl_event event)
{
    static int count;
    CL(clFinish(timed_queue));
    count++;
    printf("%s(%d, 'clEnqueue%s', '%s', %zu, %lu)", count > 1 ? ", " : "", count, function,
           direction, bytes, duration_ns(event));
}

/* Rows of a transfer's number, function, direction, bytes and duration. */
static void transfers(void)
{
    cl_mem other = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL);
    cl_event event;
    CL(clEnqueueWriteBuffer(timed_queue, buffer, CL_FALSE, 0, BYTES, numbers, 0, NULL, &event));
    print_transfer("WriteBuffer", "to_device", BYTES, event);
    CL(clEnqueueCopyBuffer(timed_queue, buffer, other, 0, 0, BYTES / 2, 0, NULL, &event));
    print_transfer("CopyBuffer", "on_device", BYTES / 2, event);
    CL(clEnqueueFillBuffer(timed_queue, other, numbers, 4, 0, BYTES / 4, 0, NULL, &event));
    print_transfer("FillBuffer", "on_device", BYTES / 4, event);
    CL(clEnqueueReadBuffer(timed_queue, other, CL_TRUE, 0, BYTES / 8, numbers, 0, NULL, &event));
    print_transfer("ReadBuffer", "to_host", BYTES / 8, event);
    void *mapped = MAKE(clEnqueueMapBuffer, timed_queue, other, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                        0, BYTES / 16, 0, NULL, &event);
    print_transfer("MapBuffer", "to_host", BYTES / 16, event);
    CL(clEnqueueUnmapMemObject(timed_queue, other, mapped, 0, NULL, &event));
    print_transfer("UnmapMemObject", "to_device", BYTES / 16, event);
    CL(clReleaseMemObject(other));
}

/* Rows of the local memory of one kernel, with little of it and then with much. */
static void occupancy(void)
{
    size_t half = device_number(CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong)) / 2;
    size_t sizes[] = {GROUP * sizeof(cl_uint), half < 32768 ? half : 32768};
    for (int i = 0; i < 2; i++) {
        cl_ulong used;
        CL(clSetKernelArg(mirror, 1, sizes[i], NULL));
        CL(clGetKernelWorkGroupInfo(mirror, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof used, &used,
                                    NULL));
        run_timed(mirror);
        printf("%s(%d, %lu)", i ? ", " : "", i + 1, (unsigned long)used);
    }
}

static void launch_items(cl_kernel kernel, size_t items)
{
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &(size_t){GROUP}, NO_EVENTS));
}

/*
 * Copies a known number of bytes, and keeps a half and then all of the compute units busy: first
 * with pauses, and then back to back. Prints the bytes and the units.
 */
static void counters(void)
{
    const size_t units = device_number(CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint));
    cl_mem to = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, COPIED_BYTES, NULL);
    cl_mem from = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, COPIED_BYTES, NULL);
    cl_kernel copy = kernel_named("copy");
    CL(clEnqueueFillBuffer(queue, from, &numbers[77], 4, 0, COPIED_BYTES, NO_EVENTS));
    CL(clSetKernelArg(copy, 0, sizeof(cl_mem), &to));
    CL(clSetKernelArg(copy, 1, sizeof(cl_mem), &from));
    CL(clSetKernelArg(stir, 0, sizeof(cl_mem), &to));
    set_rounds(300000);
    for (int i = 0; i < 60; i++) {
        if (i % 3 == 0)
            launch_items(copy, COPIED_BYTES / sizeof(cl_uint4));
        else
            launch_items(stir, (i % 3 == 1 ? units / 2 : units) * GROUP);
        if (i >= 30)
            continue;
        CL(clFinish(queue));
        usleep(20000);
    }
    CL(clFinish(queue));
    CL(clReleaseKernel(copy));
    CL(clReleaseMemObject(to));
    CL(clReleaseMemObject(from));
    printf("(%d, %zu)\n", COPIED_BYTES, units);
}

static void killed(void)
{
    for (int i = 0; i < BATCH; i++)
        launch(queue, stir, NULL, NULL);
    CL(clFinish(queue));
    launch(queue, stir, NULL, NULL);
    CL(clFlush(queue));
    raise(SIGKILL);
}

/* Waits for half a second of one kernel, in launches that no watchdog minds. Prints their time. */
static void path(void)
{
    unsigned long total = 0;
    cl_uint rounds = 16;
    for (int i = 0; total < 500000000 && i < 200; i++) {
        set_rounds(rounds);
        unsigned long duration = run_timed(stir);
        total += duration;
        rounds *= duration < 25000000 && rounds < 1U << 26 ? 2 : 1;
        run_timed(empty);
    }
    printf("%lu\n", total);
}

/* Prints the nanoseconds of a launch, in the best of several slices. */
static void launch_often(bool with_events)
{
    cl_command_queue where = with_events ? timed_queue : queue;
    double best = 0, began = now_ns();
    for (int slice = 0; slice < 25 && (slice < 3 || now_ns() - began < 1e9); slice++) {
        double start = now_ns();
        for (int batch = 0; batch < 10; batch++) {
            cl_event events[BATCH];
            for (int i = 0; i < BATCH; i++)
                launch(where, empty, NULL, with_events ? &events[i] : NULL);
            CL(clFinish(where));
            for (int i = 0; with_events && i < BATCH; i++)
                duration_ns(events[i]);
        }
        double each = (now_ns() - start) / (10 * BATCH);
        best = slice == 0 || each < best ? each : best;
    }
    printf("%.0f\n", best);
}

static void launches(void)
{
    launch_often(false);
}

static void launches_with_events(void)
{
    launch_often(true);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"results", results},
        {"times", times},
        {"transfers", transfers},
        {"occupancy", occupancy},
        {"counters", counters},
        {"killed", killed},
        {"path", path},
        {"launches", launches},
        {"launches_with_events", launches_with_events},
    };
    cl_device_id devices[MOST];
    cl_uint count = find_devices(devices);
    if (argc == 2 && strcmp(argv[1], "list") == 0) {
        list(devices, count);
        return EXIT_SUCCESS;
    }
    long number = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    for (size_t i = 0; number >= 1 && number <= count && i < sizeof scenarios / sizeof *scenarios;
         i++) {
        if (strcmp(argv[2], scenarios[i].name) != 0)
            continue;
        device = devices[number - 1];
        set_up();
        scenarios[i].run();
        tear_down();
        return EXIT_SUCCESS;
    }
    fputs("usage: workload list, or workload DEVICE SCENARIO with a number that it lists\n",
          stderr);
    return EXIT_FAILURE;
}
