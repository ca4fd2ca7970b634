/*
 * Fetches frames from a slow source, and has the first OpenCL device process each. The host and the
 * device take turns. With --fixed, the host fetches the next frame while the device works.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAMES 40
#define PIXELS 65536

static const char *source = "kernel void develop(global float *frame) {\n"
                            "    float x = frame[get_global_id(0)];\n"
                            "    for (int i = 0; i < 60; i++)\n"
                            "        x = sqrt(x + i);\n"
                            "    frame[get_global_id(0)] = x;\n"
                            "}\n";

static float input[PIXELS], output[PIXELS];

static void check(cl_int error, const char *what)
{
    if (error != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", what, error);
        exit(EXIT_FAILURE);
    }
}

/* The sleep stands for a camera or a disk. */
static void fetch_frame(int number)
{
    usleep(12000);
    for (int i = 0; i < PIXELS; i++)
        input[i] = (float)(number + i);
}

static void process_frames(cl_command_queue queue, cl_kernel develop, cl_mem frame, bool is_fixed)
{
    const size_t pixels = PIXELS;
    fetch_frame(0);
    for (int next = 1; next <= FRAMES; next++) {
        check(clEnqueueWriteBuffer(queue, frame, CL_TRUE, 0, sizeof input, input, 0, NULL, NULL),
              "writing");
        check(clEnqueueNDRangeKernel(queue, develop, 1, NULL, &pixels, NULL, 0, NULL, NULL),
              "launching");
        if (is_fixed && next < FRAMES) {
            clFlush(queue);
            fetch_frame(next);
        }
        check(clEnqueueReadBuffer(queue, frame, CL_TRUE, 0, sizeof output, output, 0, NULL, NULL),
              "reading");
        if (!is_fixed && next < FRAMES)
            fetch_frame(next);
    }
}

int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error, "making a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "building");
    cl_kernel develop = clCreateKernel(program, "develop", NULL);
    cl_mem frame = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, NULL);
    clSetKernelArg(develop, 0, sizeof(cl_mem), &frame);

    process_frames(queue, develop, frame, argc > 1 && strcmp(argv[1], "--fixed") == 0);
    printf("after %d frames, the first pixel is %.2f\n", FRAMES, output[0]);

    clReleaseMemObject(frame);
    clReleaseKernel(develop);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
