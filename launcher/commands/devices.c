/* The loader is opened at run time, and its few constants are here, so calltap needs no OpenCL. */
#include "launcher/commands/devices.h"

#include "analysis/device/occupancy.h"

#include <dlfcn.h>

#define MOST 64
#define NAME_SIZE 256

enum {
    PLATFORM_NAME = 0x0902,
    DEVICE_TYPE = 0x1000,
    DEVICE_VENDOR_ID = 0x1001,
    DEVICE_COMPUTE_UNITS = 0x1002,
    DEVICE_MEMORY = 0x101F,
    DEVICE_NAME = 0x102B,
    NVIDIA_MAJOR = 0x4000,
    NVIDIA_MINOR = 0x4001,
    AMD_GFXIP = 0x404A,
};

typedef int32_t query(void *object, uint32_t name, size_t size, void *value, size_t *size_ret);

struct loader {
    int32_t (*platforms)(uint32_t room, void **platforms, uint32_t *count);
    int32_t (*devices)(void *platform, uint64_t type, uint32_t room, void **devices,
                       uint32_t *count);
    query *platform_info, *device_info;
};

static int64_t number(const struct loader *loader, void *device, uint32_t name, size_t size)
{
    int64_t value = 0;
    return loader->device_info(device, name, size, &value, NULL) ? -1 : value;
}

static void add_device(struct text *text, const struct loader *loader, void *platform, void *device)
{
    char name[NAME_SIZE] = "", platform_name[NAME_SIZE] = "";
    struct gpu_model model;
    loader->device_info(device, DEVICE_NAME, sizeof name - 1, name, NULL);
    loader->platform_info(platform, PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
    uint64_t type = (uint64_t)number(loader, device, DEVICE_TYPE, sizeof(uint64_t));
    int64_t vendor = number(loader, device, DEVICE_VENDOR_ID, sizeof(uint32_t));
    uint32_t major = vendor == VENDOR_AMD ? AMD_GFXIP : NVIDIA_MAJOR;
    bool has_model = gpu_model_find(
        &(struct gpu_identity){type, vendor, name, number(loader, device, major, sizeof(uint32_t)),
                               number(loader, device, NVIDIA_MINOR, sizeof(uint32_t))},
        &model);
    text_printf(text, "  %-18s ", type ? device_type_name(type) : "?");
    text_add_printable(text, span_of(name));
    text_add(text, " (");
    text_add_printable(text, span_of(platform_name));
    text_printf(text, ")\n  %-18s compute units: %lld; memory: %s; occupancy: %s\n", "",
                (long long)number(loader, device, DEVICE_COMPUTE_UNITS, sizeof(uint32_t)),
                brief_bytes((double)number(loader, device, DEVICE_MEMORY, sizeof(uint64_t))).text,
                has_model ? "by waves" : "by compute units");
}

void devices_describe(struct text *text)
{
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL), *platforms[MOST],
         *devices[MOST];
    uint32_t platform_count = 0, total = 0;
    text_add(text, "\nOpenCL devices\n");
    if (!library) {
        text_add(text, "  none: there is no libOpenCL.so.1 (install ocl-icd-libopencl1)\n");
        return;
    }
    const struct loader loader = {
        dlsym(library, "clGetPlatformIDs"), dlsym(library, "clGetDeviceIDs"),
        dlsym(library, "clGetPlatformInfo"), dlsym(library, "clGetDeviceInfo")};
    loader.platforms(MOST, platforms, &platform_count);
    for (uint32_t i = 0; i < platform_count && i < MOST; i++) {
        uint32_t count = 0;
        loader.devices(platforms[i], UINT32_MAX, MOST, devices, &count);
        for (uint32_t j = 0; j < count && j < MOST; j++, total++)
            add_device(text, &loader, platforms[i], devices[j]);
    }
    if (total == 0)
        text_add(text, "  none (install your GPU's driver, or pocl-opencl-icd for the CPU)\n");
}
