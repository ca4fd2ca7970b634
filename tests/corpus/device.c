/* OpenCL programs that wait for a kernel, for the host, or for the driver. */
#include "device.h"

#define LARGE_SIZE (48 << 20)

COMPUTES(prepare_batch)

/* It leaves every kernel in the driver's cache, so that no other case has to compile one. */
static void fill_cache(void)
{
    for (int i = 0; i < KERNELS; i++)
        launch((enum kernel)i, 0);
}

static void slow_kernel(void)
{
    REPEAT (step, 10) {
        launch(STENCIL, slow(40));
        launch(REDUCE, 4);
        read_state(0);
    }
}

/* The host waits for a short kernel, which waits for a long one on another queue. */
static void two_queues(void)
{
    cl_command_queue second = clCreateCommandQueue(context, device, 0, NULL);
    REPEAT (step, 10) {
        cl_event events[2];
        launch_on(second, STENCIL, slow(40), NULL, &events[0]);
        CL(clFlush(second));
        launch_on(queue, REDUCE, 4, &events[0], &events[1]);
        CL(clWaitForEvents(1, &events[1]));
        for (int i = 0; i < 2; i++)
            CL(clReleaseEvent(events[i]));
    }
    CL(clReleaseCommandQueue(second));
}

/* No result is waited for, but dropping the clFinish would gain next to nothing. */
static void slow_host(void)
{
    REPEAT (step, 20) {
        prepare_batch(slow(20));
        launch(REDUCE, 0.05);
        CL(clFinish(queue));
    }
}

static void *large_array(void)
{
    void *array = malloc(LARGE_SIZE);
    CHECK(array);
    return memset(array, 1, LARGE_SIZE);
}

SEPARATE static cl_mem upload(void *array)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, LARGE_SIZE, array, NULL);
    CHECK(buffer);
    return buffer;
}

static void new_buffers(void)
{
    void *array = large_array();
    cl_mem buffer = NULL;
    REPEAT (step, 20) {
        if (buffer && !fixed)
            CL(clReleaseMemObject(buffer));
        if (!buffer || !fixed)
            buffer = upload(array);
        CL(clSetKernelArg(kernels[REDUCE], 0, sizeof(cl_mem), &buffer));
        launch(REDUCE, 1);
        CL(clFinish(queue));
    }
    CL(clReleaseMemObject(buffer));
    free(array);
}

/* The whole array is read back for its first value. */
static void large_reads(void)
{
    void *array = large_array();
    cl_mem buffer = upload(array);
    CL(clSetKernelArg(kernels[REDUCE], 0, sizeof(cl_mem), &buffer));
    REPEAT (step, 70) {
        launch(REDUCE, 0.2);
        CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, fixed ? 4 : LARGE_SIZE, array, 0, NULL,
                               NULL));
    }
    CL(clReleaseMemObject(buffer));
    free(array);
}

static void rebuilds(void)
{
    REPEAT (step, 12) {
        if (!fixed)
            CL(clReleaseProgram(build_program()));
        launch(REDUCE, 1);
        read_state(0);
    }
}

/* Each read must block, since the next one's offset is its result. */
static void needed_waits(void)
{
    REPEAT (step, 20) {
        launch(STENCIL, 20);
        read_state(read_state(0) % STATE_SIZE);
    }
}

/* The host prepares the next batch while the device works. */
static void overlapped_host(void)
{
    REPEAT (step, 10) {
        launch(STENCIL, 40);
        CL(clFlush(queue));
        prepare_batch(5);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    open_device();
    run_case((struct corpus_case[]){CASE(fill_cache),
                                    CASE(slow_kernel),
                                    CASE(two_queues),
                                    CASE(slow_host),
                                    CASE(new_buffers),
                                    CASE(large_reads),
                                    CASE(rebuilds),
                                    CASE(needed_waits),
                                    CASE(overlapped_host),
                                    {0}},
             argv);
    close_device();
    return 0;
}
