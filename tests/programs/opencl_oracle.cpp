/* CAPABILITY THREADS SHARED_KIB: prints NVIDIA's own active warps for a range of launches. */
#if __has_include(<cuda_occupancy.h>) /* The linter runs where there is none, too. */
#include <cuda_occupancy.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    cudaOccDeviceProp device;
    const int capability = (int)strtol(argv[1], nullptr, 10);
    device.computeMajor = capability / 10;
    device.computeMinor = capability % 10;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = (int)strtol(argv[2], nullptr, 10);
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.sharedMemPerBlock = device.sharedMemPerBlockOptin = 48 << 10;
    device.sharedMemPerMultiprocessor = strtoul(argv[3], nullptr, 10) << 10;
    device.reservedSharedMemPerBlock = capability >= 80 ? 1024 : 0;
    device.numSms = 1;

    const cudaOccDeviceState state;
    for (int group : {1, 32, 33, 64, 96, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1024}) {
        for (int registers = 8; registers <= 255; registers += 13) {
            for (size_t local : {0, 1, 1000, 3000, 4096, 7200, 16384, 20000, 33000, 49152}) {
                cudaOccFuncAttributes kernel;
                cudaOccResult result;
                kernel.maxThreadsPerBlock = 1024;
                kernel.numRegs = registers;
                kernel.sharedSizeBytes = local;
                if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                            group, 0) != CUDA_OCC_SUCCESS)
                    return EXIT_FAILURE;
                if (result.activeBlocksPerMultiprocessor == 0)
                    continue; /* The driver would refuse it. */
                printf("NVIDIA %d %d %d 0 %zu 32 %d\n", capability, group, registers, local,
                       result.activeBlocksPerMultiprocessor * ((group + 31) / 32));
            }
        }
    }
    return EXIT_SUCCESS;
}
#endif
