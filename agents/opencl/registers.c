/*
 * The registers of a kernel, for which OpenCL has no query. AMD's code objects hold them, and
 * NVIDIA's compiler logs them when asked.
 */
#include "agents/opencl/opencl.h"
#include "common/map.h"

#include <stdio.h>
#include <stdlib.h>

#define NVIDIA_MARK "Used "

/* What a program's compiler left for one device: a code object, or a log. */
struct evidence {
    struct evidence *next; /* for another device */
    cl_device_id device;
    char *data;
    size_t size;
};

static struct map programs;
static int lock;

/* ---- AMD: the metadata is MessagePack, and each kernel's keys are in alphabetical order ---- */

static void read_code_object(cl_program program, struct evidence *evidence)
{
    cl_uint count = 0;
    OWN(clGetProgramInfo)(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL);
    const size_t size = count * sizeof(size_t);
    cl_device_id *devices = calloc(count + 1, sizeof(cl_device_id));
    size_t *sizes = calloc(count + 1, sizeof *sizes);
    char **binaries = calloc(count + 1, sizeof *binaries);
    bool whole = devices && sizes && binaries &&
                 !OWN(clGetProgramInfo)(program, CL_PROGRAM_DEVICES, size, devices, NULL) &&
                 !OWN(clGetProgramInfo)(program, CL_PROGRAM_BINARY_SIZES, size, sizes, NULL);
    for (cl_uint i = 0; whole && i < count; i++)
        whole = (binaries[i] = malloc(sizes[i] + 1)) != NULL;
    whole = whole && !OWN(clGetProgramInfo)(program, CL_PROGRAM_BINARIES, size, binaries, NULL);
    for (cl_uint i = 0; binaries && i < count; i++) {
        if (whole && devices[i] == evidence->device && !evidence->data) {
            evidence->data = binaries[i];
            evidence->size = sizes[i];
        } else {
            free(binaries[i]);
        }
    }
    free(devices);
    free(sizes);
    free(binaries);
}

/* What follows the first `mark`. It is empty when there is none. */
static struct span after(struct span text, const char *mark)
{
    const char *found = text.size ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    size_t skipped = found ? (size_t)(found - text.data) + strlen(mark) : text.size;
    return (struct span){text.data + skipped, text.size - skipped};
}

/* Plus 1, or 0. */
static uint64_t packed_number(struct span text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (text.size < 3)
        return 0;
    return bytes[0] < 0x80    ? bytes[0] + 1U
           : bytes[0] == 0xCC ? bytes[1] + 1U
           : bytes[0] == 0xCD ? (bytes[1] << 8 | bytes[2]) + 1U
                              : 0;
}

/* The kernel's own `.name`, unlike an argument's, comes right before this key. */
static struct span after_packed_name(struct span code, const char *name)
{
    static const char next_key[] = "\xBB.private_segment_fixed_size";
    for (struct span rest = after(code, "\xA5.name"); rest.size; rest = after(rest, "\xA5.name")) {
        size_t length = strlen(name), head = length < 32 ? 1 : length < 256 ? 2 : 3;
        if (rest.size > head + length + sizeof next_key &&
            memcmp(rest.data + head, name, length) == 0 &&
            memcmp(rest.data + head + length, next_key, sizeof next_key - 1) == 0)
            return rest;
    }
    return (struct span){code.data, 0};
}

static void find_in_code_object(struct span code, const char *name,
                                struct kernel_resources *resources)
{
    struct span rest = after_packed_name(code, name);
    resources->scalar_registers = packed_number(after(rest, "\xAB.sgpr_count"));
    resources->registers = packed_number(after(rest, "\xAB.vgpr_count"));
    resources->wave_size = packed_number(after(rest, "\xAF.wavefront_size"));
}

/* ---- NVIDIA ---- */

/*
 * A copy is built, so that the program's own options and log stay as they are. The driver logs
 * nothing for what is in its cache, so the copy has a kernel that was never seen before.
 */
static char *log_of_copy(cl_program program, cl_device_id device)
{
    char *source = program_text(program, NULL, CL_PROGRAM_SOURCE);
    char *given = program_text(program, device, CL_PROGRAM_BUILD_OPTIONS), *options, *log = NULL;
    char novelty[64];
    cl_context context;
    snprintf(novelty, sizeof novelty, "\n__kernel void calltap_%llx(void) {}\n",
             (unsigned long long)clock_ns(CLOCK_REALTIME));
    if (source &&
        !OWN(clGetProgramInfo)(program, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, NULL) &&
        asprintf(&options, "%s -cl-nv-verbose", given ? given : "") > 0) {
        cl_program copy = OWN(clCreateProgramWithSource)(
            context, 2, (const char *[]){source, novelty}, NULL, NULL);
        if (copy && !OWN(clBuildProgram)(copy, 1, &device, options, NULL, NULL))
            log = program_text(copy, device, CL_PROGRAM_BUILD_LOG);
        if (copy)
            OWN(clReleaseProgram)(copy);
        free(options);
    }
    free(source);
    free(given);
    return log;
}

static void read_log(cl_program program, struct evidence *evidence)
{
    evidence->data = program_text(program, evidence->device, CL_PROGRAM_BUILD_LOG);
    if (opencl_settings.occupancy && !(evidence->data && strstr(evidence->data, NVIDIA_MARK))) {
        free(evidence->data);
        evidence->data = log_of_copy(program, evidence->device);
    }
    evidence->size = span_of(evidence->data).size;
}

static void find_in_log(struct span log, const char *name, struct kernel_resources *resources)
{
    char *heading, *end;
    if (asprintf(&heading, "entry function '%s'", name) < 0)
        return;
    struct span rest = after(after(log, heading), NVIDIA_MARK);
    uint64_t registers = rest.size ? strtoull(rest.data, &end, 10) : 0;
    if (registers && strncmp(end, " registers", strlen(" registers")) == 0)
        resources->registers = registers + 1;
    free(heading);
}

/* ---- Both ---- */

/* The lock is held. False when the program has not been read for this device. */
static bool find_in_kept(cl_program program, const char *name, const struct device *device,
                         struct kernel_resources *resources)
{
    const struct evidence *evidence = map_get(&programs, (uintptr_t)program);
    while (evidence && evidence->device != device->handle)
        evidence = evidence->next;
    if (evidence && evidence->data)
        (device->vendor == VENDOR_AMD ? find_in_code_object : find_in_log)(
            (struct span){evidence->data, evidence->size}, name, resources);
    return evidence != NULL;
}

void registers_find(cl_kernel kernel, const char *name, const struct device *device,
                    struct kernel_resources *resources)
{
    cl_program program;
    if (!(device->type & CL_DEVICE_TYPE_GPU) ||
        (device->vendor != VENDOR_AMD && device->vendor != VENDOR_NVIDIA) ||
        OWN(clGetKernelInfo)(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL))
        return;
    calltap_lock(&lock);
    bool kept = find_in_kept(program, name, device, resources);
    calltap_unlock(&lock);
    struct evidence *evidence = kept ? NULL : calloc(1, sizeof *evidence);
    if (!evidence)
        return;
    evidence->device = device->handle;
    (device->vendor == VENDOR_AMD ? read_code_object : read_log)(program, evidence);
    calltap_lock(&lock);
    evidence->next = map_get(&programs, (uintptr_t)program);
    if (map_put(&programs, (uintptr_t)program, evidence)) {
        find_in_kept(program, name, device, resources);
    } else {
        free(evidence->data);
        free(evidence);
    }
    calltap_unlock(&lock);
}

void registers_forget(cl_program program)
{
    calltap_lock(&lock);
    struct evidence *evidence = map_take(&programs, (uintptr_t)program);
    calltap_unlock(&lock);
    for (struct evidence *next; evidence; evidence = next) {
        next = evidence->next;
        free(evidence->data);
        free(evidence);
    }
}
