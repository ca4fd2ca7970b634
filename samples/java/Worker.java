import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;

/** Iterates the logistic map with OpenCL, which JNA reaches by dlopen and dlsym. */
public final class Worker {
    private static final long ITEMS = 1 << 18;
    private static final long GROUP = 256;
    private static final int ROUNDS = 40;
    private static final long DEVICE_TYPE_ALL = 0xFFFFFFFFL;
    private static final long MEM_READ_WRITE = 1;
    private static final String SOURCE =
        "kernel void seed(global float *x) { x[get_global_id(0)] = 0.25f; }\n"
        + "kernel void iterate(global float *x) {\n"
        + "    float value = x[get_global_id(0)];\n"
        + "    for (int i = 0; i < 32; i++) value = 2.5f * value * (1 - value);\n"
        + "    x[get_global_id(0)] = value;\n"
        + "}\n";

    /** Each returns 0, or an object that is not null, unless it fails. */
    private interface OpenCL extends Library {
        int clGetPlatformIDs(int count, long[] platforms, Pointer found);
        int clGetDeviceIDs(long platform, long type, int count, long[] devices, Pointer found);
        Pointer clCreateContext(Pointer properties, int count, long[] devices, Pointer callback,
                                Pointer data, Pointer error);
        Pointer clCreateCommandQueue(Pointer context, long device, long properties, Pointer error);
        Pointer clCreateProgramWithSource(Pointer context, int count, String[] sources,
                                          Pointer lengths, Pointer error);
        int clBuildProgram(Pointer program, int count, long[] devices, String options,
                           Pointer callback, Pointer data);
        Pointer clCreateBuffer(Pointer context, long flags, long size, Pointer host, Pointer error);
        Pointer clCreateKernel(Pointer program, String name, Pointer error);
        int clSetKernelArg(Pointer kernel, int index, long size, long[] value);
        int clEnqueueNDRangeKernel(Pointer queue, Pointer kernel, int dimensions, long[] offset,
                                   long[] global, long[] local, int count, Pointer events,
                                   Pointer event);
        int clEnqueueReadBuffer(Pointer queue, Pointer buffer, int blocking, long offset, long size,
                                float[] host, int count, Pointer events, Pointer event);
        int clReleaseKernel(Pointer kernel);
        int clReleaseMemObject(Pointer buffer);
        int clReleaseProgram(Pointer program);
        int clReleaseCommandQueue(Pointer queue);
        int clReleaseContext(Pointer context);
    }

    private static final OpenCL CL = Native.load("libOpenCL.so.1", OpenCL.class);

    private Worker() {}

    private static void check(int error) {
        if (error != 0) {
            throw new IllegalStateException("OpenCL failed with " + error);
        }
    }

    private static Pointer check(Pointer object) {
        check(object == null ? -1 : 0);
        return object;
    }

    private static void launch(Pointer queue, Pointer program, String name, Pointer buffer, int times) {
        Pointer kernel = check(CL.clCreateKernel(program, name, null));
        long[] global = {ITEMS};
        long[] local = {GROUP};
        check(CL.clSetKernelArg(kernel, 0, 8, new long[] {Pointer.nativeValue(buffer)}));
        for (int i = 0; i < times; i++) {
            check(CL.clEnqueueNDRangeKernel(queue, kernel, 1, null, global, local, 0, null, null));
        }
        check(CL.clReleaseKernel(kernel));
    }

    public static void main(String[] arguments) {
        long[] platform = new long[1];
        long[] device = new long[1];
        check(CL.clGetPlatformIDs(1, platform, null));
        check(CL.clGetDeviceIDs(platform[0], DEVICE_TYPE_ALL, 1, device, null));
        Pointer context = check(CL.clCreateContext(null, 1, device, null, null, null));
        Pointer queue = check(CL.clCreateCommandQueue(context, device[0], 0, null));
        Pointer program = check(CL.clCreateProgramWithSource(context, 1, new String[] {SOURCE}, null, null));
        check(CL.clBuildProgram(program, 1, device, "", null, null));
        Pointer buffer = check(CL.clCreateBuffer(context, MEM_READ_WRITE, 4 * ITEMS, null, null));

        launch(queue, program, "seed", buffer, 1);
        launch(queue, program, "iterate", buffer, ROUNDS);
        float[] first = new float[1];
        check(CL.clEnqueueReadBuffer(queue, buffer, 1, 0, 4, first, 0, null, null));
        System.out.printf("after %d rounds, the map has settled at %.2f%n", ROUNDS, first[0]);

        check(CL.clReleaseMemObject(buffer));
        check(CL.clReleaseProgram(program));
        check(CL.clReleaseCommandQueue(queue));
        check(CL.clReleaseContext(context));
    }
}
