import com.sun.jna.Native;
import com.sun.jna.Pointer;

/** Prints the nanoseconds of a launch in its best batch, by JNA's direct mapping, its fastest. */
public final class Launches {
    private static final int BATCHES = 100;
    private static final int TURNS = 500;

    private Launches() {}

    private static native int clGetPlatformIDs(int count, long[] platforms, Pointer found);
    private static native int clGetDeviceIDs(long platform, long type, int count, long[] devices, Pointer found);
    private static native long clCreateContext(long properties, int count, long[] devices, long callback, long data, long error);
    private static native long clCreateCommandQueue(long context, long device, long properties, long error);
    private static native long clCreateProgramWithSource(long context, int count, Pointer sources, long lengths, long error);
    private static native int clBuildProgram(long program, int count, long[] devices, String options, long callback, long data);
    private static native long clCreateKernel(long program, String name, long error);
    private static native long clCreateBuffer(long context, long flags, long size, long host, long error);
    private static native int clSetKernelArg(long kernel, int index, long size, long[] value);
    private static native int clEnqueueNDRangeKernel(long queue, long kernel, int dimensions, long offset, long[] global, long local, int count, long events, long event);
    private static native int clFinish(long queue);

    public static void main(String[] words) {
        Native.register("libOpenCL.so.1");
        long[] platform = new long[1];
        long[] device = new long[1];
        clGetPlatformIDs(1, platform, null);
        clGetDeviceIDs(platform[0], 0xFFFFFFFFL, 1, device, null);
        long context = clCreateContext(0, 1, device, 0, 0, 0);
        long queue = clCreateCommandQueue(context, device[0], 0, 0);
        Pointer sources = new com.sun.jna.StringArray(new String[] {"kernel void bump(global int *x) { *x += 1; }"});
        long program = clCreateProgramWithSource(context, 1, sources, 0, 0);
        clBuildProgram(program, 1, device, "", 0, 0);
        long kernel = clCreateKernel(program, "bump", 0);
        long[] buffer = {clCreateBuffer(context, 1, 4, 0, 0)};
        long[] global = {1};
        long best = Long.MAX_VALUE;
        for (int batch = 0; batch < BATCHES; batch++) {
            long start = System.nanoTime();
            for (int turn = 0; turn < TURNS; turn++) {
                if ((clSetKernelArg(kernel, 0, 8, buffer) | clEnqueueNDRangeKernel(queue, kernel, 1, 0, global, 0, 0, 0, 0)) != 0) {
                    throw new IllegalStateException("a launch failed");
                }
            }
            clFinish(queue);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.println(best / TURNS);
    }
}
