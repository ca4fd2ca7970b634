// Launches and waits behind opencl.hpp.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

int main()
{
    const cl::Context context(CL_DEVICE_TYPE_ALL);
    const cl::CommandQueue queue(context);
    const cl::Program program(
        context, std::string("kernel void bump(global float *x) { x[get_global_id(0)] += 1; }"),
        true);
    const cl::Buffer buffer(context, CL_MEM_READ_WRITE, 64 * sizeof(float));
    cl::Kernel kernel(program, "bump");
    kernel.setArg(0, buffer);
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(64)); // launches
    return queue.finish();                                              // finishes
}
