/* Kernels: the name and the needs of each, asked once and not at every launch. */
#include "agents/opencl/opencl.h"
#include "common/map.h"

#include <stdlib.h>

struct kernel {
    cl_device_id device;
    uint32_t epoch;
    uint64_t resizings; /* when its local memory was last asked for */
    struct kernel_blobs blobs;
    struct kernel_resources resources;
    struct thinning *thinning;
};

static struct map kernels;
static struct map thinnings; /* by name, since some programs make a kernel anew for each launch */
static uint32_t thinnings_epoch;
static int lock;
static uint64_t resizings;

void kernels_resized(void)
{
    __atomic_fetch_add(&resizings, 1, __ATOMIC_RELAXED);
}

void kernel_forget(cl_kernel handle)
{
    calltap_lock(&lock);
    struct kernel *kernel = map_take(&kernels, (uintptr_t)handle);
    calltap_unlock(&lock);
    free(kernel);
}

/* The first of up to three numbers, plus 1; or 0. */
static uint64_t ask(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name)
{
    uint64_t values[3] = {0};
    size_t size = name == CL_KERNEL_COMPILE_WORK_GROUP_SIZE ? sizeof values : sizeof *values;
    return OWN(clGetKernelWorkGroupInfo)(handle, device, name, size, values, NULL) ? 0
                                                                                   : values[0] + 1;
}

static void ask_all(cl_kernel handle, const struct device *device, struct kernel *kernel)
{
    size_t size;
    *kernel = (struct kernel){device->handle, calltap_recorder.epoch, .blobs.name = UNKNOWN_BLOB};
    kernel->resources = (struct kernel_resources){
        .private_memory = ask(handle, device->handle, CL_KERNEL_PRIVATE_MEM_SIZE),
        .group_limit = ask(handle, device->handle, CL_KERNEL_WORK_GROUP_SIZE),
        .group_multiple = ask(handle, device->handle, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
        .required_group = ask(handle, device->handle, CL_KERNEL_COMPILE_WORK_GROUP_SIZE),
    };
    char *name =
        OWN(clGetKernelInfo)(handle, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) ? NULL : malloc(size);
    if (name && !OWN(clGetKernelInfo)(handle, CL_KERNEL_FUNCTION_NAME, size, name, NULL)) {
        kernel->blobs.name = calltap_text(name);
        registers_find(handle, name, device, &kernel->resources);
    }
    free(name);
}

/* The lock is held. A forked child's commands may still refer to the parent's, so none is freed. */
static struct thinning *thinning_named(uint32_t name)
{
    if (thinnings_epoch != calltap_recorder.epoch)
        map_clear(&thinnings, NULL);
    thinnings_epoch = calltap_recorder.epoch;
    if (!name || name == UNKNOWN_BLOB)
        return NULL;
    struct thinning *thinning = map_get(&thinnings, name);
    if (!thinning && (thinning = calloc(1, sizeof *thinning)) &&
        !map_put(&thinnings, name, thinning)) {
        free(thinning);
        thinning = NULL;
    }
    return thinning;
}

static void keep(cl_kernel handle, const struct kernel *kernel)
{
    calltap_lock(&lock);
    struct kernel *kept = map_get(&kernels, (uintptr_t)handle);
    if (!kept && (kept = malloc(sizeof *kept)) && !map_put(&kernels, (uintptr_t)handle, kept)) {
        free(kept);
        kept = NULL;
    }
    if (kept) {
        *kept = *kernel;
        kept->thinning = thinning_named(kernel->blobs.name);
    }
    calltap_unlock(&lock);
}

void kernel_created(cl_kernel handle, uint32_t name)
{
    struct own_work work = own_work_begin(false);
    keep(handle, &(struct kernel){.epoch = calltap_recorder.epoch, .blobs.name = name});
    own_work_end(work);
}

struct thinning *kernel_thin(cl_kernel handle, unsigned *weight)
{
    calltap_lock(&lock);
    const struct kernel *kept = map_get(&kernels, (uintptr_t)handle);
    struct thinning *thinning =
        kept && kept->epoch == calltap_recorder.epoch ? kept->thinning : NULL;
    if (thinning)
        *weight = thinning_next(thinning);
    calltap_unlock(&lock);
    return thinning;
}

static bool is_of(const struct kernel *kept, const struct device *device)
{
    return kept && kept->device == device->handle && kept->epoch == calltap_recorder.epoch;
}

bool kernel_launching(cl_kernel handle, const struct queue *queue, struct enqueue *enqueue)
{
    struct launch_counting *launch = &enqueue->launch;
    bool is_counted = queue_has_counters(queue), is_thinned = is_counted && counters_are_thinned();
    *launch = (struct launch_counting){.is_counted = is_counted,
                                       .weight = is_counted ? WEIGHT_EXACT : WEIGHT_UNREAD};
    calltap_lock(&lock);
    const struct kernel *kept = map_get(&kernels, (uintptr_t)handle);
    bool known = is_of(kept, &queue->device) &&
                 kept->resizings == __atomic_load_n(&resizings, __ATOMIC_RELAXED);
    if (known) {
        enqueue->kernel = kept->blobs;
        if (is_thinned && (launch->thinning = kept->thinning))
            launch->weight = thinning_next(launch->thinning);
    }
    calltap_unlock(&lock);
    return known;
}

struct kernel_blobs kernel_describe(cl_kernel handle, const struct device *device)
{
    struct kernel kernel;
    uint64_t now = __atomic_load_n(&resizings, __ATOMIC_RELAXED);
    calltap_lock(&lock);
    const struct kernel *kept = map_get(&kernels, (uintptr_t)handle);
    bool known = is_of(kept, device);
    if (known)
        kernel = *kept;
    calltap_unlock(&lock);
    if (LIKELY(known && kernel.resizings == now))
        return kernel.blobs;
    if (!known)
        ask_all(handle, device, &kernel);
    kernel.resizings = now;
    kernel.resources.local_memory = ask(handle, device->handle, CL_KERNEL_LOCAL_MEM_SIZE);
    kernel.blobs.resources = calltap_blob(&kernel.resources, sizeof kernel.resources);
    keep(handle, &kernel);
    return kernel.blobs;
}
