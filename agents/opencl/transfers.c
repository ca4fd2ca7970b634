/* How many bytes a command moves, and which way. */
#include "agents/opencl/opencl.h"
#include "common/map.h"

#include <stdlib.h>

/* It has a `struct entry` of its own. */
#define entry hash_entry
#include <search.h>
#undef entry

#define TO_DEVICE "to_device"
#define TO_HOST "to_host"
#define ON_DEVICE "on_device"
#define ON_HOST "on_host"
#define NOWHERE "none"

struct mapping {
    struct mapping *earlier; /* at the same address */
    uint64_t bytes;
    bool written;
};

struct allocation {
    uintptr_t start, end;
};

static struct map mappings;
static void *allocations; /* of shared virtual memory, as a tree */
static int lock;

static int compare_ranges(const void *first, const void *second)
{
    const struct allocation *a = first, *b = second;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

/* The lock is held. */
static struct allocation *allocation_at(word address)
{
    struct allocation **found =
        tfind(&(struct allocation){address, address + 1}, &allocations, compare_ranges);
    return found ? *found : NULL;
}

/* 0 for the host's own memory. */
static uint64_t allocation_size(word address)
{
    calltap_lock(&lock);
    const struct allocation *allocation = allocation_at(address);
    uint64_t size = allocation ? allocation->end - allocation->start : 0;
    calltap_unlock(&lock);
    return size;
}

void transfers_free(const void *pointer)
{
    calltap_lock(&lock);
    struct allocation *allocation = allocation_at((word)pointer);
    if (allocation)
        tdelete(allocation, &allocations, compare_ranges);
    calltap_unlock(&lock);
    free(allocation);
}

static void add_allocation(word address, uint64_t size)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return;
    *allocation = (struct allocation){address, address + size};
    calltap_lock(&lock);
    struct allocation **found = tsearch(allocation, &allocations, compare_ranges);
    bool kept = found && *found == allocation;
    calltap_unlock(&lock);
    if (!kept)
        free(allocation);
}

/* Plus 1, or 0. */
static uint64_t bytes_in_arguments(const struct opencl_call *call)
{
    const struct opencl_function *function = call->function;
    size_t element = 1;
    if (function->size_at >= 0)
        return call->given[function->size_at] + 1;
    const size_t *region =
        function->region_at >= 0 ? (size_t *)call->given[function->region_at] : 0;
    if (!region || (function->image_at >= 0 &&
                    OWN(clGetImageInfo)((cl_mem)call->given[function->image_at],
                                        CL_IMAGE_ELEMENT_SIZE, sizeof element, &element, NULL)))
        return 0;
    return region[0] * region[1] * region[2] * element + 1;
}

static cl_map_flags map_flags(const struct opencl_call *call)
{
    return call->given[call->index == INDEX_clEnqueueSVMMap ? 2 : 3];
}

static void add_mapping(const struct opencl_call *call, word address)
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return;
    *mapping = (struct mapping){NULL, bytes_in_arguments(call), map_flags(call) != CL_MAP_READ};
    calltap_lock(&lock);
    mapping->earlier = map_get(&mappings, address);
    if (!map_put(&mappings, address, mapping))
        free(mapping);
    calltap_unlock(&lock);
}

static word unmapped_address(const struct opencl_call *call)
{
    return call->given[call->index == INDEX_clEnqueueSVMUnmap ? 1 : 2];
}

static void drop_mapping(word address)
{
    calltap_lock(&lock);
    struct mapping *mapping = map_take(&mappings, address);
    if (mapping && mapping->earlier)
        map_put(&mappings, address, mapping->earlier);
    calltap_unlock(&lock);
    free(mapping);
}

static void track(const struct opencl_call *call)
{
    switch (call->index) {
    case INDEX_clEnqueueMapBuffer:
    case INDEX_clEnqueueMapImage:
        add_mapping(call, call->result);
        break;
    case INDEX_clEnqueueSVMMap:
        add_mapping(call, call->given[3]);
        break;
    case INDEX_clEnqueueUnmapMemObject:
    case INDEX_clEnqueueSVMUnmap:
        drop_mapping(unmapped_address(call));
        break;
    case INDEX_clSVMAlloc:
    case INDEX_clDeviceMemAllocINTEL:
    case INDEX_clSharedMemAllocINTEL:
        add_allocation(call->result, call->given[call->function->size_at]);
        break;
    case INDEX_clEnqueueSVMFree:
        for (cl_uint i = 0; call->given[2] && i < (cl_uint)call->given[1]; i++)
            transfers_free(((void **)call->given[2])[i]);
        break;
    default:
        break;
    }
}

void transfers_track(const struct opencl_call *call)
{
    if (call->function->result != OBJECT &&
        (call->function->event_at < 0 || is_dispatch(call->index)))
        return;
    struct own_work work = own_work_begin(false);
    track(call);
    own_work_end(work);
}

static struct transfer describe_unmap(const struct opencl_call *call)
{
    struct transfer transfer = {0};
    calltap_lock(&lock);
    const struct mapping *mapping = map_get(&mappings, unmapped_address(call));
    if (mapping)
        transfer = (struct transfer){mapping->bytes, mapping->written ? TO_DEVICE : NOWHERE};
    calltap_unlock(&lock);
    return transfer;
}

/* The size of one of the things that a migration lists, or 0. */
static uint64_t migrated_size(const struct opencl_call *call, cl_uint index)
{
    word object = ((const word *)call->given[2])[index];
    size_t size = 0;
    if (call->index != INDEX_clEnqueueSVMMigrateMem)
        OWN(clGetMemObjectInfo)((cl_mem)object, CL_MEM_SIZE, sizeof size, &size, NULL);
    else if (!call->given[3] || !(size = ((const size_t *)call->given[3])[index]))
        size = allocation_size(object);
    return size;
}

static const char *migration_direction(cl_mem_migration_flags flags)
{
    return flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? NOWHERE
           : flags & CL_MIGRATE_MEM_OBJECT_HOST            ? TO_HOST
                                                           : TO_DEVICE;
}

static struct transfer describe_migration(const struct opencl_call *call, int flags_at)
{
    struct transfer transfer = {1, migration_direction(call->given[flags_at])};
    for (cl_uint i = 0; transfer.bytes && i < (cl_uint)call->given[1]; i++) {
        uint64_t size = migrated_size(call, i);
        transfer.bytes = size ? transfer.bytes + size : 0;
    }
    return transfer;
}

static const char *copy_direction(word to, word from)
{
    if (allocation_size(to))
        return allocation_size(from) ? ON_DEVICE : TO_DEVICE;
    return allocation_size(from) ? TO_HOST : ON_HOST;
}

struct transfer transfer_describe(const struct opencl_call *call)
{
    uint64_t bytes = bytes_in_arguments(call);
    switch (call->index) {
    case INDEX_clEnqueueReadBuffer:
    case INDEX_clEnqueueReadBufferRect:
    case INDEX_clEnqueueReadImage:
        return (struct transfer){bytes, TO_HOST};
    case INDEX_clEnqueueWriteBuffer:
    case INDEX_clEnqueueWriteBufferRect:
    case INDEX_clEnqueueWriteImage:
        return (struct transfer){bytes, TO_DEVICE};
    case INDEX_clEnqueueMapBuffer:
    case INDEX_clEnqueueMapImage:
    case INDEX_clEnqueueSVMMap:
        return (struct transfer){bytes, map_flags(call) & CL_MAP_WRITE_INVALIDATE_REGION ? NOWHERE
                                                                                         : TO_HOST};
    case INDEX_clEnqueueUnmapMemObject:
    case INDEX_clEnqueueSVMUnmap:
        return describe_unmap(call);
    case INDEX_clEnqueueMigrateMemObjects:
    case INDEX_clEnqueueMigrateMemObjectEXT:
        return describe_migration(call, 3);
    case INDEX_clEnqueueSVMMigrateMem:
        return describe_migration(call, 4);
    case INDEX_clEnqueueMigrateMemINTEL:
        return (struct transfer){bytes, migration_direction(call->given[3])};
    case INDEX_clEnqueueSVMMemcpy:
    case INDEX_clEnqueueMemcpyINTEL:
        return (struct transfer){bytes, copy_direction(call->given[2], call->given[3])};
    default:
        /* Copies and fills have a size. Frees, and objects that change hands, have none. */
        return (struct transfer){bytes, bytes ? ON_DEVICE : NOWHERE};
    }
}
