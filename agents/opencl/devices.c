/* Devices: the name of each in the run, and what occupancy needs to know of it. */
#include "agents/opencl/opencl.h"

#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME_SIZE 256
#define MAX_PLATFORMS 16
#define UUID_KHR 0x106A
#define GFXIP_MAJOR_AMD 0x404A
#define ANSWERING_PLATFORMS "Portable Computing Language,NVIDIA CUDA,Intel(R) OpenCL,Oclgrind"

struct known_device {
    struct known_device *next;
    cl_device_id handle;
    char model[NAME_SIZE];
    unsigned namesakes; /* devices of that model which were used earlier */
    uint32_t name;      /* a blob */
    uint32_t epoch;     /* in which it was recorded */
};

static struct known_device *known;
static int lock;

/* Plus 1, or 0. Narrower answers fill the low bytes. */
static uint64_t ask(cl_device_id handle, cl_device_info name, size_t size)
{
    uint64_t value = 0;
    return OWN(clGetDeviceInfo)(handle, name, size, &value, NULL) ? 0 : value + 1;
}

static bool ask_name(cl_device_id handle, char name[NAME_SIZE])
{
    return OWN(clGetDeviceInfo)(handle, CL_DEVICE_NAME, NAME_SIZE, name, NULL) == CL_SUCCESS;
}

/* The name of a GPU that the program could have used, or 0. */
__attribute__((noinline)) static uint32_t find_gpu(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_device_id gpu;
    char name[NAME_SIZE];
    OWN(clGetPlatformIDs)(MAX_PLATFORMS, platforms, &count);
    if (count > MAX_PLATFORMS)
        NOTE_ONCE("it had over 16 OpenCL platforms; the others were not searched for a GPU");
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++)
        if (!OWN(clGetDeviceIDs)(platforms[i], CL_DEVICE_TYPE_GPU, 1, &gpu, NULL) &&
            ask(gpu, CL_DEVICE_AVAILABLE, sizeof(cl_bool)) == CL_TRUE + 1 && ask_name(gpu, name))
            return calltap_text(name);
    return 0;
}

/* A blob, or 0. */
__attribute__((noinline)) static uint32_t find_uuid(cl_device_id handle)
{
    uint8_t uuid[DEVICE_UUID_SIZE];
    char text[DEVICE_UUID_TEXT_SIZE];
    if (OWN(clGetDeviceInfo)(handle, UUID_KHR, sizeof uuid, uuid, NULL))
        return 0;
    device_uuid_text(uuid, text);
    return calltap_text(text);
}

__attribute__((noinline)) static void record(const struct device *device)
{
    static struct function fact;
    cl_device_id handle = device->handle;
    bool gpu = device->type & CL_DEVICE_TYPE_GPU;
    bool nvidia = gpu && device->vendor == VENDOR_NVIDIA, amd = gpu && device->vendor == VENDOR_AMD;
    uint64_t values[DEVICE_FIELD_COUNT] = {
        [DEVICE_NAME] = device->name,
        [DEVICE_TYPE] = device->type,
        [DEVICE_VENDOR] = device->vendor,
        [DEVICE_UNITS] = ask(handle, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint)),
        [DEVICE_LOCAL_MEMORY] = ask(handle, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong)),
        [DEVICE_GPU] = !gpu && (device->type & CL_DEVICE_TYPE_CPU) ? find_gpu() : 0,
        [DEVICE_OCCUPANCY] = opencl_settings.occupancy,
    };
    if (nvidia) {
        values[DEVICE_MAJOR] = ask(handle, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, sizeof(cl_uint));
        values[DEVICE_MINOR] = ask(handle, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, sizeof(cl_uint));
        values[DEVICE_UUID] = find_uuid(handle);
    } else if (amd) {
        values[DEVICE_MAJOR] = ask(handle, GFXIP_MAJOR_AMD, sizeof(cl_uint));
    }
    opencl_fact(&fact, OPENCL_PROTOTYPE(DEVICE, device), NULL, values);
}

/* The lock is held. A sub-device's handle may come again, as another device's. */
static struct known_device *find_or_add(cl_device_id handle, const char *model)
{
    unsigned namesakes = 0;
    struct known_device *device = known;
    for (; device; device = device->next) {
        if (strcmp(device->model, model) == 0 && device->handle == handle)
            return device;
        namesakes += strcmp(device->model, model) == 0;
    }
    if (!(device = malloc(sizeof *device)))
        return NULL;
    *device = (struct known_device){known, handle, .namesakes = namesakes};
    stpcpy(device->model, model);
    return known = device;
}

/* Two devices of one model are told apart as "NAME" and "NAME #2". */
static void store_name(void *context)
{
    struct known_device *device = context;
    char name[NAME_SIZE + 16];
    snprintf(name, sizeof name, "%s #%u", device->model, device->namesakes + 1);
    device->name = calltap_text(device->namesakes ? name : device->model);
}

/* NULL when it has no name, or memory has run out. */
__attribute__((noinline)) static struct known_device *identify(cl_device_id handle)
{
    char model[NAME_SIZE];
    if (!ask_name(handle, model)) {
        NOTE_ONCE("a device did not tell its name, or has one of over 255 bytes");
        return NULL;
    }
    calltap_lock(&lock);
    struct known_device *found = find_or_add(handle, model);
    calltap_unlock(&lock);
    if (found)
        calltap_section(store_name, found);
    return found;
}

/* Rusticl 22.3 is one that holds the event's lock, so that any query of it would never return. */
static void judge_platform(void *context)
{
    struct device *device = context;
    char name[NAME_SIZE] = "";
    cl_platform_id platform = NULL;
    if (!OWN(clGetDeviceInfo)(device->handle, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform,
                              NULL))
        OWN(clGetPlatformInfo)(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    device->answers_in_callbacks = span_matches_any(span_of(name), ANSWERING_PLATFORMS);
}

struct device device_describe(cl_device_id handle)
{
    struct device device = {handle, .name = UNKNOWN_BLOB};
    OWN(clGetDeviceInfo)(handle, CL_DEVICE_TYPE, sizeof device.type, &device.type, NULL);
    OWN(clGetDeviceInfo)(handle, CL_DEVICE_VENDOR_ID, sizeof device.vendor, &device.vendor, NULL);
    device.batches = device.type & CL_DEVICE_TYPE_GPU &&
                     (device.vendor == VENDOR_AMD || device.vendor == VENDOR_INTEL);
    if (!device.batches)
        calltap_section(judge_platform, &device);
    struct known_device *found = identify(handle);
    if (!found)
        return device;
    device.name = found->name;
    if (__atomic_exchange_n(&found->epoch, calltap_recorder.epoch, __ATOMIC_RELAXED) !=
        calltap_recorder.epoch)
        record(&device);
    return device;
}
