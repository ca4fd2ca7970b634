/* Smooths an image on the first OpenCL device. It asks for no event and no profiling queue. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <stdio.h>
#include <stdlib.h>

#define WIDTH 1024
#define HEIGHT 768
#define STEPS 100

static const char *source =
    "kernel void fill(global float *image) {\n"
    "    image[get_global_id(0)] = get_global_id(0) % 7;\n"
    "}\n"
    "kernel void smooth(global const float *in, global float *out) {\n"
    "    int x = get_global_id(0), y = get_global_id(1);\n"
    "    int w = get_global_size(0), h = get_global_size(1);\n"
    "    out[y * w + x] = (in[y * w + (x + 1) % w] + in[y * w + (x + w - 1) % w] +\n"
    "                      in[(y + 1) % h * w + x] + in[(y + h - 1) % h * w + x]) / 4;\n"
    "}\n";

static void check(cl_int error, const char *what)
{
    if (error != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", what, error);
        exit(EXIT_FAILURE);
    }
}

int main(void)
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
    cl_kernel fill = clCreateKernel(program, "fill", NULL);
    cl_kernel smooth = clCreateKernel(program, "smooth", NULL);

    const size_t pixels = (size_t)WIDTH * HEIGHT, shape[] = {WIDTH, HEIGHT}, group[] = {64, 4};
    cl_mem images[2];
    for (int i = 0; i < 2; i++)
        images[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, pixels * sizeof(float), NULL, NULL);
    clSetKernelArg(fill, 0, sizeof(cl_mem), &images[0]);
    check(clEnqueueNDRangeKernel(queue, fill, 1, NULL, &pixels, NULL, 0, NULL, NULL), "fill");
    for (int step = 0; step < STEPS; step++) {
        clSetKernelArg(smooth, 0, sizeof(cl_mem), &images[step % 2]);
        clSetKernelArg(smooth, 1, sizeof(cl_mem), &images[1 - step % 2]);
        check(clEnqueueNDRangeKernel(queue, smooth, 2, NULL, shape, group, 0, NULL, NULL),
              "smooth");
    }
    float corner;
    check(clEnqueueReadBuffer(queue, images[STEPS % 2], CL_TRUE, 0, sizeof corner, &corner, 0, NULL,
                              NULL),
          "reading");
    printf("after %d steps, the corner is %.2f\n", STEPS, corner);

    for (int i = 0; i < 2; i++)
        clReleaseMemObject(images[i]);
    clReleaseKernel(fill);
    clReleaseKernel(smooth);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
