/* Each kernel's launch shapes, and their occupancy. */
#include "analysis/device/steps.h"
#include "common/kernel_resources.h"

#define MAX_ITEMS (1LL << 50)

static struct bytes blob_bytes(const struct fact *fact, int field)
{
    const struct blob *blob = process_blob(fact->process, fact_field(fact, field));
    return blob ? (struct bytes){blob->bytes, blob->size} : (struct bytes){0};
}

/* False for none, and for sizes that no device would take. */
static bool read_sizes(struct bytes blob, int64_t sizes[3])
{
    int64_t product = 1;
    sizes[0] = sizes[1] = sizes[2] = 1;
    if (blob.size == 0 || blob.size > 3 * sizeof *sizes)
        return false;
    memcpy(sizes, blob.data, blob.size);
    for (int i = 0; i < 3; product *= sizes[i++])
        if (sizes[i] <= 0 || sizes[i] > MAX_ITEMS / product)
            return false;
    return true;
}

static int64_t need(uint64_t stored)
{
    return stored && stored <= INT32_MAX ? (int64_t)stored - 1 : UNKNOWN;
}

static void describe(struct device_analysis *analysis, const struct fact *fact, struct shape *shape)
{
    struct kernel_resources resources = {0};
    struct bytes blob = blob_bytes(fact, ENQUEUED_RESOURCES);
    if (blob.size)
        memcpy(&resources, blob.data, blob.size < sizeof resources ? blob.size : sizeof resources);
    shape->kernel = blob_text(fact->process, fact_field(fact, ENQUEUED_KERNEL));
    shape->global_size = fact_text(analysis, fact, ENQUEUED_GLOBAL);
    shape->local_size = fact_text(analysis, fact, ENQUEUED_LOCAL);
    shape->needs = (struct launch_needs){.local_memory = need(resources.local_memory),
                                         .registers = need(resources.registers),
                                         .scalar_registers = need(resources.scalar_registers),
                                         .wave_size = need(resources.wave_size),
                                         .group_limit = need(resources.group_limit),
                                         .group_multiple = need(resources.group_multiple)};
    shape->private_memory = need(resources.private_memory);
    shape->size_required = need(resources.required_group) > 0;
    shape->has_global = read_sizes(blob_bytes(fact, ENQUEUED_GLOBAL), shape->needs.global);
    shape->has_local = read_sizes(blob_bytes(fact, ENQUEUED_LOCAL), shape->needs.local);
    shape->dimensions = blob_bytes(fact, ENQUEUED_GLOBAL).size / sizeof(uint64_t);
}

struct shape *shape_of(struct device_analysis *analysis, const struct fact *fact,
                       const struct command *command)
{
    /* By contents, as the trace may define the same bytes twice. */
    struct text *key = &analysis->state->key;
    key->size = 0;
    text_add_span(key, KEY_OF((uintptr_t){(uintptr_t)command->device}));
    for (int field = ENQUEUED_KERNEL; field <= ENQUEUED_RESOURCES; field++) {
        struct bytes blob = blob_bytes(fact, field);
        text_add_span(key, KEY_OF(blob.size));
        text_add_span(key, (struct span){(const char *)blob.data, blob.size});
    }
    struct shape *shape =
        dictionary_value(&analysis->shapes, (struct span){key->data, key->size}, sizeof *shape);
    if (!shape->device) {
        *shape = (struct shape){command->device, .call_site = command->call_site};
        describe(analysis, fact, shape);
    }
    return shape;
}

struct shape_occupancy shape_occupancy(struct shape *shape)
{
    struct launch_needs *needs = &shape->needs;
    struct shape_occupancy result = {0};
    needs->model = shape->device->has_model ? &shape->device->model : NULL;
    needs->units = shape->device->units;
    result.known = shape->has_global && shape->has_local && needs->units > 0;
    if (!result.known)
        return result;
    result.occupancy = occupancy_of(needs);
    result.exact = !needs->model || (needs->registers >= 0 && needs->local_memory >= 0);
    if (!shape->size_required)
        result.better_efficiency = occupancy_best_size(needs, result.better_size);
    return result;
}
