/* OpenCL scenarios. Built as a library, `work` runs the first of them. */
#include "opencl.h"
#include "timing.h"

#include <signal.h>

void work(void);

static void plain(char **arguments)
{
    (void)arguments;
    int sum;
    cl_kernel add = kernel_named("add"), clone = MAKE(clCloneKernel, add, NULL);
    for (int i = 0; i < 25; i++)
        DO(clEnqueueNDRangeKernel, queue, add, 2, NULL, (size_t[]){8, 1}, (size_t[]){4, 1}, 0, NULL,
           NULL);
    DO(clEnqueueNDRangeKernel, queue, clone, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL);
    DO(clEnqueueTask, queue, add, 0, NULL, NULL);
    DO(clEnqueueReadBuffer, queue, buffer, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL);
    printf("errors %d %d\n",
           MAKE(clEnqueueNDRangeKernel, queue, add, 0, NULL, NULL, NULL, 0, NULL, NULL),
           MAKE(clCreateKernel, program, "missing", NULL) == NULL);
}

static void show_queue(cl_command_queue shown)
{
    cl_queue_properties properties[8] = {0};
    cl_event event;
    cl_ulong time = 7;
    size_t size = 99;
    DO(clGetCommandQueueInfo, shown, CL_QUEUE_PROPERTIES, sizeof *properties, properties, NULL);
    printf("properties %lu\n", (unsigned long)properties[0]);
    cl_int error = MAKE(clGetCommandQueueInfo, shown, CL_QUEUE_PROPERTIES_ARRAY, sizeof properties,
                        properties, &size);
    printf("list %d of %zu: %lu\n", error, size, size > 8 ? (unsigned long)properties[1] : 0);
    launch(shown, kernel_named("add"), 1, NULL, &event);
    DO(clWaitForEvents, 1, &event);
    error =
        MAKE(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
    printf("profiling %d, untouched %d\n", error, time == 7);
    cl_uint references;
    await_other_threads();
    DO(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL);
    printf("references %u\n", references);
}

static void looks(char **arguments)
{
    (void)arguments;
    show_queue(queue);
    show_queue(MAKE(clCreateCommandQueueWithProperties, context, device, NULL, NULL));
    for (cl_ulong flags = 0; flags <= CL_QUEUE_PROFILING_ENABLE; flags += CL_QUEUE_PROFILING_ENABLE)
        show_queue(MAKE(clCreateCommandQueueWithProperties, context, device,
                        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, flags, 0}, NULL));
}

/* Prints the device's own times. */
static void timed(char **arguments)
{
    (void)arguments;
    cl_command_queue own = profiling_queue();
    cl_event events[6];
    launch(own, spinner(1), 8, NULL, &events[0]);
    DO(clFinish, own);
    for (int i = 1; i < 6; i++)
        launch(own, spinner(i % 2 ? 8000000 : 800000), 8, NULL, &events[i]);
    DO(clFinish, own);
    for (int i = 0; i < 6; i++)
        printf("device %ld %ld\n", started_ns(events[i]), ended_ns(events[i]));
}

/* Whether they ran at once is up to the scheduler. */
static int launch_together(cl_kernel kernel, const cl_command_queue queues[2])
{
    cl_event gate = MAKE(clCreateUserEvent, context, NULL), events[2];
    for (int i = 0; i < 2; i++)
        launch(queues[i], kernel, 1, &gate, &events[i]);
    DO(clSetUserEventStatus, gate, CL_COMPLETE);
    for (int i = 0; i < 2; i++)
        DO(clFinish, queues[i]);
    return started_ns(events[0]) < ended_ns(events[1]) &&
           started_ns(events[1]) < ended_ns(events[0]);
}

/* One kernel runs alone, and then pairs are launched until the two have run at once. */
static void overlaps(char **arguments)
{
    (void)arguments;
    const cl_command_queue queues[] = {profiling_queue(), profiling_queue()};
    cl_kernel kernel = spinner(100000000);
    launch(queue, kernel, 1, NULL, NULL);
    DO(clFinish, queue);
    for (int pairs = 1; !launch_together(kernel, queues); pairs++)
        CHECK(pairs < 50);
}

/* One kernel ends unwatched, after the enqueue of one that never starts. The process is killed. */
static void abandons(char **arguments)
{
    (void)arguments;
    cl_kernel add = kernel_named("add");
    cl_event gate = MAKE(clCreateUserEvent, context, NULL);
    launch(queue, add, 1, NULL, NULL);
    DO(clFinish, queue);
    cl_event late = MAKE(clCreateUserEvent, context, NULL);
    launch(queue, add, 1, &late, NULL);
    launch(queue, add, 1, &gate, NULL);
    DO(clSetUserEventStatus, late, CL_COMPLETE);
    DO(clFlush, queue);
    await_other_threads();
    raise(SIGKILL);
}

static void *launch_many(void *items)
{
    cl_command_queue own = MAKE(clCreateCommandQueue, context, device, 0, NULL);
    cl_kernel kernel = spinner(1);
    for (int i = 0; i < 500; i++)
        launch(own, kernel, (size_t)items, NULL, NULL);
    DO(clFinish, own);
    return NULL;
}

static void threads(char **arguments)
{
    (void)arguments;
    pthread_t others[] = {start_thread(launch_many, (void *)2),
                          start_thread(launch_many, (void *)3)};
    pthread_join(others[0], NULL);
    pthread_join(others[1], NULL);
}

static void CL_CALLBACK on_built(cl_program built, void *unused)
{
    (void)unused;
    pthread_spinlock_t lock;
    pthread_spin_init(&lock, 0);
    did("pthread_spin_init", 1);
    DO(clRetainProgram, built);
}

static void calls_back(char **arguments)
{
    (void)arguments;
    DO(clBuildProgram, MAKE(clCreateProgramWithSource, context, 1, &source, NULL, NULL), 1, &device,
       "", on_built, NULL);
}

void work(void)
{
    set_up();
    plain(NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    set_up();
    return run_scenario((struct scenario[]){SCENARIO(plain),
                                            SCENARIO(looks),
                                            SCENARIO(timed),
                                            SCENARIO(overlaps),
                                            SCENARIO(abandons),
                                            SCENARIO(threads),
                                            SCENARIO(calls_back),
                                            {0}},
                        argv);
}
