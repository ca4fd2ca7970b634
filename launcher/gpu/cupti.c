#include "launcher/gpu/cupti.h"

#include "common/clock.h"

#include <dlfcn.h>

enum { MEMORY_KILOHERTZ = 36, MEMORY_BUS_BITS }; /* attributes of a device */
enum { ERROR_BUSY = 26, ERROR_FORBIDDEN = 35, ERROR_FORBIDDEN_TO_GUEST = 40 };

struct cupti cupti;

static struct {
    int (*start)(unsigned flags);
    int (*count)(int *count);
    int (*device_at)(int *device, int index);
    int (*name)(char *name, int size, int device);
    int (*uuid)(uint8_t uuid[DEVICE_UUID_SIZE], int device);
    int (*attribute)(int *value, int attribute, int device);
} driver;

static int (*error_name)(int error, const char **name);

/* One that the loader finds comes first: it is the one that the user has chosen. */
static void *open_cupti(void)
{
    const char *home = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
    const char *const directories[] = {NULL, "lib64", "extras/CUPTI/lib64"};
    const char *const names[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so"};
    void *library = NULL;
    for (size_t i = 0; i < LENGTH(directories) * LENGTH(names) && !library; i++) {
        const char *directory = directories[i / LENGTH(names)], *name = names[i % LENGTH(names)];
        char *path OWNED = directory ? format("%s/%s/%s", home, directory, name) : NULL;
        library = dlopen(path ? path : name, RTLD_NOW);
    }
    return library;
}

#define FIND(pointer, library, symbol) (((pointer) = dlsym(library, symbol)) != NULL)

static bool start_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    return library && FIND(driver.start, library, "cuInit") &&
           FIND(driver.count, library, "cuDeviceGetCount") &&
           FIND(driver.device_at, library, "cuDeviceGet") &&
           FIND(driver.name, library, "cuDeviceGetName") &&
           FIND(driver.uuid, library, "cuDeviceGetUuid") &&
           FIND(driver.attribute, library, "cuDeviceGetAttribute") && driver.start(0) == 0;
}

static void list_gpus(nvidia_gpu_list *gpus)
{
    int count = 0;
    driver.count(&count);
    for (int i = 0; i < count; i++) {
        struct nvidia_gpu gpu = {.index = (size_t)i};
        uint8_t uuid[DEVICE_UUID_SIZE];
        int device, kilohertz = 0, bits = 0;
        if (driver.device_at(&device, i) || driver.name(gpu.name, sizeof gpu.name - 1, device) ||
            driver.uuid(uuid, device))
            continue;
        device_uuid_text(uuid, gpu.uuid);
        driver.attribute(&kilohertz, MEMORY_KILOHERTZ, device);
        driver.attribute(&bits, MEMORY_BUS_BITS, device);
        /* Data moves on both edges of the clock. */
        gpu.peak_bytes_per_second = 2000ULL * (uint64_t)kilohertz * (uint64_t)bits / 8;
        *PUSH(*gpus) = gpu;
    }
}

static uint64_t raw_clock_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC_RAW);
}

char *cupti_load(nvidia_gpu_list *gpus)
{
    int (*use_clock)(uint64_t(*clock)(void)), (*start)(struct cupti_head * head);
    if (start_driver())
        list_gpus(gpus);
    if (gpus->count == 0)
        return format("NVIDIA's driver shows no GPU here; see `nvidia-smi` and "
                      "CUDA_VISIBLE_DEVICES");
    void *library = open_cupti();
    bool is_whole = library && FIND(error_name, library, "cuptiGetResultString") &&
                    FIND(use_clock, library, "cuptiActivityRegisterTimestampCallback") &&
                    FIND(start, library, "cuptiProfilerInitialize");
#define FIND_FUNCTION(name, symbol, parameters) \
    is_whole = is_whole && FIND(cupti.name, library, #symbol);
    CUPTI_FUNCTIONS(FIND_FUNCTION)
    if (!is_whole)
        return format("%s; set CUDA_HOME or LD_LIBRARY_PATH to lead to that of CUDA 12.6 or later",
                      library ? "the libcupti.so that was found is too old"
                              : "libcupti.so was not found");
    int error = use_clock(raw_clock_ns);
    error = error ? error : start(&(struct cupti_head){sizeof(struct cupti_head), NULL});
    return error ? cupti_problem(error) : NULL;
}

char *cupti_problem(int error)
{
    const char *name = NULL;
    if (error == ERROR_FORBIDDEN || error == ERROR_FORBIDDEN_TO_GUEST)
        return format("the driver keeps them for root; load it with "
                      "NVreg_RestrictProfilingToAdminUsers=0");
    if (error == ERROR_BUSY)
        return format(
            "they have a reader already; unless that is another rank's calltap, pause it, "
            "as with `dcgmi profile --pause`");
    error_name(error, &name);
    return format("CUPTI gave %s; it needs a GPU from Turing on, no MIG, a driver as new as "
                  "itself, and no other reader",
                  name ? name : "an error with no name");
}
