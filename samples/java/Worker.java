import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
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

    private static final NativeLibrary OPENCL = NativeLibrary.getInstance("libOpenCL.so.1");

    private Worker() {}

    private static void call(String name, Object... arguments) {
        int error = OPENCL.getFunction(name).invokeInt(arguments);
        if (error != 0) {
            throw new IllegalStateException(name + " failed with " + error);
        }
    }

    private static Pointer create(String name, Object... arguments) {
        Function function = OPENCL.getFunction(name);
        Pointer object = function.invokePointer(arguments);
        if (object == null) {
            throw new IllegalStateException(name + " failed");
        }
        return object;
    }

    private static void launch(Pointer queue, Pointer program, String name, Pointer buffer, int times) {
        Pointer kernel = create("clCreateKernel", program, name, null);
        call("clSetKernelArg", kernel, 0, 8L, new long[] {Pointer.nativeValue(buffer)});
        for (int i = 0; i < times; i++) {
            call("clEnqueueNDRangeKernel", queue, kernel, 1, null, new long[] {ITEMS},
                 new long[] {GROUP}, 0, null, null);
        }
        call("clReleaseKernel", kernel);
    }

    public static void main(String[] arguments) {
        long[] platform = new long[1];
        long[] device = new long[1];
        call("clGetPlatformIDs", 1, platform, null);
        call("clGetDeviceIDs", platform[0], DEVICE_TYPE_ALL, 1, device, null);
        Pointer context = create("clCreateContext", null, 1, device, null, null, null);
        Pointer queue = create("clCreateCommandQueue", context, device[0], 0L, null);
        Pointer program = create("clCreateProgramWithSource", context, 1, new String[] {SOURCE}, null, null);
        call("clBuildProgram", program, 1, device, "", null, null);
        Pointer buffer = create("clCreateBuffer", context, MEM_READ_WRITE, 4 * ITEMS, null, null);

        launch(queue, program, "seed", buffer, 1);
        launch(queue, program, "iterate", buffer, ROUNDS);
        float[] first = new float[1];
        call("clEnqueueReadBuffer", queue, buffer, 1, 0L, 4L, first, 0, null, null);
        System.out.printf("after %d rounds, the map has settled at %.2f%n", ROUNDS, first[0]);

        call("clReleaseMemObject", buffer);
        call("clReleaseProgram", program);
        call("clReleaseCommandQueue", queue);
        call("clReleaseContext", context);
    }
}
