/*
 * A driver for tests that have no GPU: PoCL, with some answers changed. Variables say which:
 *
 *   GPU_POCL     the library to load
 *   GPU_VENDOR, GPU_NAME, GPU_CAPABILITY   what the device claims to be
 *   GPU_PLATFORM the name of its platform
 *   GPU_STRICT   if set, it ends a program that calls it in a callback, or flushes by accident
 *   GPU_LOG      a file with the log of a source that is new, and built with -cl-nv-verbose
 *   GPU_BINARY   a file with the binary of any program
 *   GPU_CLOCK    nanoseconds to add to the device's times
 *   GPU_ENTRY    the function to call in each library of CL_AGENT, as AMD's runtimes do
 */
#include "check.h"

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#include <CL/cl_icd.h>

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

static cl_icd_dispatch real, *table;
static cl_program verbose;

static cl_int answer(const void *data, size_t size, size_t room, void *value, size_t *size_ret)
{
    if (value && room < size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, size);
    if (size_ret)
        *size_ret = size;
    return CL_SUCCESS;
}

#define ANSWER(type, given) answer(&(type){(type)(given)}, sizeof(type), room, value, size_ret)

static long setting(const char *name)
{
    const char *value = getenv(name);
    return value ? number(value) : 0;
}

static size_t read_file(const char *variable, char **data)
{
    static char contents[65536];
    FILE *file = fopen(getenv(variable), "rb");
    CHECK(file);
    size_t size = fread(*data = contents, 1, sizeof contents - 1, file);
    contents[size] = '\0';
    fclose(file);
    return size;
}

static cl_int device_info(cl_device_id device, cl_uint name, size_t room, void *value,
                          size_t *size_ret)
{
    const char *model = getenv("GPU_NAME");
    switch (model ? name : 0) {
    case CL_DEVICE_TYPE:
        return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_VENDOR_ID:
        return ANSWER(cl_uint, setting("GPU_VENDOR"));
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return ANSWER(cl_uint, 2);
    case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV:
        return ANSWER(cl_uint, setting("GPU_CAPABILITY") / 10);
    case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV:
        return ANSWER(cl_uint, setting("GPU_CAPABILITY") % 10);
    case CL_DEVICE_UUID_KHR:
        return answer("sixteen bytes...", CL_UUID_SIZE_KHR, room, value, size_ret);
    case CL_DEVICE_NAME:
        return answer(model, strlen(model) + 1, room, value, size_ret);
    default:
        return real.clGetDeviceInfo(device, name, room, value, size_ret);
    }
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void(CL_CALLBACK *notify)(cl_program, void *), void *data)
{
    if (!options || !strstr(options, "-cl-nv-verbose"))
        return real.clBuildProgram(program, count, devices, options, notify, data);
    /* Only the log of this one is wanted. What the tests' own source gives is in the cache. */
    char source[4096];
    CHECK(!real.clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof source, source, NULL));
    verbose = strstr(source, "__kernel") ? program : NULL;
    return CL_SUCCESS;
}

static cl_int build_info(cl_program program, cl_device_id device, cl_uint name, size_t room,
                         void *value, size_t *size_ret)
{
    char *log;
    if (program != verbose || name != CL_PROGRAM_BUILD_LOG)
        return real.clGetProgramBuildInfo(program, device, name, room, value, size_ret);
    size_t size = read_file("GPU_LOG", &log);
    return answer(log, size + 1, room, value, size_ret);
}

static cl_int program_info(cl_program program, cl_uint name, size_t room, void *value,
                           size_t *size_ret)
{
    char *binary;
    if (!getenv("GPU_BINARY") || (name != CL_PROGRAM_BINARY_SIZES && name != CL_PROGRAM_BINARIES))
        return real.clGetProgramInfo(program, name, room, value, size_ret);
    size_t size = read_file("GPU_BINARY", &binary);
    return name == CL_PROGRAM_BINARY_SIZES ? ANSWER(size_t, size)
                                           : answer(binary, size, size, *(char **)value, NULL);
}

static cl_int event_times(cl_event event, cl_uint name, size_t room, void *value, size_t *size_ret)
{
    cl_int error = real.clGetEventProfilingInfo(event, name, room, value, size_ret);
    if (!error && value)
        *(cl_ulong *)value += (cl_ulong)setting("GPU_CLOCK");
    return error;
}

/* PoCL lacks this. It claims to switch anything, but only tells what the queue has. */
static cl_int set_property(cl_command_queue queue, cl_command_queue_properties properties,
                           cl_bool enable, cl_command_queue_properties *old)
{
    (void)properties, (void)enable;
    return real.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof *old, old, NULL);
}

static const char *greet(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + b + c + d + e + f == 21 && g == 7 && h == 8 ? "disguise" : "garbled";
}

static void *extension(cl_platform_id platform, const char *name)
{
    return strcmp(name, "clGreetTEST") == 0
               ? (void *)greet
               : real.clGetExtensionFunctionAddressForPlatform(platform, name);
}

static cl_int get_table(void *runtime, void *into, size_t size)
{
    (void)runtime;
    return answer(table, size, size, into, NULL);
}

static cl_int set_table(void *runtime, const void *from, size_t size)
{
    (void)runtime;
    return answer(from, size, sizeof *table, table, NULL);
}

static cl_int platform_info(cl_platform_id platform, cl_uint name, size_t room, void *value,
                            size_t *size_ret)
{
    const char *claimed = getenv("GPU_PLATFORM");
    return claimed && name == CL_PLATFORM_NAME
               ? answer(claimed, strlen(claimed) + 1, room, value, size_ret)
               : real.clGetPlatformInfo(platform, name, room, value, size_ret);
}

/* ---- As strict as Rusticl about callbacks, and on a GPU as quick to flush as ROCm ---- */

static __thread bool in_callback;
static bool has_flushed;

struct callback {
    void(CL_CALLBACK *function)(cl_event, cl_int, void *);
    void *data;
};

static void CL_CALLBACK run_callback(cl_event event, cl_int status, void *data)
{
    struct callback *callback = data;
    in_callback = true;
    callback->function(event, status, callback->data);
    in_callback = false;
    free(callback);
}

static void check_flushes_nothing(cl_event event)
{
    cl_int status;
    CHECK(!real.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                               NULL));
    CHECK(!getenv("GPU_NAME") || has_flushed || status <= CL_COMPLETE);
}

static cl_int set_callback(cl_event event, cl_int status,
                           void(CL_CALLBACK *function)(cl_event, cl_int, void *), void *data)
{
    struct callback *callback = malloc(sizeof *callback);
    CHECK(callback);
    check_flushes_nothing(event);
    *callback = (struct callback){function, data};
    return real.clSetEventCallback(event, status, run_callback, callback);
}

static cl_int event_info(cl_event event, cl_uint name, size_t room, void *value, size_t *size_ret)
{
    CHECK(!in_callback);
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS)
        check_flushes_nothing(event);
    return real.clGetEventInfo(event, name, room, value, size_ret);
}

static cl_int release_event(cl_event event)
{
    CHECK(!in_callback);
    return real.clReleaseEvent(event);
}

static cl_int finish(cl_command_queue queue)
{
    has_flushed = true;
    return real.clFinish(queue);
}

static void be_strict(void)
{
    table->clSetEventCallback = set_callback;
    table->clGetEventInfo = event_info;
    table->clReleaseEvent = release_event;
    table->clFinish = finish;
}

static void load_agents(const char *entry)
{
    static void *runtime[9] = {[7] = get_table, set_table};
    const char *agents = getenv("CL_AGENT");
    CHECK(agents);
    char *list = strdup(agents), *rest = list;
    for (const char *path; (path = strsep(&rest, ","));) {
        cl_int (*on_load)(void *runtime) = dlsym(dlopen(path, RTLD_NOW), entry);
        CHECK(on_load && on_load(runtime) == CL_SUCCESS);
    }
    free(list);
}

static void disguise(cl_platform_id platform)
{
    table = *(cl_icd_dispatch **)platform;
    real = *table;
    uintptr_t offset = (uintptr_t)table % (uintptr_t)getpagesize();
    CHECK(!mprotect((char *)table - offset, offset + sizeof *table, PROT_READ | PROT_WRITE));
    table->clGetDeviceInfo = device_info;
    table->clBuildProgram = build;
    table->clGetProgramBuildInfo = build_info;
    table->clGetProgramInfo = program_info;
    table->clGetEventProfilingInfo = event_times;
    table->clSetCommandQueueProperty = set_property;
    table->clGetExtensionFunctionAddressForPlatform = extension;
    table->clGetPlatformInfo = platform_info;
    if (getenv("GPU_STRICT"))
        be_strict();
    if (getenv("GPU_ENTRY"))
        load_agents(getenv("GPU_ENTRY"));
}

void *clGetExtensionFunctionAddress(const char *name)
{
    void *(*find)(const char *) =
        dlsym(dlopen(getenv("GPU_POCL"), RTLD_NOW), "clGetExtensionFunctionAddress");
    cl_platform_id platform;
    if (!table && !((clIcdGetPlatformIDsKHR_fn)find("clIcdGetPlatformIDsKHR"))(1, &platform, NULL))
        disguise(platform);
    return find(name);
}
